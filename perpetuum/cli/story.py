"""`story list`, `show`, `create`, `update` and `cancel`."""

from functools import partial
from typing import TYPE_CHECKING, Any

from perpetuum.cli.options import arg, given_flags, json_flag, project_arg, text, together
from perpetuum.cli.output import print_json, print_table, warn
from perpetuum.errors import Refused
from perpetuum.forge import may_have_forge
from perpetuum.formats.markdown import one_line, printable, stamp
from perpetuum.formats.values import parse_choice
from perpetuum.harness.home import Home, Project
from perpetuum.harness.stories.backlog import Backlog
from perpetuum.harness.stories.file import story_warnings
from perpetuum.harness.stories.links import SOURCE, link_of
from perpetuum.harness.stories.store import backlog_problems, find_story, load_backlog, load_story
from perpetuum.harness.stories.story import BY_HAND, Status, Story

if TYPE_CHECKING:
    from perpetuum.harness.stories.record import StoryRecord

_PLURALS = {"label": "labels", "check": "checks"}
_story_arg = arg("story", metavar="STORY", help="the Story's id")
_reason_flag = text("--reason", required=False, help="why; it is noted under the Story's Decisions")
_field_flags = together(
    arg("--status", help="candidate, ready, in_progress, waiting, done or cancelled"),
    arg("--priority", help="P0 (first) to P3"),
    arg("--label", action="append", help="repeats"),
    text("--body", required=False, help="the Markdown body: outcome, scope, acceptance criteria"),
    arg("--depends-on", action="append", metavar="STORY", help="must be done first; repeats"),
    arg("--check", action="append", metavar="CMD", help="must pass, besides the team's; repeats"),
    arg("--repeat", metavar="CRON", help="make a fresh ready copy whenever this is due"),
    arg("--kind", help="delivery, for a plan that an Orchestrator delivers"),
)


@project_arg
@arg("--status", action="append", help="only those with this status; repeats")
@arg("--open", help="only those that are neither done nor cancelled")
@json_flag
def list_stories(
    project: str, *, status: list[str] | None = None, open: bool = False, json: bool = False
) -> None:
    """List a project's Stories by status, then priority. Unreadable files are named on stderr.

    Example:
      perpetuum story list shop --open --json
    """
    found = Home.current().project(project)
    if wanted := _statuses(status or [], open):
        from perpetuum.harness.stories.index import load_current

        current = load_current(found)
        board: Backlog = current
        stories = current.having(wanted)
    else:
        board = load_backlog(found)
        stories = list(board.stories)
    if json:
        print_json([story.metadata() | {"path": str(story.path)} for story in stories])
    elif stories:
        if may_have_forge(found):
            from perpetuum.run.unmerged import with_merges

            board = with_merges(found, board)
        rows = (
            (s.id, _listed_status(board, s), s.priority, one_line(s.title), _joined(s.labels))
            for s in stories
        )
        print_table(("STORY", "STATUS", "PRIORITY", "TITLE", "LABELS"), rows)
    elif wanted:
        print(f"No Story is {' or '.join(wanted)}.")
    elif not board.broken:
        print(f"No Stories yet. Add one with `perpetuum story create {project} --title …`.")
    warn(*backlog_problems(found, board))


@project_arg
@_story_arg
@json_flag
def show(project: str, story: str, *, json: bool = False) -> None:
    """Show one Story, with its verdict, rounds and tokens.

    Example:
      perpetuum story show shop S-20270104-002
    """
    found = Home.current().project(project)
    shown = load_story(found, story)
    if json:
        from perpetuum.forge.pull_status import pull_of

        print_json(
            {
                "metadata": shown.metadata(),
                "body": shown.body,
                "path": shown.path,
                "result": _record(found, shown).result,
            }
            | ({"pull_request": pull} if (pull := pull_of(found, shown)) else {})
        )
    else:
        facts = [f"{name:<11} {one_line(value)}" for name, value in _facts(found, shown).items() if value]
        parts = (f"{shown.id}  {one_line(shown.title)}", shown.summary, "\n".join(facts), shown.body)
        print(printable("\n\n".join(filter(None, parts))))
    warn(*story_warnings(shown, partial(find_story, found)))


@project_arg
@text("--title", help="the result, in a few words")
@text("--summary", required=False, help="a sentence or two, from which agents choose what to do next")
@arg("--id", help="S-, then letters, digits, _ or - (default: S-YYYYMMDD-NNN)")
@_field_flags
def create(project: str, **flags: Any) -> None:
    """Write a new Story, ready and P1 unless you say otherwise, and print its id.

    Example:
      perpetuum story create shop --title 'Export orders' --summary 'Orders download as CSV.' --label api
    """
    from perpetuum.commands.stories import create_story

    print(create_story(Home.current().project(project), **given_flags(flags, **_PLURALS)).id)


