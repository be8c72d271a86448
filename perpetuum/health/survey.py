"""Everything that waits for the human, in every project."""

from collections.abc import Sequence
from dataclasses import dataclass

from perpetuum.errors import PerpetuumError
from perpetuum.harness.home import Home, Project
from perpetuum.harness.stories.store import load_outline
from perpetuum.health.pending import (
    LoadBacklog,
    Need,
    Pending,
    Timers,
    home_pending,
    in_order,
    project_pending,
)
from perpetuum.run.announce import undelivered
from perpetuum.timers import current_manager
from perpetuum.timers.installation import is_recorded, read_installation


@dataclass(frozen=True)
class Machine:
    """What all projects share, looked at once."""

    needs: tuple[Pending, ...]
    off: Timers | None = None  # absent or stopped: the human's choice, which waits for nothing

    def timers(self, projects: Sequence[Project]) -> Timers:
        """A fault in another project's timer is none of theirs."""
        faulty = any(need.kind is Need.TIMER for need in self.needs_for(projects))
        return self.off or (Timers.FAULTY if faulty else Timers.HEALTHY)

    def needs_for(self, projects: Sequence[Project]) -> list[Pending]:
        ids = {None, *(project.id for project in projects)}
        return [need for need in self.needs if need.project in ids]


def pending(home: Home, project: Project | None = None) -> list[Pending]:
    return needs_of([project] if project else home.projects(), survey_machine(home))


def needs_of(
    projects: Sequence[Project], machine: Machine, language: str = "en", load: LoadBacklog = load_outline
) -> list[Pending]:
    """Their own, and those of the whole home."""
    found = machine.needs_for(projects)
    for project in projects:
        found += [Pending(project.id, Need.NOTIFICATION, "notify", text) for text in undelivered(project)]
        found += project_pending(project, language, load)
    return in_order(found)


def survey_machine(home: Home) -> Machine:
    needs = tuple(home_pending(home))
    if not is_recorded(home):
        return Machine(needs, Timers.ABSENT)
    if (installation := read_installation(home)) and installation.stopped:
        return Machine(needs, Timers.STOPPED)
    problem = "Timers were installed, but no service manager answers."
    try:
        if manager := current_manager(home):
            faults = [
                Pending(p.project, Need.TIMER, "timers", p.problem, fix=p.fix) for p in manager.health()
            ]
            return Machine((*needs, *faults))
    except (PerpetuumError, OSError) as error:
        problem = f"The timers could not be looked at: {error}"
    return Machine((*needs, Pending(None, Need.TIMER, "timers", problem, fix="Run `perpetuum doctor`.")))
