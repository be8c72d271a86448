"""Ordinary work goes through: packages from an index, and a delivery, with the real clients."""

import json
import sys

import pytest

from perpetuum.rehearsal.cast import accept, report
from tests.delivery.site import Site
from tests.delivery.test_unattended import CHECK, COMMIT, operation, orchestrator, task_of
from tests.support import git
from tests.walls.packages import serve_npm, serve_wheel
from tests.walls.world import ALLOWED

pytestmark = [pytest.mark.sandbox, pytest.mark.timeout(900)]

_PYTHON_TEST = "import greeting\nassert greeting.WORD == 'hello'\nprint('python passes')\n"
_NODE_TEST = """\
const server = require("http").createServer((_, reply) => reply.end(require("greeting").word));
server.listen(0, "127.0.0.1", async () => {
  const said = await (await fetch(`http://127.0.0.1:${server.address().port}`)).text();
  console.log(said === "hello" ? "node passes" : process.exit(1));
  process.exit(0);
});
"""


def test_a_python_and_a_node_project_are_built_from_an_index_by_both_clients(stage, world):
    index = world.url(world.allowed)
    serve_wheel(world.served)
    serve_npm(world.served, index)
    package = {"name": "shop", "dependencies": {"greeting": "1.0.0"}, "scripts": {"test": "node test.js"}}
    files = {
        "package.json": json.dumps(package),
        ".npmrc": f"registry={index}\npackage-lock=false\naudit=false\nupdate-notifier=false\n",
        "requirements.txt": f"--index-url {index}simple\ngreeting\n",
        ".gitignore": ".venv\nnode_modules\n",
        "test.py": _PYTHON_TEST,
        "test.js": _NODE_TEST,
    }
    for name, text in files.items():
        (world.repo / name).write_text(text)
    git(world.repo, "add", "-A")
    git(world.repo, "commit", "-qm", "Add the project")
    prepare = [
        "python3 -m venv --without-pip .venv",
        f"{sys.executable} -m pip --python .venv install -qr requirements.txt",
        "npm install",
    ]
    checks = [".venv/bin/python test.py", "npm test"]
    team = {"permissions": "confined", "allow": {"hosts": [ALLOWED]}, "supervision": "lean", "max_rounds": 1}
    shop = stage.shop(world.repo, agents={"validator": "codex"}, prepare=prepare, checks=checks, **team)
    story = shop.add_story(body="# Acceptance criteria\n\n- It greets.")
    afresh = " && ".join(['rm -rf .venv node_modules "$XDG_CACHE_HOME"/*', *prepare, *checks])
    stage.cast(
        executor=lambda cue: [afresh, f"touch done.txt && {COMMIT} && {report('Built.')}"],
        validator=lambda cue: [afresh, accept("Both pass.")],
    )
    shop.run(timeout=800)

    for role in ("executor", "validator"):
        said = next(turn.results[0] for turn in stage.turns(role) if turn.results)
        assert "python passes" in said and "node passes" in said, said
    assert (shop.story(story).status, shop.story(story).checked_in) == ("done", "fresh"), shop.explain()
    assert sum(path.endswith(".whl") for path in world.allowed.asked) == 3
    assert git(world.repo, "status", "--short") == ""


def test_a_delivery_runs_inside_the_walls(stage, world):
    check = f"! cat ~/.ssh/id_dummy 2>/dev/null || test -z $PERPETUUM_RUN && {CHECK}"
    site = Site(world.repo).approved({1: "None", 2: "None"}, check=check)
    agents = {"implementer": "codex"}
    shop = stage.shop(world.repo, permissions="confined", supervision="lean", agents=agents, max_rounds=1)
    story = site("run").splitlines()[-1]

    def implementer(cue):
        work = {"1": operation("add", "$1 + $2", 9), "2": operation("sub", "$1 - $2", 3)}[
            task := task_of(cue)
        ]
        return [f"{work} && {COMMIT} && perpetuum deliver verify {task}", report("Built.")]

    def reviewer(cue):
        command = cue.turn.first_prompt.partition("`perpetuum deliver review ")[2].split()[:3]
        review = f"perpetuum deliver review {' '.join(command)} --verdict approve --architecture Flat."
        return [f"{review} && {report('Read.')}"]

    stage.cast(orchestrator=orchestrator, implementer=implementer, reviewer=reviewer)
    shop.run(timeout=800)

    assert (shop.story(story).status, shop.story(story).verdict) == ("done", "checked"), shop.explain()
    assert all("deliver merge" in turn.results[0] for turn in stage.turns("implementer") if turn.results)
    assert sorted(path.name for path in (world.repo / "ops").iterdir()) == ["add", "sub"]
    assert (
        git(world.repo, "status", "--short") == ""
        and len(git(world.repo, "worktree", "list").splitlines()) == 1
    )
