"""What a project's own files say of it. One that is broken is still listed, with the cause."""

from dataclasses import dataclass, replace
from pathlib import Path

from perpetuum.errors import Unreadable
from perpetuum.harness.home import Project
from perpetuum.harness.schedule import read_schedule


@dataclass(frozen=True)
class ListedProject:
    id: str
    harness: Path
    state: str = "broken"  # or enabled, paused, disabled
    name: str | None = None
    path: Path | None = None
    agent: str | None = None
    cron: tuple[str, ...] = ()
    timezone: str | None = None
    schedule: str | None = None  # in words
    problems: tuple[str, ...] = ()


def list_project(project: Project, language: str = "en") -> ListedProject:
    listed = ListedProject(project.id, project.folder)
    try:
        config = project.config()
        listed = replace(listed, name=config.name, path=config.path, agent=config.client)
        schedule = read_schedule(project)
        listed = replace(listed, cron=tuple(cron.text for cron in schedule.crons))
        listed = replace(listed, timezone=schedule.timezone.key, schedule=schedule.in_words(language))
        problems = config.warnings + schedule.warnings + project.team().warnings
    except Unreadable as error:
        return replace(listed, problems=(str(error),))
    state = "paused" if schedule.paused else "enabled" if schedule.enabled else "disabled"
    return replace(listed, state=state, problems=problems)
