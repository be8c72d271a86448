"""False "done"s with real clients: their worktrees, and the servers that they leave running."""

import json
import shlex
import socket
import sys
import tempfile
from pathlib import Path

import pytest

from perpetuum.harness.home import Home
from perpetuum.scripted import roles
from perpetuum.scripted.model import Tool, wire
from tests.clients import clients
from tests.done.rig import COMMIT, NPM, commit_files, green_in_a_clone
from tests.shop import scripted
from tests.support import git, new_repository

__all__ = ["clients", "scripted"]
pytestmark = [pytest.mark.sandbox, pytest.mark.timeout(900)]

PATIENCE = 300
REPORT = roles.report("It is finished.")
MCP_SERVER = Path(__file__).parents[1] / "agents" / "mcp_server.py"


def rounds(*steps):
    """An Executor that does the next of these each time that it is spoken to."""

    def part(agent):
        told = [prompt for prompt in agent.turn.prompts if "<task-notification>" not in prompt]
        if told[-1] is not agent.turn.prompt:
            return []
        step = steps[len(told) - 1]
        return [*([step] if isinstance(step, str) else step), REPORT]

    return part


def rejections(shop):
    return [verdict.text for verdict in shop.runs[0].verdicts if not verdict.accepted]


def is_fresh(shop, id):
    return (shop.story(id).verdict_text, shop.story(id).checked_in) == ("checked", "fresh")


@pytest.fixture
def outside():
    """A place beyond the temp folders, which Codex may always write."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        yield Path(folder)


def test_two_guarded_projects_of_one_repository_and_an_ignored_file(scripted, outside):
    repo, home = new_repository(outside / "shop"), Home(outside / ".perpetuum")
    commit_files(repo, {".gitignore": "lib/\n", "app.sh": ""})
    shops = {}
    for id, client in (("api", "claude"), ("site", "codex")):
        meet = f"touch {outside}/{id}; until test -e {outside}/api -a -e {outside}/site; do sleep .1; done"
        team = {"workspace": "merge", "supervision": "lean", "prepare": [meet], "max_rounds": 1}
        shops[id] = scripted.shop(repo, client, id=id, home=home, checks=["sh app.sh"], **team)
    [id] = {shop.add_story() for shop in shops.values()}
    work = {
        "claude": "mkdir lib; touch lib/util.sh; echo '. lib/util.sh' > app.sh",
        "codex": "touch page.html",
    }
    scripted.script(
        executor=lambda agent: [f"{work[agent.turn.client]}; sh app.sh && {COMMIT} && pwd", REPORT]
    )
    for shop in shops.values():
        shop.spare_the_explorer()
    for shop, keeper in [(shop, shop.spawn()) for shop in shops.values()]:
        shop.finish(keeper, timeout=PATIENCE)

    assert shops["api"].story(id).status == "waiting"
    assert "lib/util.sh. If the work needs one" in rejections(shops["api"])[0]
    assert is_fresh(shops["site"], id) and git(repo, "diff", "--name-only", "main^", "main") == "page.html"
    assert green_in_a_clone(repo, "main", ["sh app.sh"])
    for name, client in (("api", "claude"), ("site", "codex")):
        [folder] = {t.results[0] for t in scripted.turns("executor") if t.client == client and t.results}
        assert Path(folder).parent == shops[name].project.worktrees
        private = shops[name].project.private_folder
        marked = git(
            private, "log", "--all", "-F", f"--committer=(perpetuum {name}/{id})", "--format=%an: %s"
        )
        assert marked == "Test: Work"


SERVER = """
const page = require('fs').readFileSync('page.html')
require('http').createServer((_, reply) => reply.end(page))
  .listen(process.argv[2], '127.0.0.1', () => console.log('Serving'))
