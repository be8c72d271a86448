"""What several benchmarks share."""

import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from perpetuum.scripted.model import ScriptedModel
from perpetuum.scripted.roles import RoleScript
from tests.clients import link_clients
from tests.shop import ScriptedShops


def best_seconds(*commands, rounds=21):
    """Each command's best time. They take turns, so that a busy moment of the machine falls on all."""

    def once(command):
        started = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - started

    return [
        min(times) for times in zip(*([once(each) for each in commands] for _ in range(rounds)), strict=True)
    ]


@contextmanager
def scripted_shops():
    """A ScriptedShops with both clients on PATH, and a scratch folder that holds its home."""
    with TemporaryDirectory() as name, ScriptedModel(RoleScript()) as model:
        folder = Path(name)
        path = f"{link_clients(folder / 'bin')}{os.pathsep}{os.environ['PATH']}"
        with patch.dict(os.environ, PATH=path, PERPETUUM_HOME=str(folder / "home")):
            yield ScriptedShops(model, folder / "clients"), folder
