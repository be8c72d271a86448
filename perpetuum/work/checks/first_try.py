"""Running `prepare` and the checks outside any Story, to see what they need."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from perpetuum.git.repository import Repository
from perpetuum.harness.home import Project
from perpetuum.harness.team.settings import Team
from perpetuum.sandbox.advice import logged_hosts, unlisted
from perpetuum.work.checks.proving import ChecksUsersCopy, Prover
from perpetuum.work.checks.result import Check
from perpetuum.work.checks.runner import CheckRunner


@dataclass(frozen=True)
class HostWatch:
    """A runner whose commands' hosts are noted."""

    runner: CheckRunner
    team: Team
    log: Path

    @property
    def hosts(self) -> list[str]:
        """Those that were asked for, and that `allow.hosts` lacks."""
        return unlisted(self.team.allow.hosts, logged_hosts(self.log))


@dataclass(frozen=True)
class TryResult:
    """What came of one try of `prepare` and the checks."""

    checks: tuple[Check, ...] = ()  # or else the one command of `prepare` that failed
    hosts: tuple[str, ...] = ()  # asked for, and not in `allow.hosts`
    refusal: str = ""  # why the checks could prove nothing in a fresh checkout

    @property
    def red(self) -> tuple[Check, ...]:
        return tuple(check for check in self.checks if not check.passed)

    @property
    def passed(self) -> bool:
        return not self.red and not self.refusal


@contextmanager
def watching_hosts(
    project: Project, team: Team, environment: Mapping[str, str], *, learning: bool = False
) -> Iterator[HostWatch]:
    """While `learning`, a host is let through, so that those behind it show too."""
    runner = CheckRunner.of(project, environment, team)
    with TemporaryDirectory() as folder:
        log = Path(folder, "hosts")
        policy = runner.sandbox and replace(runner.sandbox, log=log, learning=learning)
        yield HostWatch(replace(runner, sandbox=policy), team, log)


def try_settings(
    project: Project, team: Team, environment: Mapping[str, str], *, learning: bool = False
) -> TryResult:
    """Try those settings, which need not be the saved ones, in a fresh checkout. Outside git, in place."""
    with watching_hosts(project, team, environment, learning=learning) as watch:
        try:
            return TryResult(run_once(project, watch), tuple(watch.hosts))
        except ChecksUsersCopy as error:
            return TryResult(hosts=tuple(watch.hosts), refusal=str(error))


def commit_to_try(checkout: Repository, team: Team) -> str | None:
    """Return the commit that a Story would start from."""
    return (team.target and checkout.tip(team.target)) or checkout.head()


def run_once(project: Project, watch: HostWatch) -> tuple[Check, ...]:
    team, folder, checkout = watch.team, project.config().path, Repository.of(project)
    commit = checkout and commit_to_try(checkout, team)
    if not checkout or not commit:
        return watch.runner.run(team.checks, folder)
    prover = Prover.of(team, watch.runner, checkout, checkout.subfolder_of(folder), project.id)
    return prover.once(commit, team.checks).checks
