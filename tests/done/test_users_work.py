"""What the user makes, changes or drops while a Story is under way."""

import os

import pytest

from perpetuum.commands.desk import resolve
from perpetuum.git.repository import Repository
from perpetuum.run.rules.commands import Accept
from perpetuum.work.workspaces.folder.snapshot import expire_saved, save_uncommitted
from tests.done.rig import COMMIT, Outcome, on_a_ref, sh, shop_with
from tests.run.puppets import WAIT, WORK
from tests.support import git

pytestmark = pytest.mark.slow
CLEAN = "git checkout -q -- .; git clean -fdq"


def saved_refs(repo):
    return git(repo, "for-each-ref", "--format=%(refname)", "refs/perpetuum/saved").split()


def test_a_file_written_between_rounds_comes_back_after_a_clean(repo):
    def validator(me):
        sh(repo, "sleep 0.05; echo mine > notes.txt")
        yield Accept(me.story, "It works.")
        yield WAIT
        yield Accept(me.story, "It works.")

    shop = shop_with(repo, "folder", "test ! -e bug", max_rounds=2)
    rounds = f"touch bug; {COMMIT}", f"{CLEAN}; git rm -q bug; git commit -qm Mend"
    done = Outcome(shop, *rounds, parts={"validator": validator})
    assert done.verdict_text == "checked" and (repo / "notes.txt").read_text() == "mine\n"


def test_the_validator_and_the_user_hear_of_files_that_a_commit_swept_in(repo):
    shop = shop_with(repo, "folder", "true")
    sh(repo, "echo mine > diary.txt")
    done = Outcome(shop, f"touch work; {COMMIT}")
    assert "Reject unless it belongs: diary.txt" in done.crew.launches["validator-1"].prompt
    assert "Look before you push: diary.txt" in done.story.body


def test_what_the_user_amends_away_is_kept_without_a_word(repo):
    shop, first = shop_with(repo, "folder", "true"), git(repo, "rev-parse", "HEAD")
    sh(repo, f"touch typo; {COMMIT}")
    typo = git(repo, "rev-parse", "HEAD")

    def work(me):
        sh(repo, "git commit -q --amend -m Better")
        me.sh(f"git reset -q --hard main; {WORK}")

    done = Outcome(shop, work)
    assert done.verdict_text == "checked" and "on no ref" not in done.story.body
    assert first != typo and on_a_ref(repo, typo)


def test_a_story_follows_its_target_when_the_user_renames_that(repo):
    def work(me):
        me.sh(WORK)
        sh(repo, "git branch -m trunk; git switch -qc elsewhere")

    first = Outcome(shop := shop_with(repo, "merge", "true"), work)
    [escalation] = shop.open_items
    assert "no longer has that branch" in escalation.ask.evidence and not first.rejections
    resolve(shop.project, escalation.id)
    done = Outcome(shop, id=first.id)
    assert (done.verdict_text, done.story.branch) == ("checked", "trunk")


def test_only_copies_that_are_both_old_and_many_expire(repo, monkeypatch):
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2001-01-01T00:00:00")
    old = git(repo, "commit-tree", "-m", "Old", "HEAD^{tree}")
    sh(repo, f"seq -f 'create refs/perpetuum/saved/%g {old}' 210 | git update-ref --stdin; touch new")
    del os.environ["GIT_COMMITTER_DATE"]
    new = save_uncommitted(Repository(repo), "S-1").ref
    expire_saved(Repository(repo))
    assert new in saved_refs(repo) and len(saved_refs(repo)) == 200


def test_a_frequent_copy_leaves_out_caches_and_the_bulk_of_a_data_set(repo):
    sh(repo, "mkdir data node_modules; touch node_modules/a; cd data; seq 1200 | xargs touch; sleep 0.02")
    sh(repo, "touch notes")
    files = save_uncommitted(Repository(repo), "S-1", modest=True).files
    assert len(files) == 1000 and "notes" in files and "node_modules/a" not in files


def test_a_file_of_the_users_that_an_agent_commits_and_then_resets_away_stays_on_a_ref(repo):
    def work(me):
        sh(repo, "echo mine > notes.txt")
        me.sh(f"{COMMIT}; git reset -q --hard HEAD~1")

    Outcome(shop_with(repo, "folder", "true"), work)
    assert git(repo, "log", "--all", "--format=%h", "--", "notes.txt")


def test_what_the_user_had_only_staged_outlives_an_agents_stash_and_pop(repo):
    def stash(me):
        sh(repo, "echo staged > notes.txt; git add notes.txt; echo later > notes.txt")
        me.sh("git stash -qu")

    Outcome(shop_with(repo, "folder", "true", max_rounds=2), stash, f"git stash pop -q; {COMMIT}")
    assert "+staged" in git(repo, "log", "--all", "--patch", "--full-history", "--", "notes.txt")
