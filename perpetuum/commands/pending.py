"""Everything that waits for the human, in every project."""

from contextlib import suppress
from dataclasses import dataclass

from perpetuum.errors import PerpetuumError
from perpetuum.harness.home import Home
from perpetuum.harness.project import Project
from perpetuum.report.pending import Need, Pending, home_pending, in_order, project_pending
from perpetuum.run.announce import undelivered

__all__ = ["Machine", "Need", "Pending", "needs_of", "pending", "survey_machine"]


@dataclass(frozen=True)
class Machine:
    timers: str  # healthy, faulty, absent or stopped
    needs: tuple[Pending, ...]


def pending(home: Home, project: Project | None = None) -> list[Pending]:
    machine = survey_machine(home)
    if project:
        return needs_of(project, machine)
    own = [need for each in home.projects() for need in needs_of(each, machine) if need.project]
    return in_order([*(need for need in machine.needs if need.project is None), *own])


def needs_of(project: Project, machine: Machine, language: str = "en") -> list[Pending]:
    """The project's own, and those of the whole home."""
    found = [need for need in machine.needs if need.project in (None, project.id)]
    found += [Pending(project.id, Need.NOTIFICATION, "notify", warning) for warning in undelivered(project)]
    return in_order([*found, *project_pending(project, language)])


def survey_machine(home: Home) -> Machine:
    """Timers that were never installed, or were stopped, are the human's choice. They wait for nothing."""
    from perpetuum.timers import current_manager
    from perpetuum.timers.installation import read_installation

    needs = home_pending(home)
    if not (installation := read_installation(home)) or installation.stopped:
        return Machine("stopped" if installation else "absent", tuple(needs))
    problem = "Timers were installed, but no service manager answers."
    faults = [Pending(None, Need.TIMER, "timers", problem, fix="Run `perpetuum doctor`.")]
    with suppress(PerpetuumError, OSError):
        if manager := current_manager(home):
            faults = [
                Pending(p.project, Need.TIMER, "timers", p.problem, fix=p.fix) for p in manager.health()
            ]
    return Machine("faulty" if faults else "healthy", (*needs, *faults))
