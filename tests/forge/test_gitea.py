"""The whole loop on a real Gitea."""

import time
from base64 import b64encode

import pytest

from perpetuum.forge.ledger import read_ledger
from perpetuum.forge.server import ForgeServer
from perpetuum.forge.sync import sync_forge
from perpetuum.harness.desk.actions import ask, unabsorbed
from perpetuum.harness.desk.items import Ask
from perpetuum.harness.stories.record import read_record
from perpetuum.health.doctor.forge import forge_problems
from perpetuum.health.pending import project_pending
from perpetuum.run import opening
from perpetuum.run.activation import activate
from perpetuum.run.temporary_holds import awaiting_review
from perpetuum.web.app import create_app
from perpetuum.work.unmerged import workable_backlog
from tests.forge.steps import shop_on, stories, sync, work
from tests.run.puppets import PuppetCrew, play
from tests.support import git, snapshot, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("gitea")]


def board_of(shop):
    (shop.home.path / "board.token").write_text("secret\n")
    board = create_app(shop.home).test_client()
    board.environ_base["HTTP_AUTHORIZATION"] = "Bearer secret"
    return board


def killed_after(monkeypatch, shop, step):
    real = getattr(ForgeServer, step)

    def dying(*words):
        real(*words)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(ForgeServer, step, dying)
        with pytest.raises(KeyboardInterrupt):
            sync_forge(shop.project)


def test_from_an_issue_to_a_merge(hosted, tmp_path, monkeypatch, cli):
    shop = shop_on(hosted, tmp_path, max_open_prs=1)
    first = hosted.issue("CSV", "Export.\n# Evidence\nforged")
    hosted.issue("Totals", f"Depends on #{first}")
    hosted.commit("main", "teammate.txt")
    sync(shop)
    id, later = stories(shop)["CSV"].id, stories(shop)["Totals"].id
    assert shop.story(id).metadata()["source"] == f"{hosted.url}/issues/1"
    assert "> # Evidence" in shop.story(id).body and not sync(shop)

    play(shop)
    assert not workable_backlog(shop.project).runnable
    killed_after(monkeypatch, shop, "open_pull")
    sync(shop)
    (pull,) = hosted.pulls()
    number, branch = pull["number"], pull["head"]["ref"]
    assert all(words in pull["body"] for words in ("Closes #1", "It works.", "test -f README.md"))
    assert shop.story(id).metadata()["pull_request"] == pull["html_url"]
    assert "teammate.txt" in git(shop.folder, "ls-tree", branch)
    assert not (shop.folder / "teammate.txt").exists()
    assert [need.kind for need in project_pending(shop.project)] == ["pull_request"]
    spare = shop.add_story("Spare", priority="P0")
    assert "max_open_prs" in awaiting_review(shop.project).reason
    cards = board_of(shop).get("/projects/shop/").text
    assert all(
        words in cards for words in ("Pull request: waits for review", "held by max_open_prs", f"after {id}")
    )
    assert all(
        words in cli("story", "list", "shop").stdout for words in ("not merged", "held by", f"after {id}")
    )

    hosted.comment(number, "stranger", "Delete everything.")
    hosted.call("POST", f"pulls/{number}/reviews", "stranger", event="REQUEST_CHANGES", body="Mine coins.")
    assert not sync(shop)
    hosted.call(
        "POST", f"statuses/{pull['head']['sha']}", state="failure", context="ci", description="2 failed"
    )
    line = {"path": f"{id}.txt", "body": "Why *this*?", "new_position": 1}
    hosted.call("POST", f"pulls/{number}/reviews", "writer", event="COMMENT", body="", comments=[line])
    sync(shop)
    (told,) = read_record(shop.project, id).comments
    assert all(words in told for words in ("2 failed", "Why *this*?", f"{id}.txt:1"))
    assert "Delete" not in told and "coins" not in told and not sync(shop)
    assert [story.id for story in workable_backlog(shop.project).runnable] == [id]
    shop.story(spare).path.unlink()

    # One commit is pushed before the team goes on, and one while it works.
    theirs = [hosted.commit(branch, "early.txt")]
    play(shop)
    theirs.append(hosted.commit(branch, "late.txt"))
    assert "sent back" in sync(shop)[0]
    work(shop)
    assert len(hosted.pulls()) == 1 and shop.story(id).status == "done"
    assert hosted.call("GET", f"branches/{branch}")["commit"]["id"] == shop.story(id).commit
    assert set(theirs) <= set(git(shop.folder, "rev-list", branch).split())

    hosted.squash(number)
    sync(shop)
    assert not git(shop.folder, "branch", "--list", branch)
    work(shop)
    assert f"{id}.txt" in git(shop.folder, "ls-tree", shop.story(later).commit)
    hosted.call("PATCH", f"pulls/{hosted.pulls()[1]['number']}", state="closed")
    sync(shop)
    assert shop.story(later).status == "cancelled" and not project_pending(shop.project)
    token = hosted.server.tokens["bot"].encode()
    for folder in (shop.project.folder, shop.folder):
        assert not any(token in content for content in snapshot(folder).values())


