"""`review`, and `story diff`, `approve`, `reopen`, `merge` and `revert`."""

from contextlib import suppress
from dataclasses import asdict
from typing import Any

from perpetuum.cli.output import print_json, progress, warn
from perpetuum.cli.parsing.options import arg, attach_flag, json_flag, project_arg, story_arg, text, together
from perpetuum.cli.review.changes import print_change
from perpetuum.cli.review.notes import describe_notes, notes_of
from perpetuum.cli.speech import LANGUAGE, named, say
from perpetuum.commands.attachments import with_attachments
from perpetuum.commands.review.change import story_change, try_change
from perpetuum.commands.review.merging import awaits_merge, merge_story
from perpetuum.commands.review.queue import ToReview, to_review
from perpetuum.commands.review.replies import approve_all, approve_story, reopen_story, unapprove_story
from perpetuum.commands.review.reverting import dependents_of, revert_by_story, revert_story
from perpetuum.errors import PerpetuumError, Refused
from perpetuum.forge.pull_status import pull_of
from perpetuum.formats.markdown import one_line, printable
from perpetuum.harness.home import Home, Project
from perpetuum.harness.noticed import Note
from perpetuum.harness.stories.attachments import attachments_of
from perpetuum.harness.stories.results import (
    describe_agents,
    describe_attempts,
    describe_proof,
    review_cautions,
)
from perpetuum.harness.stories.store import load_story
from perpetuum.secrecy.known import known_secrets
from perpetuum.work.by_hand import Landed

_story = together(project_arg, story_arg)
_DEPENDENTS = "These depend on it: {}. If open, they cannot start."
_REMEMBERED = "It is a lasting rule now: see `perpetuum rule list {}`."
_UNMERGED = "Its branch is not merged yet: perpetuum story merge {} {}"
_NEXT = """
Read one:  perpetuum story diff {0}
Then:      perpetuum story approve {0}   (or reopen --comment TEXT, revert)"""


@arg("project", metavar="PROJECT", nargs="?", help="the project's id (default: all)")
@json_flag
def review(project: str | None, *, json: bool = False) -> None:
    """List the finished Stories that you have not yet approved, and what agents noticed. They block nothing.

    Example:
      perpetuum review shop
    """
    home = Home.current()
    projects = [home.project(project)] if project else home.projects()
    queue, notes = list(to_review(projects)), notes_of(projects)
    if json:
        print_json([_as_json(each, notes) for each in queue])
        return
    for each in queue:
        story, record = each.story, each.record
        verdict = named(story.verdict_text or "done")
        print(printable(f"{each.project.id}  {story.id}  {one_line(story.title)}  ({verdict})"))
        for line in (
            *describe_attempts(record, LANGUAGE.get()),
            *describe_proof(record, LANGUAGE.get()),
            *describe_agents(record, LANGUAGE.get()),
            *review_cautions(record, LANGUAGE.get()),
        ):
            print(printable(f"    {one_line(line)}"))
        with suppress(PerpetuumError):  # `pending` names a repository that cannot be read.
            if awaits_merge(each.project, story):
                say("    " + _UNMERGED.format(each.project.id, story.id))
    say(_NEXT.format(f"{queue[0].project.id} {queue[0].story.id}") if queue else "Nothing to review.")
    if notes:
        say(f"\nAgents noticed, outside their Stories:\n{describe_notes(notes)}")


def _as_json(each: ToReview, notes: list[tuple[Project, Note]]) -> dict[str, object]:
    own = [note for project, note in notes if (project, note.story) == (each.project, each.story.id)]
    facts = each.story.metadata() | {"project": each.project.id, "result": each.result, "noticed": own}
    attachments = attachments_of(each.project, each.story)
    return facts | ({"attachments": attachments} if attachments else {})


@_story
@arg("--stat", help="only the files, and how much each changed")
@arg("--latest", help="only what changed since you last sent it back")
@arg("--try", type=int, metavar="NUMBER", help="that try of an improving Story, kept or not")
@json_flag
def diff(
    project: str, story: str, *, stat: bool = False, latest: bool = False, json: bool = False, **flags: Any
) -> None:
    """Show a Story's own change and none of your commits, also while it runs or waits.

    Example:
      perpetuum story diff shop S-20270104-002 --stat
    """
    found = Home.current().project(project)
    shown = load_story(found, story)
    facts = {"project": found.id, "story": shown.id}
    tried = flags.get("try")  # Python allows no parameter of that name.
    if latest and tried is not None:
        raise Refused("Give --latest or --try, not both.")
    change = story_change(found, shown, latest=latest) if tried is None else try_change(found, shown, tried)
    print_change(change, known_secrets(found), shown.id, facts, stat=stat, json=json)


