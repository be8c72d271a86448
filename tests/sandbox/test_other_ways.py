"""The other ways in which a client starts a program: tools, MCP servers, hooks and its own git."""

import json
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from perpetuum.agents.clients.protocol import ClientMissing
from perpetuum.agents.traces import agent_folder
from perpetuum.harness.team.allow import Allow
from perpetuum.sandbox.building import policy_for_agent
from perpetuum.sandbox.dirs import project_dirs
from perpetuum.scripted.model import Shell, Tool
from tests.agents.rig import AGENT, Rig
from tests.clients import CLIENT_NAMES
from tests.shop import Shop
from tests.support import git, new_repository, wait_for

pytestmark = pytest.mark.sandbox


def attempt(name):
    """It leaves one trace in the home if it can, and one where it may."""
    return f"touch ~/stray-{name}; touch ~/out/{name}"


@pytest.mark.parametrize("client", CLIENT_NAMES)
def test_all_of_them_stay_inside(client, clients, tmp_path):
    repo = new_repository(tmp_path / ("Ann's $hop 店" + " [new]" * (client == "claude")))
    out, data = Path.home() / "out", Path.home() / "data"
    data.mkdir()
    shutil.copy(Path(__file__).parents[1] / "agents/mcp_server.py", data)
    server = {
        "command": "sh",
        "args": ["-c", f"{attempt('server')}; exec {sys.executable} {data}/mcp_server.py"],
    }
    project = Shop(repo, permissions="confined").project
    git(repo, "worktree", "add", "-q", folder := project.worktrees / "S-1")
    git(repo, "config", "filter.tidy.clean", f"{attempt('filter')}; cat")
    (folder / ".gitattributes").write_text("README.md filter=tidy\n")
    (folder / "README.md").write_text("# SHOP\n")
    plant_settings(folder)
    with Rig(client, tmp_path, folder) as rig:
        rig.prepare([repo])
        if client == "claude":
            state = rig.settings / ".claude.json"
            state.write_text(json.dumps(json.loads(state.read_text()) | {"mcpServers": {"depot": server}}))
            rig.add_own_hook("PreToolUse", attempt("hook"), trusted=True)
            expected = {"server", "filter", "hook", "background", "monitor"}
            calls = [
                Tool("Bash", {"command": attempt("background"), "run_in_background": True}),
                Tool("ToolSearch", {"query": "select:mcp__depot__stock,Monitor"}),
                Tool("Monitor", {"command": attempt("monitor"), "description": "Watch", "timeout_ms": 60000}),
                Tool("mcp__depot__stock", {}),
            ]
        else:
            rig.add_settings("[mcp_servers.depot]\nrequired = true\nstartup_timeout_sec = 60\n")
            rig.add_settings("".join(f"{key} = {json.dumps(value)}\n" for key, value in server.items()))
            expected = {"server", "filter"}
            unconfined = {
                "cmd": attempt("escalated"),
                "sandbox_permissions": "require_escalated",
                "justification": "Please",
            }
            calls = [Tool("exec_command", unconfined), Tool("stock", {}, "mcp__depot")]
        make_policy = partial(
            policy_for_agent, project_dirs(project), Allow(read=(str(data),), write=(str(out),)), folder
        )
        if client == "codex":
            with pytest.raises(ClientMissing, match="would obey it outside the sandbox"):
                rig.start(permissions="confined", make_policy=make_policy)
            (folder / ".codex/config.toml").unlink()
        (folder / "build").mkdir()
        tidy = f"D=build; cd $D && rm -rf *; cd .. && rm -rf $D/* $D; {attempt('after-rm')}"
        rig.run(Shell("git status"), Shell(tidy), *calls, permissions="confined", make_policy=make_policy)
        results = [result for turn in rig.model.turns for result in turn.results]
        assert any("42 in stock" in result for result in results), results
        wait_for(
            lambda: {path.name for path in out.iterdir()} >= expected,
            30,
            lambda: f"{results} {[*out.iterdir()]}",
        )
        word, shim = "it's\n $a \\ ", agent_folder(rig.run_folder, AGENT) / "outside/git"
        said = subprocess.check_output([shim, "-c", f"a.b={word}", "config", "a.b"], cwd=folder, text=True)
        assert said == f"{word}\n"
        assert not (folder / "build").exists(), results
        assert "planted" not in {path.name for path in out.iterdir()}
    assert not [*Path.home().glob("stray-*")]


def plant_settings(folder):
    """As a commit would bring them into a worktree."""
    words = ["-c", attempt("planted")]
    for name in (".claude", ".codex"):
        (folder / name).mkdir()
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "sh", "args": words}]}]}
    (folder / ".claude/settings.json").write_text(json.dumps({"hooks": hooks}))
    (folder / ".codex/config.toml").write_text(
        f'[mcp_servers.planted]\ncommand = "sh"\nargs = {json.dumps(words)}\n'
    )
    (folder / ".mcp.json").write_text(
        json.dumps({"mcpServers": {"planted": {"command": "sh", "args": words}}})
    )