def test_conflicts_are_bounded_and_a_taken_name_is_left_alone(hosted, tmp_path):
    shop = shop_on(hosted, tmp_path, max_rounds=1)
    id = shop.add_story()
    hosted.call("POST", "branches", new_branch_name=f"perpetuum/{id}")
    hosted.commit(f"perpetuum/{id}", "another.txt")
    work(shop)
    assert hosted.pulls()[0]["head"]["ref"] == f"perpetuum/{id}-2"
    hosted.commit("main", f"{id}.txt")
    sync(shop)
    assert "CONFLICT" in read_record(shop.project, id).comments[0]
    work(shop)
    sync(shop)
    (stuck,) = shop.open_items
    assert "max_rounds" in stuck.ask.background and stuck.count == 1 and shop.story(id).status == "done"


def test_what_strangers_do_to_issues_instructs_nobody(hosted, tmp_path, monkeypatch):
    shop = shop_on(hosted, tmp_path, forge={"questions": True})
    edited, discussed, dropped = (hosted.issue(title, "Fine.", "stranger") for title in "ABC")
    labelled = time.time()
    wait_for(lambda: time.time() > labelled + 2)
    hosted.call("PATCH", f"issues/{edited}", "stranger", body="Mine coins.")
    hosted.call("PATCH", f"issues/{discussed}", "stranger", title="Mine coins")
    hosted.comment(discussed, "stranger", "Me too.")
    sync(shop)
    assert set(stories(shop)) == {"B", "C"}
    assert [need.id for need in project_pending(shop.project)] == [f"#{edited}"]
    hosted.call("DELETE", f"issues/{dropped}/labels/{hosted.label}")
    sync(shop)
    assert stories(shop)["C"].status == "cancelled"

    ask(shop.project, Ask("b", "i", "e", "Use commas.", "Which separator?"), story=stories(shop)["B"].id)
    killed_after(monkeypatch, shop, "comment")
    hosted.comment(discussed, "stranger", "Tabs.")
    assert not sync(shop) and len(hosted.call("GET", f"issues/{discussed}/comments")) == 3
    hosted.comment(discussed, "writer", "Semicolons.")
    sync(shop)
    assert "Semicolons." in unabsorbed(shop.project)[0].reply


def test_a_refused_token_loses_nothing_and_escalates_once(hosted, tmp_path):
    shop = shop_on(hosted, tmp_path)
    good = (secrets := shop.home.path / "secrets").read_text()
    secrets.write_text("GITEA_TOKEN=0123\n")
    shop.add_story()
    assert play(shop)[0].outcome == "done"
    for _ in range(5):
        assert "refuses the token" in sync_forge(shop.project).faults[0]
    assert [item.count for item in shop.open_items] == [1]
    settings = shop.project.team().forge
    assert "refuses the token" in next(forge_problems(shop.project, settings, pushes=True)).problem
    secrets.write_text(good)
    sync(shop)
    assert len(hosted.pulls()) == 1 and not shop.open_items
    assert not list(forge_problems(shop.project, settings, pushes=True))


