"""Done Stories become pull requests."""

import re
from itertools import chain, count

from perpetuum.forge import branches
from perpetuum.forge.issues import issue_number
from perpetuum.forge.ledger import PullEntry, PullState
from perpetuum.forge.sending_back import send_back, take_back, tell_human
from perpetuum.forge.visit import Visit
from perpetuum.formats.markdown import one_line, printable
from perpetuum.formats.text import abridged, clipped, fenced
from perpetuum.git.program import GitFailed
from perpetuum.harness.stories.claim import read_claim
from perpetuum.harness.stories.links import with_pull_request
from perpetuum.harness.stories.proved import proof_line
from perpetuum.harness.stories.record import StoryResult, read_record
from perpetuum.harness.stories.results import describe_cautions, describe_checks, describe_metrics
from perpetuum.harness.stories.store import change_story, find_story
from perpetuum.harness.stories.story import Story
from perpetuum.i18n import N_

_BEGIN, _END = "<!-- perpetuum: rewritten after each round -->", "<!-- perpetuum: end -->"
_REFUSED = re.compile(r"\[remote rejected\]")
_COMMITS_AT_FAULT = re.compile(
    r"(?i)GH001|GH009|push protection|cannot contain secrets|file size limit"
    r"|file (path|extension) is restricted|commit message must|protected from changing file"
)


def unpublished(visit: Visit) -> dict[str, str]:
    """The Stories with a result that the forge has yet to get, each with its base."""
    found = {}
    for name, (id, base) in branches.story_branches(visit.project).items():
        story, results = find_story(visit.project, id), read_record(visit.project, id).results
        entry = visit.ledger.pulls.get(id)
        new = len(results) > (entry.results if entry else 0) and results[-1].branch == name
        if story and story.is_done_by_agents and new and not read_claim(visit.project, id):
            found[id] = base
    return found


def publish(visit: Visit, id: str, base: str) -> None:
    """Push the commit that passed, whatever has become of its branch since. Safe to repeat."""
    story, results = find_story(visit.project, id), read_record(visit.project, id).results
    result, entry = results[-1], visit.ledger.pulls.get(id)
    if not story or not result.commit or not result.branch:
        return
    if not entry or entry.is_settled:
        merged = entry.head if entry and entry.state is PullState.MERGED else ""
        if result.changed_nothing or (merged and visit.folder.is_ancestor(result.commit, merged)):
            branches.drop_branches(visit.project, id, result.commit)
            return
        entry = PullEntry(_free_name(visit, result.branch, base, result.commit), base)
        with visit.changing():
            visit.ledger.pulls[id] = entry
    ref = branches.fetched_ref(entry.branch)
    theirs = visit.folder.commit_of(ref)
    if not theirs or not visit.folder.is_ancestor(result.commit, theirs):
        if theirs and not visit.folder.is_ancestor(theirs, result.commit):
            why = N_(
                "The branch on the forge has commits that yours lacks. Run `git merge {ref}`, and keep their "
                "work."
            )
            send_back(visit, id, [visit.gettext(why, ref=ref)], [])
            return
        if not _push(visit, id, result.commit):
            return
        entry.head, entry.ci, entry.conflicts = result.commit, "", False
        visit.lines.append(f"{id}: pushed {result.commit[:10]} to {entry.branch}")
    take_back(visit, id, "push")
    pull = None
    if entry.state is PullState.UNSENT:
        title = clipped(one_line(story.title), 200)
        pull = visit.server.find_pull(entry.branch, entry.base) or visit.server.open_pull(
            entry.branch, entry.base, title, _description(visit, story, result)
        )
    else:
        body = visit.server.pull(entry.number).body
        if (new := with_account(body, _account(visit, story, result))) != body:
            visit.server.describe_pull(entry.number, new)
    with visit.changing():
        entry.results = len(results)
        if pull:
            entry.state = PullState.OPEN
            entry.number, entry.url, entry.head = pull.number, pull.url, pull.head
            change_story(visit.project, id, lambda story: with_pull_request(story, entry.url))
            visit.note(id, visit.gettext("Opened the pull request {url}.", url=pull.url))
            visit.lines.append(f"{id}: opened {pull.url}")


def _push(visit: Visit, id: str, commit: str) -> bool:
    """Return whether the forge took it. A refusal belongs to this Story, and is no fault of the sync."""
    entry, key = visit.ledger.pulls[id], f"push:{commit}"
    try:
        branches.push(visit.folder, visit.address, commit, entry.branch)
    except GitFailed as fault:
        if not _REFUSED.search(fault.said):
            raise
        said = printable(fault.said)
    else:
        return True
    if _COMMITS_AT_FAULT.search(said) and key not in entry.seen:
        lead = visit.gettext(
            "The forge refused your commits. This once, rewrite those that it does not have, so that none of "
            "them holds what it names:"
        )
        send_back(visit, id, [f"{lead}\n{fenced(abridged(said, 4000))}"], [key])
    elif "push" not in entry.told:
        problem = visit.gettext(
            "The forge refuses the branch {branch} of {story}.", branch=entry.branch, story=id
        )
        fix = visit.gettext("Change the branch's protection or the token's rights. Each sync tries again.")
        tell_human(visit, id, "push", problem, said, fix)
    return False


def _free_name(visit: Visit, branch: str, base: str, commit: str) -> str:
    """A teammate's perpetuum numbers its Stories alike, and a settled pull request takes no more commits."""

    def is_free(name: str) -> bool:
        theirs = visit.folder.commit_of(branches.fetched_ref(name))
        if theirs and not visit.folder.is_ancestor(theirs, commit):
            return False
        pull = visit.server.find_pull(name, base)
        return not pull or bool(pull.is_open and theirs)

    return next(filter(is_free, chain([branch], (f"{branch}-{number}" for number in count(2)))))


def with_account(body: str, account: str) -> str:
    """Return a description with our part replaced. What people wrote around that stays."""
    # The second form is that of earlier releases, which set no marks.
    ours = re.search(rf"(?s){_BEGIN}.*{_END}", body) or re.search(
        r"(?ms)^## \S+\s+^```.*^```+\s+^[^\n]*perpetuum[^\n]*", body
    )
    return f"{body[: ours.start()]}{account}{body[ours.end() :]}" if ours else f"{body}\n\n{account}"


def _description(visit: Visit, story: Story, result: StoryResult) -> str:
    number = issue_number(visit, story)
    closes = number and visit.server.has_issue(number)
    lead = f"Closes #{number}" if closes else fenced(clipped(story.summary or story.title, 4000))
    return f"{lead}\n\n{_account(visit, story, result)}"


def _account(visit: Visit, story: Story, result: StoryResult) -> str:
    """What agents wrote is fenced, so that it mentions nobody and closes no other issue."""
    language = visit.team.language
    checks = describe_checks(result, language) or [visit.gettext("Judged, no checks.")]
    checks += filter(None, [proof_line(result.tests, language)])
    checks += describe_metrics(result, language)
    parts = (
        _BEGIN,
        f"## {visit.gettext('Evidence')}",
        fenced(abridged(result.evidence, 20_000)),
        f"## {visit.gettext('Checks')}",
        fenced(abridged("\n".join([*checks, *describe_cautions(result, language)]), 20_000)),
        visit.gettext("Opened by perpetuum for {story}.", story=story.id),
        visit.gettext(
            "To send it back to the agents, request changes, comment on a line, or start a comment with "
            "`/perpetuum`. Other comments start no work."
        ),
        _END,
    )
    return "\n\n".join(parts)
