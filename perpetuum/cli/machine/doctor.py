"""`doctor`."""

from textwrap import indent

from perpetuum.cli.options import arg, json_flag
from perpetuum.cli.output import print_json, progress
from perpetuum.errors import Failed
from perpetuum.formats.markdown import printable
from perpetuum.harness.home import Home
from perpetuum.health.doctor.diagnosis import Diagnosis, examine


@arg("project", metavar="PROJECT", nargs="?", help="only this project, and what all share")
@arg("--checks", help="also run each project's checks, in the timer's environment")
@arg("--notify", help="also send a test notification")
@json_flag
def doctor(project: str | None, *, checks: bool = False, notify: bool = False, json: bool = False) -> None:
    """Find what would fail tonight, each with its fix. Exits 1 if anything would.

    Example:
      perpetuum doctor
      perpetuum doctor shop --checks --notify
    """
    home = Home.current()
    projects = [home.project(project)] if project else home.projects()
    with progress("Looking at the clients, the timers and the files"):
        diagnosis = examine(home, projects, checks=checks, test=notify)
    if json:
        print_json(diagnosis)
    else:
        show(diagnosis)
    if diagnosis.problems:
        raise Failed(f"{counted(diagnosis)} to mend.")
    if not json:
        looked = (
            "tmux, clients, logins, folder trust, timers, files or disk" if projects else "tmux or clients"
        )
        extras = ("; the checks pass" if checks else "") + ("; the test was sent" if notify else "")
        print(f"No problem found with {looked}{extras}.")


def show(diagnosis: Diagnosis) -> None:
    for label, problems in (("Note", diagnosis.advice), ("Problem", diagnosis.problems)):
        for problem in problems:
            first, _, more = printable(problem.problem).partition("\n")
            print(f"{label}{f' in {problem.project}' if problem.project else ''}: {first}")
            print(indent(more + "\n", "    ") if more else "", end="")
            print(f"  {printable(problem.fix)}\n", flush=True)


def counted(diagnosis: Diagnosis) -> str:
    return f"{len(diagnosis.problems)} problem{'s' * (len(diagnosis.problems) != 1)}"
