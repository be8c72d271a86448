"""`review`, and `story diff`, `approve`, `reopen`, `merge` and `revert`."""

from contextlib import suppress
from itertools import chain
from typing import Any

from perpetuum.cli.output import print_json, progress, warn
from perpetuum.cli.parsing.options import arg, attach_flag, json_flag, project_arg, story_args, text
from perpetuum.cli.review.changes import print_change
from perpetuum.cli.review.notes import describe_notes, notes_of
from perpetuum.cli.speech import named, say
from perpetuum.cli.story import describe_record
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
from perpetuum.harness.stories.store import load_story
from perpetuum.secrecy.known import known_secrets
from perpetuum.work.by_hand import Landed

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
    projects = Home.current().projects(only=project)
    queue, notes = list(to_review(projects)), notes_of(projects)
    if json:
        print_json([_as_json(each, notes) for each in queue])
        return
    for each in queue:
        story = each.story
        verdict = named(story.verdict_text or "done")
        print(printable(f"{each.project.id}  {story.id}  {one_line(story.title)}  ({verdict})"))
        for line in chain(*describe_record(each.record).values()):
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


@story_args
@arg("--stat", help="only the files, and how much each changed")
@arg("--latest", help="only what changed since you last sent it back")
@arg("--try", type=int, metavar="NUMBER", help="that try of an improving Story, kept or not")
@json_flag
def diff(
    project: Project,
    story: str,
    *,
    stat: bool = False,
    latest: bool = False,
    json: bool = False,
    **flags: Any,
) -> None:
    """Show a Story's own change and none of your commits, also while it runs or waits.

    Example:
      perpetuum story diff shop S-20270104-002 --stat
    """
    shown = load_story(project, story)
    facts = {"project": project.id, "story": shown.id}
    tried = flags.get("try")  # Python allows no parameter of that name.
    if latest and tried is not None:
        raise Refused("Give --latest or --try, not both.")
    if tried is None:
        change = story_change(project, shown, latest=latest)
    else:
        change = try_change(project, shown, tried)
    print_change(change, known_secrets(project), shown.id, facts, stat=stat, json=json)


@project_arg
@arg("story", metavar="STORY", nargs="*", default=None, help="the ids of one or more Stories")
@arg("--all", help="every Story of the project that waits for review")
@arg("--undo", help="put them back on that list")
def approve(project: Project, story: list[str] | None, *, all: bool = False, undo: bool = False) -> None:
    """Mark finished Stories as seen, which takes them off the list of `perpetuum review`.

    Example:
      perpetuum story approve shop S-20270104-002
      perpetuum story approve 2 3
    """
    if bool(story) == all:
        raise Refused(f"Name one Story or more, or give --all. `perpetuum review {project.id}` lists them.")
    if undo and not story:
        raise Refused("Name the Story to put back.")
    move = unapprove_story if undo else approve_story
    with project.changing():  # All of them or none.
        approved = [move(project, id) for id in dict.fromkeys(story)] if story else approve_all(project)
    if undo:
        say("\n".join(f"{each.id} waits for your review again." for each in approved))
        return
    if not approved:
        say("Nothing to review.")
    for each in approved:
        say(f"{each.id} is approved.")
        if awaits_merge(project, each):
            say(_UNMERGED.format(project.id, each.id))
        elif pull := pull_of(project, each):
            say(printable(f"That changes nothing on the forge. Its pull request: {pull}"))


@story_args
@text("--comment", help="what should be different; the next Executor and Validator get it word for word")
@arg("--remember", help="keep the comment as a lasting rule, for every later Story too")
@attach_flag
def reopen(
    project: Project, story: str, *, comment: str = "", remember: bool = False, attach: object = None
) -> None:
    """Send a done or cancelled Story back: it is ready again, with fresh rounds. Its work stays.

    Example:
      perpetuum story reopen shop S-20270104-002 --comment 'Quote fields that hold a comma.'
    """
    rule = comment if remember else None
    reopened = with_attachments(project, attach, lambda: reopen_story(project, story, comment, rule=rule))
    say(f"{reopened.id} is ready again. Its next Executor and Validator get your comment.")
    if remember:
        say(_REMEMBERED.format(project.id))


@story_args
@arg("--approve", help="also if it loses old tests or changes protected files")
@json_flag
def merge(project: Project, story: str, *, approve: bool = False, json: bool = False) -> None:
    """Land the branch of a done `workspace: branch` Story, if the checks pass on it as merged.

    Example:
      perpetuum story merge shop S-20270104-002
    """
    with progress("Merging and checking"):
        landed = merge_story(project, story, approve=approve)
    if json:
        print_json(landed)
    elif landed.commit:
        _tell(f"{landed.story} is merged", landed)
    else:
        say(f"{landed.target} already holds the work of {landed.story}.")


@story_args
@text("--reason", required=False, help="why; it goes into the commit, and to the Explorers")
@arg("--remember", help="keep the reason as a lasting rule, for every later Story")
@arg("--as-story", help="cancel it now, and make a Story of taking its work out")
@json_flag
def revert(
    project: Project,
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
    if as_story:
        job = revert_by_story(project, story, reason or "", remember=remember)
        if dependents := dependents_of(project, load_story(project, story)):
            warn(_DEPENDENTS.format(", ".join(dependents)))
        return print_json(job.metadata()) if json else print(job.id)
    with progress("Reverting and checking"):
        landed = revert_story(project, story, reason or "", remember=remember)
    if json:
        return print_json(landed)
    if landed.commit:
        _tell(f"{landed.story} is reverted and cancelled", landed)
    else:
        say(f"{landed.story} is cancelled. None of its work is on {landed.target}, so no commit was made.")
    if remember:
        say(_REMEMBERED.format(project.id))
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
