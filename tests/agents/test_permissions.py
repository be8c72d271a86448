import json
import sys
from functools import partial
from pathlib import Path

import pytest

from perpetuum.agents.signals import Idle
from perpetuum.agents.traces import scratch_folder
from perpetuum.harness.team.models import Model
from perpetuum.scripted.model import Shell, Tool
from tests.agents.rig import AGENT, core, in_order, only
from tests.agents.shared import move_to, outside_folder
from tests.support import git

pytestmark = pytest.mark.sandbox


@pytest.fixture
def outside():
    with outside_folder() as folder:
        yield Path(folder)


def write(rig, path):
    if rig.client == "claude":
        return Tool("Write", {"file_path": str(path), "content": "x"})
    if rig.client == "opencode":
        return Tool("write", {"filePath": str(path), "content": "x"})
    return Shell(f'echo x > "{path}"')


def assert_commits_and_writes_the_harness_only(rig, outside, begin):
    note = outside / ".perpetuum" / "shop" / "note.md"
    writes = (write(rig, path) for path in (rig.folder / "work.txt", note, outside / "elsewhere"))
    begin(
        in_order(
            *writes, Shell("git add work.txt && git commit -qm Work"), Shell("perpetuum project list --json")
        )
    )
    rig.next(Idle)
    results = rig.model.turns[-1].results
    assert git(rig.folder, "log", "-1", "--format=%s", "--name-only").split() == ["Work", "work.txt"], results
    assert note.exists(), results
    assert not (outside / "elsewhere").exists()
    assert results[-1] == "[]"


def test_guarded_commits_and_writes_the_harness_but_nothing_else(rig, outside):
    writable = move_to(rig, outside, worktree=False)
    assert_commits_and_writes_the_harness_only(rig, outside, partial(rig.start, writable=writable))


@core
def test_guarded_does_the_same_in_a_worktree(agent):
    assert_commits_and_writes_the_harness_only(agent, agent.outside, agent.tell)


@only("claude")
def test_guarded_writes_ordinary_dotfiles_but_no_settings_and_nothing_that_the_user_would_be_asked(rig):
    rig.add_settings(
        json.dumps(
            {
                "permissions": {
                    "ask": ["Edit(.yarnrc)", "Bash(touch *)", "Bash(ln *)"],
                    "deny": ["Edit(.bazeliskrc)"],
                }
            }
        )
    )
    for folder in ("build", ".husky", ".claude"):
        (rig.folder / folder).mkdir()
    (rig.folder / "build" / "kept").touch()
    (rig.folder / ".vscode").symlink_to(".claude")
    ordinary = [
        ".npmrc",
        ".devcontainer/devcontainer.json",
        ".cargo/config.toml",
        "gradle-wrapper.properties",
    ]
    kept = [
        ".claude/settings.json",
        ".mcp.json",
        ".git/hooks/pre-commit",
        ".vscode/a.json",
        ".yarnrc",
        ".bazeliskrc",
        "../.npmrc",
    ]
    note = scratch_folder(rig.run_folder, AGENT) / "brief.md"
    results = rig.run(
        *(write(rig, rig.folder / path) for path in (*ordinary, *kept, note)),
        Shell("echo x > .husky/pre-commit; cat > .pre-commit-config.yaml <<'END'\nrepos: []\nEND"),
        Shell("echo x > .npmrc; echo x > .mcp.json"),
        Shell("echo x > ~/.bashrc"),
        Shell("touch .bazelrc"),
        Shell("echo x > .npmrc && ln -s build asked"),
        Shell("echo x > .npmrc; cd build && rm -rf *"),
    )
    written = [*ordinary, note, ".husky/pre-commit", ".pre-commit-config.yaml", "build/kept"]
    assert [path for path in written if not (rig.folder / path).exists()] == [], results
    kept += [".bazelrc", "asked", Path.home() / ".bashrc"]
    assert [path for path in kept if (rig.folder / path).exists()] == [], results
    assert "Give rm literal paths" in results[-1]


