"""Removing the scratch files of writes that a kill cut short."""

import os
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path

from perpetuum.harness.home import Project

_SCRATCH = re.compile(r"\..+\.([0-9a-f]{8}\.tmp|staged)")
_ABANDONED_SECONDS = 3600  # No write takes as long, and not every writer holds a lock.


def remove_leftovers(project: Project) -> None:
    """Sweep the project's Harness and the home's own files. Runs and logs go whole, and are passed over."""
    home = project.home
    found = [path for folder in (home.path, home.landings) for path in folder.glob(".*")]
    with project.changing():  # This finishes a committed change, whose staged files count.
        for folder, below, names in os.walk(project.folder):
            below[:] = [name for name in below if name not in ("runs", "logs")]
            found += [Path(folder, name) for name in names if name[0] == "."]
        for path in found:
            with suppress(OSError):
                if time.time() - path.lstat().st_mtime < _ABANDONED_SECONDS:
                    continue
                if _SCRATCH.fullmatch(path.name):
                    path.unlink()
                elif path.parent == home.path and re.fullmatch(r"\.new-\w{8}", path.name):
                    shutil.rmtree(path)
