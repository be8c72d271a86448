"""Slips that would land unseen, or destroy files of the user's that git does not hold."""

import pytest

from tests.done.rig import COMMIT, Outcome, sh, shop_with
from tests.secrecy.test_values import VALUE
from tests.support import git, new_repository


@pytest.mark.parametrize(
    ("workspace", "slip", "told"),
    [
        ("merge", "ln -s /usr/lib data", "the link data,"),
        ("branch", "echo new > dev.db; git add -f dev.db", "the file dev.db,"),
        ("merge", "rm .gitignore; mkdir disk; touch disk/a", "the file disk/a,"),
    ],
)
def test_work_is_rejected_that_the_users_own_switch_or_merge_would_put_over_their_files(
    repo, workspace, slip, told
):
    shop = shop_with(repo, workspace, start=r"printf 'data/\n*.db\ndisk' > .gitignore", target="main")
    sh(repo, "git switch -qc mine; mkdir data; touch data/a dev.db; ln -s data disk")
    assert f"commits {told}" in Outcome(shop, f"{slip}; {COMMIT}").rejections


def test_no_link_replaces_a_submodule_and_agents_get_no_login_of_one(repo, tmp_path):
    sh(repo, f"git -c protocol.file.allow=always submodule -q add {new_repository(tmp_path / 'lib')}")
    url = f"https://{VALUE}@git.example.invalid/lib"
    sh(repo, f"{COMMIT}; git config submodule.lib.url {url}; git -C lib remote set-url origin {url}")

    def slip(me):
        settings = me.sh("git config -l; git -C lib config -l")
        assert VALUE not in settings and "origin.url=https://git.example.invalid/lib" in settings
        me.sh(f"rm -rf lib; ln -s /usr/lib lib; {COMMIT}")

    assert "commits the link lib," in Outcome(shop_with(repo, "merge"), slip).rejections
    assert (repo / "lib/README.md").exists()


def test_a_submodule_that_moves_overwrites_no_ignored_file_in_the_users(repo, tmp_path):
    lib = new_repository(tmp_path / "lib")
    sh(lib, f"echo '*.db' > .gitignore; {COMMIT}; touch a.db; git add -f a.db; {COMMIT}")
    sh(repo, f"git -c protocol.file.allow=always submodule -q add {lib}; git -C lib checkout -q HEAD~")
    sh(repo, f"{COMMIT}; echo mine > lib/a.db")
    outcome = Outcome(shop_with(repo, "merge"), f"git -C lib checkout -q origin/main; {COMMIT}")
    assert (outcome.result.behind, (repo / "lib/a.db").read_text()) == (("lib",), "mine\n")


def test_lfs_content_that_a_merge_commit_brings_lands_too(repo):
    shop = shop_with(repo, "merge", start="git lfs install --local; git lfs track '*.bin'")
    side = f"git switch -qc side; touch a; {COMMIT}; git switch -q -"
    Outcome(shop, f"{side}; git merge -q --no-ff --no-commit side; echo resolved > a.bin; {COMMIT}")
    assert (repo / "a.bin").read_text() == "resolved\n"


def test_conflict_markers_are_found_whatever_the_users_git_prints(repo):
    git(repo, "config", "grep.lineNumber", "true")
    outcome = Outcome(shop_with(repo, "merge"), f"echo '>>>>>>> main' > a; {COMMIT}")
    assert "Conflict markers" in outcome.rejections
