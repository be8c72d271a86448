"""`story list`, in a module of its own so that it loads little."""

from perpetuum.cli.output import print_json, print_table, warn
from perpetuum.cli.parsing.options import arg, json_flag, project_arg
from perpetuum.cli.speech import named, say
from perpetuum.errors import Refused
from perpetuum.forge import may_have_forge
from perpetuum.formats.markdown import one_line
from perpetuum.formats.values import parse_choice
from perpetuum.harness.home import Project
from perpetuum.harness.stories.backlog import Backlog
from perpetuum.harness.stories.store import backlog_problems, load_backlog
from perpetuum.harness.stories.story import Status, Story


@project_arg
@arg("--status", action="append", help="only those with this status; repeats")
@arg("--open", help="only those that are neither done nor cancelled")
@json_flag
def list_stories(
    project: Project, *, status: list[str] | None = None, open: bool = False, json: bool = False
) -> None:
    """List a project's Stories by status, then priority. Unreadable files are named on stderr.

    Example:
      perpetuum story list shop --open --json
    """
    wanted = _statuses(status or [], open)
    board = load_backlog(project, history=not wanted)
    stories = board.having(wanted) if wanted else board.stories
    if json:
        print_json([story.metadata() | {"path": str(story.path)} for story in stories])
    elif stories:
        if may_have_forge(project):
            from perpetuum.work.unmerged import workable_backlog

            board = workable_backlog(project, board)
        rows = (
            (s.id, named(state), s.priority, one_line(s.title), one_line(", ".join(s.labels)))
            for s, state in ((each, _listed_status(board, each)) for each in stories)
        )
        print_table(("STORY", "STATUS", "PRIORITY", "TITLE", "LABELS"), rows)
    elif wanted:
        say(f"No Story is {' or '.join(wanted)}.")
    elif not board.broken:
        say(f"No Stories yet. Add one with `perpetuum story create {project.id} --title …`.")
    warn(*backlog_problems(project, board))


def _statuses(names: list[str], only_open: bool) -> list[Status]:
    """Empty for all."""
    try:
        named = {parse_choice(name.strip(), Status) for each in names for name in each.split(",")}
    except Refused as error:
        raise Refused(f"The status {error}") from None
    if only_open and (closed := [status for status in named if not status.is_open]):
        raise Refused(f"A Story that is {closed[0]} is not open. Leave out --open.")
    return [status for status in Status if (status in named if named else only_open and status.is_open)]


def _listed_status(board: Backlog, story: Story) -> str:
    if story.status is Status.READY and (unmet := board.unmet_dependencies(story)):
        return one_line(f"ready after {', '.join(unmet)}")
    if story.id in board.held:
        return "ready, held by max_open_prs"
    if story.status is Status.DONE and story.id in board.unmerged:
        return "done, not merged"
    if story.status is Status.DONE and story.verdict_text:
        return f"{named('done')} ({named(one_line(story.verdict_text))})"
    return describe_status(story)


def describe_status(story: Story) -> str:
    if story.taken_to and story.status.is_open:
        return "taken by you"
    waits = story.status is Status.WAITING and story.waiting_on
    return f"waiting on {story.waiting_on}" if waits else story.status
