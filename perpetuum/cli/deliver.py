"""`perpetuum deliver`: milestone delivery, inside a repository."""

import sys
from pathlib import Path
from typing import Any

from perpetuum.cli.output import print_json, progress, warn
from perpetuum.cli.parsing.options import arg, given_flags, json_flag, text
from perpetuum.delivery import setup, tasks
from perpetuum.delivery.approvals import Stage
from perpetuum.delivery.delivery import Delivery
from perpetuum.delivery.overview import Overview, TaskState
from perpetuum.delivery.progress import glance, next_lines, outcome, plan_lines, summary
from perpetuum.delivery.review import verdicts
from perpetuum.delivery.state import Inheritance, ReviewVerdict
from perpetuum.delivery.steps import INTERVIEW
from perpetuum.delivery.unattended import Away
from perpetuum.errors import Refused
from perpetuum.formats.markdown import printable
from perpetuum.git.status import name_some
from perpetuum.harness.home import Home

_task_arg = arg("task", metavar="TASK", help="the task's id, such as 3, 1.2 or fix-1")


@arg("--check", action="append", metavar="CMD", help="a test, lint or type command; repeat it for each")
@arg(
    "--prepare",
    metavar="CMD",
    help="a command that readies each new worktree, such as `npm ci`; by default the project's",
)
def init(*, check: list[str], prepare: str | None = None) -> None:
    """Write the templates in .arianna/, and take the current branch as the target.

    The checks run once now, in a fresh checkout. Those that fail become known issues, unless
    the project is still empty.

    Example:
      perpetuum deliver init --check "pytest -q" --check "ruff check ." --prepare "uv sync"
    """
    _refuse_if_away()
    with progress("Running the checks"):
        delivery, warnings = setup.init(Path.cwd(), check, prepare or None)
    overview = delivery.overview()
    warn(*_known_issues(overview), *warnings)
    print(f"The delivery into {overview.target} lives in {delivery.folder}.")
    if overview.inherited != Inheritance():
        print("progress.md has the architecture and the decisions of the last delivery. Start from those.")
        for finding in overview.inherited.open.values():
            print(printable(f"Still deferred: {finding}"))
    if overview.empty:
        print("The project is empty, so the checks did not run. Plan a first task that makes them pass.")
    _print_next(overview)


@arg("stage", choices=[stage.value for stage in Stage], help="in this order")
@text("--answer", help="the human's own words; only an explicit yes counts")
def approve(stage: str, *, answer: str) -> None:
    """Record the human's yes to the intent, the spec or the plan.

    Example:
      perpetuum deliver approve intent --answer "Yes"
    """
    changes, overview, warnings = setup.approve(live_delivery(), Stage(stage), answer)
    warn(*warnings)
    if changes:
        print(printable("\n".join(["Changed since the last approval:", *changes, ""])))
    print(f"The {stage} is approved.")
    _print_next(overview)


@json_flag
def plan(*, json: bool = False) -> None:
    """Show plan.md as it is read, with its checkpoints and the fix tasks that reviews have added.

    What was read with some doubt is named on stderr, with its line.

    Example:
      perpetuum deliver plan --json
    """
    delivery = _away() or Delivery.near(Path.cwd())
    read = setup.current_plan(delivery)
    warn(*setup.plan_warnings(read))
    if json:
        print_json(read.as_json())
    else:
        print("\n".join(plan_lines(read)))
        if delivery.state_path.exists() and not delivery.state().planned:
            _print_next(delivery.overview())


@json_flag
def next_moves(*, json: bool = False) -> None:
    """Show where the delivery stands, and the moves allowed now. With no delivery, how to begin one.

    Example:
      perpetuum deliver next
    """
    if not (delivery := _away() or Delivery.find(Path.cwd())):
        if json:
            print_json({"root": None, "finished": False, "moves": [], "steps": [INTERVIEW]})
        else:
            print("\n".join([f"There is no delivery in {Path.cwd()}.", *next_lines([INTERVIEW])]))
        return
    with delivery.changing() as session:
        overview = session.overview
    if json:
        print_json(overview)
    else:
        print("\n".join(glance(overview)))


@_task_arg
def start(task: str) -> None:
    """Give a task its worktree. Prints the worker's brief, and the worktree's path last.

    Example:
      perpetuum deliver start 3
    """
    with progress("Making the worktree"):
        path, brief = tasks.start(_here(), task)
    print(f"{brief}\n\n{path}")


@_task_arg
def verify(task: str) -> None:
    """Run the checks in a task's worktree.

    Example:
      perpetuum deliver verify 3
    """
    with progress("Running the checks"):
        verified = tasks.verify(_here(), task)
    print("\n".join(check.summary for check in verified.checks))
    if verified.uncommitted:
        print(f"Next: commit {name_some(verified.uncommitted)}  # or, if it is output, list it in .gitignore")
    else:
        print(f"Next: perpetuum deliver merge {verified.task}  # by the Orchestrator; a worker reports")


