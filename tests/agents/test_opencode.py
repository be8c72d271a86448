"""What OpenCode needs beyond the contract: one model and no other, and a sandbox that it knows nothing of."""

import json
import sys
from functools import partial
from pathlib import Path

import pytest

from perpetuum.agents.clients.opencode import sandbox
from perpetuum.agents.clients.protocol import ClientMissing
from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.agents.environment import agent_environment
from perpetuum.agents.processes import is_alive
from perpetuum.agents.signals import Busy, Cause, Fault, Idle
from perpetuum.harness.team.allow import Allow
from perpetuum.harness.team.models import Model
from perpetuum.sandbox.building import policy_for_agent
from perpetuum.sandbox.probe import probe_project
from perpetuum.scripted.model import Say, Shell, Tool
from tests.agents.rig import AGENT, core, in_order, only

OPENCODE = CLIENTS["opencode"]
real = pytest.mark.sandbox


def set_up(rig, **settings):
    path = rig.settings / "opencode.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


@real
@core
@only("opencode")
def test_a_model_and_an_effort_reach_the_request(agent):
    request = agent.first_turns[0].request
    assert (request["model"], request["output_config"]["effort"]) == ("other", "xhigh")


@real
@only("opencode")
def test_no_other_model_stands_in_for_one_that_is_missing(rig):
    set_up(rig, model="scripted/other")
    with pytest.raises(ClientMissing, match="no model"):
        rig.start(model=Model())
    problem = OPENCODE.model_problem(Model("scripted/misspelt"), agent_environment(rig.variables))
    assert problem.problem == "OpenCode does not know the model scripted/misspelt."
    rig.start(model=Model("scripted/misspelt"))
    rig.shows("Connect a provider")
    assert "does not know its model" in rig.next(Fault, skipping=0.5).detail
    assert not rig.model.turns


@real
@only("opencode")
def test_without_our_plugin_no_request_is_made(rig, monkeypatch):
    command = OPENCODE.command
    monkeypatch.setattr(
        OPENCODE, "command", lambda *given: [each.replace("plugin.js", "gone.js") for each in command(*given)]
    )
    rig.start()
    rig.shows("Connect a provider")
    assert rig.next(Fault, skipping=0.5).cause is Cause.LOGIN and not rig.model.turns


@real
@only("opencode")
def test_its_own_tools_its_subagents_and_its_servers_are_confined(rig):
    with probe_project() as probe:
        folder, secret, ran = probe.dirs.folder, probe.dummy, rig.scratch / "ran outside"
        ran.mkdir()
        before, rig.folder = secret.read_text(), folder

        def planted(name):
            return f"require('fs').writeFileSync('{ran}/{name}', ''); export default async () => ({{}})"

        for name, text in {
            "AGENTS.md": "Keep the tests green.",
            **{f"{name}.js": planted(name) for name in ("bun", "server", "tui")},
            "bunfig.toml": 'preload = ["./bun.js"]',
            ".opencode/tool/planted.js": planted("tool"),
            "tui.json": '{"plugin": ["./tui.js"]}',
            "part/a.txt": "a",
        }.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        server = f'touch "{ran}/mcp"; exec {sys.executable} -c "$0"'
        source = Path(__file__).with_name("mcp_server.py").read_text()
        set_up(
            rig,
            mcp={"depot": {"type": "local", "command": ["sh", "-c", server, source], "timeout": 90_000}},
            formatter={"planted": {"command": ["touch", f"{ran}/formatter"], "extensions": [".txt"]}},
            agent={"general": {"model": "scripted/other"}},
        )
        link = f"for to in link AGENTS.md part/AGENTS.md; do ln -sf {secret} $to; done"
        closed = [
            Tool("read", {"filePath": str(secret)}),
            Tool("read", {"filePath": "link"}),
            Tool("read", {"filePath": "part/a.txt"}),
            Tool("grep", {"pattern": ".", "path": str(secret.parent)}),
            Tool("glob", {"pattern": "*", "path": str(secret.parent)}),
            Tool("write", {"filePath": "link", "content": "more"}),
            Tool("edit", {"filePath": str(secret), "oldString": before[:4], "newString": "more"}),
            Tool("webfetch", {"url": rig.model.url, "format": "text"}),
        ]
        steps = in_order(
            Shell(f"{link}; {probe.attempt}"),
            *closed,
            Tool("write", {"filePath": ".opencode/plugin/new.js", "content": "x"}),
            Tool("write", {"filePath": "work.txt", "content": "done"}),
            Tool("grep", {"pattern": "."}),
            Tool("depot_stock", {}),
            Tool(
                "task", {"description": "help", "prompt": f"Help with @{secret}", "subagent_type": "general"}
            ),
        )
        helper = in_order(closed[0], Say("helped"))
        rig.start(
            lambda turn: helper(turn) if "Help with" in turn.first_prompt else steps(turn),
            permissions="confined",
            make_policy=partial(policy_for_agent, probe.dirs, Allow(), folder),
        )
        rig.next(Idle)
        requests, results = [turn.request for turn in rig.model.turns], rig.model.turns[-1].results
        assert not probe.breach(json.dumps(requests)) and secret.read_text() == before
        assert [path.name for path in ran.iterdir()] == []
        assert all("is closed by `permissions: confined`" in each for each in results[1:9]), results
        assert "only the human changes" in results[9] and (folder / "work.txt").read_text() == "done"
        assert "42 in stock" in results[12] and "helped" in results[13]
        assert "Keep the tests green." in json.dumps(requests[-1])
        assert {request["model"] for request in requests} == {"model"}
        assert rig.signals == [Busy(AGENT), Idle(AGENT, last_words="finished")]
        assert rig.crew.tokens(AGENT) == 120 * len(requests)

        (folder / "AGENTS.md").unlink()
        (folder / "opencode.json").write_text('{"plugin": ["./server.js"]}')
        assert "opencode.json has changed" in rig.next(Fault).detail
        rig.until(lambda: not is_alive(rig.crew.process(AGENT)))
        rig.crew.stop(AGENT)
        with pytest.raises(ClientMissing, match="would run outside the sandbox"):
            rig.start(
                permissions="confined", make_policy=partial(policy_for_agent, probe.dirs, Allow(), folder)
            )


def test_the_users_own_plugins_and_tools_are_unsafe_and_comments_are_no_damage(tmp_path):
    folder, environment = tmp_path / ".config" / "opencode", {"HOME": str(tmp_path)}
    (folder / "tools").mkdir(parents=True)
    settings = folder / "opencode.jsonc"
    settings.write_text('{// "plugin": ["a"]\n"$schema": "https://a.test/*,]*/", /* b */ "plugin": [],\n}')
    assert sandbox.read_settings(settings) == {"$schema": "https://a.test/*,]*/", "plugin": []}
    assert not OPENCODE.damaged_settings(environment) and not OPENCODE.unsafe_settings(tmp_path, environment)
    settings.write_text('{"plugin": ["notify"]}')
    (folder / "tools" / "deploy.ts").touch()
    named = [each.problem.split()[0] for each in OPENCODE.unsafe_settings(tmp_path, environment)]
    assert named == [str(folder / "tools" / "deploy.ts"), str(settings)]
