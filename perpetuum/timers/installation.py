"""units.json: what `install-units` captured, so that a later change from any shell renders the same units."""

import hashlib
import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from perpetuum.errors import Refused
from perpetuum.files import same_file, write_atomic
from perpetuum.harness.home import Home
from perpetuum.i18n import N_
from perpetuum.stored import stored_or, stored_text


@dataclass(frozen=True)
class Installation:
    home: str
    python: str
    path: str
    stopped: bool = False  # by `perpetuum stop`
    schedules: dict[str, str] = field(default_factory=dict)  # as last applied, to notice a hand edit

    def command(self, *arguments: str) -> list[str]:
        # -P: a folder named perpetuum in the user's home must not stand in for the package.
        return [self.python, "-P", "-m", "perpetuum", "--home", self.home, *arguments]

    def python_fault(self) -> str:
        """Return why no timer can start perpetuum any more, or nothing."""
        if not os.access(self.python, os.X_OK):
            return N_("the timers run {python}, which is gone")
        if self.python != sys.executable and not _has_perpetuum(self.python):
            return N_("the timers run {python}, which no longer has perpetuum")
        return ""

    def mark(self, name: str) -> str:
        """What shows that a unit is this home's. A copy under another name is the user's own."""
        return f"perpetuum-owner {_digest(f'{self.home}/{name}')}"

    def spare_name(self, name: str) -> str:
        """For when the plain name is taken. No project's id holds a dot."""
        return f"{name}.{_digest(self.home)[:8]}"


def capture(home: Home) -> Installation:
    """This Python and this PATH. A manager's own PATH has no ~/.local/bin, nvm or Homebrew."""
    for path in (str(home.path), sys.executable):
        if not _writable(path):
            raise Refused(f"{path!r} holds a character that no unit file can. Move it to a plainer path.")
    folders = (folder for folder in os.get_exec_path() if folder.startswith("/") and _writable(folder))
    # The marks on the units depend on how the home was spelled, which a disk that ignores case leaves open.
    recorded = read_installation(home)
    place = (
        recorded.home if recorded and same_file(Path(recorded.home), home.path) else str(home.path.resolve())
    )
    return Installation(place, sys.executable, os.pathsep.join(dict.fromkeys(folders)))


def is_recorded(home: Home) -> bool:
    """Whether units were ever installed, without asking a manager. A damaged record counts."""
    return _file(home).exists()


def read_installation(home: Home) -> Installation | None:
    return stored_or(_file(home), Installation, None)


def crontab_python(home: Path) -> Path:
    """Return the file from which a crontab's lines read the Python that they run."""
    return home / "crontab.python"


def crontab_installation(home: Home) -> Installation | None:
    """Return what a crontab's lines run, if we have printed some and have installed no units."""
    if is_recorded(home) or not (file := crontab_python(home.path)).is_file():
        return None
    return Installation(str(home.path), os.fsdecode(file.read_bytes()).rstrip("\n"), path="")


def ticks_count(home: Home, *, began_by_request: bool) -> bool:
    """Return whether an activation that lives on may start further runs by the schedule.

    Not once the timers are stopped, nor after a request on a machine where nothing would have fired.
    """
    installation = read_installation(home) or crontab_installation(home)
    return not installation.stopped if installation else not began_by_request


def write_installation(home: Home, installation: Installation | None) -> None:
    if installation is None:
        _file(home).unlink(missing_ok=True)
    elif installation != read_installation(home):
        write_atomic(_file(home), stored_text(installation))


def _has_perpetuum(python: str) -> bool:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    try:
        command = [python, "-P", "-c", "import perpetuum"]
        return not subprocess.run(command, env=environment, capture_output=True, timeout=10).returncode
    except subprocess.TimeoutExpired:
        return True
    except OSError:
        return False


def _file(home: Home) -> Path:
    return home.path / "units.json"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _writable(path: str) -> bool:
    """No control character, and no byte that is not UTF-8."""
    return not any(c < " " or c == "\x7f" or "\ud800" <= c <= "\udfff" for c in path)