@only("claude")
def test_guarded_answers_no_question_that_the_users_own_hook_or_rule_puts(rig):
    answer = json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask"}})
    asks = {"matcher": "Write|Bash", "hooks": [{"type": "command", "command": f"echo '{answer}'"}]}
    rig.add_settings(json.dumps({"hooks": {"PreToolUse": [asks]}, "permissions": {"ask": ["mcp__depot"]}}))
    server = {"command": sys.executable, "args": [str(Path(__file__).with_name("mcp_server.py"))]}
    path = rig.settings / ".claude.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"mcpServers": {"depot": server}}))
    results = rig.run(
        write(rig, rig.folder / ".env"),
        Shell("echo x > .env.local"),
        Tool("ToolSearch", {"query": "select:mcp__depot__stock"}),
        Tool("mcp__depot__stock", {}),
    )
    assert ["Nobody is here" in result for result in results] == [True, True, False, True], results


@only("claude", "codex")  # test_opencode.py has OpenCode's.
def test_a_model_and_an_effort_reach_the_request(rig):
    name = {"claude": "sonnet", "codex": "gpt-5.5"}[rig.client]  # Codex would offer that one's successor.
    rig.run(model=Model(name, "xhigh"))
    request = rig.model.turns[0].request
    assert name in request["model"]
    assert request["reasoning" if rig.client == "codex" else "output_config"]["effort"] == "xhigh"


def test_full_writes_anywhere(rig, outside):
    rig.run(write(rig, outside / "elsewhere"), permissions="full")
    assert (outside / "elsewhere").exists()


def test_guarded_may_call_the_users_mcp_server_and_search_the_web(rig):
    server = {"command": sys.executable, "args": [str(Path(__file__).with_name("mcp_server.py"))]}
    if rig.client == "claude":
        path = rig.settings / ".claude.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | {"mcpServers": {"depot": server}}))
        load = Tool("ToolSearch", {"query": "select:mcp__depot__stock,WebSearch"})
        _, stock, found = rig.run(
            load, Tool("mcp__depot__stock", {}), Tool("WebSearch", {"query": "csv rules"})
        )
        assert "Web search results" in found
    elif rig.client == "opencode":
        local = {"type": "local", "command": [server["command"], *server["args"]]}
        path = rig.settings / "opencode.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | {"mcp": {"depot": local}}))
        [stock] = rig.run(Tool("depot_stock", {}))
    else:
        path = rig.settings / "config.toml"
        path.write_text(
            path.read_text().replace("wire_api", "supports_standalone_web_search = true\nwire_api")
        )
        rig.add_settings("[mcp_servers.depot]\nrequired = true\n")
        rig.add_settings("".join(f"{key} = {json.dumps(value)}\n" for key, value in server.items()))
        [stock] = rig.run(Tool("stock", {}, "mcp__depot"))
        # Codex's search runs at OpenAI, so all that shows here is that the model is offered it.
        assert "web__run" in json.dumps(rig.model.turns[0].request)
    assert "42 in stock" in stock


@only("codex")
@pytest.mark.parametrize(
    ("policy", "place", "permissions"),
    [
        ('inherit = "none"', "user", "guarded"),
        ('include_only = ["KEPT"]', "user", "guarded"),
        ('include_only = ["KEPT"]', "project", "full"),
        ('filters = {KEPT = "include"}', "user", "guarded"),
        ('filters = {HIDDEN = "exclude"}', "user", "guarded"),
    ],
)
def test_our_variables_outlive_a_strict_shell_policy(rig, policy, place, permissions):
    settings = f'[shell_environment_policy]\n{policy}\nset = {{KEPT = "kept"}}\n'
    if place == "user":
        rig.add_settings(settings)
    else:
        (rig.folder / ".codex").mkdir()
        (rig.folder / ".codex" / "config.toml").write_text(settings)
    rig.variables |= {"PERPETUUM_ROLE": "executor", "HIDDEN": "hidden", "GIT_COMMITTER_NAME": "ours"}
    command = Shell(
        "echo $KEPT $HIDDEN $GIT_COMMITTER_NAME $PERPETUUM_ROLE $PERPETUUM_RUN; command -v perpetuum"
    )
    results = rig.run(command, permissions=permissions)
    assert results == (f"kept ours executor {rig.run_folder}\n{rig.run_folder}/bin/perpetuum",)
