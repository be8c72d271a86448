"""Reviewing from the command line, after whole runs in real repositories."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from perpetuum.commands.review.change import story_change
from perpetuum.commands.review.merging import merge_story
from perpetuum.commands.review.queue import to_review
from perpetuum.commands.review.replies import approve_story, reopen_story
from perpetuum.commands.review.reverting import revert_by_story, revert_story
from perpetuum.commands.stories import cancel_story, update_story
from perpetuum.errors import PerpetuumError, Refused
from perpetuum.git.diffs import diff_files
from perpetuum.harness.stories.record import read_record
from perpetuum.harness.stories.reviewing import reverted_stories
from perpetuum.harness.stories.story import Section, section_text
from perpetuum.health.pending import Timers
from perpetuum.report.facts import gather
from perpetuum.report.page import Page
from perpetuum.run.rules.commands import Report
from perpetuum.work.by_hand import NeedsWork
from tests.done.rig import COMMIT, Outcome, sh, shop_with
from tests.support import new_repository

pytestmark = pytest.mark.slow


def adding(name):
    return f"echo {name} > {name}; {COMMIT}"


def changed(shop, id):
    change = story_change(shop.project, shop.story(id))
    return [file.name for span in change.spans for file in diff_files(change.checkout, span)]


def unseen(shop):
    return [each.story.id for each in to_review([shop.project])]


def everything(repo):
    return sh(repo, "git for-each-ref; git status --short; git worktree list")


@pytest.mark.parametrize("workspace", ["folder", "merge", "branch"])
def test_a_story_that_was_sent_back_and_landed_twice_is_shown_and_reverted_whole(repo, cli, workspace):
    shop = shop_with(repo, workspace, "true")
    shop.add_story("From before", status="done")
    id = Outcome(shop, adding("one"), checks=("test -f one",)).id
    assert unseen(shop) == [id]
    sh(repo, adding("mine"))
    cli("story", "reopen", "shop", id, "--comment", "Add `two` {{ too }}.")
    story, record = shop.story(id), read_record(shop.project, id)
    assert (story.status, story.rounds, record.undone, unseen(shop)) == ("ready", None, None, [])
    assert "Add `two` {{ too }}." in story.body and record.comments == ("Add `two` {{ too }}.",)
    assert changed(shop, id) == ["one"]

    assert Outcome(shop, adding("two"), id=id).verdict_text == "checked"
    record = read_record(shop.project, id)
    assert (len(record.results), len(record.verdicts), record.comments) == (2, 2, ())
    assert [each["id"] for each in cli.json("review")] == [id]
    if workspace == "branch":
        assert merge_story(shop.project, id).checks == ("true", "test -f one")
        assert merge_story(shop.project, id).commit is None
    shown = cli("story", "diff", "shop", id).stdout
    assert shown.count("+one") == shown.count("+two") == 1 and "mine" not in shown

    waiting = shop.add_story("Later", depends_on=(id,))
    (repo / "mine").write_text("Unsaved.")
    said = cli("story", "revert", "shop", id, "--reason", "Not wanted.")
    assert waiting in said.stdout, said.stderr
    assert not (repo / "one").exists() and not (repo / "two").exists()
    assert sh(repo, "git status --short") == "M mine" and "revert" not in everything(repo)
    assert (shop.story(id).status, unseen(shop), changed(shop, id)) == ("cancelled", [], ["one", "two"])
    assert [(each.id, each.reason) for each in reverted_stories(shop.project)] == [(id, "Not wanted.")]
    with pytest.raises(Refused, match="already been reverted"):
        revert_story(shop.project, id)


def test_the_next_agents_get_the_comment_and_explorers_hear_of_a_revert(repo):
    shop = shop_with(repo, "folder")
    unwanted = Outcome(shop, adding("one"), title="Confetti").id
    revert_story(shop.project, unwanted, "Too loud.")
    id = Outcome(shop, adding("two")).id
    reopen_story(shop.project, id, comment := "a.py:3 <b> & {{ x }}\n\n    keep this indent")
    launches = Outcome(shop, adding("three"), id=id).crew.launches
    assert comment in launches["executor-1"].prompt and comment in launches["validator-1"].prompt
    assert "Confetti" in launches["explorer-1"].prompt and "Too loud." in launches["explorer-1"].prompt


def test_a_test_that_the_first_attempt_weakened_is_still_named_after_the_second(repo, cli):
    shop = shop_with(repo, "folder", "sh test.sh", start="echo false > test.sh")
    id = Outcome(shop, f"echo 'exit 0' > test.sh; {COMMIT}").id
    reopen_story(shop.project, id, "More.")
    Outcome(shop, adding("two"), id=id)
    for shown in (cli("review", "shop").stdout, cli("story", "show", "shop", id).stdout):
        assert "they still do: sh test.sh" in shown and "Earlier attempt: Commit" in shown


@pytest.mark.parametrize("workspace", ["merge", "branch"])
def test_a_story_that_comes_back_unchanged_from_a_lean_run_says_so(repo, cli, workspace):
    shop = shop_with(repo, workspace, supervision="lean")
    id = Outcome(shop, adding("one"), body="# Acceptance criteria\n\n- It is there.").id
    assert "sent it back" not in cli("review").stdout
    reopen_story(shop.project, id, "Call it two.")
    launches = Outcome(shop, ":", id=id).crew.launches
    assert list(launches) == ["executor-1", "validator-1"]
    for launch in launches.values():
        assert "further acceptance criterion" in launch.prompt and "```\nCall it two.\n```" in launch.prompt
        assert "finished it already" not in launch.prompt and "It works." not in launch.prompt
    shown = cli("review").stdout
    assert "Nothing has changed since you sent it back" in shown and shown.count("1 file, +1 -0") == 1


@pytest.mark.parametrize("workspace", ["folder", "merge"])
def test_a_story_that_is_reverted_while_its_run_still_explores_starts_afresh(repo, workspace):
    shop = shop_with(repo, workspace, "true")

    def explorer(me):
        revert_story(shop.project, me.story)
        reopen_story(shop.project, me.story, "Another way.")
        yield Report("Nothing to add.")

    id = Outcome(shop, adding("one"), parts={"explorer": explorer}).id
    assert "perpetuum/S-" not in sh(repo, "git branch")
    again = Outcome(shop, f"test ! -e one || exit 1; {adding('two')}", id=id)
    assert (again.verdict_text, len(again.result.commits), changed(shop, id)) == ("checked", 1, ["two"])


def test_a_revert_that_cannot_land_changes_nothing_and_can_become_a_story(repo):
    shop = shop_with(repo, "merge", "test ! -f user || test -f one")
    id = Outcome(shop, adding("one")).id
    for script, cause in [
        ("echo unsaved > one", "overlaps"),
        (f"git checkout one; {adding('user')}", r"failed \(exit 1\)[\s\S]*--as-story"),
        (f"echo more >> one; {COMMIT}", r"conflicts .* in one[\s\S]*--as-story"),
    ]:
        sh(repo, script)
        before = everything(repo)
        with pytest.raises(PerpetuumError, match=cause):
            revert_story(shop.project, id)
        assert (everything(repo), shop.story(id).status, unseen(shop)) == (before, "done", [id])
    job = revert_by_story(shop.project, id, "Not wanted.")
    assert job.status == "ready" and id in job.title and "Not wanted." in job.body
    assert id in section_text(job, Section.ACCEPTANCE)
    assert (shop.story(id).status, changed(shop, id)) == ("cancelled", ["one"])
    with pytest.raises(Refused, match=f"{job.id} already has the job"):
        revert_by_story(shop.project, id)


def test_a_revert_is_signed_takes_out_a_submodule_and_names_a_branch_that_keeps_the_work(repo, tmp_path):
    key, library = tmp_path / "key", new_repository(tmp_path / "library")
    sh(repo, f"ssh-keygen -q -t ed25519 -N '' -f {key}; git config user.signingKey {key}")
    sh(repo, "git config gpg.format ssh; git config commit.gpgSign true; git switch -qc feature")
    shop = shop_with(repo, "merge", "test ! -f red")
    id = Outcome(shop, f"git -c protocol.file.allow=always submodule add -q {library} lib; {COMMIT}").id
    reopen_story(shop.project, id, "About work that then goes.")
    sh(repo, adding("red"))
    with pytest.raises(NeedsWork, match="feature as it stands fails too"):
        revert_story(shop.project, id)
    sh(repo, f"git rm -q red; {COMMIT}; git switch -q main; git merge -q feature; mv {key} {key}.away")
    with pytest.raises(PerpetuumError, match="could not be signed"):
        revert_story(shop.project, id)
    sh(repo, f"mv {key}.away {key}")
    landed = revert_story(shop.project, id, "# Too large.")
    assert (landed.target, landed.still_on) == ("feature", "main")
    assert sh(repo, "git ls-tree --name-only feature") == "README.md"
    for commit in ("feature", "feature^2"):
        assert all(word in sh(repo, f"git cat-file -p {commit}") for word in ("gpgsig", "# Too large."))
    reopen_story(shop.project, id, "Afresh.")
    assert read_record(shop.project, id).comments == ("Afresh.",)


def test_status_and_the_report_count_what_is_unseen_and_no_agent_takes_it_off(repo, cli, monkeypatch):
    shop = shop_with(repo, "folder")
    reverted, done, _ = (Outcome(shop, adding(name)).id for name in ("one", "two", "three"))
    revert_story(shop.project, reverted)
    with monkeypatch.context() as agent:
        agent.setenv("PERPETUUM_ROLE", "explorer")
        for id, status in ((reverted, "ready"), (done, "ready"), (done, "cancelled")):
            with pytest.raises(Refused, match=r"only (the human|they)"):
                update_story(shop.project, id, status=status)
        cli.refused("story", "approve", "shop", "--all")
    assert "2 finished Stories: perpetuum review shop" in cli("status").stdout
    now = datetime.now(UTC)
    facts = gather(shop.project, [], now - timedelta(days=1), now)
    for language, said in (("en", "To review: 2 finished Stories"), ("zh", "待审阅：2 个")):
        assert said in Page(facts, language, ZoneInfo("UTC"), Timers.STOPPED).render(None)
    cli.refused("story", "approve", "shop")
    assert cli("story", "approve", "shop", "--all").stdout.count("is approved") == 2
    assert not unseen(shop) and "review" not in cli("status").stdout


def test_a_branch_is_merged_only_when_green_and_reverted_after_a_squash(repo, cli):
    shop = shop_with(repo, "branch", "test ! -f user || test ! -f one")
    done = Outcome(shop, adding("one"), adding("two"))
    assert f"story merge shop {done.id}" in cli("review").stdout
    for script, cause in [
        (adding("user"), "failed"),
        (f"git rm -q user; echo x > one; {COMMIT}", "conflicts"),
    ]:
        sh(repo, script)
        before = everything(repo)
        with pytest.raises(NeedsWork, match=cause):
            merge_story(shop.project, done.id)
        assert everything(repo) == before
    branch = done.result.branch
    sh(repo, f"git rm -q one; {COMMIT}; git merge --squash {branch}; {COMMIT}; git branch -D {branch}")
    assert "story merge" not in cli("review").stdout
    sh(repo, f"git mv one renamed; {COMMIT}; git mv renamed one; {COMMIT}")
    assert revert_story(shop.project, done.id).commit and not (repo / "one").exists()

    sh(repo, "git reflog expire --expire=now --all; git gc -q --prune=now")
    assert "no longer exists" in cli("story", "diff", "shop", done.id).stdout


def test_an_unmerged_branch_has_nothing_to_take_out(repo):
    shop = shop_with(repo, "branch")
    id, before = Outcome(shop, adding("one")).id, everything(repo)
    assert revert_story(shop.project, id).commit is None
    assert (everything(repo), shop.story(id).status, changed(shop, id)) == (before, "cancelled", ["one"])


def test_a_folder_story_shows_its_loose_work_and_is_reverted_once_cancelled(repo):
    start = "echo installed > .gitignore"
    shop, seen = shop_with(repo, "folder", "test -f installed/tool", start=start), []
    sh(repo, "mkdir installed; touch installed/tool; echo unsaved > mine")

    def work(me):
        me.sh("echo 1 > one; git add one; git commit -qm One; echo loose > loose")
        sh(repo, "echo user > user; git add user; git commit -qm Mine")
        me.sh("echo 2 > two; git add two; git commit -qm Two")
        seen.extend(changed(shop, me.story))
        with pytest.raises(Refused, match="in progress"):
            revert_story(shop.project, me.story)
        cancel_story(shop.project, me.story)

    id = Outcome(shop, work).id
    assert seen == changed(shop, id) == ["loose", "one", "two"]
    assert revert_story(shop.project, id).in_place
    assert {"installed", "mine", "user"} <= (left := set(sh(repo, "ls").split())) and not left & {
        "one",
        "two",
    }


def test_ranges_that_cannot_be_joined_are_shown_in_turn(repo, cli):
    shop = shop_with(repo, "folder")
    id = Outcome(shop, adding("one")).id
    sh(repo, f"echo mine > one; {COMMIT}")
    reopen_story(shop.project, id, "Again.")
    Outcome(shop, f"echo again > one; {COMMIT}", id=id)
    shown = cli("story", "diff", "shop", id).stdout
    assert "+one" in shown and "+again" in shown and "+mine" not in shown
    facts = cli.json("story", "diff", "shop", id)
    assert (facts["insertions"], len(facts["commits"]), facts["patch"]) == (2, 2, shown)
    approve_story(shop.project, id)
    assert cli("review").stdout == "Nothing to review.\n"


def test_agents_are_refused_and_an_old_story_says_that_nothing_is_recorded(repo, cli, monkeypatch):
    shop = shop_with(repo, "folder")
    id = shop.add_story(status="done")
    assert "No change is recorded" in cli("story", "diff", "shop", id).stdout
    with pytest.raises(Refused, match="No change is recorded"):
        revert_story(shop.project, id)
    monkeypatch.setenv("PERPETUUM_ROLE", "executor")
    for action in (approve_story, merge_story, revert_story, lambda *story: reopen_story(*story, "No.")):
        with pytest.raises(Refused, match="Only the human"):
            action(shop.project, id)


@pytest.mark.parametrize("workspace", ["folder", "merge"])
def test_a_revert_during_another_storys_run_is_no_part_of_that_story(repo, workspace):
    shop = shop_with(repo, workspace, "true")
    first = Outcome(shop, adding("one")).id

    def work(me):
        me.sh(f"{adding('two')}; echo three > three")
        revert_story(shop.project, first)
        me.sh(COMMIT)

    second = Outcome(shop, work)
    assert (second.verdict_text, changed(shop, second.id)) == ("checked", ["three", "two"])
    assert not (repo / "one").exists()

    reopen_story(shop.project, first, "Another way.")
    assert Outcome(shop, adding("other"), id=first).verdict_text == "checked"
    assert changed(shop, first) == ["other"] and not reverted_stories(shop.project)
