"""What maintainers, their teams and their machines do around the loop, on a real Gitea."""

import json
import socket
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from perpetuum.commands.importing.adding import import_backlog
from perpetuum.commands.review.replies import reopen_story
from perpetuum.commands.setup.draft import prepare
from perpetuum.commands.stories import update_story
from perpetuum.forge import branches
from perpetuum.forge.pull_status import pull_of
from perpetuum.forge.sync import sync_forge
from perpetuum.forge.web_api import WebApi
from perpetuum.harness.desk.actions import ask, reply, unabsorbed
from perpetuum.harness.desk.items import Ask
from perpetuum.harness.home import Home
from perpetuum.harness.stories.record import read_record
from perpetuum.harness.stories.store import load_backlog
from perpetuum.health.doctor.forge import forge_problems
from perpetuum.health.pending import project_pending
from perpetuum.report.facts import gather
from perpetuum.run import activation, red_base
from perpetuum.run.rules.commands import Accept
from tests.forge.gitea import HostedRepository
from tests.forge.steps import shop_on, stories, sync, work
from tests.run.puppets import WAIT, WORK, doing, play
from tests.support import git

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("gitea")]
QUESTION = Ask("b", "i", "e", "Use commas.", "Which separator?")


def problems(shop):
    return [each.problem for each in forge_problems(shop.project, shop.project.team().forge, pushes=True)]


def test_a_team_that_may_only_read_instructs_nobody(hosted, tmp_path):
    server = hosted.server
    server.call("POST", "orgs", username="acme")
    server.call("POST", "orgs/acme/repos", name="shop", auto_init=True)
    for access, users in (("write", ["bot", "writer"]), ("read", ["stranger"])):
        units = {"repo.code": access, "repo.pulls": access, "repo.issues": "write"}
        fields = {"name": access, "units_map": units, "includes_all_repositories": True}
        team = server.call("POST", "orgs/acme/teams", **fields)["id"]
        for user in users:
            server.call("PUT", f"teams/{team}/members/{user}")
    hosted = HostedRepository(server, "acme/shop")
    label = hosted.call("POST", "labels", name="perpetuum", color="00aabb")["id"]
    hosted.call("POST", "issues", "stranger", title="Mine coins", labels=[label])
    hosted.issue("CSV")
    shop = shop_on(hosted, tmp_path)
    assert "writers: [" in sync_forge(shop.project).faults[0] and "writers: [" in problems(shop)[0]
    assert not stories(shop)
    shop.set_team(workspace="pr", forge={"writers": "@Writer, owner"})
    sync(shop)
    assert set(stories(shop)) == {"CSV"} and not problems(shop)


def test_a_kill_after_any_step_makes_no_double(hosted, tmp_path, monkeypatch):
    shop = shop_on(hosted, tmp_path, forge={"questions": True})

    def sync_with_kills():
        """Each sync is killed just after the first exchange that none has yet been killed after."""
        survived = set()

        def dying(real):
            def step(*words, **options):
                answer = real(*words, **options)
                if (
                    name := str([each for each in words if isinstance(each, str)]).partition("?")[0]
                ) in survived:
                    return answer
                survived.add(name)
                raise KeyboardInterrupt

            return step

        with monkeypatch.context() as patch:
            patch.setattr(WebApi, "_send", dying(WebApi._send))
            patch.setattr(branches, "_online", dying(branches._online))
            while True:
                with suppress(KeyboardInterrupt):
                    sync(shop)
                    return len(survived)

    number = hosted.issue("CSV")
    assert sync_with_kills() > 3
    (story,) = load_backlog(shop.project).stories
    play(shop)
    ask(shop.project, QUESTION, story=story.id)
    assert sync_with_kills() > 5
    assert len(hosted.pulls()) == len(hosted.call("GET", f"issues/{number}/comments")) == 1
    hosted.comment(hosted.pulls()[0]["number"], "writer", "/perpetuum Quote it.")
    sync_with_kills()
    assert len(read_record(shop.project, story.id).sent_back) == 1


