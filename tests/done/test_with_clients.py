"""False "done"s with real clients, and with real npm, pip and ruff. Nothing here needs a network."""

import json
import shlex
import site
import socket
import sys
import tempfile
from pathlib import Path

import pytest

from perpetuum.commands.desk import answer, resolve, tell
from perpetuum.harness.home import Home
from perpetuum.scripted import roles
from perpetuum.scripted.model import Tool, wire
from tests.clients import clients
from tests.done.rig import COMMIT, green_in_a_clone, sh
from tests.shop import scripted
from tests.support import git, new_repository

__all__ = ["clients", "scripted"]
pytestmark = [pytest.mark.sandbox, pytest.mark.timeout(900)]

NPM = "npm --offline --no-audit --no-fund --no-update-notifier"
PATIENCE = 300
REPORT = roles.report("It is finished.")
MCP_SERVER = Path(__file__).parents[1] / "agents" / "mcp_server.py"


def commit_files(repo, files):
    for name, content in files.items():
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / name).write_text(content if isinstance(content, str) else json.dumps(content))
    sh(repo, COMMIT)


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
    commit_files(
        repo,
        {
            ".gitignore": "lib/\nnode_modules/\n",
            "package.json": {"dependencies": {"tax": "file:vendor/tax"}},
            "vendor/tax/package.json": {"name": "tax", "version": "1.0.0"},
            "vendor/tax/index.js": "",
            "app.js": "require('tax')\n",
        },
    )
    sh(repo, f"{NPM} install; {COMMIT}")
    shops = {}
    for id, client in (("api", "claude"), ("site", "codex")):
        prepare = [
            f"touch {outside}/{id}-waits; until test -e {outside}/{id}; do sleep .1; done",
            f"{NPM} ci",
        ]
        team = {"workspace": "merge", "permissions": "guarded", "prepare": prepare, "max_rounds": 1}
        shops[id] = scripted.shop(repo, client, id=id, home=home, checks=["node app.js"], **team)
    [id] = {shop.add_story() for shop in shops.values()}
    work = {
        "api": "mkdir lib; touch lib/util.js; echo \"require('./lib/util')\" >> app.js",
        "site": "touch page.html",
    }
    scripted.script(
        executor=lambda agent: [
            f"{work['api' if agent.turn.client == 'claude' else 'site']}; node app.js && {COMMIT} && pwd",
            REPORT,
        ]
    )
    keepers = {name: shop.spawn() for name, shop in shops.items()}
    for name, shop in shops.items():
        shop.wait_for((outside / f"{name}-waits").exists)
        tell(shop.project, "Heard during prepare.")
        shop.wait_for(lambda shop=shop: "Noted." in (shop.project.folder / "inbox.md").read_text())
    for name, shop in shops.items():
        (outside / name).touch()
        shop.finish(keepers[name], timeout=PATIENCE)

    assert shops["api"].story(id).status == "waiting" and "lib/util.js" in rejections(shops["api"])[0]
    assert is_fresh(shops["site"], id) and git(repo, "diff", "--name-only", "main^", "main") == "page.html"
    assert green_in_a_clone(repo, "main", [f"{NPM} ci", "node app.js"])
    for name, client in (("api", "claude"), ("site", "codex")):
        [folder] = {t.results[0] for t in scripted.turns("executor") if t.client == client and t.results}
        assert Path(folder).parent == shops[name].project.worktrees
        private = shops[name].project.private_folder
        marked = git(
            private, "log", "--all", "-F", f"--committer=(perpetuum {name}/{id})", "--format=%an: %s"
        )
        assert marked == "Test: Work"


