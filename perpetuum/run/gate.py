"""Why a project will or will not run. The activation obeys this, and whatever shows a next run asks it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from enum import StrEnum

from perpetuum.harness.home import Project
from perpetuum.harness.runtime.records import describe_tokens
from perpetuum.harness.runtime.state import RuntimeState, read_state
from perpetuum.harness.runtime.usage import Day, read_limits, read_usage
from perpetuum.harness.schedule import Schedule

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
    IDLE = "idle"


@dataclass(frozen=True)
class Hold:
    """Something that keeps ticks from starting a run."""

    state: ProjectState
    reason: str  # for the log
    remark: str  # to stand beside the state's name
    until: datetime | None = None  # None: only the human can end it


@dataclass(frozen=True)
class Forecast:
    holds: tuple[Hold, ...]  # the one that lasts longest comes first
    next_run: datetime | None  # the first tick that nothing known today would skip


def forecast(project: Project, schedule: Schedule, now: datetime) -> Forecast:
    holds = [*standing_holds(project, schedule, now), *passing_holds(project, schedule, now)]
    holds.sort(key=lambda hold: (hold.until is None, hold.until or now), reverse=True)
    if not holds:
        return Forecast((), next(iter(schedule.next_runs(now, 1)), None))
    # A tick at the very end of a hold, such as one at midnight, runs.
    ticks = schedule.next_runs(until - timedelta(seconds=1), 1) if (until := holds[0].until) else []
    return Forecast(tuple(holds), next(iter(ticks), None))


def standing_holds(project: Project, schedule: Schedule, now: datetime) -> Iterator[Hold]:
    """What even `project run` does not override."""
    if hold := switched_off(project, schedule):
        yield hold
    if not project.goal():
        reason = f"the project has no goal; write one in {project.goal_path}"
        yield Hold(ProjectState.BROKEN, reason, reason)
    if limits := read_limits(project.home, now):
        from perpetuum.harness.team import clients_of  # Most ticks end without needing team.md.

        clients = clients_of(project.config(), project.team())
        yield from (limited(schedule, client, limits[client]) for client in clients if client in limits)


def passing_holds(project: Project, schedule: Schedule, now: datetime) -> Iterator[Hold]:
    """What `project run` overrides."""
    state, day = read_state(project), now.astimezone(schedule.timezone).date()
    today = read_usage(project).on(day)
    midnight = datetime.combine(day + timedelta(days=1), time(), schedule.timezone)
    for unit, most, reason in (
        ("runs", schedule.max_runs_per_day, runs_spent(schedule, today)),
        ("tokens", schedule.max_tokens_per_day, tokens_spent(schedule, today)),
    ):
        if reason and most:
            yield Hold(ProjectState.OVER_BUDGET, reason, f"today's {unit} are spent", midnight)
        elif reason:
            yield Hold(ProjectState.OVER_BUDGET, reason, f"max_{unit}_per_day is 0, which allows no run")
    if hold := backing_off(schedule, state, now):
        yield hold
    if hold := resting(project, schedule, state, now):
        yield hold


def switched_off(project: Project, schedule: Schedule) -> Hold | None:
    if not schedule.enabled:
        reason = "the project is not enabled; set `enabled: true` in its schedule.yaml"
        return Hold(ProjectState.DISABLED, reason, f"`enabled` is false in {project.schedule_path}")
    if schedule.paused:
        resume = f"`perpetuum project resume {project.id}`"
        return Hold(
            ProjectState.PAUSED, f"the project is paused; {resume} goes on", f"{resume} ends the pause"
        )
    return None


def limited(schedule: Schedule, client: str, until: datetime) -> Hold:
    reason = f"a usage limit holds {client} until {_local(schedule, until)}"
    return Hold(ProjectState.LIMITED, reason, f"{client} has reached its usage limit", until)


def runs_spent(schedule: Schedule, today: Day) -> str | None:
    if schedule.max_runs_per_day is not None and today.runs >= schedule.max_runs_per_day:
        return (
            f"today's budget is spent: {today.runs} runs, and max_runs_per_day is {schedule.max_runs_per_day}"
        )
    return None


def tokens_spent(schedule: Schedule, today: Day) -> str | None:
    if (most := schedule.max_tokens_per_day) is not None and today.tokens.count >= most:
        spent = describe_tokens(today.tokens.count)
        return f"today's budget is spent: {spent} tokens, and max_tokens_per_day is {describe_tokens(most)}"
    return None


def backing_off(schedule: Schedule, state: RuntimeState, now: datetime) -> Hold | None:
    if not (until := state.backoff_until) or until <= now:
        return None
    reason = f"backing off until {_local(schedule, until)}, after {state.failures} failed runs"
    return Hold(ProjectState.BACKING_OFF, reason, f"{state.failures} runs in a row failed", until)


def resting(project: Project, schedule: Schedule, state: RuntimeState, now: datetime) -> Hold | None:
    if not state.idle_since or not state.idle_since <= now < (
        until := state.idle_since + schedule.idle_recheck
    ):
        return None
    from perpetuum.run.fingerprint import fingerprint  # It reads every Story, and asks git.

    if fingerprint(project) != state.idle_fingerprint:
        return None
    remark = "nothing to do last time, and nothing has changed"
    return Hold(ProjectState.IDLE, f"{remark}; idle until {_local(schedule, until)}", remark, until)


def backoff(failures: int) -> timedelta | None:
    if (beyond := failures - FAILURES_BEFORE_BACKOFF) < 0:
        return None
    return min(_FIRST_BACKOFF * (1 << min(beyond, 10)), _LONGEST_BACKOFF)


def _local(schedule: Schedule, moment: datetime) -> str:
    return f"{moment.astimezone(schedule.timezone):%Y-%m-%d %H:%M} {schedule.timezone.key}"