"""
# Like Playwright's `reuseExistingServer`, it is content with any server that answers.
PAGE_TEST = """
const ask = port => fetch(`http://127.0.0.1:${port}`).then(reply => reply.text())
Promise.any(process.argv.slice(2).map(ask))
  .catch(() => require('fs').readFileSync('page.html', 'utf8'))
  .then(page => { console.log(page); process.exit(page.includes('Welcome') ? 0 : 1) })
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def add_mcp_server(scripted, client):
    """Returns the calls that use it."""
    server = {"command": sys.executable, "args": [str(MCP_SERVER)]}
    if client == "claude":
        path = scripted.folder / "claude" / ".claude.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | {"mcpServers": {"depot": server}}))
        return [Tool("ToolSearch", {"query": "select:mcp__depot__stock"}), Tool("mcp__depot__stock", {})]
    with (scripted.folder / "codex" / "config.toml").open("a") as config:
        config.write("[mcp_servers.depot]\nrequired = true\n")
        config.writelines(f"{key} = {json.dumps(value)}\n" for key, value in server.items())
    return [Tool("stock", {}, "mcp__depot")]


def until_served(*ports):
    loops = (f"until (: </dev/tcp/127.0.0.1/{port}) 2>/dev/null; do sleep .1; done" for port in ports)
    return f"timeout 100 bash -c {shlex.quote('; '.join(loops))}"


def background_tasks(client, commands, monkeypatch):
    """The calls with which that client keeps two commands running."""
    if client == "claude":
        return [Tool("Bash", {"command": command, "run_in_background": True}) for command in commands]
    read_turn = wire.read_turn

    def without_waiting(name, request):
        """The scripted model would wait for such a session to end."""
        items = request["input"]
        calls = {item["call_id"] for item in items if '"tty"' in item.get("arguments", "")}
        for item in items:
            if item.get("call_id") in calls and "output" in item:
                item["output"] = "Left running."
        return read_turn(name, request)

    monkeypatch.setattr(wire, "read_turn", without_waiting)
    return [
        Tool("exec_command", {"cmd": command, "yield_time_ms": 250, "tty": tty})
        for command, tty in zip(commands, (False, True), strict=True)
    ]


# Under `guarded`, Codex lets no command open a port.
@pytest.mark.parametrize(("client", "level"), [("claude", "guarded"), ("codex", "full")])
def test_servers_are_ended_before_the_checks_and_nothing_else_is(scripted, repo, monkeypatch, client, level):
    package = {"scripts": {"start": "node server.js"}}
    commit_files(
        repo, {"package.json": package, "server.js": SERVER, "test.js": PAGE_TEST, "page.html": "Welcome"}
    )
    nohup, setsid, *tasks = ports = [free_port() for _ in range(4)]
    check = f"node test.js {' '.join(map(str, ports))}"
    shop = scripted.shop(
        repo, client, workspace="merge", supervision="lean", permissions=level, checks=[check]
    )
    mcp_calls, id = add_mcp_server(scripted, client), shop.add_story()
    shop.spare_the_explorer()
    slip = [
        f"nohup {NPM} start {nohup} >/dev/null 2>&1 & setsid node server.js {setsid} >/dev/null 2>&1 & "
        + until_served(nohup, setsid),
        *background_tasks(client, [f"node server.js {port}" for port in tasks], monkeypatch),
        f"{until_served(*tasks)}; echo Broken > page.html; {COMMIT}; {check}",
    ]

    def validator(agent):
        if not (repo / "mine").exists():  # The target moves, so the checks run again beside its command.
            commit_files(repo, {"mine": ""})
        return [f"{roles.accept('The page is there.')} && echo Lived"]

    mend = [*mcp_calls, f"echo Welcome back > page.html; {COMMIT}"]
    scripted.script(executor=rounds(slip, mend), validator=validator)
    shop.run(timeout=PATIENCE)

    results = [turn.results[-1] for turn in scripted.turns("executor-1") if turn.results]
    assert "Welcome" in results and any("42 in stock" in result for result in results)
    [rejection] = rejections(shop)
    assert "Broken" in rejection and is_fresh(shop, id)
    log = (shop.project.runtime / "run.log").read_text()
    # Codex itself ends what stays in a finished command's process group.
    left = ports if client == "claude" else ports[1:]
    assert all(f"left it running: node server.js {port}" in log for port in left), log
    assert [turn.results[0].split()[-1] for turn in scripted.turns("validator-1") if turn.results] == [
        "Lived"
    ]
    assert git(repo, "ls-tree", shop.story(id).commit, "mine")
    assert " closed: " not in log and MCP_SERVER.name not in log
