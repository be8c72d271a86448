"""What outlives a run under runtime/: the project's state and its event log."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec

import msgspec

from perpetuum.files import append_line, read_tail, write_atomic
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.stored import decode_stored, stored_or, stored_text

if TYPE_CHECKING:
    from perpetuum.harness.runtime.records import RunRecord

P = ParamSpec("P")


@dataclass(frozen=True)
class Skip:
    time: datetime
    reason: str


@dataclass(frozen=True)
class RuntimeState:
    """runtime/state.json. The first seven keys are those that the earlier perpetuum wrote."""

    version: int = 1
    status: str = "idle"  # or working, waiting_human, control_blocked
    current_story: str | None = None
    story_phase: str | None = None
    active_sessions: tuple[Any, ...] = ()
    last_activity_at: Any = None
    last_result: Any = None
    run: str | None = None  # the oldest that has not been cleared away, however it ended
    later_runs: tuple[str, ...] = ()  # the others, under `parallel`
    handled_until: datetime | None = None  # ticks up to here have been run or dropped
    last_skip: Skip | None = None
    failures: int = 0
    failed_at: datetime | None = None  # when the last of those was counted
    backoff_until: datetime | None = None
    stopped_until: datetime | None = None  # the human has stopped the rest of a night
    probe_failures: int = 0
    idle_since: datetime | None = None
    idle_fingerprint: str | None = None
    told: tuple[str, ...] = ()  # what the last skipped tick had for the log
    # The Stories that no run has taken up since their last job ended, each with that time.
    wakes: dict[str, datetime] = field(default_factory=dict, hash=False)

    @property
    def runs(self) -> tuple[str, ...]:
        """All that have not been cleared away, oldest first."""
        return (self.run, *self.later_runs) if self.run else ()

    @property
    def was_stopped(self) -> bool:
        """Whether the last run to end was told to stop. No job's end starts another then."""
        return isinstance(self.last_result, dict) and self.last_result.get("outcome") == Outcome.STOPPED


def read_state(project: Project) -> RuntimeState:
    # Losing this file costs one tick at most, so a damaged one must not stop the project.
    return stored_or(project.runtime / "state.json", RuntimeState, RuntimeState())


def _with_keywords_of(
    _: Callable[P, RuntimeState],
) -> Callable[[Callable[..., RuntimeState]], Callable[Concatenate[Project, P], RuntimeState]]:
    """Have mypy check the keywords. One value of a wrong type would make the whole file read as damaged."""
    return lambda function: function


@_with_keywords_of(RuntimeState)
def update_state(project: Project, **changes: Any) -> RuntimeState:
    """Change some keys, and keep those that we do not know."""
    path = project.runtime / "state.json"
    with project.changing():
        state, before = replace(read_state(project), **changes), stored_or(path, dict[str, Any], None) or {}
        # Not part of a larger change: the next read must see it, and it is safe to repeat.
        write_atomic(path, stored_text(before | msgspec.to_builtins(state)))
    return state


def add_run(project: Project, run: str) -> None:
    with project.changing():
        runs = (*read_state(project).runs, run)
        update_state(project, run=runs[0], later_runs=runs[1:], status="working")


def without_run(project: Project, run: str) -> dict[str, Any]:
    """Return the changes that take a run off the list. The caller holds the project's lock."""
    runs = tuple(each for each in read_state(project).runs if each != run)
    return {"run": runs[0] if runs else None, "later_runs": runs[1:]}


def uncleared_runs(project: Project) -> "list[RunRecord]":
    """Return the records of the runs that are alive, closing, or dead and not yet cleared away."""
    from perpetuum.harness.runtime.records import read_run  # A tick that is not due needs none.

    return [record for run in read_state(project).runs if (record := read_run(project, run))]


def log_event(project: Project, event: str, **fields: object) -> None:
    line = msgspec.json.encode({"time": datetime.now(UTC), "event": event, **fields})
    append_line(project.runtime / "events.log", line.decode())


def read_events(project: Project, since: datetime | None = None) -> Iterator[dict[str, Any]]:
    """Oldest first, each with `time` as a datetime. A torn or foreign line is passed over."""
    for log in (project.runtime / "events.log.1", project.runtime / "events.log"):
        for line in read_tail(log).splitlines():
            with suppress(ValueError, KeyError, TypeError):
                event = decode_stored(line, dict[str, Any])
                event["time"] = decode_stored(msgspec.json.encode(event["time"]), datetime)
                if "event" in event and (since is None or event["time"] >= since):
                    yield event