@_task_arg
@text(
    "--report",
    required=False,
    help="its worker's report, for the reviewer and the human; a run keeps it by itself",
)
def merge(task: str, *, report: str | None = None) -> None:
    """Merge a task into the target, if the checks pass on the merged result.

    Example:
      perpetuum deliver merge 3
    """
    with progress("Merging, and running the checks"):
        merged, overview, warnings = tasks.merge(_here(), task, report or "")
    warn(*filter(None, [*warnings, merged.note]))
    if merged.state is TaskState.MERGED:
        print(f"Task {merged.id} is merged into {overview.target}.")
    else:
        print(f"Task {merged.id} is closed as {merged.state}, and does not count as delivered.")
    _print_next(overview)


@arg("milestone", metavar="MILESTONE", help="its number, or `final` for the whole codebase")
@arg("--verdict", choices=[verdict.value for verdict in ReviewVerdict], help="the reviewer's verdict")
@text("--findings", required=False, help="a list; each has file, line, severity, reason and a suggested fix")
@text(
    "--architecture",
    required=False,
    help="components, connections, patterns and debt; it stands until a later round gives another",
)
@arg("--commit", help="the commit that was read; refused if the target has moved on")
@arg(
    "--mended",
    action="append",
    type=int,
    metavar="N",
    help="an earlier delivery's deferred finding that is gone",
)
def review(
    milestone: str,
    *,
    verdict: str,
    findings: str | None = None,
    architecture: str | None = None,
    commit: str | None = None,
    mended: list[int] | None = None,
) -> None:
    """Record a round of review. Findings become fix tasks, and in the third round are deferred.

    Example:
      perpetuum deliver review 1 --verdict request-changes --findings-file /tmp/findings.md
    """
    recorded, overview = verdicts.review(
        _here(), milestone, ReviewVerdict(verdict), findings or "", architecture or "", commit, mended or ()
    )
    print(f"{outcome(recorded)}.")
    _print_next(overview)


@arg("--option", action="append", required=True, metavar="TEXT", help="one that was considered; repeats")
@text("--choice", help="what was chosen")
@text("--reason", help="why")
@text("--trade-off", help="what it costs")
@arg("--check", action="append", metavar="CMD", help="replace all checks with these; repeat it for each")
@arg("--prepare", metavar="CMD", help="replace the prepare command; an empty one removes it")
def decide(**flags: Any) -> None:
    """Log a decision. It is also the one way to change the checks once the plan is approved.

    Example:
      perpetuum deliver decide --option SQLite --option "A JSON file" --choice SQLite \\
        --reason "Two writers at once" --trade-off "Not editable by hand"
    """
    with progress("Logging the decision"):
        number, overview = verdicts.decide(_here(), **given_flags(flags, option="options", check="checks"))
    if flags["check"] or flags["prepare"] is not None:
        warn(*_known_issues(overview))
    print(f"Logged as decision {number}.")


@arg("tasks", metavar="TASK", nargs="*", help="a merged task that must change; name none if there is none")
@text("--reason", help="what must change in them, or why nothing must")
def touches(*tasks: str, reason: str) -> None:
    """Say which merged tasks a newly approved spec or plan touches. Those are sent back.

    Example:
      perpetuum deliver touches 2 5 --reason "Prices now include tax."
    """
    from perpetuum.delivery import replies

    overview = replies.touches(_here(), tasks, reason)
    print(f"Sent back: task {', '.join(tasks)}." if tasks else "No merged task is touched.")
    _print_next(overview)


@json_flag
def finish(*, json: bool = False) -> None:
    """Close the delivery after its final review, and print the summary.

    Example:
      perpetuum deliver finish
    """
    with progress("Running the checks"):
        overview, warnings = verdicts.finish(_here(), Path.cwd())
    warn(*warnings)
    if json:
        print_json(overview)
    else:
        print(printable("\n".join(summary(overview))))


@arg("--project", help="which project, if several work in this folder")
def run(*, project: str | None = None) -> None:
    """Hand the approved plan to the project's timer, as a Story. Prints its id last.

    Example:
      perpetuum deliver run
    """
    from perpetuum.commands.deliver import schedule_delivery

    id, story, warnings = schedule_delivery(Home.current(), live_delivery(), project)
    warn(*warnings)
    print(f"Project {id} has the plan as a Story ({story.status}). To start now: perpetuum project run {id}")
    print(story.id)


def live_delivery() -> Delivery:
    """Return this folder's delivery, also while a Story has it."""
    return _away() or Delivery.at(Path.cwd())


def _here() -> Delivery:
    _refuse_if_away()
    return Delivery.at(Path.cwd())


def _away() -> Delivery | None:
    """Return this folder's delivery if a Story has it, and say so."""
    if not (away := Away.settled(Path.cwd())):
        return None
    warn(*away.clashes)
    print(away.note, file=sys.stderr)
    return away.delivery


def _refuse_if_away() -> None:
    if away := Away.settled(Path.cwd()):
        raise Refused(f"{away.note} Give the command there, or cancel the Story to have the delivery back.")


def _known_issues(overview: Overview) -> list[str]:
    return [
        f"`{issue.command}` fails before any work, and is now a known issue. Nothing merges until a task "
        "makes it green, or `perpetuum deliver decide … --check CMD` narrows it."
        for issue in overview.open_issues
    ]


def _print_next(overview: Overview) -> None:
    for line in next_lines(overview.steps, overview.moves):
        print(line)
