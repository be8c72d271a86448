"""What a home wants of any manager: a job per project, the report, the board, the watch and the polls."""

import errno
import re
import socket
from dataclasses import dataclass, field
from pathlib import Path
from zoneinfo import ZoneInfo

from perpetuum.cron.lines import Cron, parse_cron
from perpetuum.errors import Refused, Unreadable
from perpetuum.files import Stamp, file_stamp
from perpetuum.formats.hosts import require_loopback
from perpetuum.harness.home import RESERVED_IDS, Home
from perpetuum.harness.schedule import Schedule, read_schedule, report_zone
from perpetuum.timers.polls import POLL_MINUTES, polls_folder, wanted_polls

REPORT, WEB, WATCH = RESERVED_IDS
POLL = "-poll"  # Older homes may have a project of any name, but none that starts so.
OWN_JOBS = (*RESERVED_IDS, POLL)
TIMERS_LOG = "timers.log"
ANOTHER_PORT = "Choose another port with `perpetuum start --port N`."


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def obstacle(self) -> str | None:
        """Why the board could not listen here."""
        try:
            family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
            socket.create_server((self.host, self.port), family=family).close()
        except OSError as error:
            cause = "another program uses that port" if error.errno == errno.EADDRINUSE else error.strerror
            return f"The board cannot listen on {self}: {cause}."
        return None


@dataclass(frozen=True)
class Job:
    """A command of ours, and what starts it: the clock, a changed file or a connection."""

    id: str
    title: str
    arguments: tuple[str, ...]
    crons: tuple[Cron, ...] = ()
    zone: ZoneInfo = field(default_factory=lambda: ZoneInfo("UTC"))
    paths: tuple[Path, ...] = ()
    address: Address | None = None

    @property
    def is_project(self) -> bool:
        return self.id not in OWN_JOBS


@dataclass(frozen=True)
class JobPlan:
    jobs: dict[str, Job]
    schedules: dict[str, Schedule]
    unreadable: dict[str, Unreadable]  # by job id; these keep the units that they have
    misnamed: list[Path]  # projects whose id cannot name a unit

    @property
    def warnings(self) -> list[str]:
        rule = (
            f"Rename the folder, with letters, digits, - and _ only, and not to {REPORT}, {WEB} or {WATCH}."
        )
        return [
            *dict.fromkeys(map(str, self.unreadable.values())),
            *(f"{folder} gets no timer. {rule}" for folder in self.misnamed),
            *(warning for schedule in self.schedules.values() for warning in schedule.warnings),
        ]


def plan_jobs(home: Home) -> JobPlan:
    plan, projects = JobPlan({}, {}, {}, []), home.projects()
    for project in projects:
        if project.id in RESERVED_IDS or not re.fullmatch(r"\w[\w-]{0,199}", project.id, re.ASCII):
            plan.misnamed.append(project.folder)
            continue
        try:
            schedule = plan.schedules[project.id] = read_schedule(project)
        except Unreadable as error:
            plan.unreadable[project.id] = error
            continue
        arguments = ("activate", project.id)
        plan.jobs[project.id] = Job(project.id, project.id, arguments, schedule.crons, schedule.timezone)
    _plan_machine(home, plan)
    if wanted_polls(home):
        plan.jobs[POLL] = Job(POLL, "look for replies", ("poll",), (parse_cron(f"*/{POLL_MINUTES} * * * *"),))
    schedules = (project.schedule_path for project in projects if project.folder not in plan.misnamed)
    paths = (home.settings_path, home.projects_folder, *schedules)
    plan.jobs[WATCH] = Job(WATCH, "apply edited schedules", ("install-units", "--from-watch"), paths=paths)
    return plan


def versions(home: Home) -> dict[Path, Stamp | None]:
    """Of the files that a plan is made from."""
    paths = (home.settings_path, polls_folder(home), *(project.schedule_path for project in home.projects()))
    return {path: file_stamp(path) for path in paths}


def board_address(host: str, port: int) -> Address:
    address = require_loopback(host)
    if not 0 < port < 65536:
        raise Refused(f"There is no port {port}. Choose one from 1024 to 65535.")
    return Address(address, port)


def _plan_machine(home: Home, plan: JobPlan) -> None:
    try:
        settings = home.settings()
    except Unreadable as error:
        plan.unreadable.update({REPORT: error, WEB: error})
        return
    if settings.report.enabled or settings.heartbeat:
        daily = parse_cron(f"{settings.report.at.minute} {settings.report.at.hour} * * *")
        plan.jobs[REPORT] = Job(
            REPORT, "daily report", ("report", "--scheduled"), (daily,), report_zone(home)
        )
    try:
        address = board_address(settings.service.host, settings.service.port)
        plan.jobs[WEB] = Job(WEB, "board", ("web", "--socket"), address=address)
    except Refused as error:
        plan.unreadable[WEB] = Unreadable(home.settings_path, f"`service.host`: {error}")