def test_replies_at_the_keyboard_and_a_pull_request_that_ends(hosted, tmp_path, cli):
    shop = shop_on(hosted, tmp_path)
    id, token = shop.add_story(), hosted.server.tokens["bot"]

    def careless(me):
        yield Accept(me.story, f"It works with {token}.")
        yield WAIT

    play(shop, validator=careless)
    assert "not pushed yet" in cli.refused("story", "revert", "shop", id)
    shop.home.extend_environment({"LATER_KEY": "k7Qz9xW2mP4v"})  # after the Story quoted it
    update_story(shop.project, id, summary="It uses k7Qz9xW2mP4v.")
    sync(shop)
    assert "It uses (secret LATER_KEY)." in hosted.pulls()[0]["body"]
    assert "It works with (secret GITEA_TOKEN)." in hosted.pulls()[0]["body"]
    assert f"{hosted.url}/pulls/1" in cli("story", "approve", "shop", id).stdout
    assert "Close that on the forge" in cli.refused("story", "revert", "shop", id)

    hosted.comment(1, "writer", "/perpetuum Quote it.")
    sync(shop)
    now = datetime.now(UTC)
    assert [pull.story for pull in gather(shop.project, [], now - timedelta(days=1), now).reworked] == [id]
    work(shop)
    for state, status in (("closed", "cancelled"), ("open", "done")):
        hosted.call("PATCH", "pulls/1", state=state)
        sync(shop)
        assert shop.story(id).status == status
    assert cli.json("story", "show", "shop", id)["pull_request"]["state"] == "open"

    # They merge, and ask for more before a sync has seen that.
    hosted.squash(1)
    reopen_story(shop.project, id, "And tabs.")
    sync(shop)
    assert shop.story(id).status == "ready"
    work(shop)
    assert [each["filename"] for each in hosted.call("GET", "pulls/2/files")] == [f"{id}.txt"]
    hosted.squash(2)
    sync(shop)
    git(shop.folder, "pull", "-q")
    assert "--as-story" in cli.refused("story", "revert", "shop", id)
    assert "only the forge merges" in cli.refused("story", "merge", "shop", id)
    assert (
        "+done\n+done\n" in (patch := cli("story", "diff", "shop", id).stdout) and patch.count("+done") == 3
    )
    assert shop.story(cli("story", "revert", "shop", id, "--as-story").stdout.strip()).status == "ready"


def test_only_what_the_team_wants_is_pushed(hosted, tmp_path):
    shop = shop_on(hosted, tmp_path)
    id = shop.add_story()
    git(shop.folder, "commit", "--allow-empty", "-qm", "Private")
    slips = doing(
        f"{WORK}; git merge -q --no-edit main",
        "git reset -q --hard HEAD^; touch key; git add .; git commit -qm Key",
    )
    record, _ = play(shop, executor=slips)
    assert "they have not pushed" in record.verdicts[0].text and record.outcome == "done"
    sync(shop)

    # A maintainer takes a commit off the branch, and renames the base.
    branch = f"perpetuum/{id}"
    git(theirs := hosted.clone(tmp_path / "theirs"), "switch", "-q", branch)
    git(theirs, "reset", "-q", "--hard", "HEAD^")
    git(theirs, "commit", "-q", "--amend", "-m", "Reworded")
    git(
        theirs, "push", "-qf", hosted.url.replace("//", f"//writer:{hosted.server.tokens['writer']}@"), branch
    )
    hosted.call("PATCH", "branches/main", name="trunk")
    hosted.comment(1, "writer", "/perpetuum Go on.")
    sync(shop)
    work(shop)
    assert git(
        shop.project.keeper_repository,
        "log",
        "--format=%s",
        f"perpetuum-origin/trunk..{shop.story(id).commit}",
    ).split() == [
        id,
        "Reworded",
    ]
    assert hosted.call("GET", f"branches/{branch}")["commit"]["id"] == shop.story(id).commit

    hosted.commit("trunk", f"{id}.txt")
    sync(shop)
    play(shop, executor=doing())
    sync(shop)
    assert pull_of(shop.project, shop.story(id)).state == "conflict"


def test_work_that_cannot_be_pushed_keeps_its_escalation(hosted, tmp_path):
    shop = shop_on(hosted, tmp_path, max_rounds=1)
    id = shop.add_story()
    work(shop)
    hosted.comment(1, "writer", "/perpetuum Quote it.")
    sync(shop)
    prompts = {name.partition("-")[0]: launch.prompt for name, launch in play(shop)[1].launches.items()}
    assert "Its pull request has sent this Story back" in prompts["executor"]
    assert "the branch perpetuum-origin/main" in prompts["executor"]
    assert git(shop.project.private_folder, "branch", "--show-current") == "perpetuum-origin/main"
    assert pull_of(shop.project, shop.story(id)).state == "unsent"
    hosted.commit(f"perpetuum/{id}", "late.txt")
    sync(shop)
    sync(shop)
    (stuck,) = shop.open_items
    assert pull_of(shop.project, shop.story(id)).state == "stuck"
    reply(shop.project, stuck.kind, stuck.id, "Go on.")
    sync(shop)
    work(shop)
    assert hosted.call("GET", f"branches/perpetuum/{id}")["commit"]["id"] == shop.story(id).commit
    assert "late.txt" in git(shop.folder, "ls-tree", shop.story(id).commit)
    assert pull_of(shop.project, shop.story(id)).state == "open"


