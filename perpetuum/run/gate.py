"""Why a project cannot run, even on request. The activation obeys this, and the forecast asks it."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import TYPE_CHECKING

from perpetuum.errors import Unreadable
from perpetuum.harness.allowance import Allowance, read_allowance
from perpetuum.harness.home import Home, Project
from perpetuum.harness.runtime.usage import read_limits
from perpetuum.harness.schedule import Schedule
from perpetuum.i18n import N_, translate
from perpetuum.roles import EVERY_RUN, Role
from perpetuum.run.red_base import holding_question

if TYPE_CHECKING:
    from perpetuum.harness.team.models import Choice

REQUESTED = "run requested"  # the trigger of a run that passing holds do not stop
WOKEN = "a job has ended"
FAILURES_BEFORE_BACKOFF = 3
_FIRST_BACKOFF = timedelta(minutes=15)
_LONGEST_BACKOFF = timedelta(hours=6)


class ProjectState(StrEnum):
    RUNNING = "running"
    BROKEN = "broken"
    DISABLED = "disabled"
    PAUSED = "paused"
    LIMITED = "limited"
    OVER_BUDGET = "over budget"
    BACKING_OFF = "backing off"
    DEFERRED = "deferred"
    IDLE = "idle"


@dataclass(frozen=True)
class Hold:
    """Something that keeps ticks from starting a run."""

    state: ProjectState
    reason: str  # for the log
    remark: str  # to stand beside the state's name, in the language asked for
    until: datetime | None = None  # None: no time can be named for its end


def why_not(project: Project, schedule: Schedule, now: datetime) -> str | None:
    """Return the first reason why no run can start, even on request."""
    return next((hold.reason for hold in lasting_holds(project, schedule, now)), None)


def lasting_holds(
    project: Project, schedule: Schedule, now: datetime, language: str = "en"
) -> Iterator[Hold]:
    """What even `project run` does not override."""
    if not schedule.enabled:
        reason = "the project is not enabled; set `enabled: true` in its schedule.yaml"
        remark = translate(language, "`enabled` is false in {file}", file=project.schedule_path)
        yield Hold(ProjectState.DISABLED, reason, remark)
    elif schedule.paused:
        reason = f"the project is paused; `perpetuum project resume {project.id}` goes on"
        remark = translate(
            language, "`perpetuum project resume {project}` ends the pause", project=project.id
        )
        yield Hold(ProjectState.PAUSED, reason, remark)
    if not project.goal():
        message = N_("the project has no goal; write one in {file}")
        yield worded(ProjectState.BROKEN, language, message, file=project.goal_path)
    if question := holding_question(project):
        message = N_("its checks are red on the base; mend that, change them, or answer {question}")
        yield worded(ProjectState.BROKEN, language, message, question=question)
    if hold := _awaiting_approval(project, language):
        yield hold
    allowance = read_allowance(project.home.settings_path)
    if allowance.max_concurrent_runs == 0:
        message = N_("{setting} is 0, which allows no run")
        yield worded(ProjectState.OVER_BUDGET, language, message, setting="max_concurrent_runs")
    if (limits := read_limits(project.home, now)) or allowance.leave_quota:

        def holds_of(choice: "Choice") -> Iterator[Hold]:
            if keys := [key for key in choice.limit_keys if key in limits]:
                key = max(keys, key=limits.__getitem__)
                reason = f"a usage limit holds {key} until {local_time(schedule, limits[key])}"
                remark = translate(language, "{client} has reached its usage limit", client=key)
                yield Hold(ProjectState.LIMITED, reason, remark, limits[key])
            yield from low_quotas(project.home, allowance, [choice.client], now, language)

        yield from dict.fromkeys(_unstaffed(project, holds_of, now))


def _unstaffed(
    project: Project, holds_of: Callable[["Choice"], Iterator[Hold]], now: datetime
) -> Iterator[Hold]:
    """For each role that a run needs and that has nobody left, the holds of the choice that is free first."""
    from perpetuum.harness.team.settings import choices_for  # Most ticks end without needing team.md.

    config, team = project.config(), project.team()
    for role in (role for role in Role if role is not Role.REPORTER):
        holds = [list(holds_of(choice)) for choice in choices_for(role, config, team)]
        if all(holds) and (role in EVERY_RUN or _delivery_is_next(project)):
            yield from min(holds, key=lambda own: max(hold.until or now for hold in own))


def _delivery_is_next(project: Project) -> bool:
    from perpetuum.harness.stories.claim import beside_runs
    from perpetuum.harness.stories.store import load_outline
    from perpetuum.harness.stories.story import StoryKind

    backlog = beside_runs(project, load_outline(project))
    return any(story.kind == StoryKind.DELIVERY for story in backlog.runnable[:1])


def worded(state: ProjectState, language: str, message: str, /, **values: object) -> Hold:
    """A hold whose remark is also its reason."""
    reason, remark = (translate(each, message, **values) for each in ("en", language))
    return Hold(state, reason, remark)


def low_quotas(
    home: Home, allowance: Allowance, clients: Collection[str], now: datetime, language: str = "en"
) -> Iterator[Hold]:
    """One for each window of these clients that has less left than `leave_quota`."""
    if not (least := allowance.leave_quota):
        return
    from perpetuum.harness.runtime.quota import read_quotas

    for client, windows in read_quotas(home, now, strict=True).items():
        for quota in windows:
            if client in clients and quota.left < least:
                values = {"client": client, "left": quota.left, "span": quota.span, "least": least}
                message = N_("{client} has {left:g}% of its {span} quota left, and leave_quota is {least:g}%")
                hold = worded(ProjectState.LIMITED, language, message, **values)
                reset = f"{quota.resets_at.astimezone(allowance.zone):%Y-%m-%d %H:%M %Z}"
                yield Hold(hold.state, f"{hold.reason}; it resets at {reset}", hold.remark, quota.resets_at)


def _awaiting_approval(project: Project, language: str) -> Hold | None:
    """A delivery's spec has changed since its approval, and no other Story can run."""
    try:
        folder = project.config().path
    except Unreadable:  # The run says so.
        return None
    if not (folder / ".arianna").exists() and not (folder / ".git/.arianna").exists():
        return None
    from perpetuum.work.handover import is_approval_void

    if not is_approval_void(project):
        return None
    from perpetuum.work.unmerged import workable_backlog

    if not (backlog := workable_backlog(project)).unapproved or backlog.runnable:
        return None
    message = N_("spec.md has changed, so {story} waits until you approve it again")
    return worded(ProjectState.IDLE, language, message, story=min(backlog.unapproved))


def too_late(schedule: Schedule, tick: datetime, now: datetime) -> str | None:
    """A tick that was caught up or deferred belongs to a night that `stop_by` has ended."""
    if (stop := schedule.stop_after(tick)) and stop <= now:
        began = local_time(schedule, tick)
        return f"the tick of {began} had not started by stop_by, {schedule.stop_by:%H:%M}"
    return None


def tick_trigger(schedule: Schedule, tick: datetime) -> str:
    return f"tick {tick.astimezone(schedule.timezone):%H:%M} {schedule.timezone.key}"


def backoff(failures: int) -> timedelta | None:
    if (beyond := failures - FAILURES_BEFORE_BACKOFF) < 0:
        return None
    return min(_FIRST_BACKOFF * (1 << min(beyond, 10)), _LONGEST_BACKOFF)


def local_time(schedule: Schedule, moment: datetime) -> str:
    return f"{moment.astimezone(schedule.timezone):%Y-%m-%d %H:%M} {schedule.timezone.key}"
