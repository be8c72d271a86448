"""`project add` and `project upgrade`, which ready a project on this machine."""

import sys
from contextlib import nullcontext, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

from perpetuum.cli.machine.doctor import show_problems
from perpetuum.cli.machine.person import Caller, has_terminal
from perpetuum.cli.output import print_json, warn
from perpetuum.cli.parsing.options import arg, given_flags, json_flag, switch, text
from perpetuum.cli.speech import LANGUAGE, columns, say, spoken
from perpetuum.client_names import ClientName
from perpetuum.commands.setup.adding import add_project, other_clients
from perpetuum.commands.setup.preflight import offer_sandbox
from perpetuum.commands.setup.summary import PERMISSIONS, describe_budget
from perpetuum.commands.units import apply_if_installed
from perpetuum.commands.upgrade import Readiness, ready_new_project, upgrade_project
from perpetuum.errors import Failed, PerpetuumError, Refused, Unreadable
from perpetuum.formats.markdown import printable
from perpetuum.harness.home import Home, Project
from perpetuum.harness.schedule import read_schedule
from perpetuum.problem import Problem
from perpetuum.run.requirements import left_to_default
from perpetuum.timers import current_manager
from perpetuum.work.workspaces import kind_for


@arg("path", metavar="PATH", help="the project's folder")
@arg("--cron", action="append", required=True, metavar="EXPR", help="a cron line or plain words; repeats")
@arg("--id", help="a short name for commands and units (default: from the folder's name)")
@arg("--name", help="the name to show (default: the folder's name)")
@arg("--agent", metavar="CLIENT", help=f"{' or '.join(ClientName)} (default: the first that is installed)")
@arg("--model", help="as the client names it; opencode needs one, as PROVIDER/MODEL")
@arg("--timezone", metavar="ZONE", help="the schedule's IANA time zone (default: the home's)")
@text("--goal", required=False, help="the long-term aim; a project without one does not run")
@arg(
    "--check",
    action="append",
    metavar="CMD",
    help="must pass before a Story is done; repeats (default: proposed from the project's files)",
)
@arg("--language", help="en or zh, for prompts and what agents write to you (default: from the locale)")
@arg("--workspace", help="merge (the default), branch or pr; or folder, to work in your own checkout")
@arg("--permissions", help="confined (the default); or guarded or full, with no sandbox")
@arg("--target", metavar="BRANCH", help="where Stories start and land (default: the current branch)")
@arg("--prepare", action="append", metavar="CMD", help="readies a fresh checkout, as `npm ci` does; repeats")
@arg(
    "--copy", action="append", metavar="FILE", help="an ignored file to bring into one, such as .env; repeats"
)
@arg("--no-try", help="run nothing now: propose no checks, and learn no hosts")
def add(path: str, *, no_try: bool = False, **flags: Any) -> None:
    """Add a project without a conversation, and print its id last.

    It tries the checks in a fresh checkout, and allows the hosts that they need.

    Example:
      perpetuum project add ~/shop --cron '30 2 * * *' --goal 'Make checkout reliable'
      perpetuum project add ~/shop --cron '30 2 * * *' --goal 'Make checkout reliable' --check 'pytest -q'
    """
    fields = given_flags(flags, cron="crons", agent="client", check="checks")
    home, person = Home.current(), Caller(can_be_asked=has_terminal())
    offer = partial(offer_sandbox, person=person)
    project, is_new = add_project(home, Path(path), offer_sandbox=offer, **fields)
    config = project.config()
    say(f"Added {config.path}, for {config.client}. Its files are in {project.folder}", flush=True)
    if is_new and (others := other_clients(home, config.client)):
        clients = " or ".join(others)
        say(f"To go on with {clients} at a usage limit, list it under `fallback` in team.md.", flush=True)
    try:
        # What agents have written in a project that comes back gets no open network unasked.
        left = ready_new_project(
            project, person, propose="checks" not in fields, try_checks=is_new and not no_try
        )
    except KeyboardInterrupt:
        say(f"\n{project.id} exists, with nothing tried. `perpetuum project upgrade {project.id}` goes on.")
        raise
    except PerpetuumError as error:
        left = [Problem(str(error), f"Then run `perpetuum project upgrade {project.id}`.")]
    warn(*apply_if_installed(home))
    _describe(project)
    show_problems("Left to do", left)
    _advise(project)
    print(project.id)