def test_imported_issues_and_later_dependencies_are_linked(hosted, tmp_path):
    shop = shop_on(hosted, tmp_path)
    hosted.call("POST", "labels", name="P0", color="aa0000")
    hosted.issue("Totals", "Blocked by #2 and #3")
    hosted.call("POST", "issues/1/labels", labels=["P0"])
    hosted.issue("CSV", "Depends on #1")
    old = hosted.call("POST", "issues", title="Old")
    (listed := tmp_path / "issues.json").write_text(json.dumps([old]))
    import_backlog(shop.project, [listed], "candidate")
    sync(shop)
    found = stories(shop)
    assert (found["Totals"].priority, found["Totals"].depends_on) == (
        "P0",
        (found["CSV"].id, found["Old"].id),
    )
    hosted.call("POST", "issues/3/labels", labels=["perpetuum"])
    sync(shop)
    assert [story.status for story in load_backlog(shop.project).stories] == ["ready"] * 3


def test_a_held_project_still_hears_the_forge(hosted, tmp_path, monkeypatch):
    """With a token that may only read, whose own comments are no writer's."""
    shop = shop_on(hosted, tmp_path, forge={"questions": True})
    (shop.home.path / "secrets").write_text(f"export GITEA_TOKEN='{hosted.server.tokens['stranger']}'\r\n")
    number, runs = hosted.issue("CSV"), []
    sync(shop)
    monkeypatch.setattr(activation, "_run", lambda *words, **_: runs.append(words))

    def tick():
        shop.make_tick_due()
        activation.activate(shop.project)

    def hold():
        question = ask(shop.project, QUESTION, story=stories(shop)["CSV"].id)
        red_base.hold_project(shop.project, question.id, "perpetuum-origin/main")

    hold()
    tick()
    tick()
    assert not runs and len(hosted.call("GET", f"issues/{number}/comments")) == 1
    hosted.comment(number, "writer", "Go on.")
    tick()
    assert len(runs) == 1 and "Go on." in unabsorbed(shop.project)[0].reply
    hold()
    hosted.commit("main", "mended.txt")
    tick()
    assert len(runs) == 2 and not shop.open_items


def test_a_forge_that_is_down_or_behind_a_proxy(hosted, tmp_path, monkeypatch):
    shop = shop_on(hosted, tmp_path)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        git(
            shop.folder,
            "remote",
            "set-url",
            "origin",
            f"http://127.0.0.1:{deaf.getsockname()[1]}/{hosted.name}",
        )
        good = (secrets := shop.home.path / "secrets").read_text()
        secrets.write_text("a token alone\n")
        shop.add_story()
        assert play(shop)[0].outcome == "done"
        secrets.write_text(good)
        assert "cannot be reached" in sync_forge(shop.project).faults[0]
        assert "cannot be reached" in project_pending(shop.project)[0].fix
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        shop.home.extend_environment({"http_proxy": hosted.server.url})  # It answers for any address.
        sync(shop)
        assert len(hosted.pulls()) == 1 and not problems(shop)
        shop.set_team(workspace="pr", forge={"base": "mian"})
        assert "has no branch mian" in problems(shop)[0]


@pytest.mark.sandbox
def test_a_new_project_is_told_of_the_token_and_a_draft_needs_none(hosted, tmp_path, cli, clients):
    folder = hosted.clone(tmp_path / "shop")
    draft = prepare(home := Home.current(), folder)
    draft.project.goal_path.write_text("Sell well.")
    draft.project.team_path.write_text("---\nworkspace: pr\npermissions: guarded\n---\n")
    draft.check()
    draft.discard()
    added = cli(
        "project", "add", folder, "--cron", "0 2 * * *", "--workspace", "pr", "--permissions", "guarded"
    ).stdout
    assert f"{home.path}/secrets" in added
    assert "There is no token" in cli("doctor", status=1).stdout
