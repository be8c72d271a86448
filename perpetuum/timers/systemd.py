"""The user's systemd manager."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from perpetuum.harness.home import Home
from perpetuum.problem import Problem
from perpetuum.templates import UNITS, render
from perpetuum.timers.backend import WORKER, FailedUnit, Unit, call
from perpetuum.timers.calendars import on_calendar, on_clock_changes
from perpetuum.timers.installation import Installation
from perpetuum.timers.jobs import Address, Job

# Each watched path costs an inotify instance, and a user has 128 for all programs.
MOST_WATCHED = 50
_NOT_EXECUTED = 200  # From this exit status up, systemd could not start the program.


class Systemd:
    suffixes: tuple[str, ...] = (".service", ".timer", ".path", ".socket")

    @property
    def folder(self) -> Path:
        return _base("XDG_CONFIG_HOME", ".config") / "systemd/user"

    def answers(self) -> bool:
        return call("systemctl", "--user", "show", "--property=Version", check=False).returncode == 0

    def render(self, job: Job, name: str, installation: Installation) -> Unit:
        templates = {".service": "service"}
        if job.crons:
            templates[".timer"] = "timer"
        if job.paths:
            templates = {".path": "path", ".service": "note"}
            templates |= {f"{WORKER}.path": "noted", f"{WORKER}.service": "service"}
        if len(job.paths) > MOST_WATCHED:
            templates[".timer"] = "poll"
        if job.address:
            templates[".socket"] = "socket"
        values = {
            "job": job,
            "name": name,
            "worker": name + WORKER,
            "mark": installation.mark(name),
            "command": installation.command(*job.arguments),
            "path": installation.path,
            "calendar": on_calendar(job.crons, job.zone),
            "clock_changes": on_clock_changes(job.crons, job.zone),
            "watched": job.paths[:MOST_WATCHED],
        }
        filters = {"command_line": _command_line, "quote": _quote, "literal": _literal}
        files = {
            name + suffix: render(UNITS / f"systemd/{template}.j2", values, **filters)
            for suffix, template in templates.items()
        }
        return Unit(name, files)

    def listens(self, unit: Unit, address: Address) -> bool:
        return f"ListenStream={address}\n" in unit.files.get(f"{unit.name}.socket", "")

    def armed(self, units: Collection[Unit]) -> set[str]:
        live = _live(_triggers(units))
        return {unit.name for unit in units if (triggers := _triggers([unit])) and live.issuperset(triggers)}

    def failures(self, units: Collection[Unit]) -> list[FailedUnit]:
        return [
            FailedUnit(
                unit=shown["Id"].removesuffix(".service").removesuffix(WORKER),
                ran=shown["ExecMainCode"] != "0" and int(shown["ExecMainStatus"]) < _NOT_EXECUTED,
                log=f"journalctl --user -u {shown['Id']}",
            )
            for shown in _show(_services(units), "ActiveState,ExecMainCode,ExecMainStatus")
            if shown["ActiveState"] == "failed"
        ]

    def forget_failures(self, units: Collection[Unit]) -> None:
        _systemctl("reset-failed", _services(units), check=False)

    def replace(
        self, old: Sequence[Unit], new: Sequence[Unit], *, arm: bool, busy: Collection[str]
    ) -> list[str]:
        # A running service outlives all of this, even the removal of its file, so `busy` needs no care.
        before, after = _files(old), _files(new)
        live = _live(_triggers(old))
        # A timer whose calendar changes while it is loaded, or that keeps its stamp, fires at once.
        self._disarm([f for f in _triggers(old) if not arm or f not in live or before[f] != after.get(f)])
        gone = [file for file in before if file not in after]
        _systemctl(
            "disable --no-reload", [file for file in (gone if arm else before) if "[Install]" in before[file]]
        )
        for file in gone:
            (self.folder / file).unlink(missing_ok=True)
        for unit in new:
            if unit not in old:
                unit.write(self.folder)
        waiting = [f for f in _triggers(new) if arm and (f not in live or before[f] != after[f])]
        if waiting:
            _systemctl("enable --no-reload", [file for file in after if "[Install]" in after[file]])
        if waiting or before != after:
            call("systemctl", "--user", "daemon-reload")
        _systemctl("reset-failed", gone, check=False)
        _systemctl("start", waiting)
        return []

    def start(self, unit: Unit) -> bool:
        _systemctl("start", [f"{unit.name}.service"])
        return True

    def end(self, units: Collection[Unit]) -> None:
        _systemctl("stop", _services(units), check=False)

    def linger(self) -> bool | None:
        said = call("loginctl", "show-user", str(os.getuid()), "--property=Linger", "--value", check=False)
        return {"yes": True, "no": False}.get(said.stdout.strip())

    def enable_linger(self) -> None:
        call("loginctl", "enable-linger")

    def problems(self, home: Home) -> list[Problem]:
        if self.linger() is not False:
            return []
        problem = "Linger is off, so timers and runs end when you log out, and do not start at boot."
        return [Problem(problem, "Run `loginctl enable-linger`.")]

    def _disarm(self, triggers: Sequence[str]) -> None:
        # The board's process holds the port for as long as it lives.
        boards = [file.removesuffix(".socket") + ".service" for file in triggers if file.endswith(".socket")]
        _systemctl("stop", [*triggers, *boards], check=False)
        for file in triggers:
            (_base("XDG_DATA_HOME", ".local/share") / f"systemd/timers/stamp-{file}").unlink(missing_ok=True)


def live_services(files: Sequence[str]) -> set[str]:
    """Those that are starting, running or stopping. It raises if the manager does not answer."""
    return {b["Id"] for b in _show(files, "ActiveState") if b["ActiveState"] not in ("inactive", "failed")}


def _systemctl(verb: str, files: Sequence[str], *, check: bool = True) -> str:
    """One call for all units, since each call costs more than a unit does."""
    return call("systemctl", "--user", *verb.split(), *files, check=check).stdout if files else ""


def _show(files: Sequence[str], keys: str) -> list[dict[str, str]]:
    blocks = _systemctl(f"show --property=Id,{keys}", files).split("\n\n")
    return [dict(re.findall(r"(\w+)=(.*)", block)) for block in blocks if block]


def _live(triggers: Sequence[str]) -> set[str]:
    """Those that are active now, and will be again after a reboot."""
    blocks = _show(triggers, "ActiveState,UnitFileState")
    return {b["Id"] for b in blocks if (b["ActiveState"], b["UnitFileState"]) == ("active", "enabled")}


def _files(units: Iterable[Unit]) -> dict[str, str]:
    return {file: text for unit in units for file, text in unit.files.items()}


def _services(units: Iterable[Unit]) -> list[str]:
    return [file for file in _files(units) if file.endswith(".service")]


def _triggers(units: Iterable[Unit]) -> list[str]:
    return [file for file in _files(units) if not file.endswith(".service")]


def _base(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default)


def _command_line(words: Sequence[str]) -> str:
    """The colon turns off the expansion of `$`. No quoting lets a program's own path hold a quote."""
    launcher = ["/usr/bin/env"] if re.search(r"""["'\\]""", words[0]) else []
    return ":" + " ".join(map(_quote, [*launcher, *words]))


def _quote(word: str) -> str:
    if re.fullmatch(r"[\w./:=-]+", word, re.ASCII):
        return word
    return '"' + _literal(word.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def _literal(text: object) -> str:
    return str(text).replace("%", "%%")
