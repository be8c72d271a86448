"""Real package managers install inside the sandbox, with nothing in `allow` but the registry's host."""

import json
import os
from pathlib import Path

import pytest

from perpetuum.git.private import PrivateRepository
from perpetuum.work.checks.runner import CheckRunner
from tests.programs import program
from tests.sandbox.toolchains import REGISTRY, TOOLCHAINS, Machine
from tests.sandbox.ways import apart, run_confined, together
from tests.sandbox.world import SECRET
from tests.shop import Shop
from tests.support import git

pytestmark = [pytest.mark.sandbox, pytest.mark.timeout(600)]


@pytest.fixture
def machine(world, monkeypatch):
    for name, place in (("XDG_CONFIG_HOME", ".config"), ("XDG_CACHE_HOME", ".cache")):
        monkeypatch.setenv(name, str(Path.home() / place))
    monkeypatch.delenv("PLAYWRIGHT_BROWSERS_PATH", raising=False)
    return Machine(world, world.url(world.serve(REGISTRY)), monkeypatch)


@pytest.mark.parametrize("way", ["check", "codex"])
def test_each_installs_from_the_users_mirror_and_sees_no_login(way, machine, clients, tmp_path):
    """Claude Code's commands go through the same wrapper as the checks."""
    commands = {toolchain.__name__: toolchain(machine) for toolchain in TOOLCHAINS}
    shop = Shop(machine.world.repo, permissions="confined", allow={"hosts": [REGISTRY]})
    places = '~/.config ~/.npmrc ~/.m2 ~/.cargo "$PERPETUUM_TOOL_SETTINGS"'
    search = f"{{ env; grep -Rhs '' {places}; }} | grep -o -e {SECRET[:-1]}[1] -e {REGISTRY} | sort -u"
    outputs = apart(run_confined(way, shop, together(commands | {"search": search}), tmp_path))
    failed = [f"{name}: {outputs[name]}" for name in commands if "hello" not in outputs[name].splitlines()]
    assert not failed, "\n".join(failed)
    assert REGISTRY in outputs["search"] and SECRET not in outputs["search"]


def test_turborepo_replays_no_result_of_another_checkout(machine):
    program("toolchain-pnpm")
    machine.install_node()
    repo = machine.world.repo
    about = {"name": "shop", "packageManager": "npm@10.0.0", "scripts": {"test": "cat ignored"}}
    files = {"package.json": json.dumps(about), "turbo.json": '{"tasks": {"test": {}}}'}
    machine.project("", files | {".gitignore": "ignored\n.turbo\n"})
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", "Add the project")
    shop = Shop(repo, permissions="confined", workspace="merge")
    (private := PrivateRepository.of(shop.project)).update()
    folders = [shop.project.worktrees / story for story in ("S-1", "S-2")]
    for folder in folders:
        git(private.agents.path, "worktree", "add", "-qd", folder, "main")
    (folders[0] / "ignored").write_text("here")
    runner = CheckRunner.of(shop.project, os.environ)
    first, other = (runner.run(["turbo run test"], folder)[0] for folder in folders)
    assert first.passed and not other.passed and "ignored: No such file" in other.output, first.output
