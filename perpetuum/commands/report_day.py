"""One project's report, in two steps. The first alone leaves a whole report on disk."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from perpetuum.commands.pending import Machine, needs_of
from perpetuum.errors import PerpetuumError
from perpetuum.harness.desk import take_in_typed
from perpetuum.harness.project import Project
from perpetuum.report import shelf
from perpetuum.report.facts import gather
from perpetuum.report.page import Page, Reading
from perpetuum.report.words import phrase
from perpetuum.run.announce import Notice, announce
from perpetuum.run.reporter import clear_away, read_facts


@dataclass(frozen=True)
class Draft:
    project: Project
    page: Page
    mark: shelf.Mark


@dataclass(frozen=True)
class Written:
    project: str
    path: Path | None  # None: it could not be saved
    text: str
    warnings: tuple[str, ...]


def begin(project: Project, machine: Machine, zone: ZoneInfo, now: datetime) -> Draft:
    language, last = project.language(), shelf.read_mark(project)
    mark = shelf.next_mark(last, now.astimezone(zone).date(), now)
    with suppress(PerpetuumError, OSError):
        clear_away(project)
        take_in_typed(project)
    needs = needs_of([project], machine, language)
    page = Page(gather(project, needs, mark.since, now), language, zone, machine.timers([project]))
    interim = Reading(missing=phrase("unread_interrupted", language))
    # `finish` tries again, and says why it failed. On a full disk, the notification is the report.
    with suppress(OSError):
        shelf.keep_foreign(project, last, mark.day)
        shelf.write_report(project, mark.day, page.render(interim))
        shelf.write_mark(project, mark)
    return Draft(project, page, mark)


def finish(draft: Draft, *, slot: date | None, stopped: Callable[[], bool]) -> Written:
    project, page, facts = draft.project, draft.page, draft.page.facts
    reading = read_facts(project, page, stopped=stopped)
    text, path = page.render(reading), None
    warnings = (
        [] if reading.text or facts.dormant else [f"The Reporter agent added nothing. {reading.missing}"]
    )
    try:
        path = shelf.write_report(project, page.day, text)
        shelf.write_mark(project, replace(draft.mark, scheduled=slot or draft.mark.scheduled))
    except OSError as error:
        warnings.append(f"The report could not be saved in {project.reports_folder}: {error.strerror}.")
    counts = {"needs": len(facts.needs), "done": len(facts.done)}
    title = phrase("notice_title", page.language, project=project.id, day=page.day, **counts)
    notice = None if facts.dormant and not facts.needs else Notice(f"report {facts.until}", title, text)
    return Written(project.id, path, text, (*warnings, *announce(project, notice)))
