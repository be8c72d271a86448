"""Agents never hold the user's repository: what they do in theirs leaves the user's as it was."""

import os
import shutil
import signal
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from perpetuum.commands.review.change import story_change
from perpetuum.commands.review.merging import merge_story
from perpetuum.commands.stories import update_story
from perpetuum.git.diffs import diff_files
from perpetuum.git.repository import Repository
from perpetuum.git.worktrees import Worktree, create
from perpetuum.harness.runtime.usage import Tokens, spend
from perpetuum.harness.stories.record import WorkspaceRecord, change_record
from perpetuum.work.unmerged import workable_backlog
from tests.done.belongings import as_left
from tests.done.rig import COMMIT, Outcome, each_afresh, green_in_a_clone, pending, sh, shop_with
from tests.run.puppets import WORK
from tests.support import git, wait_for

pytestmark = pytest.mark.slow
BUSY_USER = (
    f"echo '*.env' > .gitignore; touch a b; {COMMIT}; git tag v1; git branch idea; echo x > a; git stash -q; "
    "echo key > my.env; echo mine > notes; echo staged > b; git add b; echo later > b"
)


def again(shop, outcome, *rounds):
    update_story(shop.project, outcome.id, status="ready")
    return Outcome(shop, *rounds, id=outcome.id)


@pytest.mark.parametrize("workspace", ["merge", "branch"])
def test_nothing_that_agents_prepare_or_checks_do_with_git_reaches_the_user(repo, tmp_path, workspace):
    sh(repo, f"{BUSY_USER}; git remote add origin {tmp_path}; mkdir {tmp_path}/hooks")
    git(repo, "config", "core.hooksPath", tmp_path / "hooks")
    damage = (
        "git clean -fdxq; git stash clear; git branch -D idea; git tag -d v1; git config user.name Other; "
        "echo 'exit 0' > $(git rev-parse --git-path hooks)/pre-commit; git push origin :main; "
        "git reflog expire --expire=now --all; git gc -q --prune=now; true"
    )
    before = as_left(repo)
    done = Outcome(shop_with(repo, workspace, damage, prepare=[damage]), f"{damage}; {WORK}")
    assert done.verdict_text == "checked" and not any((tmp_path / "hooks").iterdir())
    moved = {name for name, value in as_left(repo).items() ^ before.items()}
    landed = {f"{done.id}.txt", f"index:{done.id}.txt"} if workspace == "merge" else set()
    assert moved == {f"refs/heads/{done.story.branch}", *landed}


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        (f"touch bug; {COMMIT}; git update-ref refs/heads/main HEAD", "failed"),
        (f"touch bug; {COMMIT}; git replace HEAD HEAD~1", ""),
        (f"{WORK}; FILTER_BRANCH_SQUELCH_WARNING=1 git filter-branch --msg-filter rev -- --all", "rewritten"),
    ],
)
def test_no_rewriting_of_refs_moves_the_target(repo, slip, words):
    shop, before = shop_with(repo, "merge", "test ! -e bug"), as_left(repo)
    outcome = Outcome(shop, slip)
    assert outcome.verdict_text == "waiting" and words in outcome.rejections and as_left(repo) == before


def test_a_story_goes_on_after_agents_have_deleted_their_repository(repo):
    shop = shop_with(repo, "merge", "test -e first -a -e second")
    first = Outcome(shop, f"touch first; {COMMIT}; touch second")
    shutil.rmtree(shop.project.private_folder)
    assert again(shop, first, COMMIT).verdict_text == "checked" and (repo / "second").exists()


@pytest.mark.parametrize("workspace", ["folder", "merge"])
def test_a_story_lands_on_the_target_whatever_the_user_has_checked_out(repo, workspace):
    shop = shop_with(repo, workspace, "true")
    first = Outcome(shop, WORK)
    assert shop.project.team().target == "main" and "`target` in team.md" in first.log
    sh(repo, "git switch -qc older HEAD~1")
    older, second = git(repo, "rev-parse", "older"), Outcome(shop, f"cat {first.id}.txt; {WORK}")
    assert git(repo, "rev-parse", "older") == older
    if workspace == "folder":
        assert second.run.outcome == "blocked" and "git switch main" in str(shop.open_items[0].ask)
    else:
        assert second.story.branch == "main" and "Merged into main" in second.story.body


