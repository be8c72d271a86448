"""Keeping one home's units in step with its files, under whichever manager this machine has."""

import shutil
import sys
from collections.abc import Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from perpetuum.client_names import ClientName
from perpetuum.files import locked, rotate, same_file
from perpetuum.harness.home import Home, Project
from perpetuum.harness.runtime.state import read_state, update_state
from perpetuum.problem import Problem
from perpetuum.timers.backend import REINSTALL, Backend, Unit
from perpetuum.timers.board import is_served_by_hand
from perpetuum.timers.folder import PREFIX, UnitFolder
from perpetuum.timers.installation import (
    Installation,
    capture,
    is_recorded,
    read_installation,
    write_installation,
)
from perpetuum.timers.jobs import (
    ANOTHER_PORT,
    OWN_JOBS,
    POLL,
    TIMERS_LOG,
    WATCH,
    WEB,
    Address,
    JobPlan,
    plan_jobs,
    versions,
)
from perpetuum.timers.polls import polls_just_changed

_PROGRAMS = ("tmux", "git", *ClientName)


@dataclass(frozen=True)
class Applied:
    plan: JobPlan
    units: dict[str, Unit]  # by job id
    warnings: list[str]


@dataclass(frozen=True)
class Manager:
    home: Home
    backend: Backend

    def installed(self) -> bool:
        """Whether `install-units` has run for this home on this machine, even if `stop` has since."""
        return bool(self._present())

    def serves_board(self, address: Address) -> bool:
        """Through its unit, or from a terminal."""
        unit = self._present().get(WEB)
        return is_served_by_hand(self.home, address.port) or bool(
            unit and self.backend.listens(unit, address) and self.backend.armed([unit])
        )

    def start_now(self, project_id: str) -> bool:
        """False if there is no unit that could."""
        unit = self._present().get(project_id)
        return bool(unit and self.backend.start(unit))

    def follow_polls(self, *, wanted: bool) -> None:
        """Have the watch add or remove their timer, since under launchd a job cannot remove itself."""
        present = self._present()
        if WATCH in present and (POLL in present) != wanted and not self._installation().stopped:
            self.backend.start(present[WATCH])

    def install(self) -> Applied:
        """Install and arm every unit, with this shell's Python and PATH."""
        with self._locked():
            before = read_installation(self.home)
            self.backend.forget_failures(self._present().values())
            return self._apply(replace(capture(self.home), schedules=before.schedules if before else {}))

    def update(self, *, from_watch: bool = False) -> Applied:
        """Follow the files, and keep what `install` captured and what `stop` decided."""
        with self._locked():
            return self._apply(self._installation(), from_watch=from_watch)

    def stop(self) -> Applied:
        with self._locked():
            return self._apply(replace(self._installation(), stopped=True))

    def uninstall(self) -> int:
        """Remove every unit, end their processes, and return how many files there were."""
        with self._locked():
            units = list(self._present().values())
            # Disarmed first: a service that is stopped after a tick has passed would start again at once.
            self.backend.replace(units, units, arm=False, busy=())
            self.backend.end(units)
            self.backend.replace(units, [], arm=False, busy=())
            write_installation(self.home, None)
        return sum(len(unit.files) for unit in units)

    def health(self) -> list[Problem]:
        """What would keep a timer from starting its run tonight."""
        installed = self.installed()
        if (installed or is_recorded(self.home)) and not read_installation(self.home):
            return [Problem(f"units.json in {self.home.path} is missing or damaged.", REINSTALL)]
        if not installed:
            return [Problem("The timers are not installed, so nothing runs by itself.", REINSTALL)]
        installation = self._installation()
        if installation.stopped:
            return [Problem("The timers are stopped.", "Run `perpetuum start`.")]
        found = [*self._environment_problems(installation), *self._unit_problems(installation)]
        return found + self._failures() + self.backend.problems(self.home)

    def _apply(self, installation: Installation, *, from_watch: bool = False) -> Applied:
        rotate(self.home.path / TIMERS_LOG)
        seen = versions(self.home)
        plan, present = plan_jobs(self.home), self._present()
        armed = self.backend.armed(present.values())
        wanted, obstacles = self._wanted(plan, installation, present, armed)
        names = {unit.name for unit in present.values()}
        warnings = [f"{obstacle.problem} {obstacle.fix}" for obstacle in obstacles] + [
            f"{PREFIX}{id} is another home's unit, or your own. It is left alone; ours is {unit.name}."
            for id, unit in wanted.items()
            if unit.name not in names and unit.name != PREFIX + id
        ]
        self._settle(plan, installation, {id for id, unit in wanted.items() if unit.name not in armed})
        working = [
            id for id in present if read_state(Project(self.home, id)).run or (from_watch and id == WATCH)
        ]
        old, new, busy = list(present.values()), list(wanted.values()), [present[id].name for id in working]
        warnings += self.backend.replace(old, new, arm=not installation.stopped, busy=busy)
        # A manager that is reloading its units loses the news of an edit.
        if not installation.stopped and versions(self.home) != seen:
            self.backend.start(wanted[WATCH])
        return Applied(plan, wanted, warnings)

    def _settle(self, plan: JobPlan, installation: Installation, unarmed: Collection[str]) -> None:
        """Drop the past ticks of each timer that is about to be armed or changed: none may start a run."""
        schedules = {id: value for id, value in installation.schedules.items() if id in plan.unreadable}
        for id, schedule in plan.schedules.items():
            crons = " | ".join(cron.text for cron in schedule.crons)
            schedules[id] = f"{crons} {schedule.timezone.key} {'on' if schedule.active else 'off'}"
            changed = schedules[id] != installation.schedules.get(id)
            if not installation.stopped and (changed or id in unarmed):
                update_state(Project(self.home, id), handled_until=datetime.now(UTC))
        write_installation(self.home, replace(installation, schedules=schedules))

    def _wanted(
        self, plan: JobPlan, installation: Installation, present: dict[str, Unit], armed: Collection[str]
    ) -> tuple[dict[str, Unit], list[Problem]]:
        folder = UnitFolder(self.backend, self.backend.folder)
        wanted = folder.render(plan, installation, present)
        wanted |= {id: present[id] for id in plan.unreadable if id in present}
        board, old = plan.jobs.get(WEB), present.get(WEB)
        if not board or not board.address or installation.stopped:
            return wanted, []
        ours = old and old.name in armed and self.backend.listens(old, board.address)
        if ours or not (obstacle := self._obstacle(board.address)):
            return wanted, []
        del wanted[WEB], plan.jobs[WEB]
        return wanted | ({WEB: old} if old and old.name in armed else {}), [obstacle]

    def _obstacle(self, address: Address) -> Problem | None:
        if is_served_by_hand(self.home, address.port):
            problem = (
                f"Your `perpetuum web` serves the board on {address}, so the board's own unit has to wait."
            )
            return Problem(problem, "End it with Ctrl-C in its terminal, then run `perpetuum install-units`.")
        cause = address.obstacle()
        return Problem(cause, ANOTHER_PORT) if cause else None

    def _unit_problems(self, installation: Installation) -> list[Problem]:
        plan, present = plan_jobs(self.home), self._present()
        armed = self.backend.armed(present.values())
        wanted, problems = self._wanted(plan, installation, present, armed)
        under_way = {POLL} if polls_just_changed(self.home) else set()
        for id in sorted((wanted.keys() | present.keys()) - under_way):
            if id not in wanted:
                problem = f"The unit {present[id].name} is left over."
            elif id not in present:
                problem = f"The unit {wanted[id].name} is not installed."
            elif wanted[id] != present[id]:
                problem = f"The unit {present[id].name} is out of date."
            elif wanted[id].name not in armed:
                problem = f"The unit {wanted[id].name} is disabled or has failed."
            else:
                continue
            problems.append(Problem(problem, REINSTALL, id if id in plan.schedules else None))
        return problems

    def _failures(self) -> list[Problem]:
        present, problems = self._present(), []
        ids = {unit.name: id for id, unit in present.items()}
        for failure in self.backend.failures(present.values()):
            id = ids[failure.unit]
            project = None if id in OWN_JOBS else id
            # A project's run that fails gives its own account, in the report and in an escalation.
            if not (project and failure.ran):
                problem = f"The unit {failure.unit} {'failed' if failure.ran else 'could not start'}."
                fix = f"`{failure.log}` says why. Mend that, then run `perpetuum install-units`."
                problems.append(Problem(problem, fix, project))
        return problems

    def _environment_problems(self, installation: Installation) -> list[Problem]:
        problems = []
        if fault := installation.python_fault():
            problems.append(f"{fault.capitalize().format(python=installation.python)}.")
        elif not same_file(Path(installation.python).parent, Path(sys.executable).parent):
            problems.append(f"The timers run another copy of perpetuum, with {installation.python}.")
        problems += [
            f"{program} is on your PATH, but not on the one that the timers were installed with."
            for program in _PROGRAMS
            if shutil.which(program) and not shutil.which(program, path=installation.path)
        ]
        return [Problem(problem, REINSTALL) for problem in problems]

    def _installation(self) -> Installation:
        """As recorded, but for the place of a home that has moved."""
        current = capture(self.home)
        return replace(read_installation(self.home) or current, home=current.home)

    def _present(self) -> dict[str, Unit]:
        owners = [capture(self.home)]
        # The units of a home that was moved here are ours to replace. Those of one that was copied are not.
        if (recorded := read_installation(self.home)) and not Path(recorded.home).exists():
            owners.append(recorded)
        return UnitFolder(self.backend, self.backend.folder).read(owners)

    def _locked(self) -> AbstractContextManager[int]:
        return locked(self.home.path / "units.lock")
