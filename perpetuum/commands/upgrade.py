"""Readying a project for its worktrees and its sandbox: after an upgrade, and when it is new."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from perpetuum.commands.configure import save_team
from perpetuum.commands.edits import Edit
from perpetuum.commands.setup.fitting import Fitter, differences, save_differences
from perpetuum.commands.setup.person import Person, agrees
from perpetuum.commands.setup.sandbox import offer_programs
from perpetuum.commands.setup.trust import offer_trust
from perpetuum.errors import PerpetuumError, Refused
from perpetuum.formats.values import parse_choice
from perpetuum.harness.desk.actions import recover
from perpetuum.harness.home import Project
from perpetuum.harness.team.allow import allow_line
from perpetuum.harness.team.settings import FORMER_DEFAULTS, Permissions, Team, WorkspaceKind
from perpetuum.health.doctor.jobs import job_problems
from perpetuum.health.doctor.machine import timer_environment
from perpetuum.health.doctor.repository import NOTE
from perpetuum.i18n import translate
from perpetuum.problem import Problem
from perpetuum.run import alarms, requirements
from perpetuum.run.activation import run_lock
from perpetuum.run.requirements import left_to_default
from perpetuum.timers import current_manager
from perpetuum.work.checks.first_try import TryResult, try_settings
from perpetuum.work.workspaces import kind_for

Environment = Mapping[str, str]
# No try of the checks can tell whether agents have relied on these.
_WHAT_CLOSES = (
    "Agents' commands then lose the rest of your home, ssh, Docker and the GPU, and every host, local "
    "port and variable of the env file that `allow` in team.md does not name."
)


@dataclass(frozen=True)
class Readiness:
    """How a project stands once all that could be supplied has been."""

    project: str
    workspace: WorkspaceKind
    permissions: Permissions
    runs: bool  # False: no run starts until the problems are mended
    problems: list[Problem]


def upgrade_project(
    project: Project,
    person: Person,
    *,
    yes: bool = False,
    propose: bool = False,
    old_settings: bool = False,
    workspace: str | None = None,
    permissions: str | None = None,
) -> Readiness:
    """Record the settings given, and offer what they lack. `yes` agrees to all but a client's trust."""
    named = {key: FORMER_DEFAULTS[key] for key in left_to_default(project)} if old_settings else {}
    named |= {"workspace": parse_choice(workspace, WorkspaceKind).value} if workspace else {}
    named |= {"permissions": parse_choice(permissions, Permissions).value} if permissions else {}
    if propose and project.team().checks:
        raise Refused(f"{project.id} has checks. To have others proposed, take them out of its team.md.")
    with _between_runs(project):
        _record(project, named, person)
        for sentence in requirements.describe_defaults(project, project.team(), "en"):
            person.say(sentence)
        if "permissions" in left_to_default(project):
            person.say(_WHAT_CLOSES)
        found = _supply(project, person, yes, propose=propose)
        former = {key: FORMER_DEFAULTS[key] for key in left_to_default(project)}
        lines = [each.problem.partition("\n")[0] for each in found.problems]
        question = "\n".join([*lines, f"Go on as before instead, with {_spelled(former)}?"])
        if former and not found.runs and agrees(person, question, default=False):
            _record(project, former, person)
            found = _supply(project, person, yes)
    if found.runs:
        note = translate(project.language(), "`perpetuum project upgrade` found nothing lacking.")
        for key in (requirements.UPGRADE, "walls"):
            recover(project, key, note)
    return found


def ready_new_project(project: Project, person: Person, *, propose: bool, try_checks: bool) -> list[Problem]:
    """Find its checks or what they need, offer the trust dialogs, and return what is left to do.

    No agent has written anything yet, so this once the commands may reach whatever they ask for.
    """
    with _between_runs(project):
        team, environment = project.team(), _environment(project)
        if found := _foundation_problems(project, team, environment):
            return found
        fitter, fitted, tried = Fitter(project, environment, person.say), team, TryResult()
        if try_checks and propose:
            fitted = fitter.propose(team)
        elif try_checks and _has_something_to_try(team):
            fitted, tried = fitter.fit(team)
        save_differences(project, team, fitted)
        offer_trust(project, person, environment)
        return [*_check_problems(project, tried), *requirements.missing_trust(project, fitted, environment)]