@project_arg
@_story_arg
@text("--title", required=False, help="the result, in a few words")
@text("--summary", required=False, help="a sentence or two, from which agents choose what to do next")
@_field_flags
@arg("--waiting-on", metavar="KIND", help="human, control or external; makes it wait")
@arg("--section", metavar="NAME", help="--body is only this section: acceptance, scope, progress, …")
@arg("--append", help="with --section: add a dated note to it, and keep what is there")
@_reason_flag
def update(project: str, story: str, *, append: bool = False, **flags: Any) -> None:
    """Change a Story. A flag that repeats replaces the whole list, and '' empties it.

    Example:
      perpetuum story update shop S-20270104-002 --priority P0 --status ready
      perpetuum story update shop S-20270104-002 --section acceptance --body '- It opens in Excel.'
    """
    from perpetuum.commands.stories import update_story

    found = Home.current().project(project)
    if not (fields := given_flags(flags, **_PLURALS)):
        raise Refused(
            "Say what to change, as with --status or --priority. See `perpetuum story update --help`."
        )
    _confirm(update_story(found, story, append=append, **fields))


@project_arg
@_story_arg
@_reason_flag
def cancel(project: str, story: str, *, reason: str | None = None) -> None:
    """Cancel a Story, and end its agents and its jobs. Its file stays.

    Example:
      perpetuum story cancel shop S-20270104-002 --reason 'The new shop has its own export.'
    """
    from perpetuum.commands.stories import cancel_story

    found = Home.current().project(project)
    _confirm(cancelled := cancel_story(found, story, reason or ""))
    if jobs := _jobs(found, cancelled):
        print(f"Its jobs: {jobs}")


def _statuses(names: list[str], only_open: bool) -> list[Status]:
    """Empty for all."""
    try:
        named = {parse_choice(name.strip(), Status) for each in names for name in each.split(",")}
    except Refused as error:
        raise Refused(f"The status {error}") from None
    if only_open and (closed := [status for status in named if not status.is_open]):
        raise Refused(f"A Story that is {closed[0]} is not open. Leave out --open.")
    return [status for status in Status if (status in named if named else only_open and status.is_open)]


def _confirm(story: Story) -> None:
    print(f"{story.id}  {story.status}  {story.priority}  {one_line(story.title)}")


def _listed_status(board: Backlog, story: Story) -> str:
    if story.status is Status.READY and (unmet := board.unmet_dependencies(story)):
        return f"ready after {_joined(tuple(unmet))}"
    if story.id in board.held:
        return "ready, held by max_open_prs"
    if story.status is Status.DONE and story.id in board.unmerged:
        return "done, not merged"
    if story.status is Status.DONE and story.standing:
        return f"done ({one_line(story.standing)})"
    return _status(story)


def _status(story: Story) -> str:
    waits = story.status is Status.WAITING and story.waiting_on
    return f"waiting on {story.waiting_on}" if waits else story.status


def _record(project: Project, story: Story) -> "StoryRecord":
    """Empty unless a run made the Story done."""
    from perpetuum.harness.stories.record import StoryRecord, read_record

    earned = story.status is Status.DONE and story.verdict != BY_HAND
    return read_record(project, story.id) if earned else StoryRecord()


def _facts(project: Project, story: Story) -> dict[str, str | None]:
    from perpetuum.forge.pull_status import pull_of
    from perpetuum.harness.runtime.records import describe_tokens
    from perpetuum.harness.runtime.usage import read_usage
    from perpetuum.harness.stories.results import describe_attempts, review_cautions

    record = _record(project, story)
    tokens = read_usage(project).stories.get(story.id)
    untouched = tokens is None and story.status in (Status.READY, Status.CANDIDATE)
    return {
        "Status": _status(story),
        "Priority": story.priority,
        "Labels": _joined(story.labels),
        "Kind": story.kind,
        "Depends on": _joined(story.depends_on),
        "Questions": _joined(story.question_ids),
        "Checks": _joined(tuple(f"`{check}`" for check in story.checks)),
        "Repeats": story.repeat,
        "Repeat of": story.repeat_of,
        "Recheck": stamp(story.recheck_at) if story.recheck_at else None,
        "Jobs": _jobs(project, story),
        "Verdict": (story.standing or "none recorded") if story.status is Status.DONE else None,
        "Change": " ".join(describe_attempts(record, "en")),
        "Caution": " ".join(review_cautions(record, "en")),
        "Source": link_of(story, SOURCE),
        "PR": str(pull_of(project, story) or ""),
        "Rounds": str(story.rounds or ""),
        "Tokens": None if untouched else describe_tokens(tokens.total if tokens else None),
        "Created": stamp(story.created_at),
        "Updated": stamp(story.updated_at),
        "Done": stamp(story.done_at) if story.done_at else None,
        "File": str(story.path),
    }


def _jobs(project: Project, story: Story) -> str:
    if not project.jobs_path.exists():
        return ""
    from perpetuum.jobs.listing import listed_jobs

    jobs = listed_jobs(project, wanted=lambda job: job.story == story.id)
    return _joined(tuple(f"{job.id} {job.state}" for job in jobs))


def _joined(texts: tuple[str, ...]) -> str:
    return one_line(", ".join(texts))
