"""Installing, starting and stopping the timers, and applying changed files to them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

from perpetuum.commands.runs import stop_run
from perpetuum.errors import Failed, PerpetuumError
from perpetuum.files import read_text, write_atomic
from perpetuum.formats.fields import read_fields
from perpetuum.formats.yaml_edit import edit_yaml
from perpetuum.harness.desk.actions import open_items
from perpetuum.harness.home import Home
from perpetuum.problem import Problem
from perpetuum.run.alarms import clear_alarms, notify_human, raise_alarm
from perpetuum.run.announce.channels import remember_channels
from perpetuum.run.liveness import live_run
from perpetuum.run.slots import leave_line
from perpetuum.timers import current_manager
from perpetuum.timers.folder import UnitFolder
from perpetuum.timers.installation import capture, is_recorded
from perpetuum.timers.jobs import ANOTHER_PORT, JobPlan, board_address, plan_jobs
from perpetuum.timers.launchd import Launchd
from perpetuum.timers.manager import Applied, Manager
from perpetuum.timers.systemd import Systemd

_BROKEN = "schedule"  # the key under which an activation escalates the same fault


class NoManager(Failed):
    def __init__(self) -> None:
        super().__init__(
            "Neither a systemd user manager nor launchd answers here, so no unit was changed. "
            "If this machine has one, log in as this user directly, not through su or sudo."
        )


@dataclass(frozen=True)
class Stopped:
    timers: bool  # whether any were installed
    runs: list[str]  # the projects that had a live run
    warnings: list[str]


def install_units(home: Home) -> Applied:
    manager = _manager(home)
    home.create()
    applied = manager.install()
    problems = [str(found) for found in manager.backend.problems(home)]
    applied.warnings.extend(_report(home, applied.plan) + problems)
    return applied


def apply_if_installed(home: Home) -> list[str]:
    """After a change to the files, which stands even if the manager fails. Returns warnings."""
    try:
        if not (manager := _installed_manager(home)):
            return []
        applied = manager.update()
        return applied.warnings + _report(home, applied.plan)
    except (PerpetuumError, OSError) as error:
        return [f"The change is saved, but the timers may lack it until `perpetuum install-units`: {error}"]


def apply_edits(home: Home) -> list[str]:
    """What the watch does when a file changes. Returns warnings."""
    if not (manager := _installed_manager(home)):
        return []
    applied = manager.update(from_watch=True)
    for id, schedule in applied.plan.schedules.items():
        if schedule.force_run and schedule.active:
            manager.start_now(id)
    return applied.warnings + _report(home, applied.plan)


def render_units(home: Home, target: str, output: Path) -> tuple[list[Path], list[str]]:
    """Write the units for that manager, and return their files and the warnings."""
    folder = UnitFolder(Launchd() if target == "launchd" else Systemd(), output)
    plan, installation = plan_jobs(home), capture(home)
    units = folder.render(plan, installation, folder.read([installation])).values()
    for unit in units:
        unit.write(output)
    return [output / name for unit in units for name in unit.files], plan.warnings


def uninstall_units(home: Home) -> int:
    manager = _manager(home)
    leave_line(home, lambda _: True)  # Or a run that is ended would start the next.
    return manager.uninstall() if home.path.is_dir() else 0


def place_board(home: Home, *, host: str | None = None, port: int | None = None) -> None:
    """Make sure that the board can listen, and save a new address."""
    settings, manager = home.settings(), current_manager(home)
    address = board_address(host or settings.service.host, settings.service.port if port is None else port)
    if manager and not manager.serves_board(address) and (obstacle := address.obstacle()):
        raise Failed(f"{obstacle} {ANOTHER_PORT}")
    if not (given := {key: value for key, value in (("host", host), ("port", port)) if value}):
        return
    home.create()
    with home.locked():
        path, text = home.settings_path, read_text(home.settings_path)
        others = read_fields(path, text, ["service"]).section("service", ["host", "port"]).unknown
        service = {"host": settings.service.host, "port": settings.service.port} | given | others
        write_atomic(path, edit_yaml(path, text, {"service": service}))


def stop(home: Home, *, force: bool = False) -> Stopped:
    """The manager is asked even without our record of the units: timers that exist must stop."""
    answering = current_manager(home)
    manager = answering if answering and answering.installed() else None
    warnings = manager.stop().warnings if manager else []
    leave_line(home, lambda waiter: force or waiter.tick is not None)
    projects = home.projects()
    with ThreadPoolExecutor(len(projects) or 1) as pool:
        running = list(compress(projects, pool.map(stop_run if force else live_run, projects)))
    if manager and force and running:
        warnings = manager.stop().warnings  # launchd could not unload these while they ran.
    if not answering and is_recorded(home):
        raise NoManager
    return Stopped(bool(manager), [project.id for project in running], warnings)


def _manager(home: Home) -> Manager:
    if not (manager := current_manager(home)):
        raise NoManager
    return manager


def _installed_manager(home: Home) -> Manager | None:
    manager = _manager(home) if is_recorded(home) else None
    return manager if manager and manager.installed() else None


def _report(home: Home, plan: JobPlan) -> list[str]:
    """Escalate each schedule that is broken, and close the escalation of each that is mended."""
    warnings = plan.warnings
    remember_channels(home)
    for project in home.projects():
        try:
            if project.id in plan.schedules:
                clear_alarms(project, [_BROKEN])
            elif error := plan.unreadable.get(project.id):
                problem = Problem(str(error), "Correct that file. We have not changed it.", key=_BROKEN)
                if not any(item.ask and item.ask.background == str(error) for item in open_items(project)):
                    raise_alarm(project, problem)
                    notify_human(project)
        except (PerpetuumError, OSError) as fault:
            warnings.append(str(fault))
    return warnings
