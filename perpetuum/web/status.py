"""What the board says of a project at a glance: whether it will run, and whether it is in trouble."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache

from perpetuum.errors import PerpetuumError
from perpetuum.harness.home import Home, Project
from perpetuum.harness.runtime.records import RunRecord
from perpetuum.harness.runtime.stages import AgentState, Outcome
from perpetuum.health.spending import QuotaLeft, quota_left
from perpetuum.health.status import ProjectStatus, SharedLimits, project_status, shared_limits
from perpetuum.health.survey import Machine, survey_machine
from perpetuum.run.gate import ProjectState
from perpetuum.web.freshness import version
from perpetuum.web.wording import gettext, language

_UNTROUBLED = (ProjectState.RUNNING, ProjectState.IDLE, ProjectState.PAUSED, ProjectState.DISABLED)


@dataclass(frozen=True)
class SharedSpending:
    quota: tuple[QuotaLeft, ...] = ()
    limits: SharedLimits | None = None
    zone: str = "UTC"


def shared_spending(home: Home, now: datetime) -> SharedSpending:
    shared = SharedSpending()
    with suppress(PerpetuumError, OSError):  # Such a fault is among what is pending.
        shared = replace(shared, quota=quota_left(home, now))
        shared = replace(shared, zone=home.settings().timezone.key, limits=shared_limits(home, now))
    return shared


def machine(home: Home) -> Machine:
    return _surveyed(home, version(home, []))


@lru_cache(maxsize=1)
def _surveyed(home: Home, _version: str) -> Machine:
    """It asks the service manager, which a page that follows a run would do every second."""
    return survey_machine(home)


def board_status(project: Project, now: datetime, machine: Machine) -> ProjectStatus:
    status = project_status(project, now, language())
    return replace(status, next_run=None) if machine.off else status


def has_failed(status: ProjectStatus) -> bool:
    last = status.last_run
    return bool(not status.run and last and last.outcome and last.outcome.is_failure)


def urgency(status: ProjectStatus) -> tuple[object, ...]:
    """Sorts trouble first, then what waits for the human, and last what they have switched off."""
    return (
        status.state is not ProjectState.BROKEN,
        not has_failed(status),
        not status.problems,
        status.state in _UNTROUBLED,
        not status.escalations + status.questions,
        _UNTROUBLED.index(status.state) if status.state in _UNTROUBLED else 0,
    )


def interrupted_if_dead(record: RunRecord, live: Collection[str]) -> RunRecord:
    """A keeper that was killed leaves a record that says "working", until the next activation closes it."""
    if record.outcome or record.id in live:
        return record
    agents = tuple(replace(agent, state=AgentState.ENDED) for agent in record.agents)
    return replace(
        record,
        outcome=Outcome.INTERRUPTED,
        summary=gettext("Its keeper died. The next run clears it away, and takes the Story up again."),
        agents=agents,
    )