@contextmanager
def _between_runs(project: Project) -> Iterator[None]:
    with run_lock(project) as held:
        if held is None:
            raise Refused(
                f"A run of {project.id} is alive. Try again when it has ended, "
                f"or end it with `perpetuum project stop {project.id}`."
            )
        yield


def _environment(project: Project) -> dict[str, str]:
    return timer_environment(project.home, current_manager(project.home))


def _record(project: Project, settings: Mapping[str, str], person: Person) -> None:
    if settings:
        save_team(project, Edit(settings))
        person.say(f"Recorded {_spelled(settings)} in {project.team_path}")


def _spelled(settings: Mapping[str, str]) -> str:
    return " and ".join(f"`{key}: {value}`" for key, value in settings.items())


def _listed(before: Team, after: Team) -> list[str]:
    return [f"  {key}: {', '.join(value)}" for key, value in differences(before, after).items()]


def _supply(project: Project, person: Person, yes: bool, *, propose: bool = False) -> Readiness:
    team, environment = project.team(), _environment(project)
    readiness = partial(Readiness, project.id, team.workspace, team.permissions)

    def consents(question: str) -> bool:
        if yes:
            person.say(f"{question} Yes, as --yes says.")
        return yes or agrees(person, question, default=False)

    if team.confined:
        try:
            offer_programs(project.home, consents)
        except PerpetuumError as error:
            person.say(str(error))
    if found := _foundation_problems(project, team, environment):
        return readiness(False, found)
    if propose:
        before = project.team()
        proposed = Fitter(project, environment, person.say).propose(before)
        save_differences(project, before, proposed)
        person.say("\n".join(["Recorded in team.md:", *(_listed(before, proposed) or ["  nothing"])]))
    team = project.team()  # It may also have gained its target.
    offer_trust(project, person, environment)
    untrusted, tried = list(requirements.trust_problems(project, team, environment)), TryResult()
    if _has_something_to_try(team):
        person.say(f"Trying the checks of {project.id} in a fresh checkout{', confined' * team.confined}")
        tried = try_settings(project, team, environment)
    folder = project.config().path
    if breaks := requirements.broken_by_defaults(folder, team, tried):
        network = ", with the network open for this once" * team.confined
        if consents("\n".join([*breaks, f"Find out what they need{network}?"])):
            fitted = Fitter(project, environment, person.say, allows_addresses=True).fit(team)[0]
            lines = _listed(team, fitted)
            opens_hosts = fitted.allow != team.allow
            warning = "Agents can send an allowed host all that they can read. " * opens_hosts
            if lines and consents("\n".join(["They need:", *lines, f"{warning}Record that in team.md?"])):
                save_differences(project, team, fitted)
                team = project.team()
                tried = try_settings(project, team, environment)
    breaks = requirements.broken_by_defaults(folder, team, tried)
    requirements.note_try(project, team, breaks)
    jobs = [each for each in job_problems(project, team, environment["PATH"]) if each.key != NOTE]
    held = bool(breaks and left_to_default(project))
    return readiness(not untrusted and not held, [*_check_problems(project, tried), *jobs, *untrusted])


def _foundation_problems(project: Project, team: Team, environment: Environment) -> list[Problem]:
    """Return what must be mended before anything can be trusted or tried."""
    if gone := alarms.place_problem(project, project.config().path):
        return [gone]
    found = requirements.machine_problems(project, team, environment)
    return found or requirements.workspace_problems(project, team)


def _has_something_to_try(team: Team) -> bool:
    """In the user's folder and with no sandbox, commands work as they do in the user's shell."""
    return bool(team.checks or team.prepare) and (team.confined or kind_for(team).has_worktree)


def _check_problems(project: Project, tried: TryResult) -> Iterator[Problem]:
    fix = f"Mend it, or change `checks`, `prepare`, `copy` or `allow` in {project.team_path}."
    if tried.refusal:
        yield Problem(tried.refusal, fix, project.id)
    for check in tried.red:
        yield Problem(f"{check.summary} in a fresh checkout.\n{check.tail(8)}".strip(), fix, project.id)
    if tried.red and tried.hosts:
        line = allow_line(hosts=[*project.team().allow.hosts, *tried.hosts])
        fix = f"Put `{line}` in team.md, or let `perpetuum project upgrade {project.id} --yes` find them all."
        yield Problem(f"The sandbox refused {', '.join(tried.hosts)}.", fix, project.id)
