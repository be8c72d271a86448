"""The programs that packaging/programs.sh installs from conda-forge."""

import os
import shutil
from pathlib import Path

import pytest

# PATH is all that tests/with-systemd hands on.
_LINKS = [str(Path(entry).with_name("bin")) for entry in os.get_exec_path() if entry.endswith("on-path")]


def program(name, mode=os.X_OK):
    """Its real path. Where it is missing, the test skips, or fails in CI."""
    if not (found := shutil.which(name, mode, os.pathsep.join([*os.get_exec_path(), *_LINKS]))):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name}; packaging/test installs it")
    return Path(found).resolve()


def use_newest(name, tmp_path, monkeypatch):
    """For the rest of the test, `tmux` or `git` is the newest release that conda-forge has, not Debian's."""
    (folder := tmp_path / f"newest-{name}").mkdir()
    (folder / name).symlink_to(program(f"{name}-newest"))
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
