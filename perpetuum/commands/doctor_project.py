"""What one project needs for its next run."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from perpetuum.agents.client import CLIENTS, ClientMissing, Launch
from perpetuum.agents.delegation import delegation_problems
from perpetuum.checks import run_checks
from perpetuum.commands.doctor_machine import Finding, file_findings, folder_findings, program_findings
from perpetuum.errors import PerpetuumError
from perpetuum.git.repository import head, require_branch, top_level
from perpetuum.git.worktrees import trial
from perpetuum.harness.config import Config
from perpetuum.harness.draft import harness_problems
from perpetuum.harness.project import Project
from perpetuum.harness.team import Permissions, Team, Workspace
from perpetuum.report.pending import Need, Pending

Environment = Mapping[str, str]


def harness_findings(project: Project, needs: list[Pending]) -> list[Finding]:
    # Among the needs, a file that has stopped a run appears only as an escalation, which outlives the fault.
    escalated = {need.item.ask.background for need in needs if need.item and need.item.ask}
    with suppress(OSError):
        unmended = [problem for problem in harness_problems(project) if problem in escalated]
        needs = needs + [Pending(project.id, Need.UNREADABLE, "", problem) for problem in unmended]
    return file_findings(needs)


def team_findings(
    project: Project, config: Config, team: Team, environment: Environment
) -> Iterator[Finding]:
    """Where the settings ask for what the folder or the machine does not have."""
    if not config.path.is_dir():
        return
    yield from folder_findings(config.path, project.id)
    if team.workspace is not Workspace.FOLDER or (config.path / ".git").exists():
        yield from (missing := list(program_findings("git", environment["PATH"])))
        yield from () if missing else _repository_findings(project, config, team)
    for found in delegation_problems(config, team, environment):
        yield Finding(found.problem, found.fix, project.id)


def client_findings(name: str, folders: Mapping[Path, Team], environment: Environment) -> Iterator[Finding]:
    """Version and login are the same in every folder, and slow to ask, so trusted folders are passed over."""
    client = CLIENTS[name]
    untrusted = [folder for folder in folders if not client.trusts(folder, environment)]
    for folder in untrusted or list(folders)[:1]:
        yield from (Finding(found.problem, found.fix) for found in client.problems(folder, environment))
    if full := next((path for path, team in folders.items() if team.permissions is Permissions.FULL), None):
        try:
            client.command(Launch("doctor", name, full, "", Permissions.FULL), environment)
        except ClientMissing as error:
            yield Finding(error.problem, error.fix)


def check_findings(
    project: Project, config: Config, team: Team, environment: Environment
) -> Iterator[Finding]:
    fix = (
        f"No Story is done while it fails. Mend it, or change it in {project.team_path}. "
        "If it passes in your shell, run `perpetuum install-units` from there, "
        f"or put the variables that it needs in {project.home.env_path}."
    )
    if fresh := bool(team.checks) and team.workspace is not Workspace.FOLDER:
        if any(_repository_findings(project, config, team)):
            return  # named by `team_findings`
        fix += " It ran in a fresh worktree, as a Story's does, so it must install what git does not hold."
    with _fresh_copy(config.path) if fresh else nullcontext(config.path) as folder:
        checks = run_checks(team.checks, folder, team.check_timeout, environment)
    for check in checks:
        if not check.passed:
            problem = f"The check {check.summary} in the timer's environment.\n{check.tail(8)}"
            yield Finding(problem.strip(), fix, project.id)


def _repository_findings(project: Project, config: Config, team: Team) -> Iterator[Finding]:
    try:
        checkout = top_level(config.path)
        if team.workspace is Workspace.FOLDER:
            return
        if checkout and head(checkout):
            require_branch(checkout)
            return
        problem = f"`workspace: {team.workspace}` needs a git repository with a commit in {config.path}."
        yield Finding(problem, f"Make one, or set `workspace: folder` in {project.team_path}.", project.id)
    except PerpetuumError as error:
        yield Finding(f"No Story can start: {error}", "Mend the repository as that says.", project.id)


@contextmanager
def _fresh_copy(folder: Path) -> Iterator[Path]:
    checkout = top_level(folder) or folder
    with trial(checkout, "HEAD") as path:
        (copy := path / folder.resolve().relative_to(checkout)).mkdir(parents=True, exist_ok=True)
        yield copy