def test_a_target_that_is_gone_is_not_guessed(repo):
    shop = shop_with(repo, "merge", "true", target="release")
    assert Outcome(shop, WORK).run.outcome == "blocked" and "no branch release" in str(shop.open_items[0].ask)


def test_a_story_waits_for_a_dependency_that_landed_on_another_branch(repo):
    git(repo, "branch", "next")
    first = Outcome(shop := shop_with(repo, "merge", "true", target="next"), WORK)
    shop.set_team(workspace="merge", target="main")
    second = shop.add_story(depends_on=(first.id,))
    assert not workable_backlog(shop.project).runnable and "git merge next" in pending(shop)["branch"]
    git(repo, "merge", "-q", "next")
    assert Outcome(shop, f"cat {first.id}.txt", id=second).story.status == "done"


def test_a_story_waits_for_the_work_of_a_dependency_that_was_marked_done_by_hand(repo):
    first = Outcome(shop := shop_with(repo, "branch", "false"), WORK)
    shop.set_team(workspace="branch", target="main")
    update_story(shop.project, first.id, status="done")
    second = shop.add_story(depends_on=(first.id,))
    assert not workable_backlog(shop.project).runnable and "story merge" in pending(shop)["branch"]
    merge_story(shop.project, first.id)
    assert Outcome(shop, f"cat {first.id}.txt", id=second).story.status == "done"


def test_publishing_loses_no_commit_that_the_user_has_added_to_the_branch(repo):
    first = Outcome(shop := shop_with(repo, "branch", "true", max_rounds=2), WORK)

    def work(me):
        me.sh(WORK)
        sh(repo, f"git switch -q {first.story.branch}; touch mine; {COMMIT}; git switch -q main")

    done = again(
        shop, first, work, lambda me: me.sh(f"git merge -q {git(repo, 'rev-parse', first.story.branch)}")
    )
    assert "The user has added" in done.rejections and git(repo, "ls-tree", done.story.branch, "mine")


def test_a_landing_that_is_killed_half_way_is_finished_by_the_next_command(repo, tmp_path, cli):
    slow = (
        f'[ "$PWD" != {repo} ] || [ -e {tmp_path}/git ] || {{ echo $PPID > {tmp_path}/git; sleep 60; }}; cat'
    )
    git(repo, "config", "filter.slow.smudge", slow)
    shop = shop_with(repo, "merge", "true", start="echo 'm filter=slow' > .gitattributes; touch gone")
    id = shop.add_story()
    script = (
        "from tests.done.rig import *; from perpetuum.harness.home import Home; shop = Shop.__new__(Shop); "
        "shop.project = Home.current().project('shop'); "
        f"Outcome(shop, 'for f in a m z; do echo new > $f; done; rm gone; {COMMIT}', id='{id}')"
    )
    sh(repo, "echo mine > README.md")
    keeper = subprocess.Popen(
        [sys.executable, "-c", script], cwd=Path(__file__).parents[2], stdout=subprocess.DEVNULL
    )
    pid = int(wait_for(lambda: (tmp_path / "git").exists() and (tmp_path / "git").read_text()))
    keeper.kill()
    keeper.wait()
    os.killpg(os.getpgid(pid), signal.SIGKILL)
    assert (repo / ".git/index.lock").exists() and (repo / "a").exists() and not (repo / "z").exists()
    for edited in each_afresh(tmp_path, False, True):
        if edited:
            (repo / "a").write_text("edited")
            assert "cut short" in cli("story", "list", "shop").stderr and (repo / "a").read_text() == "edited"
            (repo / "a").rename(tmp_path / "a")
        cli("story", "list", "shop")
        assert git(repo, "status", "--porcelain") == "M README.md" and not (repo / ".git/index.lock").exists()
        assert green_in_a_clone(repo, "main", ["test -s a -a -s m -a -s z -a ! -e gone"])


