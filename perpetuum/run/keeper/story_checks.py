"""`prepare` and the checks of the claimed Story, as tasks that end in an event for the rules."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property

from perpetuum.errors import Failed
from perpetuum.git.status import name_some, read_status
from perpetuum.harness.runtime.log import say
from perpetuum.harness.team import WorkspaceKind
from perpetuum.jobs.occupancy import require_vacant
from perpetuum.run import red_base
from perpetuum.run.jobs.strays import tell_of_strays
from perpetuum.run.keeper.story_work import StoryWork
from perpetuum.run.rules.events import Checked, Obstructed, Prepared
from perpetuum.work.checks.proving import Prover
from perpetuum.work.checks.runner import CheckRunner
from perpetuum.work.judging import Judgement, judge, touched_files
from perpetuum.work.weighing import Scales

_MOST_FILES = 40


class StoryChecks:
    """`end_strays` ends what agents left running, and returns the command lines."""

    def __init__(
        self, work: StoryWork, environment: Mapping[str, str], end_strays: Callable[[], list[str]]
    ) -> None:
        self._work, self._environment, self._end_strays = work, environment, end_strays

    def prepare(self) -> Prepared:
        """Ready a worktree. What fails is for its agents to know: mending it may be their Story."""
        work, site = self._work, self._work.site
        if site.worktree and not site.place.prepared:
            if not (work.context.team.prepare or work.context.team.copy):
                site.change(prepared=time.time())
                return Prepared()
            before = read_status(site.top)
            if red := self._scales.prover.ready(site.folder):
                work.unprepared = f"{red[0].summary}\n{red[0].tail(15)}"
                say(work.context.project, f"warning: {red[0].summary} in {site.folder}")
            else:
                after = read_status(site.top)
                made = {*after.untracked, *after.ignored} - {*before.untracked, *before.ignored}
                site.change(prepared=time.time(), readied=tuple(sorted(made)))
        return Prepared()

    def check(self, users_files: tuple[str, ...]) -> Checked | Obstructed:
        work = self._work
        if (
            work.site.place.workspace == WorkspaceKind.MERGE
        ):  # Another project's job may have begun since the claim.
            require_vacant(work.context.project.home, work.site.checkout)
        work.judgement = judgement = judge(self._scales, work.story.title, users_files)
        self._require_run()
        if judgement.needs_human:
            return Obstructed(judgement.problem)
        team = {*work.site.place.team_checks, *(work.context.team.prepare or ())}
        red_too = [command for command in judgement.weighed.red_on_base if command in team]
        remarks = _remarks(judgement, red_too, work.site.place.target)
        base_is_red = bool(red_too) and red_base.count_round(work.context.project)
        return Checked(judgement.weighed.proof.checks, judgement.problem, remarks, base_is_red)

    @cached_property
    def _scales(self) -> Scales:
        work, site, team = self._work, self._work.site, self._work.context.team
        runner = replace(
            CheckRunner.of(site.project, self._environment, team.check_timeout, team),
            before_each=self._require_run,
        )
        label = f"{site.project.id}-{site.story}"
        prover = Prover(
            runner, site.checkout, site.subfolder, label, team.prepare or (), team.copy, site.top, self._clear
        )
        return Scales(site, prover, work.checks, may_fall_back=team.prepare is None)

    def _clear(self) -> bool:
        ended = self._end_strays()
        tell_of_strays(self._work.context.project, self._work.story.id, ended, "before the checks")
        return bool(ended)

    def _require_run(self) -> None:
        self._work.require_claim()
        if self._work.abandoned:
            raise Failed("The run has ended.")


def change_so_far(work: StoryWork) -> str:
    """For the Validator: the commits to read, and the files that could make the checks prove less."""
    site = work.site
    if not site.in_git:
        return ""
    if not (own := site.own_work()).commits:
        return "This attempt at the Story has no commits so far. See `git status`."
    lines = [
        "The Story's own commits:",
        *(f"git diff {old[:12]}..{new[:12]}" for old, new in own.spans[-10:]),
    ]
    if swept := site.swept_in(own):
        lines.append(
            f"They take in the user's uncommitted work. Reject unless it belongs: {name_some(swept)}"
        )
    touched = touched_files(site, own, work.checks)
    lines.append("Tests and the checks' own files that they change or delete:" + ("" if touched else " none"))
    lines += [f"{file.status}: {file.name}" for file in touched[:_MOST_FILES]]
    return "\n".join(lines + [f"and {len(touched) - _MOST_FILES} more"] * (len(touched) > _MOST_FILES))


def _remarks(judgement: Judgement, red_too: list[str], target: str) -> str:
    weighed, remarks = judgement.weighed, []
    if weighed.proof.passed:
        return ""
    if any(check.changed for check in weighed.proof.red):
        remarks.append("A check must change no tracked file. Run it yourself, and commit what it changes.")
    if not weighed.why_in_place:
        remarks.append("The checks ran in a fresh checkout of the commit, which holds only what git does.")
    if weighed.ignored:
        remarks.append(
            f"git ignores these new files, so no commit has them: {name_some(weighed.ignored)}. "
            "If the work needs one, correct .gitignore and commit it."
        )
    if red_too:
        remarks.append(
            f"{', '.join(f'`{command}`' for command in red_too)} is red on the base too: on {target} at "
            f"{judgement.base[:10]}, without this work. Mend that only if it lies within the Story's scope."
        )
    return "\n".join(remarks)
