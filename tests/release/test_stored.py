"""What a release stored opens whole, and its unfinished work goes on. record.py shows how it came about."""

import json
import re
from html import unescape

import pytest

from perpetuum.harness.runtime.state import read_events
from tests.release import archive, surface
from tests.release.surface import do, shown, statuses
from tests.support import git, snapshot

STATUSES = {
    "S-candidate": "candidate",
    "S-ready": "ready",
    "S-open": "in_progress",
    "S-waiting": "waiting",
    "S-done": "done",
    "S-cancelled": "cancelled",
}


def test_the_projects_and_their_settings_open(root):
    listed = {project["id"]: project for project in shown("project", "list")}
    assert set(listed) == {name for name in archive.REPOSITORIES if (root / name).exists()}
    [problem] = [problem for project in listed.values() for problem in project["problems"]]
    assert "`owner`" in problem  # The user's own key in schedule.yaml.
    assert "was removed" in surface.call("status", "old")[2]
    assert (listed["notes"]["name"], listed["notes"]["agent"]) == ("笔记", "codex")
    do("story", "create", "notes", "--id", "S-new", "--title", "New")
    assert "# 背景" in shown("story", "show", "notes", "S-new")["body"]
    coming = do("project", "next", "shop", "--after", "2030-01-01T00:00Z", "--count", 1, "--json")
    assert "2030-01-01T02:30:00+01:00" in coming
    assert "paused" in do("activate", "notes")


def test_every_story_opens_whole(root):
    assert statuses("shop") == STATUSES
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
    items = [need["item"] for need in shown("pending", "shop") if need["item"]]
    asked = {item["ask"]["decision"]: item["id"] for item in items}
    assert set(asked) == {"Which currency?", "Start the database"}
    do("answer", "shop", asked["Which currency?"], "Euros")
    assert statuses("shop") == STATUSES | {"S-waiting": "ready"}


def test_the_runs_and_their_accounts_open(root):
    runtime = root / "home/projects/shop/runtime"
    [shop] = shown("status", "shop")["projects"]
    last = shop["last_run"]
    assert (last["id"], last["story"], last["outcome"]) == (run_ids(root)[-1], "S-open", "stopped")
    spent = json.loads((runtime / "usage.json").read_text())["stories"]
    assert set(spent) == {"S-done", "S-open"}
    for id in spent:
        assert re.search(r"(?i)tokens:? +[1-9]|[1-9][\d.,k]* tokens", do("story", "show", "shop", id))
    events = (runtime / "events.log").read_text().splitlines()
    assert len(list(read_events(surface.Home.current().project("shop")))) == len(
        events
    )  # No command lists them.
    assert len(shown("logs", "shop")) == len((runtime / "run.log").read_text().splitlines())


def run_ids(root):
    return sorted(path.name for path in (root / "home/projects/shop/runtime/runs").iterdir())


def test_the_board_shows_it_all(root):
    (root / "home/board.token").write_text("secret\n")
    browser, pages, links = surface.board(root).test_client(), {}, {"/"}
    while links:
        response = browser.get(
            link := links.pop(), headers={"Authorization": "Bearer secret"}, follow_redirects=True
        )
        assert response.status_code == 200, link
        pages[link] = unescape(re.sub("</?a\\b[^>]*>", "", response.text))
        links |= set(re.findall(r'<a [^>]*href="(/projects/[^"#?]*)', response.text)) - set(pages)
    stored = [*root.glob("home/projects/*/stories/*.md"), *root.glob("home/projects/*/runtime/runs/*")]
    assert {path.stem for path in stored} <= {link.rpartition("/")[2] for link in pages}
    finished = f"shop/runs/{run_ids(root)[0]}"
    for page, words in [
        ("shop/", "Export orders"),
        ("shop/goal", "Sell well."),
        ("shop/history", "S-done List orders"),
        ("shop/inbox", "Noted in the goal"),
        ("shop/reports", "The export is half built."),
        (finished, "S-done"),
        (finished, "validator-1"),
        (finished, "The Story's result is there."),
        ("notes/delivery", "Job 2"),
    ]:
        assert words in pages[f"/projects/{page}"], page


def test_writes_keep_what_is_the_users_own_and_lose_no_file(root):
    folder, before = root / "home/projects/shop", snapshot(root / "home")
    do("story", "update", "shop", "S-ready", "--priority", "P2")
    do("project", "schedule", "shop", "0 4 * * *")
    do("tell", "shop", "Mind the tax")
    do("project", "pause", "shop")
    do("project", "resume", "shop")
    for file, changed in {
        "stories/S-ready.md": ("priority:", "updated_at:"),
        "schedule.yaml": ("cron:", '  - "30 2'),
        "inbox.md": (),
        "runtime/state.json": ('  "handled_until"',),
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
        surface.build_parser().parse_args(words)
    installed = {path.name for path in units.glob("perpetuum-*")}
    # A unit that is taken for somebody else's is left alone, and ours gets another name.
    assert installed <= {
        *do("install-units", "--target", "systemd", "--output", units).replace("/", " ").split()
    }


@pytest.mark.sandbox
@pytest.mark.parametrize("old_settings", [True, False])
def test_a_run_resumes_the_open_story_with_all_its_work_and_finishes_it(root, run, old_settings):
    shop = root / "shop"
    worktree = root / "home/worktrees/shop/S-open"  # Format 1 had it in the project, from where it moves.
    heard = run(
        "shop",
        'echo "$PWD $SHOP_MODE" > place.txt && git add . && git commit -qm Finish',
        old_settings=old_settings,
    )
    assert all(reply in heard for reply in ("Green", "Freed", "先做导出")) and "Keep it small" not in heard
    assert statuses("shop") == STATUSES | {"S-open": "done"}
    assert (
        git(shop, "show", "main:place.txt") == f"{worktree}" + " test" * old_settings
    )  # Confined, it lacks `env`.
    assert "S-open" not in git(shop, "worktree", "list")
    assert git(shop, "show", "main:export.txt", "main:draft.txt").split() == ["id", "half"]
    checks = shown("story", "show", "shop", "S-open")["result"]["checks"]
    assert [check["command"] for check in checks] == ["test -f README.md", "test -f export.txt"]
    [saved] = set(
        re.findall(r"refs/perpetuum/saved/[\w/-]+", shown("story", "show", "shop", "S-done")["body"])
    )
    assert git(shop, "show", f"{saved}:mine.txt") == (shop / "mine.txt").read_text().strip()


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
