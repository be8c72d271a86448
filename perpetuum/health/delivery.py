"""How far a project's delivery has come, for `status` and the report."""

from collections.abc import Collection
from dataclasses import dataclass

from perpetuum.harness.home import Project
from perpetuum.i18n import translate
from perpetuum.work.handover import FOLDER, handover_path


@dataclass(frozen=True)
class DeliveryProgress:
    story: str | None
    headline: str
    tasks: int
    merged: int  # those whose change is on the target
    milestones: int
    reviewed: int
    lines: tuple[str, ...]  # the milestones that are closed, and the known limits


def delivery_progress(
    project: Project, language: str = "en", done: Collection[str] = ()
) -> DeliveryProgress | None:
    """Return None unless it is under way, or has just ended with one of the Stories in `done`."""
    if not handover_path(project).exists() and not (project.config().path / FOLDER / "state.json").exists():
        return None
    from perpetuum.delivery.overview import TaskState
    from perpetuum.delivery.progress import headline, known_limits, outcome
    from perpetuum.delivery.unattended import delivery_of

    delivery = delivery_of(project)
    if not (state := delivery.state()).planned or (state.is_over and state.story not in done):
        return None
    overview = delivery.overview(language)
    closed = [each for each in overview.milestones if each.state.closed]
    lines = (
        translate(language, "Milestone {id}: {title}", id=each.id, title=each.title)
        + f" · {outcome(each.reviews[-1], language)}"
        for each in closed
    )
    return DeliveryProgress(
        overview.story,
        headline(overview, language),
        len(overview.tasks),
        len(overview.tasks_in(TaskState.MERGED)),
        len(overview.milestones),
        len(closed),
        (*lines, *known_limits(overview, language)),
    )
