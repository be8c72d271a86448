"""Finding what would fail tonight, without spending a token."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

from perpetuum import notify
from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.errors import PerpetuumError, Unreadable
from perpetuum.harness.home import Home, Project
from perpetuum.harness.schedule import read_schedule
from perpetuum.harness.team.allow import Allow
from perpetuum.harness.team.models import Choice
from perpetuum.harness.team.settings import Team, clients_of, every_choice
from perpetuum.health.doctor import machine, nights
from perpetuum.health.doctor.metrics import noise_problems
from perpetuum.health.doctor.project import (
    client_problems,
    fallback_problems,
    model_problems,
    team_problems,
    unmended_files,
)
from perpetuum.health.doctor.repository import NOTE, check_problems, repository_advice
from perpetuum.health.doctor.sandbox import sandbox_advice, sandbox_problems
from perpetuum.health.pending import Need, Pending, project_pending
from perpetuum.problem import Problem
from perpetuum.run.announce.heartbeat import heartbeat_problems
from perpetuum.run.announce.phone import phone_problems
from perpetuum.run.requirements import describe_defaults, has_passed_try, trust_problems
from perpetuum.timers import current_manager
from perpetuum.timers.manager import Manager
from perpetuum.work.workspaces import kind_for

ClientTrial = Callable[[str, str], Problem | None]  # of a client, on a PATH


@dataclass(frozen=True)
class Diagnosis:
    projects: list[str]
    problems: list[Problem]
    advice: list[Problem]  # worth knowing, but no run fails for it


def examine(
    home: Home,
    projects: Sequence[Project],
    *,
    checks: bool = False,
    test: bool = False,
    try_client: ClientTrial | None = None,
) -> Diagnosis:
    """With `checks`, also run each project's. With `test`, also send a notification.

    `try_client` tries each client of a confined project inside the sandbox.
    """
    manager = current_manager(home)
    environment = machine.timer_environment(home, manager)
    path = machine.timer_path(manager)
    problems = [*machine.program_problems("tmux", path), *machine.home_problems(home)]
    if lacking := list(machine.path_problems(home, path, ["git", *_clients(projects)])):
        # Or each program would be called missing, with the advice to install it.
        environment["PATH"] = path
    problems += lacking
    needs = {project.id: project_pending(project) for project in projects}
    problems += _project_problems(projects, needs, environment, checks, try_client)
    if not projects and not any(client.find(environment["PATH"]) for client in CLIENTS.values()):
        titles = " nor ".join(client.title for client in CLIENTS.values())
        problems.append(Problem(f"Neither {titles} is on PATH.", "Install one of them, and sign in."))
    if manager and projects:
        problems += _unit_problems(manager, {None, *(project.id for project in projects)})
    with suppress(Unreadable):  # named with the other files
        if test:
            urls = home.settings().notify
            nowhere = [] if home.settings().heartbeat else ["There is nowhere to send a notification."]
            warnings = send_test(home, urls) if urls else nowhere
            fix = f"Put a working Apprise URL under `notify` in {home.settings_path}."
            problems += (Problem(warning, fix) for warning in warnings)
        problems += phone_problems(home, test=test)
        problems += heartbeat_problems(home, test=test)
    advice = [*_home_advice(home, manager), *(found for found in problems if found.key == NOTE)]
    problems = [found for found in problems if found.key != NOTE]
    advice += (found for project in projects for found in _advice(project, needs[project.id]))
    return Diagnosis([project.id for project in projects], list(dict.fromkeys(problems)), advice)


def send_test(home: Home, urls: Sequence[str]) -> list[str]:
    """A warning for each URL that failed."""
    body = "This is a test. Reports, questions and escalations will arrive here."
    return list(notify.send(urls, "perpetuum", body, machine.env_file(home)).values())


def _clients(projects: Sequence[Project]) -> list[str]:
    names: set[str] = set()
    for project in projects:
        with suppress(Unreadable, OSError):
            names.update(clients_of(project.config(), project.team()))
    return sorted(names)


def _project_problems(
    projects: Sequence[Project],
    needs: Mapping[str, list[Pending]],
    environment: Mapping[str, str],
    checks: bool,
    try_client: ClientTrial | None,
) -> Iterator[Problem]:
    folders: dict[str, dict[Path, Team]] = defaultdict(dict)
    confined: list[str] = []
    choices: list[Choice] = []
    for project in projects:
        yield from unmended_files(project, needs[project.id])
        yield from nights.price_problems(project)
        with suppress(Unreadable, OSError):  # named just above
            config, team = project.config(), project.team()
            if team.confined and config.path.is_dir():
                yield from (replace(found, key=NOTE) for found in sandbox_advice(project, team))
                if unsandboxed := sandbox_problems(project, config, team, environment):
                    yield from unsandboxed
                    continue  # Not even git may run there.
                confined += clients_of(config, team)
            yield from team_problems(project, config, team, environment)
            yield from fallback_problems(project, config, team)
            if config.path.is_dir():
                trusted = kind_for(team).trusted_folder(project)
                if not trusted.is_dir():  # Nobody can be sent there, and it is not for `doctor` to make.
                    yield from trust_problems(project, team, environment)
                choices += every_choice(config, team)
                for name in clients_of(config, team):
                    folders[name][trusted if trusted.is_dir() else config.path] = team
                with suppress(PerpetuumError):  # named just above
                    for found in repository_advice(project, team, environment):
                        yield replace(found, key=NOTE)
                yield from check_problems(project, team, environment) if checks else ()
                with suppress(PerpetuumError):  # named just above
                    yield from noise_problems(project, team, environment) if checks else ()
    for name, teams in folders.items():
        faults = list(client_problems(name, teams, environment))
        yield from faults or model_problems(name, choices, environment)
        if try_client and name in confined and not faults:
            yield from filter(None, [try_client(name, environment["PATH"])])


def _unit_problems(manager: Manager, about: set[str | None]) -> list[Problem]:
    try:
        health = manager.health()
    except Unreadable:
        return []  # named with the other files
    except (PerpetuumError, OSError) as error:
        return [Problem(str(error), "Mend that, then run `perpetuum install-units`.")]
    return [found for found in health if found.project in about]


def _home_advice(home: Home, manager: Manager | None) -> Iterator[Problem]:
    if not home.project_ids():
        yield Problem("There is no project yet.", "Run `perpetuum setup PATH`.")
        return
    if not manager:
        problem = "Neither systemd nor launchd answers here, so only your crontab can start a run."
        yield Problem(problem, "`perpetuum install-units` prints its lines.")
    if names := machine.routing_left_behind(home):
        problem = f"This shell has {', '.join(names)}, which agents do not get."
        yield Problem(problem, f"Copy those that they need into {home.env_path}.")
    with suppress(Unreadable):
        if not home.settings().notify:
            problem = "Nothing notifies you, so a question waits until you look."
            yield Problem(problem, f"Put an Apprise URL under `notify` in {home.settings_path}.")


def _advice(project: Project, needs: list[Pending]) -> Iterator[Problem]:
    # Only a run can meet a revoked login or a dialog, and only the next can tell that it has gone.
    for need in needs:
        if need.kind is Need.ESCALATION:
            ask = need.item and need.item.ask
            problem, remedy = (ask.background, ask.recommendation) if ask else (need.title, "Mend it.")
            yield Problem(f"{need.id} is open: {problem}", f"{remedy} Then run `{need.fix}`.", project.id)
        elif need.kind is Need.TAKEN:
            yield Problem(need.title, need.fix, project.id)
    with suppress(Unreadable, OSError):
        schedule = read_schedule(project)
        yield from nights.held_ticks(project, schedule)
        yield from nights.window_problems(project, schedule)
        yield from nights.missing_budget(project, schedule)
        yield from nights.unused_slots(project)
        yield from nights.spent_stories(project)
        if misses_ticks_asleep(project):
            fix = f"Set `catch_up: 12h` in {project.schedule_path}."
            yield Problem("This machine may sleep through a tick, and then skips that run.", fix, project.id)
        defaults = describe_defaults(project, project.team(), "en")
        if defaults and not has_passed_try(project):
            fix = f"`perpetuum project upgrade {project.id}` tries that, and can record the old settings."
            yield Problem(" ".join(defaults), fix, project.id)
        if project.team().allow != Allow() and not project.team().confined:
            problem = "It has `allow`, which does nothing without `permissions: confined`."
            yield Problem(problem, f"Set that in {project.team_path}, or take `allow` out.", project.id)
        if not project.team().checks:
            problem = "It has no checks, so a Validator's word alone makes a Story done."
            yield Problem(problem, f"Add `checks` to {project.team_path}.", project.id)


def misses_ticks_asleep(project: Project) -> bool:
    return read_schedule(project).catch_up < timedelta(hours=1) and machine.may_sleep()
