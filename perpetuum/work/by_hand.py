"""The checked merge at the human's word, with no run: in a worktree that is gone afterwards."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from perpetuum.agents.environment import agent_environment
from perpetuum.errors import Failed, Refused
from perpetuum.forge import MIRROR
from perpetuum.git.branches import story_branches
from perpetuum.git.changes import Span
from perpetuum.git.private import PrivateRepository
from perpetuum.git.repository import Repository, ref_name
from perpetuum.git.reverting import take_out, temporary_worktree
from perpetuum.git.status import name_some, read_status
from perpetuum.git.worktrees import Worktree
from perpetuum.harness.home import Project
from perpetuum.harness.stories.proved import describe_losses
from perpetuum.harness.stories.record import read_record
from perpetuum.harness.stories.store import load_story
from perpetuum.harness.stories.story import Story
from perpetuum.jobs.occupancy import require_vacant
from perpetuum.work.checks.checker import Checker
from perpetuum.work.checks.proving import Prover
from perpetuum.work.checks.runner import CheckRunner
from perpetuum.work.landing import Destination
from perpetuum.work.merging import checked_merge, signed_commit, signing_variables
from perpetuum.work.metrics.bench import Bench
from perpetuum.work.metrics.guards import GuardFailed, pass_guards
from perpetuum.work.readiness import DroppedCommits
from perpetuum.work.target import find_target, present_name


class NeedsWork(Failed):
    """A conflict or a red check, which agents could mend. Nothing has changed."""


class NeedsApproval(Failed):
    """The merge would lose old tests or change protected files, and nobody has allowed that."""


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


def merge_commit(project: Project, story: Story, target: str, tip: str, *, approve: bool = False) -> Landed:
    results = read_record(project, story.id).results
    allowed = {loss.key for each in results if each.tests for loss in each.tests.losses}
    with _worktree(project, story, "merge", target, tip) as worktree:
        checker = _checker(project, story, worktree, story.checks)
        checker.compares_tests, checker.holds = not approve, lambda loss: loss.key not in allowed
        if project.team().metrics:
            checker.measure = partial(_pass_guards, project, checker.prover)
        return _land(project, story, worktree, checker, f"{story.id}: {story.title}")


def revert_spans(
    project: Project,
    story: Story,
    target: str,
    spans: Sequence[Span],
    message: str,
    *,
    checks: Sequence[str] = (),
    prepare: str | None = None,
) -> Landed:
    """`checks` and `prepare` are a delivery's, and run after the team's."""
    checkout = require_checkout(project)
    with _worktree(project, story, "revert", target, checkout.require_tip(target)) as worktree:
        checker = _checker(project, story, worktree, checks, prepare)
        checker.compares_tests = False  # A revert takes the tests out with it.
        if commit_reverse(worktree, spans, message, checker.prover.runner.environment):
            return _land(project, story, worktree, checker, message)
    return Landed(story.id, target)


def commit_reverse(
    worktree: Worktree, spans: Sequence[Span], message: str, environment: Mapping[str, str]
) -> bool:
    """Commit the reverse of these ranges, signed if the user signs. False if that changes nothing."""
    if not take_out(worktree, spans, message):
        _refuse_conflict(worktree)
        return False
    tip, signing = worktree.collect(), signing_variables(worktree.users, environment)
    signed = signed_commit(worktree.trusted, tip, [f"{tip}^"], message, signing)
    worktree.repository.git("reset", "--soft", signed)
    return True


def require_checkout(project: Project) -> Repository:
    if checkout := Repository.of(project):
        return checkout
    raise Refused(
        f"{project.config().path} is not in a git repository, so there are no commits to merge or revert."
    )


def target_of(project: Project, checkout: Repository, branch: str) -> str:
    """Return the user's branch for work on that branch. If that is gone, it is the project's target."""
    if branch.startswith("perpetuum/"):
        known = story_branches(project, checkout).get(branch)
        branch = known.target if known else ""
    if branch.startswith(MIRROR):
        raise Refused("This Story's work goes through a pull request. Merge or close that on the forge.")
    return (branch and present_name(checkout, branch)) or find_target(project, checkout)


@contextmanager
def _worktree(project: Project, story: Story, verb: str, target: str, start: str) -> Iterator[Worktree]:
    checkout, name = require_checkout(project), ref_name(f"{verb}-{project.id}-{story.id}")
    require_vacant(project.home, checkout.path)
    subfolder = checkout.subfolder_of(project.config().path)
    private = PrivateRepository(project, checkout)
    if verb == "revert":
        private.follow_user(every_object=True)  # What was squashed is on no branch.
    private.update()
    worktree = Worktree.in_private(private, name, target, subfolder)
    with temporary_worktree(worktree, start):
        yield worktree


def _checker(
    project: Project, story: Story, worktree: Worktree, checks: Sequence[str], prepare: str | None = None
) -> Checker:
    """Return the team's checks and `prepare`, with these after them."""

    def require_unchanged() -> None:
        if (now := load_story(project, story.id).status) is not story.status:
            raise Refused(f"{story.id} became {now} while the checks ran. Nothing was changed.")

    team, runner = project.team(), CheckRunner.of(project, agent_environment(project.home.environment()))
    runner = replace(runner, before_each=require_unchanged)
    prover = Prover.of(team, runner, worktree.users, worktree.subfolder, worktree.name, worktree.repository)
    commands = tuple(dict.fromkeys((*team.checks, *checks)))
    steps = tuple(dict.fromkeys(filter(None, (*prover.prepare, prepare))))
    prover = replace(prover, private=worktree.private, prepare=steps)
    # The user's ignored files are closed to confined checks.
    borrows = team.prepare is None and not (team.confined or prepare)
    return Checker(prover, commands, may_fall_back=borrows, borrows=borrows, protect=team.protect)


def _land(project: Project, story: Story, worktree: Worktree, checker: Checker, message: str) -> Landed:
    team, target = project.team(), worktree.target
    checker.since = time.time()
    destination = Destination(worktree.users, target, project.home)
    try:
        landing = checked_merge(worktree, destination, checker, message, by_agents=False)
    except DroppedCommits as error:
        raise NeedsWork(error.fact) from None
    except Failed:
        _refuse_conflict(worktree)
        raise
    proof = landing.proof
    in_place = proof.why_in_place == "no_prepare"
    if proof.passed:
        return Landed(story.id, target, landing.commit, checker.commands, in_place, landing.behind)
    if proof.held:
        raise NeedsApproval(
            f"{story.id} was not merged into {target}: it loses old tests or changes protected files. If "
            f"that is meant: `perpetuum story merge {project.id} {story.id} --approve`\n\n"
            + describe_losses(proof.held, "en")
        )
    lines = [f"{each.summary}.\n{each.tail(15)}".strip() for each in proof.red]
    if in_place or len(proof.red_on_base) == len(proof.red):
        lines.append(
            f"A fresh checkout of {target} as it stands fails too."
            + " team.md may lack a `prepare`." * (team.prepare is None and team.confined)
        )
    raise NeedsWork("\n".join(lines))


def _pass_guards(project: Project, prover: Prover, base: str, commit: str) -> None:
    """Work that has passed a guard may fail it together with what the target has gained since."""
    try:
        pass_guards(Bench(project, prover), project.team().metrics, base, commit)
    except GuardFailed as error:
        raise NeedsWork(str(error)) from None


def _refuse_conflict(worktree: Worktree) -> None:
    if names := read_status(worktree.repository).conflicted:
        raise NeedsWork(f"It conflicts with later work on {worktree.target}, in {name_some(names)}.")
