"""Set-up's part in `permissions: confined`: its programs, whether to propose it, and the hosts to allow."""

import shlex
from collections.abc import Callable

from perpetuum.agents.confinement import confinement_problems
from perpetuum.commands.configure import save_team
from perpetuum.commands.edits import Edit
from perpetuum.harness.home import Home, Project
from perpetuum.harness.team.allow import allow_line
from perpetuum.harness.team.settings import Team, clients_of
from perpetuum.health.doctor.machine import timer_environment
from perpetuum.health.doctor.sandbox import sandbox_problems
from perpetuum.problem import Problem
from perpetuum.sandbox.programs import install, install_commands, missing_programs
from perpetuum.timers import current_manager
from perpetuum.work.checks.first_try import try_settings

Agrees = Callable[[str], bool]


def offer_programs(home: Home, agrees: Agrees) -> bool:
    """Say what would install the missing programs, and do that after a yes. True if none is missing now."""
    path = timer_environment(home, current_manager(home))["PATH"]
    if missing := missing_programs(path):
        commands = install_commands(path)
        question = [
            f"`permissions: confined` keeps agents from your keys. It needs {', '.join(missing)}:",
            *(f"  {shlex.join(command)}" for command in commands),
            "Run that now?",
        ]
        if agrees("\n".join(question)):
            install(commands)
    return not missing_programs(path)


def obstacles(home: Home, draft: Project) -> list[Problem]:
    """Why the draft cannot be confined on this machine. It writes nothing in the project or the home."""
    environment = timer_environment(home, current_manager(home))
    return confinement_problems(
        draft, Team(), environment, clients_of(draft.config(), draft.team()), meant_for=home
    )


def propose_hosts(project: Project, say: Callable[[str], None], agrees: Agrees) -> None:
    """No agent has written anything yet, so this once the commands may reach whatever they ask for."""
    config, team, environment = project.config(), project.team(), timer_environment(project.home, None)
    if sandbox_problems(project, config, team, environment) or not (team.prepare or team.checks):
        return
    say("\nRunning `prepare` and the checks with the network open, to see which hosts they need.")
    asked = try_settings(project, team, environment, learning=True).hosts
    if not asked:
        say("They need none.")
        return
    hosts = (*team.allow.hosts, *asked)
    say(f"They asked for {', '.join(asked)}. In team.md, `{allow_line(hosts=hosts)}` opens those.")
    if agrees("Agents could then send them anything that they can read. Allow them?"):
        save_team(project, Edit({"allow.hosts": hosts}))
