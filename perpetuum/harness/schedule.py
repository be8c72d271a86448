"""schedule.yaml: the only source of when a project runs."""

import heapq
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from itertools import groupby, islice
from typing import Annotated
from zoneinfo import ZoneInfo

from perpetuum.cron.lines import MOST_CRONS, Cron, parse_cron
from perpetuum.errors import Refused, Unreadable
from perpetuum.formats.amounts import parse_dollars
from perpetuum.formats.declared import Setting, hints_of, keys_of, read_declared
from perpetuum.formats.fields import read_fields
from perpetuum.formats.values import local_zone, parse_zone
from perpetuum.formats.yaml_edit import edit_yaml
from perpetuum.harness.allowance import Allowance, BudgetDay
from perpetuum.harness.home import Home, Project

# Typed as in a crontab, a line that starts with * or @ is no YAML, yet can mean one thing only.
_BARE_CRON = re.compile(
    r"^(cron: +| *- +)(@\w+|\*[\w*/,-]*(?: +[\w*/,-]+){4})(?= *$| +#)", re.MULTILINE | re.IGNORECASE
)


@dataclass(frozen=True)
class Schedule:
    timezone: ZoneInfo
    crons: Annotated[tuple[Cron, ...], Setting(key="cron")]
    enabled: bool = True
    paused: bool = False
    force_run: bool = False
    max_runs_per_day: Annotated[int | None, Setting(hint="12", form="limits")] = None
    max_tokens_per_day: Annotated[int | None, Setting(hint="5000000", form="limits")] = None
    max_cost_per_day: Annotated[
        float | None, Setting(parse_dollars, hint="20  # US dollars at API list prices", form="limits")
    ] = None
    day_starts: Annotated[  # None: as the home's day
        time | None, Setting(hint='"12:00"  # so that one night is one budget day', form="limits")
    ] = None
    stop_by: Annotated[
        time | None, Setting(hint='"07:30"  # closes a run that is still going', form="limits")
    ] = None
    catch_up: Annotated[timedelta, Setting(form="limits")] = timedelta(minutes=10)
    idle_recheck: Annotated[timedelta, Setting(form="limits")] = timedelta()
    wake_on_job: Annotated[bool, Setting(hint="true  # run at once when a Story's last job has ended")] = (
        False
    )
    warnings: tuple[str, ...] = ()

    @property
    def active(self) -> bool:
        return self.enabled and not self.paused

    @property
    def is_frequent(self) -> bool:
        """Whether ticks fall every few minutes, as in a window."""
        return any(cron.is_frequent for cron in self.crons)

    def is_in_window(self, moment: datetime) -> bool:
        """Whether that minute has a tick, and so has one next to it."""
        minute = moment.timestamp() // 60
        near = {tick.timestamp() // 60 for tick in self.next_runs(moment - timedelta(minutes=2), 3)}
        return minute in near and bool({minute - 1, minute + 1} & near)

    def next_runs(self, after: datetime, count: int) -> list[datetime]:
        """The coming ticks, paused or not. Two lines that name one minute make one tick."""
        return list(islice(self.ticks_after(after), count))

    def ticks_after(self, moment: datetime) -> Iterator[datetime]:
        ticks = heapq.merge(*(cron.after(moment, self.timezone) for cron in self.crons))
        return (tick for tick, _ in groupby(ticks))

    def budget_day(self, allowance: Allowance) -> BudgetDay:
        return BudgetDay(self.timezone, self.day_starts or allowance.day_starts)

    def stop_after(self, start: datetime) -> datetime | None:
        """When `stop_by` ends what began at that moment."""
        return BudgetDay(self.timezone, self.stop_by).end(start) if self.stop_by else None

    def in_words(self, language: str = "en") -> str:
        from perpetuum.cron.description import describe

        return f"{describe(self.crons, language)} ({self.timezone.key})"


def parse_crons(lines: Sequence[str]) -> tuple[Cron, ...]:
    if not lines:
        raise Refused("A schedule needs a cron line, such as '30 2 * * *' for every day at 02:30.")
    if len(lines) > MOST_CRONS:
        raise Refused(f"A schedule has at most {MOST_CRONS} cron lines. Join some with commas and ranges.")
    return tuple({cron.text: cron for cron in map(parse_cron, lines)}.values())


def read_schedule(project: Project) -> Schedule:
    return _parse(project, schedule_text(project))


def schedule_zone(project: Project) -> ZoneInfo:
    """The project's time zone, as far as it can be told even from broken files."""
    with suppress(Refused, OSError):
        line = re.search(r"(?mi)^timezone *:[ \"']*([\w/+-]+)", schedule_text(project))
        return parse_zone(line[1] if line else "")
    with suppress(Refused, OSError):
        return project.home.settings().timezone
    return local_zone()


def report_zone(home: Home) -> ZoneInfo:
    """Return the zone of the daily report: that of activation.yaml, or else the one of most projects."""
    settings = home.settings()
    zones = [] if settings.stated_zone else [schedule_zone(project) for project in home.projects()]
    return max(zones, key=zones.count) if zones else settings.timezone


def edit_schedule(project: Project, *, crons: Sequence[str] | None = None, **changes: object) -> Schedule:
    """Change some keys and keep all else. Only a file that then reads whole is written."""
    if crons is not None:
        changes["cron"] = [cron.text for cron in parse_crons(crons)]
    if zone := changes.get("timezone"):
        changes["timezone"] = parse_zone(str(zone)).key
    with project.changing():
        before = schedule_text(project)
        after = edit_yaml(project.schedule_path, before, changes)
        schedule = _parse(project, after)
        if after != before:
            project.write(project.schedule_path, after)
    return schedule


def withdraw_run_request(project: Project) -> bool:
    """True if `force_run` was set."""
    with suppress(Refused, OSError):  # Neither a broken file nor a full disk may keep a run alive.
        if read_schedule(project).force_run:
            edit_schedule(project, force_run=False)
            return True
    return False


def new_schedule_text(crons: Iterable[str], timezone: ZoneInfo | str, limits: Mapping[str, str] = {}) -> str:
    """Return a new file. The values of `limits` are YAML."""
    given = "".join(f"{key}: {value}\n" for key, value in limits.items())
    lines = "\n".join(f"  - {json.dumps(cron.text)}" for cron in parse_crons(list(crons)))
    return f"""\
# When this project runs. `perpetuum project next` shows the coming runs.
version: 1
timezone: {parse_zone(str(timezone)).key}
enabled: true
paused: false
force_run: false  # true asks for one run now
cron:  # minute, hour, day of the month, month, weekday
{lines}
catch_up: 10m  # how late a missed tick may still start a run
idle_recheck: 6h  # how long to wait after a run found nothing to do, unless something changes
{given}{hints_of(Schedule, limits)}"""


def schedule_text(project: Project) -> str:
    """The file as YAML, with quotes around a cron line that needs them."""
    try:
        return _BARE_CRON.sub(r'\1"\2"', project.read(project.schedule_path))
    except FileNotFoundError:
        cause = f"it is missing. Write a new one with `perpetuum project schedule {project.id} CRON`."
        raise Unreadable(project.schedule_path, cause) from None


def _parse(project: Project, text: str) -> Schedule:
    fields = read_fields(project.schedule_path, text, ("version", *keys_of(Schedule)))
    lines = fields.texts("cron")
    try:
        crons = parse_crons(lines)
    except Refused as error:
        typos = "".join(f" {typo.removeprefix(f'{project.schedule_path}: ')}" for typo in fields.typos)
        raise fields.error("cron", f"{error}{typos}") from None
    timezone = fields.parsed("timezone", parse_zone) or project.home.settings().timezone
    return read_declared(Schedule, fields, timezone=timezone, crons=crons)
