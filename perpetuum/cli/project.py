"""`init`, and `project list`, `set`, `accept` and `remove`."""

import shlex

from perpetuum.cli.output import print_json, print_table, warn
from perpetuum.cli.parsing.options import arg, json_flag, project_arg
from perpetuum.cli.speech import LANGUAGE, named, say
from perpetuum.commands.one_setting import set_setting
from perpetuum.commands.projects import accept_folder, remove_project
from perpetuum.errors import Refused
from perpetuum.harness.home import Home, Project
from perpetuum.health.listing import list_project


def init() -> None:
    """Make the home, the folder that holds all projects' files. What is there stays.

    Example:
      perpetuum init
    """
    home = Home.current()
    home.create()
    print(home.path)


@json_flag
def list_projects(*, json: bool = False) -> None:
    """List the projects, with their folders and schedules.

    Example:
      perpetuum project list --json
    """
    language = "en" if json else LANGUAGE.get()
    listed = [list_project(project, language) for project in Home.current().projects()]
    warn(*(problem for project in listed for problem in project.problems))
    if json:
        print_json(listed)
    elif listed:
        rows = ((p.id, named(p.state), p.agent or "?", p.schedule or "?", str(p.path or "?")) for p in listed)
        print_table(("PROJECT", "STATE", "AGENT", "SCHEDULE", "FOLDER"), rows)
    else:
        say("No projects yet. Add one with `perpetuum setup PATH` or `perpetuum project add`.")


@project_arg
@arg("key", metavar="KEY", help="a key of team.md or schedule.yaml, with dots for one inside another")
@arg("values", metavar="VALUE", nargs="*", help="several make a list, and '' takes the key out")
def set_value(project: Project, key: str, values: list[str]) -> None:
    """Change one setting. A wrong value changes nothing, and comments stay where they are.

    Example:
      perpetuum project set shop agents.executor.model opus
      perpetuum project set shop checks 'pytest -q' 'ruff check .'
      perpetuum project set shop max_runs_per_day ''
    """
    name, equals, value = key.partition("=")
    if equals or not values or values[0] == "=":
        given = [value] * bool(value) + values[values[:1] == ["="] :]
        command = shlex.join(["perpetuum", "project", "set", project.id, name, *(given or ["VALUE"])])
        raise Refused(f"Give the key, a space and the value: `{command}`. The value '' takes the key out.")
    path, warnings = set_setting(project, key, values)
    warn(*warnings)
    say(f"Saved `{key}` in {path}")


@project_arg
def accept(project: Project) -> None:
    """Accept the project's folder as it is now: another repository, or without the work of done Stories.

    Example:
      perpetuum project accept shop
    """
    say("\n".join(accept_folder(project)) or "Nothing is missing there.")


@project_arg
def remove(project: Project) -> None:
    """Stop running a project and remove its units. Its Harness and its folder stay.

    Example:
      perpetuum project remove shop
    """
    ended = " and ended its run" if remove_project(project, warn=warn) else ""
    say(f"Removed {project.id}{ended}. Its files stay in {project.folder}")
    say("`perpetuum project add` on the same folder brings it back.")