@pytest.mark.parametrize("inside", [False, True])
def test_an_open_worktree_of_an_earlier_format_moves_whole_into_the_private_repository(repo, inside):
    shop = shop_with(repo, "merge", "cat committed staged loose stashed", max_rounds=2)
    id, base = shop.add_story(), git(repo, "rev-parse", "main")
    create(
        old := Worktree(Repository(repo), id, "main", place=None if inside else shop.project.worktrees / id)
    )
    git(repo, "config", f"perpetuum.{id}.target", "main")
    if not inside:
        change_record(shop.project, id, workplace=WorkspaceRecord("merge", 1, 1, "main", base, id))
    sh(
        old.path,
        f"export GIT_COMMITTER_NAME='Test (perpetuum shop/{id})'; touch committed; {COMMIT}; touch stashed; "
        "git stash -qu; echo first > staged; git add staged; echo second > staged; touch loose",
    )
    sh(repo, f"touch users; {COMMIT}")
    seen = []
    done = Outcome(
        shop,
        lambda me: seen.append(me.sh("git show :staged; git status -s")),
        f"git stash pop -q; {COMMIT}",
        id=id,
    )
    assert seen == ["first\nAM staged\n?? loose\n"] and done.verdict_text == "checked"
    assert (
        git(repo, "branch", "--list", "perpetuum/*") == ""
        and len(git(repo, "worktree", "list").split("\n")) == 1
    )
    change = story_change(shop.project, done.story)
    assert "users" not in [file.name for span in change.spans for file in diff_files(change.checkout, span)]
    assert done.result.base == git(repo, "rev-parse", "main^")


@pytest.mark.parametrize("recorded", [True, False])
def test_a_story_that_began_in_the_folder_finishes_there(repo, recorded):
    shop, base = shop_with(repo, "folder", "test -e second"), git(repo, "rev-parse", "main")
    if recorded:
        id = Outcome(shop, f"touch first; {COMMIT}").id
        update_story(shop.project, id, status="ready")
    else:
        id = shop.add_story(status="in_progress")
        spend(shop.project, datetime.now(UTC).date(), tokens=Tokens(5), story=id)
    shop.set_team(workspace="merge", checks=["test -e second"])
    done = Outcome(shop, f"touch second; {COMMIT}", id=id)
    assert done.crew.launches["executor-1"].folder == repo and (done.verdict_text, done.result.base) == (
        "checked",
        base,
    )


@pytest.mark.parametrize("kind", ["--filter=blob:none", "--depth=1"])
def test_a_partial_or_shallow_clone_is_followed_as_it_grows(repo, tmp_path, kind):
    sh(repo, f"git config uploadpack.allowFilter true; echo 1 > a; {COMMIT}; echo 2 > a; {COMMIT}")
    sh(tmp_path, f"git clone -q {kind} file://{repo} clone -c user.name=A -c user.email=a@example.invalid")
    shop = shop_with(clone := tmp_path / "clone", "merge", "true")
    assert Outcome(shop, WORK).verdict_text == "checked"
    sh(repo, f"echo 3 > a; {COMMIT}; echo 4 > a; {COMMIT}")
    sh(clone, "git fetch -q --unshallow || git fetch -q; git merge -q --no-edit origin/main")
    assert Outcome(shop, f"grep 4 a; {WORK}").verdict_text == "checked"
    git(clone, "fsck")


def test_agents_commit_under_the_name_that_a_conditional_include_gives(repo, tmp_path):
    (tmp_path / "work").write_text("[user]\nemail = work@example.invalid\n")
    sh(
        repo,
        f"git config --unset user.email; git config --global includeIf.gitdir:{repo}/.path {tmp_path}/work",
    )
    Outcome(shop_with(repo, "merge", "true"), WORK)
    assert (
        git(repo, "log", "--no-walk", "--format=%ae", "main", "main^2").split()
        == ["work@example.invalid"] * 2
    )
