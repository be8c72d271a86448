"""One project's report, in two steps. The first alone leaves a whole report on disk."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from perpetuum.errors import PerpetuumError
from perpetuum.harness.desk.actions import take_in_typed
from perpetuum.harness.home import Project
from perpetuum.health.pending import Need
from perpetuum.health.survey import Machine, needs_of
from perpetuum.report import folder
from perpetuum.report.facts import gather
from perpetuum.report.page import Page, Reading
from perpetuum.report.reporter import end_leftover_reporter, read_facts
from perpetuum.run.announce import Notice, announce


@dataclass(frozen=True)
class Draft:
    project: Project
    page: Page
    period: folder.Period


@dataclass(frozen=True)
class Written:
    project: str
    path: Path | None  # None: it could not be saved
    text: str
    warnings: tuple[str, ...]


def begin(project: Project, machine: Machine, zone: ZoneInfo, now: datetime) -> Draft:
    language, last = project.language(), folder.last_period(project)
    period = folder.next_period(last, now.astimezone(zone).date(), now)
    with suppress(PerpetuumError, OSError):
        end_leftover_reporter(project)
        take_in_typed(project)
    needs = needs_of([project], machine, language)
    page = Page(gather(project, needs, period.since, now), language, zone, machine.timers([project]))
    interim = Reading(missing=page.gettext("It is still at work, or was interrupted."))
    # `finish` tries again, and says why it failed. On a full disk, the notification is the report.
    with suppress(OSError):
        folder.rename_foreign_report(project, last, period.day)
        folder.write_report(project, period.day, page.render(interim))
        folder.write_period(project, period)
    return Draft(project, page, period)


def finish(draft: Draft, *, slot: date | None, stopped: Callable[[], bool]) -> Written:
    project, page, facts = draft.project, draft.page, draft.page.facts
    reading = read_facts(project, page, stopped=stopped)
    text, path = page.render(reading), None
    warnings = []
    if not reading.text and not facts.dormant:
        warnings.append(f"The Reporter agent added nothing. {reading.missing}")
    try:
        path = folder.write_report(project, page.day, text)
        folder.write_period(project, replace(draft.period, scheduled=slot or draft.period.scheduled))
    except OSError as error:
        warnings.append(f"The report could not be saved in {project.reports_folder}: {error.strerror}.")
    values = {"needs": len(facts.needs), "done": len(facts.done), "project": project.id, "day": page.day}
    title = page.gettext("{project}, {day}: {needs} for you, {done} done", **values)
    unmerged = (need.id for need in facts.needs if need.kind is Need.BRANCH)
    reviews = tuple(dict.fromkeys([*(each.story.id for each in facts.done), *unmerged]))
    quiet = facts.dormant and not facts.needs
    notice = None if quiet else Notice(f"report {facts.until}", title, text, reviews)
    return Written(project.id, path, text, (*warnings, *announce(project, notice)))
