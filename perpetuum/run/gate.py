"""Reasons not to start a run, as pure functions of the files and the clock."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from perpetuum.harness.records import describe_tokens
from perpetuum.harness.runtime import State
from perpetuum.harness.schedule import Schedule
from perpetuum.harness.usage import Day

FAILURES_BEFORE_BACKOFF = 3
_FIRST_BACKOFF = timedelta(minutes=15)
_LONGEST_BACKOFF = timedelta(hours=6)


def switched_off(project_id: str, schedule: Schedule) -> str | None:
    if not schedule.enabled:
        return "the project is not enabled; set `enabled: true` in its schedule.yaml"
    if schedule.paused:
        return f"the project is paused; `perpetuum project resume {project_id}` goes on"
    return None


def limited(schedule: Schedule, limits: Mapping[str, datetime]) -> str | None:
    for client, until in limits.items():
        return f"a usage limit holds {client} until {_local(schedule, until)}"
    return None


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


def backing_off(schedule: Schedule, state: State, now: datetime) -> str | None:
    if state.backoff_until and now < state.backoff_until:
        return (
            f"backing off until {_local(schedule, state.backoff_until)}, after {state.failures} failed runs"
        )
    return None


def resting(schedule: Schedule, state: State, now: datetime, fingerprint: str) -> str | None:
    if state.idle_since and fingerprint == state.idle_fingerprint:
        until = state.idle_since + schedule.idle_recheck
        if state.idle_since <= now < until:
            return f"nothing to do last time, and nothing has changed; idle until {_local(schedule, until)}"
    return None


def backoff(failures: int) -> timedelta | None:
    if (beyond := failures - FAILURES_BEFORE_BACKOFF) < 0:
        return None
    return min(_FIRST_BACKOFF * (1 << min(beyond, 10)), _LONGEST_BACKOFF)


def _local(schedule: Schedule, moment: datetime) -> str:
    return f"{moment.astimezone(schedule.timezone):%Y-%m-%d %H:%M} {schedule.timezone.key}"
