"""An installed perpetuum, used from outside the checkout. packaging/check-install runs this file."""

import json
import re
import shlex
import shutil
import subprocess
import tomllib
import zipfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest

from perpetuum.harness.home import Home
from perpetuum.scripted.client_settings import prepare_clients
from tests.clients import clients
from tests.shop import scripted
from tests.support import IN_FOLDER_FLAGS, wait_for
from tests.web.rig import Served

__all__ = ["clients", "scripted"]

CHECKOUT = Path(__file__).parents[2]
SHIPPED = {"perpetuum": "perpetuum", "units": "perpetuum/units", "skill": "perpetuum/skill"}
VERSION = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["version"]


@dataclass(frozen=True)
class Program:
    command: list

    def __call__(self, *words, status=0):
        result = subprocess.run(
            [*self.command, *words], stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600
        )
        assert result.returncode == status and "Traceback" not in result.stderr, result.stdout + result.stderr
        return result.stdout


systemctl = Program(["systemctl", "--user"])


@pytest.fixture
def perpetuum(pytestconfig, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Program([pytestconfig.option.program])


@pytest.fixture
def environment(pytestconfig):
    return pytestconfig.option.program.resolve().parents[1]


@pytest.fixture
def shop(perpetuum, scripted, repo):
    """A project that runs only when asked, against the scripted model."""
    perpetuum("project", "add", repo, "--cron", "0 3 29 2 *", "--goal", "Sell well.", *IN_FOLDER_FLAGS)
    Home.current().extend_environment(prepare_clients(scripted.folder, scripted.model.url, [repo]))
    yield
    perpetuum("uninstall-units")


def files_in(folder):
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(file) for file in files if not {"__pycache__", ".DS_Store"} & set(file.parts)}


def service(key):
    return systemctl("show", "perpetuum-shop.service", "--value", f"--property={key}").strip()


def test_the_wheel_holds_the_package_the_units_and_the_skills_and_nothing_else(pytestconfig):
    with zipfile.ZipFile(pytestconfig.option.wheel) as wheel:
        names = set(wheel.namelist())
    about = {name for name in names if name.startswith(f"perpetuum-{VERSION}.dist-info/")}
    assert names - about == {
        f"{place}/{file}" for folder, place in SHIPPED.items() for file in files_in(CHECKOUT / folder)
    }
    assert any(name.endswith("/LICENSE") for name in about)


def test_it_tells_its_version(perpetuum):
    assert perpetuum("--version") == f"perpetuum {VERSION}\n"


def test_every_module_imports_without_the_test_dependencies(perpetuum, environment):
    script = (
        "import importlib, pkgutil, perpetuum\n"
        "for module in pkgutil.walk_packages(perpetuum.__path__, 'perpetuum.'):\n"
        "    if not module.name.endswith('__main__'):\n"
        "        print(importlib.import_module(module.name).__file__)"
    )
    files = Program([environment / "bin/python", "-c", script])().splitlines()
    assert files and all(Path(file).is_relative_to(environment) for file in files)


def test_the_installed_skills_are_whole_and_their_script_runs(perpetuum):
    folders = [Path(line.removesuffix(": installed")) for line in perpetuum("skill", "install").splitlines()]
    assert sorted(folder.name for folder in folders) == ["arianna", "arianna", "perpetuum", "perpetuum"]
    for folder in folders:
        assert files_in(folder) - {".installed"} == files_in(CHECKOUT / "skill" / folder.name)
        if folder.name == "perpetuum":
            assert Program([folder / "scripts/perpetuum"])("--version") == f"perpetuum {VERSION}\n"


@pytest.mark.sandbox
@pytest.mark.timeout(700)
def test_the_demo_narrates_a_run_with_one_rejection_and_touches_no_home(perpetuum, clients, tmp_path):
    shown = perpetuum("demo")
    for words in (
        "real Claude Code",
        "model is scripted",
        "agents are confined",
        "rejected, round 1",
        "done after 2 rounds",
        "export is sound CSV",
    ):
        assert words in shown
    assert "\x1b" not in shown
    assert not (tmp_path / "home").exists() and not list((tmp_path / "user").iterdir())

    [offer] = [line for line in shown.splitlines() if " web " in line]
    home = shlex.split(offer.partition(":")[2])[2]
    stories = json.loads(perpetuum("--home", home, "story", "list", "shop", "--json"))
    assert [story["status"] for story in stories] == ["candidate", "done"]
    [offer] = [line for line in shown.splitlines() if " story diff " in line]
    assert "+import csv" in perpetuum(*shlex.split(offer.partition(":")[2])[1:])


@pytest.mark.manager
def test_the_units_take_a_story_to_done_and_serve_the_board(perpetuum, environment, shop):
    perpetuum("install-units")
    assert systemctl("is-active", "perpetuum-shop.timer") == "active\n"
    assert f"{environment}/bin/python" in service("ExecStart")
    perpetuum("story", "create", "shop", "--id", "S-csv", "--title", "Export orders", "--summary", "As CSV.")
    # The demo has shown every role. With these two lines, only an Executor and a Validator start.
    perpetuum("project", "set", "shop", "supervision", "lean")
    perpetuum("story", "create", "shop", "--title", "Some day", "--summary", "Later.", "--priority", "P3")
    perpetuum("project", "run", "shop")
    journal = partial(Program(["journalctl", "--user"]), "--unit=perpetuum-shop")
    wait_for(lambda: "run ended" in journal(), 120, journal)
    assert "S-csv: done" in journal()

    port, token = re.search(r":(\d+)/\?token=(\S+)", perpetuum("web")).groups()
    board = Served(int(port), token)
    assert "/projects/shop" in board.request("/").text
    assert systemctl("is-active", "perpetuum-web.service") == "active\n"
    for file in files_in(CHECKOUT / "perpetuum/web/static"):
        assert board.request(f"/static/{file}").status == 200, file


@pytest.mark.manager
def test_after_the_environment_moves_doctor_names_the_command_that_mends_the_units(
    environment, shop, tmp_path
):
    old, new = tmp_path / "old", tmp_path / "new"
    shutil.copytree(environment, old, symlinks=True)
    Program([old / "bin/python", "-m", "perpetuum"])("install-units")
    old.rename(new)
    moved = Program([new / "bin/python", "-m", "perpetuum"])
    systemctl("start", "perpetuum-shop.service", status=1)

    gone = f"The timers run {old}/bin/python, which is gone.\n  Run `perpetuum install-units`"
    assert gone in moved("doctor", status=1)
    moved("install-units")
    systemctl("start", "perpetuum-shop.service")
    wait_for(lambda: service("ActiveState") != "active")
    assert f"{new}/bin/python" in service("ExecStart") and service("Result") == "success"
