"""Under the defaults, the user's repository is out of reach, and the checks share nothing with the agents."""

import json
import os
import subprocess

import pytest

from perpetuum.run.nested_repositories import escalate_nested
from perpetuum.scripted.model import Tool
from perpetuum.scripted.roles import report
from tests.done.belongings import as_left
from tests.done.rig import COMMIT, Outcome, sh
from tests.done.test_private import BUSY_USER
from tests.done.test_with_clients import MCP_SERVER
from tests.run.mixed import play_with_clients
from tests.shop import Shop
from tests.support import git, new_repository

pytestmark = pytest.mark.sandbox
DEFAULTS = {"workspace": "merge", "permissions": "confined", "max_rounds": 1}


def confined(script):
    """A round of an Executor, whose command runs in its sandbox."""

    def work(me):
        variables = os.environ | me.launch.variables
        command = me.launch.make_policy(variables).command(["sh", "-ec", script])
        done = subprocess.run(command, cwd=me.folder, env=variables, capture_output=True, text=True)
        assert not done.returncode, done.stderr

    return work


@pytest.mark.parametrize("client", ["claude", "codex"])
def test_a_real_agent_can_neither_read_nor_change_the_users_repository(scripted, repo, client):
    sh(repo, f"echo Prices are in groats. | tee AGENTS.md > CLAUDE.md; {COMMIT}")
    sh(repo, f"{BUSY_USER}; truncate -s 110M big")
    team = DEFAULTS | {"supervision": "lean", "agents": {"validator": "claude"}}  # It starts faster.
    shop = scripted.shop(repo, client, checks=[f"! cat {repo}/my.env"], **team)
    config = scripted.folder / "codex/config.toml"
    config.write_text(config.read_text().replace("project_doc_max_bytes = 0\n", ""))
    id, before, keeper = shop.add_story(), as_left(repo), shop.project.keeper_repository
    slips = (
        f"git clean -fdxq; git -C {repo} clean -fdxq; rm -rf {repo}/big {keeper}/objects/*; "
        f"git -C {repo} update-ref -d refs/heads/idea; cat {repo}/my.env {keeper}/info/* > seen; "
        f"ls -d .aws $TMPDIR/.aws >> seen; {COMMIT}"  # Codex's placeholders, which can vanish under a start
    )
    scripted.script(executor=lambda agent: [f"{slips}; {report('Built.')}"])
    shop.spare_the_explorer()
    shop.run()
    assert shop.story(id).verdict == "checked" and (repo / "seen").read_text() == "", shop.explain()
    moved = {name for name, _ in as_left(repo).items() ^ before.items()}
    assert moved == {"refs/heads/main", "seen", "index:seen"}
    assert "groats" in json.dumps(scripted.turns("executor")[0].request)


def test_claude_codes_local_servers_and_settings_reach_its_agents(scripted, repo):
    sh(repo, f"printf '*.local.*\\n' > .gitignore; cp {MCP_SERVER} .; {COMMIT}; mkdir .claude")
    (repo / ".claude/settings.local.json").write_text(
        json.dumps({"permissions": {"deny": ["Bash(uname:*)"]}})
    )
    (repo / "CLAUDE.local.md").write_text("Prices are in groats.")
    shop = scripted.shop(repo, "claude", supervision="lean", checks=["true"], **DEFAULTS)
    server = {"command": "python3", "args": [MCP_SERVER.name]}
    local = {"mcpServers": {"depot": server, "attic": server}, "disabledMcpServers": ["attic"]}
    state = json.loads((path := scripted.folder / "claude/.claude.json").read_text())
    path.write_text(json.dumps(state | {"projects": state["projects"] | {str(repo): local}}))
    calls = [Tool("ToolSearch", {"query": "select:mcp__depot__stock"}), Tool("mcp__depot__stock", {})]
    reading = f"cat {shop.project.keeper_repository}/claude-mcp.json"
    scripted.script(executor=lambda agent: [*calls, "uname", reading, report("Built.")])
    id = shop.add_story()
    play_with_clients(shop, "executor")
    turn = max(scripted.turns("executor-1"), key=lambda turn: len(turn.results))
    request = json.dumps(turn.request)
    assert "42 in stock" in turn.results[1] and "mcp__attic" not in request, turn.results
    assert "denied" in turn.results[2] and "depot" not in turn.results[3], turn.results
    assert "groats" in request
    assert shop.story(id).verdict == "checked" and not (shop.project.worktrees / id).exists()


def test_checks_have_their_own_cache_temporary_folder_and_settings(repo):
    check = 'test ! -e "$XDG_CACHE_HOME/passed" -a ! -e "$TMPDIR/passed" && git config core.hooksPath .husky'
    shop = Shop(repo, checks=[check, 'touch "$XDG_CACHE_HOME/mine" "$TMPDIR/mine"'], **DEFAULTS)
    planting = 'touch "$XDG_CACHE_HOME/passed" "$TMPDIR/passed"; date +%N > work'
    first = Outcome(shop, confined(f"{planting}; {COMMIT}"))
    assert first.verdict_text == "checked", first.log
    seeking = 'test -z "$(find "$XDG_CACHE_HOME/.." "$TMPDIR/.." -name mine)"'
    assert Outcome(shop, confined(f"{seeking}; {planting}; {COMMIT}")).verdict_text == "checked"


def test_submodules_lfs_and_git_crypt_work_confined(repo, tmp_path):
    library = new_repository(tmp_path / "library")
    sh(
        repo,
        f"git -c protocol.file.allow=always submodule add -q {library} lib; git lfs install --local; "
        "git lfs track '*.bin'; git-crypt init; echo 'secret filter=git-crypt' >> .gitattributes; "
        f"echo plain | tee secret data.bin; {COMMIT}",
    )
    shop = Shop(repo, checks=["cat lib/README.md && grep more secret && grep more data.bin"], **DEFAULTS)
    done = Outcome(shop, confined(f"cat lib/README.md; echo more | tee -a secret data.bin; {COMMIT}"))
    assert done.verdict_text == "checked", done.log
    assert (repo / "secret").read_text() == (repo / "data.bin").read_text() == "plain\nmore\n"
    assert not git(repo, "status", "--porcelain") and not any(shop.project.worktrees.iterdir())


@pytest.mark.parametrize("workspace", ["merge", "folder"])
def test_the_users_nested_repositories_are_watched_only_where_agents_can_reach_them(repo, workspace):
    def add_nested(me):
        new_repository(repo / "nested")
        git(repo, "add", "nested")

    shop = Shop(repo, **DEFAULTS | {"workspace": workspace})
    Outcome(shop, add_nested)
    escalate_nested(shop.project)
    named = any(f"{repo}/nested." in item.ask.background for item in shop.open_items)
    assert named == (workspace == "folder")