@arg("project", metavar="PROJECT", nargs="?", help="the project's id (default: every project)")
@switch(
    "--yes", help="ask nothing: install what is missing, and record the `prepare` and hosts that are needed"
)
@switch("--propose", help="for a project with no checks: propose, try and record them, as `project add` does")
@switch(
    "--old-settings", help="record `workspace: folder` and `permissions: guarded`, where team.md names none"
)
@arg("--workspace", help="record merge, branch, pr or folder")
@arg("--permissions", help="record confined, guarded or full")
@json_flag
def upgrade(project: str | None, **flags: Any) -> None:
    """Ready a project for its worktrees and the sandbox. Exits 1 if something would not work.

    It offers to install what is missing, opens each client's trust dialog, and tries the checks.

    Example:
      perpetuum project upgrade shop
      perpetuum project upgrade shop --old-settings --json
    """
    json = flags.pop("json")
    person = Caller(can_be_asked=has_terminal() and not json)
    if not project and (flags["workspace"] or flags["permissions"]):
        raise Refused("--workspace and --permissions are for one project. Name it.")
    results, faults = [], []
    for each in Home.current().projects(only=project):
        try:
            with redirect_stdout(sys.stderr) if json else nullcontext():  # The project's log is printed too.
                found = upgrade_project(each, person, **flags)
        except PerpetuumError as error:
            if project:
                raise
            faults.append(f"{each.id}: {error}")
            continue
        results.append(found)
        if not json:
            _conclude(each, found)
    if json:
        print_json(results)
    elif not results and not faults:
        say("There is no project to upgrade.")
    faults += [f"{each.project} has something left to mend." for each in results if each.problems]
    if faults:
        raise Failed(" ".join(faults))


def _conclude(project: Project, found: Readiness) -> None:
    show_problems("Problem", found.problems)
    settings = f"`workspace: {found.workspace}` and `permissions: {found.permissions}`"
    if found.runs:
        say(f"{project.id} runs with {settings}.")
        return
    say(f"{project.id} starts no run yet, with {settings}.")
    if left_to_default(project):
        say(f"To go on as before the upgrade: `perpetuum project upgrade {project.id} --old-settings`")


def _describe(project: Project) -> None:
    team, schedule = project.team(), read_schedule(project)
    rows = {
        "Schedule": [schedule.in_words(LANGUAGE.get())],
        "Budget": [spoken(describe_budget(schedule))],
        "Workspace": [spoken(f"{team.workspace}: agents work {kind_for(team).description}")],
        "Target": [team.target] if team.target else [],
        "Permissions": [spoken(PERMISSIONS[team.permissions])],
        "Prepare": team.prepare or (),
        "Checks": team.checks,
        "Allowed hosts": [", ".join(team.allow.hosts)] if team.allow.hosts else [],
    }
    print()
    for title, lines in rows.items():
        if lines:
            head = f"{spoken(title)}: "
            print(printable(head + f"\n{' ' * columns(head)}".join(lines)))
    print()


def _advise(project: Project) -> None:
    try:
        if not read_schedule(project).active:
            say(f"It does not run until `perpetuum project resume {project.id}`.")
        if not project.goal():
            say(f"It will not run until it has a goal. Write one in {project.goal_path}")
        if not project.team().checks:
            say(
                f"With no checks, only a Validator's word makes a Story done. "
                f"Add some in {project.team_path}, "
                f"or have them proposed with `perpetuum project upgrade {project.id} --propose`."
            )
        if project.team().forge:
            say(
                f"The forge needs GITHUB_TOKEN=… or GITEA_TOKEN=… in {project.home.path / 'secrets'}. "
                "`perpetuum doctor` tries it."
            )
    except Unreadable as error:
        warn(str(error))
    if not ((manager := current_manager(project.home)) and manager.installed()):
        say("No timers are installed yet. Start them with `perpetuum install-units`.")