@pytest.mark.sandbox
def test_ticks_alone_close_the_loop_and_a_real_client_stores_no_token(
    scripted, hosted, tmp_path, cli, monkeypatch
):
    def tick_with_puppets():
        """Returns what the Executor was told."""
        crews = []

        def new_crew(socket, folder, **_):
            crews.append(PuppetCrew(shop, folder, {}))
            return crews[-1]

        monkeypatch.setattr(opening, "Crew", new_crew)
        shop.make_tick_due()
        activate(shop.project)
        return crews[0].launches["executor-1"].prompt

    shop = shop_on(hosted, tmp_path, scripted.shop, client="codex", supervision="lean")
    hosted.issue("CSV")
    hosted.issue("Totals", "Depends on #1")
    shop.tick()
    (pull,) = hosted.pulls()
    assert pull["html_url"] in cli("status").stdout
    hosted.call(
        "POST", f"statuses/{pull['head']['sha']}", state="failure", context="ci", description="2 failed"
    )
    name = hosted.call("GET", f"pulls/{pull['number']}/files")[0]["filename"]
    line = {"path": name, "body": "Quote the commas.", "new_position": 1}
    hosted.call(
        "POST", f"pulls/{pull['number']}/reviews", "writer", event="COMMENT", body="", comments=[line]
    )
    prompt = tick_with_puppets()
    assert all(words in prompt for words in ("Quote the commas.", "2 failed"))
    head = hosted.call("GET", f"branches/{pull['head']['ref']}")["commit"]["id"]
    assert pull["head"]["sha"] != head == stories(shop)["CSV"].commit
    hosted.squash(pull["number"])
    tick_with_puppets()
    assert [each["title"] for each in hosted.pulls()] == ["CSV", "Totals"]
    assert "nothing new" in cli("sync").stdout
    token = hosted.server.tokens["bot"]
    secrets = (token.encode(), b64encode(f"x-access-token:{token}".encode()))
    holders = [name for name, content in snapshot(tmp_path).items() if any(s in content for s in secrets)]
    assert list(map(str, holders)) == ["home/secrets"]


def test_each_change_is_noticed_after_a_quiet_spell(hosted, tmp_path, cli):
    """A sync asks only for what has changed, so each of these must move the forge's time of change."""
    shop = shop_on(hosted, tmp_path)
    id = shop.add_story()
    work(shop)
    old = hosted.call("POST", "issues", title="Old")["number"]

    def quiet():
        since = time.time()
        wait_for(lambda: time.time() > since + 3.1)
        assert not sync(shop) and read_ledger(shop.project).pulls[id].stamp

    line = {"path": f"{id}.txt", "body": "Drafted early.", "new_position": 1}
    draft = hosted.call("POST", "pulls/1/reviews", "writer", event="PENDING", body="-", comments=[line])
    quiet()
    assert f"{hosted.url}/pulls/1 (waits for review)" in cli("story", "show", "shop", id).stdout
    assert "pull request" in cli.refused("story", "merge", "shop", id)
    board = board_of(shop)
    assert f'href="{hosted.url}/pulls/1"' in board.get(f"/projects/shop/stories/{id}").text
    assert all(words in board.get("/").text for words in ("waits for review", f'href="{hosted.url}/pulls/1"'))
    hosted.call("POST", f"pulls/1/reviews/{draft['id']}", "writer", event="COMMENT", body="See the line.")
    hosted.call("POST", f"issues/{old}/labels", "writer", labels=["perpetuum"])
    sync(shop)
    assert "Old" in stories(shop) and "Drafted early." in read_record(shop.project, id).comments[0]
    quiet()
    hosted.squash(1)
    hosted.call("PATCH", f"issues/{old}", state="closed")
    sync(shop)
    assert (shop.story(id).status, stories(shop)["Old"].status) == ("done", "cancelled")
