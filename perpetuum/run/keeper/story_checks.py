"""`prepare` and the checks of the claimed Story, as tasks that end in an event for the rules."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import structs

from perpetuum.errors import Failed, PerpetuumError
from perpetuum.git.status import name_some
from perpetuum.git.worktrees import FOLDER
from perpetuum.harness.stories.story import StoryKind
from perpetuum.run import red_base
from perpetuum.run.jobs.strays import tell_of_strays
from perpetuum.run.keeper.losses import Losses
from perpetuum.run.keeper.story_work import StoryWork
from perpetuum.run.rules.events import Checked, Obstructed, Prepared
from perpetuum.work.checks.checker import Checker
from perpetuum.work.checks.proving import NeedsHuman, Prover
from perpetuum.work.checks.runner import CheckRunner
from perpetuum.work.collisions import find_collision
from perpetuum.work.judging import Judgement, judge

if TYPE_CHECKING:
    from perpetuum.work.metrics.landing import LandingMetrics


class StoryChecks:
    """`end_strays` ends what agents left running, and returns the command lines."""

    def __init__(
        self, work: StoryWork, environment: Mapping[str, str], end_strays: Callable[[], list[str]]
    ) -> None:
        self._work, self._environment, self._end_strays = work, environment, end_strays
        self._for_delivery: Checker | None = None

    def prepare(self) -> Prepared:
        """Ready the workspace. What fails is for its agents to know: mending it may be their Story."""
        self._work.unprepared = self._work.workspace.prepare(self._checker)
        return Prepared()

    def check(self, users_files: tuple[str, ...], *, lands: bool = True) -> Checked | Obstructed:
        work = self._work
        work.judgement = judgement = self._judge(users_files, lands)
        self._require_run()
        losses = Losses(work)
        is_first, lost = not losses.are_known, losses.note(lands=lands)
        if judgement.needs_human:
            return Obstructed(judgement.problem)
        team = {*work.workspace.record.team_checks, *(work.context.team.prepare or ())}
        red_too = [command for command in judgement.proof.red_on_base if command in team]
        remarks = _remarks(judgement, red_too, work.workspace.record.target)
        base_is_red = bool(red_too) and red_base.count_round(work.project)
        asks = bool(judgement.proof.held) and not lost
        checked = Checked(judgement.proof.checks, judgement.problem or lost, remarks, base_is_red, asks)
        if lost and is_first:
            return structs.replace(checked, first_losses=True)
        return self._with_collision(checked) if checked.faults and work.workspace.has_worktree else checked

    def _with_collision(self, checked: Checked) -> Checked:
        work, collision = self._work, None
        with suppress(PerpetuumError):  # Then it is a rejection like any other.
            collision = find_collision(work.workspace, self._checker, work.judgement.proof)
        self._require_run()
        if not collision:
            return checked
        remarks = "\n".join(filter(None, [collision.advice, checked.remarks]))
        others = collision.stories if collision.is_free else ()
        return structs.replace(checked, remarks=remarks, collided_with=others)

    def _judge(self, users_files: tuple[str, ...], lands: bool) -> Judgement:
        work, checker = self._work, self._checker
        if work.story.kind == StoryKind.DELIVERY and work.workspace.has_worktree:
            from perpetuum.delivery.unattended import Away

            try:
                checker = Away.with_story(work.project, work.story.id).landing_checker(checker)
            except PerpetuumError as error:
                return Judgement(problem=str(error), needs_human=isinstance(error, NeedsHuman))
            last = self._for_delivery  # It remembers what has passed.
            is_same = last and (last.commands, last.prover) == (checker.commands, checker.prover)
            self._for_delivery = checker = last if last and is_same else checker
        Losses(work).instruct(checker, lands=lands)
        # In the user's folder, files that the Executor leaves twice may be theirs. The Validator decides.
        disputed = () if lands or work.workspace.has_worktree else work.judgement.loose
        if metrics := self._metrics:
            checker.measure, metrics.figures = metrics.require, ()
        judgement = judge(
            work.workspace, checker, work.story.title, users_files, lands=lands, disputed=disputed
        )
        if metrics and judgement.result:
            return replace(judgement, result=replace(judgement.result, metrics=metrics.figures))
        return judgement

    @cached_property
    def _metrics(self) -> "LandingMetrics | None":
        work = self._work
        if not (work.context.team.metrics or work.story.improve):
            return None
        from perpetuum.work.metrics.landing import LandingMetrics

        return LandingMetrics(work.workspace, self._checker.prover, work.context.team, work.story)

    @cached_property
    def _checker(self) -> Checker:
        workspace, team = self._work.workspace, self._work.context.team
        runner = CheckRunner.of(workspace.project, self._environment, team)
        runner = replace(runner, before_each=self._require_run)
        # In the user's folder, a delivery Story's check closes the delivery.
        closes = self._work.story.kind == StoryKind.DELIVERY and not workspace.has_worktree
        if runner.sandbox and closes:
            own = (workspace.checkout / ".arianna", workspace.checkout / FOLDER)
            runner = replace(runner, sandbox=replace(runner.sandbox, writable=own))
        label = f"{workspace.project.id}-{workspace.story}"
        prover = Prover.of(team, runner, workspace.checkout, workspace.subfolder, label, workspace.top)
        prover = replace(prover, end_strays=self._clear, private=workspace.private)
        return Checker(
            prover, self._work.checks, may_fall_back=team.prepare is None, compares_tests=not closes
        )

    def _clear(self) -> bool:
        ended = self._end_strays()
        tell_of_strays(self._work.project, self._work.story.id, ended, "before the checks")
        return bool(ended)

    def _require_run(self) -> None:
        self._work.require_claim()
        if self._work.abandoned:
            raise Failed("The run has ended.")


def _remarks(judgement: Judgement, red_too: list[str], target: str) -> str:
    proof, remarks = judgement.proof, []
    if not proof.red:
        return ""
    if any(check.changed for check in proof.red):
        remarks.append("A check must change no tracked file. Run it yourself, and commit what it changes.")
    if not proof.why_in_place:
        remarks.append("The checks ran in a fresh checkout of the commit, which holds only what git does.")
    if proof.ignored:
        remarks.append(
            f"git ignores these new files, so no commit has them: {name_some(proof.ignored)}. "
            "If the work needs one, correct .gitignore and commit it."
        )
    if red_too:
        remarks.append(
            f"{', '.join(f'`{command}`' for command in red_too)} is red on the base too: on {target} at "
            f"{judgement.base[:10]}, without this work. Mend that only if it lies within the Story's scope."
        )
    return "\n".join(remarks)
