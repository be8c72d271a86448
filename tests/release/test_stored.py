"""What a release stored opens whole, and its unfinished work goes on. record.py shows how it came about."""

import json
import os
import re
from html import unescape

import pytest
from perpetuum.git.landing import land
from perpetuum.harness.records import read_runs
from perpetuum.harness.usage import read_usage

from perpetuum.cli.parser import build_parser
from perpetuum.git.worktrees import open_worktree
from perpetuum.harness.desk import open_items, unabsorbed
from perpetuum.harness.home import Home
from perpetuum.harness.runtime import read_events, read_state, update_state
from perpetuum.scripted.client_settings import prepare_clients
from perpetuum.scripted.model import ScriptedModel
from perpetuum.scripted.roles import RoleScript, report
from perpetuum.web.app import create_app
from perpetuum.work.checks.result import Proof
from tests.clients import link_clients
from tests.release import archive, surface
from tests.support import git, snapshot

STATUSES = {
    "S-candidate": "candidate",
    "S-ready": "ready",
    "S-open": "in_progress",
    "S-waiting": "waiting",
    "S-done": "done",
    "S-cancelled": "cancelled",
}
OPEN_WORKTREE = "shop/.perpetuum-worktrees/S-open"


def do(*words, cwd="."):
    status, out, err = surface.call(*words, cwd=cwd)
    assert status == 0, out + err
    return out


def shown(*words, cwd="."):
    return json.loads(do(*words, "--json", cwd=cwd))


def statuses():
    return {story["id"]: story["status"] for story in shown("story", "list", "shop")}


def test_the_projects_and_their_settings_open(root):
    home = Home.current()
    shop, notes = home.project("shop"), home.project("notes")
    assert sorted(project["id"] for project in shown("project", "list")) == ["notes", "shop"]
    assert home.project_ids(removed=True) == ["old"] and home.environment() == {"SHOP_MODE": "test"}
    assert (notes.config().name, notes.config().client, notes.team().language) == ("笔记", "codex", "zh")
    assert (shop.team().workspace, shop.team().checks) == ("merge", ("test -f README.md",))
    coming = do("project", "next", "shop", "--after", "2030-01-01T00:00Z", "--count", 1, "--json")
    assert "2030-01-01T02:30:00+01:00" in coming
    assert "paused" in do("activate", "notes")


def test_every_story_opens_whole(root):
    assert statuses() == STATUSES
    for id in STATUSES:
        _, head, body = (root / f"home/projects/shop/stories/{id}.md").read_text().split("---\n", 2)
        story = shown("story", "show", "shop", id)
        assert story["body"].strip() == body.strip()
        for key, value in re.findall(r"(?m)^(\w+): '?([^\[\n]+?)'?$", head):
            assert str(story["metadata"][key]) == value, (id, key)
    done = shown("story", "show", "shop", "S-done")["metadata"]
    assert (done["verdict"], done["checks"]) == ("checked", ["test -f done.txt"])
    assert [story["kind"] for story in shown("story", "list", "notes")] == ["delivery"]


def test_the_desk_opens_and_an_answer_frees_the_waiting_story(root):
    shop = Home.current().project("shop")
    asked = {item.ask.decision: item.id for item in open_items(shop) if item.ask}
    assert set(asked) == {"Which currency?", "Start the database"}
    assert {item.reply for item in unabsorbed(shop)} == {"Green", "Freed", "先做导出"}
    assert set(asked.values()) <= {need["id"] for need in shown("pending")}
    do("answer", "shop", asked["Which currency?"], "Euros")
    assert statuses() == STATUSES | {"S-waiting": "ready"}


def test_the_runs_and_their_accounts_open(root):
    shop = Home.current().project("shop")
    stopped, finished = read_runs(shop)
    assert (stopped.story, stopped.outcome, finished.story) == ("S-open", "stopped", "S-done")
    assert "validator-1" in [agent.name for agent in finished.agents]
    assert read_state(shop).last_result["run"] == stopped.id
    assert set(read_usage(shop).stories) == {"S-done", "S-open"}
    assert len(list(read_events(shop))) == len((shop.runtime / "events.log").read_text().splitlines())
    assert len(shown("logs", "shop")) == len((shop.runtime / "run.log").read_text().splitlines())


def test_the_board_shows_it_all(root):
    (root / "home/board.token").write_text("secret\n")
    browser = create_app(Home.current()).test_client()
    finished = min(path.name for path in (root / "home/projects/shop/runtime/runs").iterdir())
    for page, words in {
        "shop/": "Export orders",
        "shop/goal": "Sell well.",
        "shop/history": "S-done List orders",
        "shop/inbox": "Noted in the goal",
        "shop/reports": "The export is half built.",
        f"shop/runs/{finished}": "The Story's result is there.",
        "notes/delivery": "Job 2",
    }.items():
        response = browser.get(f"/projects/{page}", headers={"Authorization": "Bearer secret"})
        assert response.status_code == 200 and words in unescape(response.text), page


