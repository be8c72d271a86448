"""Checkouts of repositories as they really are: submodules, filters, hooks and signing."""

import os
import shutil

import pytest

from perpetuum.commands.stories import update_story
from perpetuum.health.doctor.repository import repository_problems
from tests.done.rig import COMMIT, Outcome, sh, shop_with
from tests.run.puppets import WORK
from tests.support import git, new_repository

pytestmark = pytest.mark.slow
AS_SOMEONE = "-c user.name=A -c user.email=a@example.invalid"


@pytest.fixture
def library(repo, tmp_path):
    library = new_repository(tmp_path / "library")
    sh(repo, f"git -c protocol.file.allow=always submodule add -q {library} lib; {COMMIT}")
    return library


def test_a_submodule_is_checked_out_without_its_remote_and_keeps_no_worktree(repo, library):
    shutil.rmtree(library)
    done = Outcome(shop := shop_with(repo, "merge", "test -f lib/README.md"), f"cat lib/README.md; {WORK}")
    assert done.verdict_text == "checked" and not any(shop.project.worktrees.iterdir())


@pytest.mark.parametrize("workspace", ["folder", "merge"])
def test_a_commit_inside_a_submodule_is_refused(repo, library, workspace):
    slip = Outcome(
        shop_with(repo, workspace, "true"),
        f"git -C lib {AS_SOMEONE} commit -q --allow-empty -m Mine; {COMMIT}",
    )
    assert (
        slip.verdict_text == "waiting" and "submodule lib at a commit that no remote has" in slip.rejections
    )


def test_a_merge_that_moves_a_submodule_updates_the_users(repo, library):
    sh(library, f"touch newer; {COMMIT}")
    shop = shop_with(repo, "merge", "test -f lib/README.md")
    done = Outcome(shop, f"git -C lib fetch -q; git -C lib checkout -q origin/main; {COMMIT}")
    assert (
        done.verdict_text == "checked"
        and (repo / "lib/newer").exists()
        and not git(repo, "status", "--porcelain")
    )
    assert not any(shop.project.worktrees.iterdir())


def test_an_unlocked_git_crypt_repository_works(repo):
    start = (
        "git-crypt init; echo 'secret filter=git-crypt diff=git-crypt' > .gitattributes; echo plain > secret"
    )
    shop = shop_with(repo, "merge", "grep plain secret", start=start)
    assert Outcome(shop, f"echo more >> secret; {COMMIT}").verdict_text == "checked"
    assert (repo / "secret").read_text() == "plain\nmore\n" and "plain" not in sh(
        repo, "git cat-file blob HEAD:secret"
    )


def test_doctor_names_a_filter_that_fails_in_another_checkout(repo):
    start = (
        "git config filter.odd.clean cat; git config filter.odd.smudge false; git config filter.odd.required "
        "true"
    )
    shop = shop_with(repo, "merge", start=f"{start}; echo 'data filter=odd' > .gitattributes; echo x > data")
    [found] = repository_problems(shop.project, shop.project.team(), os.environ)
    assert "A git filter" in found.problem and "install-units" in found.problem


def test_hooks_in_an_ignored_folder_run_for_the_agents_commits(repo):
    hook = "mkdir -p .husky/_; echo '*' > .husky/_/.gitignore; echo 'echo Hooked >> $1' > .husky/_/commit-msg"
    shop = shop_with(
        repo,
        "merge",
        "true",
        start=f"{hook}; chmod +x .husky/_/commit-msg; git config core.hooksPath .husky/_",
    )
    done = Outcome(shop, WORK)
    assert "Hooked" in git(repo, "log", "-1", "--format=%B", done.result.commits[0])
    assert not any(shop.project.worktrees.iterdir())


@pytest.mark.parametrize("has_key", [True, False])
def test_our_merges_are_signed_or_else_escalated(repo, tmp_path, has_key):
    key = tmp_path / "key"
    sh(
        repo,
        f"ssh-keygen -qt ed25519 -N '' -f {key}; git config gpg.format ssh; git config user.signingKey {key}",
    )
    git(repo, "config", "commit.gpgSign", "true")

    def work(me):
        me.sh(WORK)
        sh(repo, f"touch theirs; {COMMIT}" + ("" if has_key else f"; rm {key}*"))

    done = Outcome(shop := shop_with(repo, "merge", "true"), work)
    if has_key:
        assert all("gpgsig" in git(repo, "cat-file", "commit", merge) for merge in ("main", "main^2"))
    else:
        [escalation] = shop.open_items
        assert done.story.waiting_on == "control" and "could not be signed" in escalation.ask.evidence


def test_a_project_in_a_subfolder_is_prepared_and_checked_there(repo):
    sh(repo, f"mkdir api; touch api/app; echo .env > .gitignore; touch api/.env; {COMMIT}")
    shop = shop_with(repo / "api", "merge", "test -f app -a -f .env", prepare=["test -f app"], copy=[".env"])
    assert Outcome(shop, f"test -f .env && {WORK}").verdict_text == "checked"


def test_a_story_resumes_after_its_home_has_moved_without_the_worktrees(repo):
    shop = shop_with(repo, "merge", "test ! -e bug", max_rounds=1)
    first = Outcome(shop, f"touch bug; {COMMIT}")
    shutil.rmtree(shop.project.worktrees)
    update_story(shop.project, first.id, status="ready")
    assert Outcome(shop, "git rm -q bug; git commit -qm Mend", id=first.id).verdict_text == "checked"
