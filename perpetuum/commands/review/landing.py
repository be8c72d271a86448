"""The checked merge at the human's word, with no run: in a worktree that is gone afterwards."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from perpetuum.agents.environment import agent_environment
from perpetuum.errors import Failed, Refused
from perpetuum.forge import MIRROR
from perpetuum.git.changes import Span
from perpetuum.git.repository import commit_of, ref_name, require_branch, top_level
from perpetuum.git.reverting import passing_worktree, take_out
from perpetuum.git.status import name_some, read_status
from perpetuum.git.worktrees import Worktree, recorded_target
from perpetuum.harness.home import Project
from perpetuum.harness.stories.record import WorkspaceRecord
from perpetuum.harness.stories.store import load_story
from perpetuum.harness.stories.story import Story
from perpetuum.harness.team import WorkspaceKind
from perpetuum.jobs.occupancy import require_vacant
from perpetuum.work.checks.landing import land, signed_commit, signing_variables
from perpetuum.work.checks.proving import Prover
from perpetuum.work.checks.result import Proof
from perpetuum.work.checks.runner import CheckRunner
from perpetuum.work.site import Site
from perpetuum.work.weighing import Scales


class NeedsWork(Failed):
    """A conflict or a red check, which agents could mend. Nothing has changed."""


@dataclass(frozen=True)
class Landed:
    """What a merge or a revert did."""

    story: str
    target: str
    commit: str | None = None  # None: there was nothing to land
    checks: tuple[str, ...] = ()
    in_place: bool = False  # the checks had the user's ignored files to help them
    behind: tuple[str, ...] = ()  # submodules that the user must update
    dependents: tuple[str, ...] = ()  # of a reverted Story
    still_on: str | None = None  # the user's current branch, if that has the reverted work too


@dataclass(frozen=True)
class Passage:
    """The way from a passing worktree onto the user's branch."""

    site: Site
    worktree: Worktree
    story: Story

    def refuse_conflict(self) -> None:
        if names := read_status(self.worktree.path).conflicted:
            raise NeedsWork(f"It conflicts with later work on {self.worktree.target}, in {name_some(names)}.")

    @property
    def _runner(self) -> CheckRunner:
        project = self.site.project
        inherited = agent_environment(project.home.environment())
        return CheckRunner.of(project, inherited, project.team().check_timeout)

    def take_out(self, spans: Sequence[Span], message: str) -> bool:
        checkout = self.site.checkout
        signing = signing_variables(checkout, self._runner.environment)
        return take_out(
            self.worktree,
            spans,
            lambda tree, parent: signed_commit(checkout, tree, [parent], message, signing),
        )

    def land(self, checks: Sequence[str], message: str) -> Landed:
        site, team, runner = self.site, self.site.project.team(), self._runner
        in_place, red_before = False, False
        prover = Prover(
            runner,
            site.checkout,
            site.subfolder,
            site.place.worktree,
            team.prepare or (),
            team.copy,
            site.top,
        )
        scales = Scales(site, prover, tuple(dict.fromkeys(checks)), may_fall_back=False)

        def check(base: str, commit: str) -> Proof:
            nonlocal in_place, red_before
            weighed = scales.weigh(base, commit)
            red = {each.command for each in weighed.proof.red}
            red_before = bool(red) and red <= set(weighed.red_on_base)
            if in_place := red_before and team.prepare is None:
                with _lent(site.checkout, site.top):
                    weighed = scales.weigh_in_place("no_prepare", commit)
            if (now := load_story(site.project, site.story).status) is not self.story.status:
                raise Refused(f"{site.story} became {now} while the checks ran. Nothing was changed.")
            require_vacant(site.project.home, site.checkout)
            return weighed.proof

        landing = land(self.worktree, check, message, environment=runner.environment)
        if landing.commit:
            ran = tuple(each.command for each in landing.checks)
            return Landed(site.story, self.worktree.target, landing.commit, ran, in_place, landing.behind)
        self.refuse_conflict()
        if landing.problem:
            raise (Refused if landing.refused else Failed)(landing.problem)
        lines = [f"{each.summary}.\n{each.tail(15)}".strip() for each in landing.proof.red]
        if red_before:
            lines.append(f"A fresh checkout of {self.worktree.target} as it stands fails too.")
        raise NeedsWork("\n".join(lines))


@contextmanager
def passage(project: Project, story: Story, verb: str, target: str, start: str) -> Iterator[Passage]:
    now, name = time.time(), ref_name(f"{verb}-{project.id}-{story.id}")
    site = Site(
        project,
        story.id,
        project.config().path,
        WorkspaceRecord(WorkspaceKind.MERGE, now, now, target, "", name),
    )
    assert site.worktree
    require_vacant(project.home, site.checkout)
    with passing_worktree(site.worktree, start):
        yield Passage(site, site.worktree, story)


def require_checkout(project: Project) -> Path:
    if not (checkout := top_level(folder := project.config().path)):
        raise Refused(f"{folder} is not in a git repository, so there are no commits to merge or revert.")
    return checkout


def target_of(checkout: Path, branch: str) -> str:
    """The user's branch for work on that branch. The current one, if that is gone."""
    if branch.startswith("perpetuum/"):
        branch = recorded_target(checkout, branch.removeprefix("perpetuum/")) or ""
    if branch.startswith(MIRROR):
        raise Refused("This Story's work goes through a pull request. Merge or close that on the forge.")
    return branch if branch and commit_of(checkout, f"refs/heads/{branch}") else require_branch(checkout)


@contextmanager
def _lent(checkout: Path, top: Path) -> Iterator[None]:
    """With no `prepare`, only the user's checkout has what the checks need installed."""
    links = []
    for name in read_status(checkout).ignored:
        with suppress(OSError):
            (top / name).symlink_to(checkout / name)
            links.append(top / name)
    try:
        yield
    finally:
        for link in filter(Path.is_symlink, links):
            link.unlink()