def test_writes_keep_what_is_the_users_own_and_lose_no_file(root):
    folder, before = root / "home/projects/shop", snapshot(root / "home")
    do("story", "update", "shop", "S-ready", "--priority", "P2")
    do("project", "schedule", "shop", "0 4 * * *")
    do("tell", "shop", "Mind the tax")
    update_state(Home.current().project("shop"), failures=1)
    for file, changed in {
        "stories/S-ready.md": ("priority:", "updated_at:"),
        "schedule.yaml": ("cron:", '  - "30 2'),
        "inbox.md": (),
        "runtime/state.json": ('  "failures"', '  "handled_until"'),
    }.items():
        old = before[(folder / file).relative_to(root / "home")].decode()
        new = (folder / file).read_text()
        kept = {line.rstrip(",") for line in new.splitlines()}
        lost = [line for line in old.splitlines() if line.rstrip(",") not in kept]
        assert new != old and not [line for line in lost if not line.startswith(changed)], file
    assert set(before) <= set(snapshot(root / "home"))


def test_the_installed_units_are_known_as_ours_and_their_commands_still_parse(root):
    units = root / archive.UNITS
    services = {path.name: surface.unit_commands(path.read_text()) for path in units.glob("*.service")}
    assert services["perpetuum-shop.service"] == [["--home", str(root / "home"), "activate", "shop"]]
    for words in (words for commands in services.values() for words in commands):
        build_parser().parse_args(words)
    installed = {path.name for path in units.glob("perpetuum-*")}
    # A unit that is taken for somebody else's is left alone, and ours gets another name.
    assert installed <= {
        *do("install-units", "--target", "systemd", "--output", units).replace("/", " ").split()
    }


def require_landed(root):
    shop = root / "shop"
    assert git(shop, "show", "main:export.txt", "main:draft.txt").split() == ["id", "half"]
    [saved] = git(shop, "for-each-ref", "--format=%(refname)", "refs/perpetuum/saved/S-done*").split()
    assert saved in shown("story", "show", "shop", "S-done")["body"]
    assert git(shop, "show", f"{saved}:mine.txt") == (shop / "mine.txt").read_text().strip()


def test_the_open_worktree_is_taken_up_where_it_lies_and_lands(root):
    """No command does this without a client. So this alone calls internals, and follows when they change."""
    worktree = open_worktree(root / "shop", "S-open")
    assert worktree.path == root / OPEN_WORKTREE
    git(worktree.path, "add", "draft.txt")
    git(worktree.path, "commit", "-qm", "Finish")
    assert land(worktree, lambda *commits: Proof(), "S-open: Export orders").merged
    require_landed(root)


@pytest.mark.sandbox
def test_a_run_resumes_the_open_story_where_it_lies_and_finishes_it(root, cli, monkeypatch):
    monkeypatch.setenv("PATH", f"{link_clients(root / 'clients')}{os.pathsep}{os.defpath}")
    work = "pwd > place.txt && git add . && git commit -qm Finish"
    with ScriptedModel(RoleScript(executor=lambda agent: [work, report("Finished.")])) as model:
        Home.current().extend_environment(prepare_clients(root / "settings", model.url, [root / "shop"]))
        cli("project", "run", "shop", "--foreground")
    assert statuses() == STATUSES | {"S-open": "done"}
    assert git(root / "shop", "show", "main:place.txt") == str(root / OPEN_WORKTREE)
    require_landed(root)


def test_the_delivery_goes_on_to_its_end(root):
    notes = root / "notes"

    def deliver(*words):
        return do("deliver", *words, cwd=notes)

    assert "perpetuum deliver merge 2" in [
        move["command"] for move in json.loads(deliver("next", "--json"))["moves"]
    ]
    assert deliver("start", 2).splitlines()[-1] == str(notes / ".perpetuum-worktrees/task-2")
    assert "test ! -e broken" in deliver("verify", 2)
    deliver("merge", 2)
    deliver("review", 1, "--verdict", "approve")
    git(deliver("start", 3).splitlines()[-1], "commit", "--allow-empty", "-qm", "Nothing had to change")
    deliver("merge", 3)
    for scope in (2, "final"):
        deliver("review", scope, "--verdict", "approve")
    deliver("finish")
    assert git(notes, "ls-tree", "--name-only", "main").split() == ["1.txt", "2.txt", "README.md"]
    assert "Slow" in (notes / ".arianna/progress.md").read_text()  # the decision's trade-off
