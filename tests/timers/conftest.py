import os
import socket
import subprocess
from pathlib import Path

import pytest

from perpetuum.cli import run
from perpetuum.harness.home import Home, Project
from perpetuum.harness.schedule import new_schedule_text
from perpetuum.timers import current_manager
from tests.clients import clients
from tests.shop import scripted

__all__ = ["clients", "scripted"]


class Homes:
    """Homes whose projects have no goal, so that an activation logs that it was woken and starts nothing."""

    def __init__(self, folder):
        self.folder = folder
        self.made = []

    def make(self, name="home"):
        home = Home(self.folder / name)
        home.create()
        home.settings_path.write_text(f"timezone: Europe/Berlin\nservice:\n  port: {free_port()}\n")
        self.made.append(home)
        return home

    def add(self, home, id="shop", cron="0 0 29 2 *", zone="UTC"):
        project = Project(home, id)
        project.runtime.mkdir(parents=True)
        project.config_path.write_text(f"id: {id}\nname: {id}\npath: {self.folder}\nagent:\n  kind: claude\n")
        project.schedule_path.write_text(new_schedule_text([cron], zone))
        return project


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def homes(tmp_path, request):
    homes = Homes(tmp_path)
    yield homes
    if request.node.get_closest_marker("manager"):
        for home in homes.made:
            if home.path.exists():
                current_manager(home).uninstall()


@pytest.fixture
def home(homes):
    return homes.make()


@pytest.fixture
def shop(homes, home):
    return homes.add(home)


@pytest.fixture
def perpetuum(capsys):
    """The command line, in this process."""

    def call(*words, status=0):
        exit_code = run([str(word) for word in words])
        output = capsys.readouterr()
        assert exit_code == status, output
        return output

    return call


@pytest.fixture
def unit_folder():
    return Path(os.environ["XDG_CONFIG_HOME"]) / "systemd/user"


@pytest.fixture
def systemctl():
    class Systemctl:
        def __call__(self, *words):
            command = ["systemctl", "--user", *words]
            return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

        def show(self, unit, key):
            return self("show", f"perpetuum-{unit}", f"--property={key}", "--value")

    return Systemctl()
