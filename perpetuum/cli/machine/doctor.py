"""`doctor` and `install-sandbox`."""

import sys
from collections.abc import Iterable
from textwrap import indent

from perpetuum.cli.output import print_json, progress
from perpetuum.cli.parsing.options import arg, json_flag
from perpetuum.cli.speech import say, spoken
from perpetuum.commands.setup.sandbox import offer_programs
from perpetuum.errors import Failed
from perpetuum.formats.markdown import printable
from perpetuum.formats.yes import is_explicit_yes
from perpetuum.harness.home import Home
from perpetuum.health.doctor.diagnosis import Diagnosis, examine
from perpetuum.problem import Problem
from perpetuum.rights import only_the_human
from perpetuum.scripted.sandbox_trial import try_client


@arg("project", metavar="PROJECT", nargs="?", help="only this project, and what all share")
@arg("--checks", help="also run each project's checks and metrics, in the timer's environment")
@arg("--notify", help="also send a test notification")
@arg("--install", help="first offer to install what `permissions: confined` needs")
@json_flag
def doctor(
    project: str | None,
    *,
    checks: bool = False,
    notify: bool = False,
    install: bool = False,
    json: bool = False,
) -> None:
    """Find what would fail tonight, each with its fix. Exits 1 if anything would.

    Example:
      perpetuum doctor
      perpetuum doctor shop --checks --notify
    """
    home = Home.current()
    projects = home.projects(only=project)
    if install:
        install_sandbox()
    with progress("Looking at the clients, the timers and the files"):
        diagnosis = examine(home, projects, checks=checks, test=notify, try_client=try_client)
    if json:
        print_json(diagnosis)
    else:
        show(diagnosis)
    if diagnosis.problems:
        raise Failed(f"{counted(diagnosis)} to mend.")
    if not json:
        looked = "tmux, clients, logins, folder trust, timers, files or disk"
        confined = any(each.team().confined for each in projects)
        extras = (
            "; the sandbox holds" * confined + "; the checks pass" * checks + "; the test was sent" * notify
        )
        say(f"No problem found with {looked if projects else 'tmux or clients'}{extras}.")


@arg("--yes", help="do not ask")
def install_sandbox(*, yes: bool = False) -> None:
    """Install the programs that `permissions: confined` needs. It shows the commands, and asks first.

    Example:
      perpetuum install-sandbox
    """

    def agrees(question: str) -> bool:
        print(f"{spoken(question)} [y/N] ", end="y\n" * yes, file=sys.stderr, flush=True)
        return yes or is_explicit_yes(sys.stdin.readline())

    only_the_human("install programs")
    if not offer_programs(Home.current(), agrees):
        raise Failed("What `permissions: confined` needs is not installed.")
    say("All that `permissions: confined` needs is installed.", file=sys.stderr)


def show(diagnosis: Diagnosis) -> None:
    show_problems("Note", diagnosis.advice)
    show_problems("Problem", diagnosis.problems)


def show_problems(label: str, problems: Iterable[Problem]) -> None:
    for problem in problems:
        first, _, more = printable(spoken(problem.problem)).partition("\n")
        head = spoken(f"{spoken(label)} in {problem.project}:") if problem.project else f"{spoken(label)}:"
        print(head, first)
        if more:
            print(indent(more, "    "))
        print(f"  {printable(spoken(problem.fix))}\n", flush=True)


def counted(diagnosis: Diagnosis) -> str:
    return spoken(f"{len(diagnosis.problems)} problem{'s' * (len(diagnosis.problems) != 1)}")