def test_a_broken_package_of_an_npm_workspace_is_never_green(scripted, repo):
    commit_files(
        repo,
        {
            ".gitignore": "node_modules/\n",
            "package.json": {"workspaces": ["packages/*"], "scripts": {"test": "node packages/app"}},
            "packages/app/package.json": {"name": "app", "version": "1.0.0", "dependencies": {"tax": "*"}},
            "packages/app/index.js": "require('tax').rate()\n",
            "packages/tax/package.json": {"name": "tax", "version": "1.0.0"},
            "packages/tax/index.js": "exports.rate = () => 19\n",
        },
    )
    sh(repo, f"{NPM} install; {NPM} test; {COMMIT}")
    team = {"workspace": "merge", "checks": [f"{NPM} test"]}
    shop = scripted.shop(repo, "claude", max_rounds=1, **team)
    id, before = shop.add_story(), git(repo, "rev-parse", "main")
    scripted.script(executor=rounds(f"sed -i s/rate/percent/ packages/tax/index.js; {COMMIT}"))
    shop.run(timeout=PATIENCE)
    assert "Cannot find module 'tax'" in rejections(shop)[0] and git(repo, "rev-parse", "main") == before

    shop.set_team(prepare=[f"{NPM} ci"], **team)
    answer(shop.project, shop.open_items[0].id, "It has `prepare` now.")
    scripted.script(executor=rounds("true", f"sed -i s/rate/percent/ packages/app/index.js; {COMMIT}"))
    shop.run(timeout=PATIENCE)
    assert "rate is not a function" in rejections(shop)[0]
    assert is_fresh(shop, id) and green_in_a_clone(repo, "main", [f"{NPM} ci", f"{NPM} test"])


def test_an_editable_install_is_named_and_a_repairing_check_is_red(scripted, repo, cli):
    commit_files(
        repo,
        {
            ".gitignore": ".venv/\n*.egg-info/\n__pycache__/\n",
            "pyproject.toml": '[project]\nname = "app"\nversion = "1"\nscripts.selftest = "app:test"\n',
            "src/app/__init__.py": "from app.checks import test as test\n",
            "src/app/checks.py": "def test():\n    pass\n",
        },
    )
    # pip and setuptools come from the tests' own environment.
    install = (
        f"{sys.executable} -m venv --without-pip .venv && PYTHONPATH={site.getsitepackages()[0]} "
        ".venv/bin/python -m pip install -q --no-index --no-build-isolation --no-cache-dir -e ."
    )
    sh(repo, install)
    shop = scripted.shop(repo, "codex", workspace="merge", checks=[f"{repo}/.venv/bin/selftest"])
    id, cause = shop.add_story(), f"{repo}/src is installed as editable"
    doctor = " ".join(cli("doctor", "--checks", status=1).stdout.split())
    assert cause in doctor and "install them with `prepare`" in doctor
    shop.run(status=1)
    [escalation] = shop.open_items
    assert cause in escalation.ask.background and "`prepare`" in escalation.ask.background
    assert not scripted.turns("executor")

    check = f"{Path(sys.executable).with_name('ruff')} check -n --select F401 --fix src && .venv/bin/selftest"
    shop.set_team(workspace="merge", prepare=[install], checks=[check])
    resolve(shop.project, escalation.id)
    edits = ("1i import missing as missing", "s/ as missing//", "s/import missing/# Mended./")
    scripted.script(executor=rounds(*(f"sed -i '{edit}' src/app/checks.py; {COMMIT}" for edit in edits)))
    shop.run(timeout=PATIENCE)
    broken, repaired = rejections(shop)
    assert "No module named 'missing'" in broken
    assert "-import missing" in repaired and "A check must change no tracked file" in repaired
    assert is_fresh(shop, id) and green_in_a_clone(repo, "main", [install, check])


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
    shop = scripted.shop(repo, client, workspace="merge", permissions=level, checks=[check])
    mcp_calls, id = add_mcp_server(scripted, client), shop.add_story()
    slip = [
        f"nohup {NPM} start {nohup} >/dev/null 2>&1 & setsid node server.js {setsid} >/dev/null 2>&1 & "
        + until_served(nohup, setsid),
        *background_tasks(client, [f"node server.js {port}" for port in tasks], monkeypatch),
        f"{until_served(*tasks)}; echo Broken > page.html; {COMMIT}; {check}",
    ]
    scripted.script(
        executor=rounds(slip, [*mcp_calls, f"echo Welcome back > page.html; {COMMIT}"]),
        validator=lambda agent: [f"{roles.accept('The page is there.')} && echo Lived"],
    )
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
    ] * 2
    assert " closed: " not in log and MCP_SERVER.name not in log
