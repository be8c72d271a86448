"""Done Stories become pull requests."""

from itertools import chain, count

from perpetuum.forge import branches
from perpetuum.forge.issues import issue_number
from perpetuum.forge.ledger import PullEntry, PullState
from perpetuum.forge.sending_back import send_back
from perpetuum.forge.visit import Visit
from perpetuum.formats.markdown import one_line
from perpetuum.formats.text import abridged, clipped, fenced
from perpetuum.harness.stories.claim import read_claim
from perpetuum.harness.stories.links import with_pull_request
from perpetuum.harness.stories.record import StoryResult, read_record
from perpetuum.harness.stories.results import describe_cautions
from perpetuum.harness.stories.store import change_story, find_story
from perpetuum.harness.stories.story import BY_HAND, Status, Story
from perpetuum.i18n import translate


def unpublished(visit: Visit) -> dict[str, str]:
    """The Stories with a result that the forge has yet to get, each with its base."""
    found, claim = {}, read_claim(visit.project)
    for name, (id, base) in branches.story_branches(visit.project).items():
        story, results = find_story(visit.project, id), read_record(visit.project, id).results
        entry = visit.ledger.pulls.get(id)
        done = story and story.status is Status.DONE and story.verdict != BY_HAND
        new = len(results) > (entry.results if entry else 0) and results[-1].branch == name
        if done and new and not (claim and claim.story == id):
            found[id] = base
    return found


def publish(visit: Visit, id: str, base: str) -> None:
    """Push the commit that passed, whatever has become of its branch since. Safe to repeat."""
    story, results = find_story(visit.project, id), read_record(visit.project, id).results
    result, entry = results[-1], visit.ledger.pulls.get(id)
    if not story or not result.commit or not result.branch:
        return
    if not entry or entry.is_settled:
        merged = (
            entry and entry.state is PullState.MERGED and visit.folder.is_ancestor(result.commit, entry.head)
        )
        if result.changed_nothing or merged:
            branches.drop_branches(visit.project, id, result.commit)
            return
        entry = PullEntry(_free_name(visit, result.branch, base, result.commit), base)
        with visit.changing():
            visit.ledger.pulls[id] = entry
    theirs = visit.folder.commit_of(ref := branches.fetched_ref(entry.branch))
    if not theirs or not visit.folder.is_ancestor(result.commit, theirs):
        if theirs and not visit.folder.is_ancestor(theirs, result.commit):
            send_back(
                visit,
                id,
                [
                    visit.gettext(
                        "The branch on the forge has commits that yours lacks. Run `git merge {ref}`, and "
                        "keep their work.",
                        ref=ref,
                    )
                ],
                [],
            )
            return
        branches.push(visit.folder, visit.address, result.commit, entry.branch)
        entry.head, entry.ci = result.commit, ""
        entry.conflicts = False
        visit.lines.append(f"{id}: pushed {result.commit[:10]} to {entry.branch}")
    pull = None
    if entry.state is PullState.UNSENT:
        title = clipped(one_line(story.title), 200)
        pull = visit.server.find_pull(entry.branch, entry.base) or visit.server.open_pull(
            entry.branch, entry.base, title, _description(visit, story, result)
        )
    with visit.changing():
        entry.results = len(results)
        if pull:
            entry.state, entry.number, entry.url, entry.head = (
                PullState.OPEN,
                pull.number,
                pull.url,
                pull.head,
            )
            change_story(visit.project, id, lambda story: with_pull_request(story, entry.url))
            visit.note(id, visit.gettext("Opened the pull request {url}.", url=pull.url))
            visit.lines.append(f"{id}: opened {pull.url}")


def _free_name(visit: Visit, branch: str, base: str, commit: str) -> str:
    """A teammate's perpetuum numbers its Stories alike, and a settled pull request takes no more commits."""

    def is_free(name: str) -> bool:
        theirs = visit.folder.commit_of(branches.fetched_ref(name))
        if theirs and not visit.folder.is_ancestor(theirs, commit):
            return False
        pull = visit.server.find_pull(name, base)
        return not pull or bool(pull.is_open and theirs)

    return next(filter(is_free, chain([branch], (f"{branch}-{number}" for number in count(2)))))


def _description(visit: Visit, story: Story, result: StoryResult) -> str:
    """What agents wrote is fenced, so that it mentions nobody and closes no other issue."""
    language = visit.team.language
    checks = [check.summary for check in result.checks] or [translate(language, "Judged, no checks.")]
    number = issue_number(visit, story)
    parts = (
        f"Closes #{number}" if number else fenced(clipped(story.summary or story.title, 4000)),
        f"## {visit.gettext('Evidence')}",
        fenced(abridged(result.evidence, 20_000)),
        f"## {visit.gettext('Checks')}",
        fenced(abridged("\n".join([*checks, *describe_cautions(result, language)]), 20_000)),
        visit.gettext("Opened by perpetuum for {story}.", story=story.id),
    )
    return "\n\n".join(parts)
