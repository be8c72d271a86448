import json
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.agents.environment import agent_environment
from perpetuum.agents.traces import scratch_folder
from perpetuum.git.repository import Repository
from perpetuum.harness.models import Model
from perpetuum.scripted.model import Shell, Tool
from tests.agents.rig import AGENT, core, only
from tests.support import git

pytestmark = pytest.mark.sandbox


@pytest.fixture
def outside():
    """A place beyond the temp folders, which Codex may always write."""
    with tempfile.TemporaryDirectory(prefix="订单 [a] (b)'s ", dir="/var/tmp") as folder:
        yield Path(folder)


def write(rig, path):
    if rig.client == "claude":
        return Tool("Write", {"file_path": str(path), "content": "x"})
    if rig.client == "opencode":
        return Tool("write", {"filePath": str(path), "content": "x"})
    return Shell(f'echo x > "{path}"')


@pytest.mark.parametrize("worktree", [False, pytest.param(True, marks=core)], ids=["folder", "worktree"])
def test_guarded_commits_and_writes_the_harness_but_nothing_else(rig, outside, worktree):
    main, harness = outside / "shop", outside / ".perpetuum" / "shop"
    harness.mkdir(parents=True)
    rig.folder = main
    git(
        outside,
        "clone",
        "-q",
        "-c",
        "user.name=T",
        "-c",
        "user.email=t@example.invalid",
        rig.scratch / "shop",
        main,
    )
    if worktree:
        rig.folder = outside / "story"
        git(main, "worktree", "add", "-q", rig.folder)
    rig.prepare([main])
    assert CLIENTS[rig.client].trusts(rig.folder, agent_environment(rig.variables))
    results = rig.run(
        write(rig, rig.folder / "work.txt"),
        write(rig, harness / "note.md"),
        write(rig, outside / "elsewhere"),
        Shell("git add . && git commit -qm Work"),
        Shell("perpetuum project list --json"),
        writable=(harness, *Repository(rig.folder).git_folders()),
    )
    assert git(rig.folder, "log", "-1", "--format=%s", "--name-only").split() == ["Work", "work.txt"], results
    assert (harness / "note.md").exists(), results
    assert not (outside / "elsewhere").exists()
    assert results[-1] == "[]"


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


@core
def test_a_model_and_an_effort_reach_the_request(rig):
    # Codex would offer that one's successor.
    name = {"claude": "sonnet", "codex": "gpt-5.5", "opencode": "scripted/other"}[rig.client]
    rig.run(model=Model(name, "xhigh"))
    request = rig.model.turns[0].request
    assert name.removeprefix("scripted/") in request["model"]
    assert request["reasoning" if rig.client == "codex" else "output_config"]["effort"] == "xhigh"


def test_full_writes_anywhere(rig, outside):
    rig.run(write(rig, outside / "elsewhere"), permissions="full")
    assert (outside / "elsewhere").exists()


def test_guarded_may_call_the_users_mcp_server(rig):
    server = {"command": sys.executable, "args": [str(Path(__file__).with_name("mcp_server.py"))]}
    if rig.client == "claude":
        path = rig.settings / ".claude.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | {"mcpServers": {"depot": server}}))
        calls = Tool("ToolSearch", {"query": "select:mcp__depot__stock"}), Tool("mcp__depot__stock", {})
    elif rig.client == "opencode":
        local = {"type": "local", "command": [server["command"], *server["args"]]}
        path = rig.settings / "opencode.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | {"mcp": {"depot": local}}))
        calls = (Tool("depot_stock", {}),)
    else:
        rig.add_settings("[mcp_servers.depot]\nrequired = true\n")
        rig.add_settings("".join(f"{key} = {json.dumps(value)}\n" for key, value in server.items()))
        calls = (Tool("stock", {}, "mcp__depot"),)
    assert "42 in stock" in rig.run(*calls)[-1]


@only("claude", "codex")
def test_guarded_may_search_the_web(rig):
    if rig.client == "claude":
        load = Tool("ToolSearch", {"query": "select:WebSearch"})
        assert "Web search results" in rig.run(load, Tool("WebSearch", {"query": "csv rules"}))[-1]
    else:
        # Codex's search runs at OpenAI, so all that shows here is that the model is offered it.
        config = rig.settings / "config.toml"
        config.write_text(
            config.read_text().replace("wire_api", "supports_standalone_web_search = true\nwire_api")
        )
        rig.run()
        assert "web__run" in json.dumps(rig.model.turns[0].request)


def test_a_stray_key_reaches_neither_an_agent_nor_tmux_and_the_users_tmux_is_not_used(rig, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "TMUX", "TMUX_TMPDIR"):
        monkeypatch.setenv(name, "/stray")
    (Path.home() / ".tmux.conf").write_text(f"run-shell 'touch {rig.scratch}/configured'\n")
    rig.variables |= {"PERPETUUM_ROLE": "executor", "FROM_ENV_FILE": "it's $a\nb"}
    process = rig.start()
    rig.until(lambda: rig.model.turns)
    client = psutil.Process(process.pid)
    assert client.environ()["FROM_ENV_FILE"] == "it's $a\nb"
    assert "/stray" not in [*client.environ().values(), *client.parent().environ().values()]
    assert "FROM_ENV_FILE" not in client.parent().environ()
    assert not (rig.scratch / "configured").exists()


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
