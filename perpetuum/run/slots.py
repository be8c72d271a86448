"""A slot for each live run, and the line of projects that wait for one.

They wait for `max_concurrent_runs`, and while another project's agents work in the same checkout.

Nothing stays resident to wait. The line is a file, a slot is a lock that ends with its process, and
whoever finds a slot free starts the activation of the project whose turn it is. A keeper that is killed
starts nobody, so a poll looks at the line for as long as anyone is in it.
"""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from pathlib import Path
from typing import Any

from perpetuum.errors import PerpetuumError
from perpetuum.files import is_within, locked, read_text, write_atomic
from perpetuum.harness.allowance import read_allowance
from perpetuum.harness.home import Home, Project
from perpetuum.run.tick_log import TickLog
from perpetuum.stored import stored_or, write_stored
from perpetuum.timers import current_manager, keep_polling
from perpetuum.timers.polls import wanted_polls

LINE = "line"  # the name of its poll
_PATIENCE = timedelta(seconds=20)  # for a project to take its turn, before the next may
_CALL_AGAIN_SECONDS = 4


@dataclass(frozen=True)
class Waiter:
    project: str
    tick: datetime | None = None  # None: the run was requested
    attended: bool = False  # `project run --foreground` waits for it, and needs no call
    called_at: datetime | None = None
    checkout: str = ""  # the user's own, if its agents work there

    @classmethod
    def of(cls, project: Project, tick: datetime | None = None, attended: bool = False) -> "Waiter":
        from perpetuum.sandbox.checkouts import repository_of

        in_place = not project.team().has_private_repository
        checkout = str(repository_of(project.config().path.resolve())[0]) if in_place else ""
        return cls(project.id, tick, attended, checkout=checkout)

    def is_late(self, now: datetime) -> bool:
        return self.called_at is not None and not self.called_at <= now < self.called_at + _PATIENCE


def read_line(home: Home) -> list[Waiter]:
    """The next comes first."""
    # A lost line costs a project its place, and no run more starts for it.
    return stored_or(home.path / "line.json", list[Waiter], [])


def waiter_of(project: Project) -> Waiter | None:
    return next((waiter for waiter in read_line(project.home) if waiter.project == project.id), None)


@contextmanager
def slot(project: Project, waiter: Waiter, number: int = 1) -> Iterator[int | None]:
    """Hold a slot if it is this project's turn, and give its lock's descriptor.

    Otherwise the project keeps its place in the line, or joins it. `number` tells its runs apart.
    """
    with ExitStack() as held:
        descriptor, name = None, project.id if number == 1 else f"{project.id}@{number}"
        with _changing_line(project.home) as line:
            place = next((n for n, each in enumerate(line) if each.project == project.id), len(line))
            if taken := _has_turn(project.home, waiter, line):
                lock = project.home.path / "slots" / f"{name}.lock"
                descriptor = held.enter_context(locked(lock))
                write_atomic(lock.with_suffix(".checkout"), waiter.checkout)
                del line[place : place + 1]
            else:
                attended = waiter.attended or any(each.attended for each in line[place : place + 1])
                line[place : place + 1] = [replace(waiter, attended=attended)]
        if not taken:
            with suppress(PerpetuumError, OSError):  # The place in line stands without it.
                _keep_polling(project.home)
        yield descriptor


def tell_of_deferral(project: Project, waiter: Waiter, log: TickLog) -> None:
    other = occupant(project.home, waiter)
    cause = f"{other} works in {waiter.checkout} too" if other else "max_concurrent_runs is reached"
    reason = f"{cause}; the run starts when it is this project's turn"
    log.tell(f"deferred: {reason}")
    log.note_skip(reason)


def has_turn(project: Project) -> bool:
    with _changing_line(project.home) as line:
        waiter = next((each for each in line if each.project == project.id), Waiter(project.id))
        return _has_turn(project.home, waiter, line)


def occupant(home: Home, waiter: Waiter) -> str | None:
    """Return the project that has the checkout that this one waits for, or is to have it first."""
    with _changing_line(home) as line:
        before = takewhile(lambda each: each.project != waiter.project, line)
        others = _live_runs(home) | {each.project: each.checkout for each in before}
    return next((id for id, checkout in others.items() if _overlap(checkout, waiter.checkout)), None)


def leave_line(home: Home, leaves: Callable[[Waiter], bool]) -> bool:
    """True if anyone left."""
    if not any(map(leaves, read_line(home))):
        return False
    with _changing_line(home) as line:
        line[:] = [waiter for waiter in line if not leaves(waiter)]
    return True