@project_arg
@arg("story", metavar="STORY", nargs="*", default=None, help="the ids of one or more Stories")
@arg("--all", help="every Story of the project that waits for review")
@arg("--undo", help="put them back on that list")
def approve(project: str, story: list[str] | None, *, all: bool = False, undo: bool = False) -> None:
    """Mark finished Stories as seen, which takes them off the list of `perpetuum review`.

    Example:
      perpetuum story approve shop S-20270104-002
      perpetuum story approve 2 3
    """
    found = Home.current().project(project)
    if bool(story) == all:
        raise Refused(f"Name one Story or more, or give --all. `perpetuum review {found.id}` lists them.")
    if undo and not story:
        raise Refused("Name the Story to put back.")
    move = unapprove_story if undo else approve_story
    with found.changing():  # All of them or none.
        approved = [move(found, id) for id in dict.fromkeys(story)] if story else approve_all(found)
    if undo:
        say("\n".join(f"{each.id} waits for your review again." for each in approved))
        return
    if not approved:
        say("Nothing to review.")
    for each in approved:
        say(f"{each.id} is approved.")
        if awaits_merge(found, each):
            say(_UNMERGED.format(found.id, each.id))
        elif pull := pull_of(found, each):
            say(printable(f"That changes nothing on the forge. Its pull request: {pull}"))


@_story
@text("--comment", help="what should be different; the next Executor and Validator get it word for word")
@arg("--remember", help="keep the comment as a lasting rule, for every later Story too")
@attach_flag
def reopen(
    project: str, story: str, *, comment: str = "", remember: bool = False, attach: object = None
) -> None:
    """Send a done or cancelled Story back: it is ready again, with fresh rounds. Its work stays.

    Example:
      perpetuum story reopen shop S-20270104-002 --comment 'Quote fields that hold a comma.'
    """
    found, rule = Home.current().project(project), comment if remember else None
    reopened = with_attachments(found, attach, lambda: reopen_story(found, story, comment, rule=rule))
    say(f"{reopened.id} is ready again. Its next Executor and Validator get your comment.")
    if remember:
        say(_REMEMBERED.format(project))


@_story
@arg("--approve", help="also if it loses old tests or changes protected files")
@json_flag
def merge(project: str, story: str, *, approve: bool = False, json: bool = False) -> None:
    """Land the branch of a done `workspace: branch` Story, if the checks pass on it as merged.

    Example:
      perpetuum story merge shop S-20270104-002
    """
    with progress("Merging and checking"):
        landed = merge_story(Home.current().project(project), story, approve=approve)
    if json:
        print_json(asdict(landed))
    elif landed.commit:
        _tell(f"{landed.story} is merged", landed)
    else:
        say(f"{landed.target} already holds the work of {landed.story}.")


@_story
@text("--reason", required=False, help="why; it goes into the commit, and to the Explorers")
@arg("--remember", help="keep the reason as a lasting rule, for every later Story")
@arg("--as-story", help="cancel it now, and make a Story of taking its work out")
@json_flag
def revert(
    project: str,
    story: str,
    *,
    reason: str | None = None,
    remember: bool = False,
    as_story: bool = False,
    json: bool = False,
) -> None:
    """Take out all that a Story landed, by a new commit on which the checks pass, and cancel it.

    Example:
      perpetuum story revert shop S-20270104-002 --reason 'We do not want CSV.'
    """
    found = Home.current().project(project)
    if as_story:
        job = revert_by_story(found, story, reason or "", remember=remember)
        if dependents := dependents_of(found, load_story(found, story)):
            warn(_DEPENDENTS.format(", ".join(dependents)))
        return print_json(job.metadata()) if json else print(job.id)
    with progress("Reverting and checking"):
        landed = revert_story(found, story, reason or "", remember=remember)
    if json:
        return print_json(asdict(landed))
    if landed.commit:
        _tell(f"{landed.story} is reverted and cancelled", landed)
    else:
        say(f"{landed.story} is cancelled. None of its work is on {landed.target}, so no commit was made.")
    if remember:
        say(_REMEMBERED.format(found.id))
    if landed.dependents:
        say(_DEPENDENTS.format(", ".join(landed.dependents)))
    if landed.still_on:
        say(f"Your current branch, {landed.still_on}, has its work too, until `git merge {landed.target}`.")
    return None


def _tell(what: str, landed: Landed) -> None:
    where = " with your ignored files at hand" if landed.in_place else ""
    checks = f"Passed{where}: {', '.join(landed.checks)}" if landed.checks else "There are no checks."
    say(printable(f"{what}: commit {(landed.commit or '')[:10]} on {landed.target}. {checks}"))
    if landed.behind:
        warn(f"submodules are behind: {', '.join(landed.behind)}. Run `git submodule update`.")
