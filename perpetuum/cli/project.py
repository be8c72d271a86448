"""`init`, and `project add`, `list` and `remove`."""

from pathlib import Path
from typing import Any

from perpetuum.cli.options import arg, given_flags, json_flag, project_arg, text
from perpetuum.cli.output import print_json, print_table, warn
from perpetuum.client_names import ClientName
from perpetuum.commands.projects import add_project, remove_project
from perpetuum.errors import Unreadable
from perpetuum.harness.home import Home, Project
from perpetuum.harness.schedule import read_schedule
from perpetuum.health.listing import list_project
from perpetuum.timers import current_manager


def init() -> None:
    """Make the home, the folder that holds all projects' files. What is there stays.

    Example:
      perpetuum init
    """
    home = Home.current()
    home.create()
    print(home.path)


@arg("path", metavar="PATH", help="the folder that the agents work in")
@arg("--cron", action="append", required=True, metavar="EXPR", help="a cron line or plain words; repeats")
@arg("--id", help="a short name for commands and units (default: from the folder's name)")
@arg("--name", help="the name to show (default: the folder's name)")
@arg("--agent", metavar="CLIENT", help=f"{' or '.join(ClientName)} (default: the first that is installed)")
@arg("--timezone", metavar="ZONE", help="the schedule's IANA time zone (default: the home's)")
@text("--goal", required=False, help="the long-term aim; a project without one does not run")
@arg("--check", action="append", metavar="CMD", help="must pass before a Story is done; repeats")
@arg("--language", help="en or zh, for prompts and what agents write to you (default: from the locale)")
@arg("--workspace", help="folder (the default); or merge, branch or pr, for a git worktree per Story")
@arg("--prepare", action="append", metavar="CMD", help="readies a fresh checkout, as `npm ci` does; repeats")
@arg(
    "--copy", action="append", metavar="FILE", help="an ignored file to bring into one, such as .env; repeats"
)
def add(path: str, **flags: Any) -> None:
    """Add a project without a conversation, and print its id last.

    Example:
      perpetuum project add ~/shop --cron '30 2 * * *' --goal 'Make checkout reliable' --check 'pytest -q'
    """
    fields = given_flags(flags, cron="crons", agent="client", check="checks")
    project = add_project(Home.current(), Path(path), warn=warn, **fields)
    config = project.config()
    print(f"Added {config.path}, for {config.client}. Its files are in {project.folder}")
    print(f"Schedule: {read_schedule(project).in_words()}")
    _advise(project)
    print(project.id)


@json_flag
def list_projects(*, json: bool = False) -> None:
    """List the projects, with their folders and schedules.

    Example:
      perpetuum project list --json
    """
    listed = [list_project(project) for project in Home.current().projects()]
    warn(*(problem for project in listed for problem in project.problems))
    if json:
        print_json(listed)
    elif listed:
        rows = ((p.id, p.state, p.agent or "?", p.schedule or "?", str(p.path or "?")) for p in listed)
        print_table(("PROJECT", "STATE", "AGENT", "SCHEDULE", "FOLDER"), rows)
    else:
        print("No projects yet. Add one with `perpetuum setup PATH` or `perpetuum project add`.")


@project_arg
def remove(project: str) -> None:
    """Stop running a project and remove its units. Its Harness and its folder stay.

    Example:
      perpetuum project remove shop
    """
    found = Home.current().project(project)
    ended = " and ended its run" if remove_project(found, warn=warn) else ""
    print(f"Removed {found.id}{ended}. Its files stay in {found.folder}")
    print("`perpetuum project add` on the same folder brings it back.")


def _advise(project: Project) -> None:
    try:
        if not read_schedule(project).active:
            print(f"It does not run until `perpetuum project resume {project.id}`.")
        if not project.goal():
            print(f"It will not run until it has a goal. Write one in {project.goal_path}")
        if not project.team().checks:
            print(
                f"With no checks, only a Validator's word makes a Story done. Add some in {project.team_path}"
            )
        if project.team().forge:
            print(
                f"The forge needs GITHUB_TOKEN=… or GITEA_TOKEN=… in {project.home.path / 'secrets'}. "
                "`perpetuum doctor` tries it."
            )
    except Unreadable as error:
        warn(str(error))
    if not ((manager := current_manager(project.home)) and manager.installed()):
        print("No timer is installed yet. Start them with `perpetuum install-units`.")