def withdraw(project: Project, *, attended: bool | None = None) -> bool:
    """Take the project out of the line, or with `attended` only if it waits in that way."""
    return leave_line(
        project.home, lambda each: each.project == project.id and attended in (None, each.attended)
    )


def call_next(home: Home, caller: Project | None = None) -> None:
    """Start those whose turn has come, and see that they take it. A fault here is for the next call.

    It returns at once when the caller is called itself, since no manager starts a job that is running.
    """
    tried: set[str] = set()
    with suppress(PerpetuumError, OSError):
        while read_line(home) and (waiter := _call(home, tried)):
            tried.add(waiter.project)
            again = 0.0
            while waiter in read_line(home) and not waiter.is_late(datetime.now(UTC)):
                if not waiter.attended and time.monotonic() > again:
                    again = time.monotonic() + _CALL_AGAIN_SECONDS
                    project = Project(home, waiter.project)
                    if project != caller and not start_activation(project, or_detached=False):
                        return
                if caller and is_called(caller):
                    return
                time.sleep(0.1)


def poll_line(home: Home) -> list[str]:
    """If a slot is free, start all who wait. Each activation finds out whether it is its turn."""
    with _changing_line(home) as line:
        ids = home.project_ids()
        line[:] = [each for each in line if each.project in ids]
        stranded = [each for each in line if not each.attended] if _due(home, line) else []
    for waiter in stranded:
        start_activation(Project(home, waiter.project), or_detached=False)
    if LINE in wanted_polls(home):
        _keep_polling(home)
    return []


def _keep_polling(home: Home) -> None:
    keep_polling(home, LINE, lambda: any(not each.attended for each in read_line(home)))


def is_called(project: Project) -> bool:
    waiter = waiter_of(project)
    return bool(waiter and waiter.called_at and not waiter.is_late(datetime.now(UTC)))


def start_activation(project: Project, *, or_detached: bool = True) -> bool:
    """Through the project's unit. Without `or_detached`, only a home with no units gets a plain process."""
    import subprocess

    manager = current_manager(project.home)
    if manager and manager.start_now(project.id):
        return True
    if manager and manager.installed() and not or_detached:
        return False  # A child of this job would be ended with it.
    command = [sys.executable, "-P", "-m", "perpetuum", "--home", str(project.home.path)]
    nowhere: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    subprocess.Popen([*command, "activate", project.id], cwd="/", start_new_session=True, **nowhere)
    return True


def _call(home: Home, tried: set[str]) -> Waiter | None:
    """Mark the next that is to be started. One that missed its call comes after all others."""
    now, ids = datetime.now(UTC), home.project_ids()
    with _changing_line(home) as line:
        line[:] = [each for each in line if each.project in ids and not (each.attended and each.is_late(now))]
        for waiter in _due(home, sorted(line, key=lambda each: each.is_late(now))):
            if waiter.project not in tried and (not waiter.called_at or waiter.is_late(now)):
                line[line.index(waiter)] = called = replace(waiter, called_at=now)
                return called
    return None


def _has_turn(home: Home, waiter: Waiter, line: list[Waiter]) -> bool:
    now = datetime.now(UTC)
    before = takewhile(lambda each: each.project != waiter.project, line)
    return waiter in _due(home, [*(each for each in before if not each.is_late(now)), waiter])


def _due(home: Home, waiters: list[Waiter]) -> list[Waiter]:
    """Return those that may start now. One that waits for its checkout holds up no other."""
    live, due = _live_runs(home), list[Waiter]()
    for waiter in waiters:
        taken = (*live.values(), *(each.checkout for each in due))
        if not any(_overlap(waiter.checkout, checkout) for checkout in taken):
            due.append(waiter)
    most = read_allowance(home.settings_path).max_concurrent_runs
    return due if most is None else due[: max(most - len(live), 0)]


def _live_runs(home: Home) -> dict[str, str]:
    """Return the slots that are held, by their projects' names, each with its Waiter's checkout."""
    live = {}
    for path in (home.path / "slots").glob("*.lock"):
        try:
            with locked(path, wait=False):
                continue
        except BlockingIOError:
            note = path.with_suffix(".checkout")  # A keeper of 3b2f52e wrote none.
            live[path.stem] = read_text(note, missing="")
    return live


def _overlap(one: str, other: str) -> bool:
    return bool(one and other) and (is_within(Path(one), Path(other)) or is_within(Path(other), Path(one)))


@contextmanager
def _changing_line(home: Home) -> Iterator[list[Waiter]]:
    with locked(home.path / "line.lock"):
        before = read_line(home)
        line = list(before)
        yield line
        if line != before:
            write_stored(home.path / "line.json", line)
