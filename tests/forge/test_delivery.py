"""A delivery under `workspace: pr`, against the GitHub stand-in."""

import pytest

from perpetuum.forge.sync import sync_forge
from tests.delivery.driver import DeliveryDriver
from tests.delivery.test_private import Nights
from tests.forge.test_github import LATER, THEN, WRITER, description, github
from tests.support import git

__all__ = ["description", "github"]
pytestmark = pytest.mark.slow


def test_a_comment_becomes_a_task_and_a_revert_goes_through_the_pull_request(github, repo, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", repo, bare := tmp_path / "bare")
    git(repo, "remote", "add", "origin", bare)
    driver, answers = DeliveryDriver(repo), github.answers
    nights = Nights(driver, "pr", forge={"kind": "github", "url": github.url, "repo": "o/r"})
    (nights.shop.home.path / "secrets").write_text("GITHUB_TOKEN=the-token\n")
    head = nights.last_night(1, 2, 3).commit
    pull = {"number": 3, "html_url": "http://x/3", "state": "open", "updated_at": THEN, "head": {"sha": head}}
    answers["POST pulls"] = answers["pulls/3"] = pull | {"base": {"ref": "main"}}
    assert not sync_forge(nights.shop.project).faults

    assert "deliver revert 2 --by-worker" in driver.refused("revert", 2)
    answers["collaborators/writer/permission"] = {"permission": "write"}
    answers["issues"] = [
        {"number": 3, "state": "open", "labels": [], "updated_at": LATER, "pull_request": {}}
    ]
    answers["pulls/3/comments"] = [{"id": 8, "user": WRITER, "body": "Say why.", "path": "1.txt", "line": 1}]
    assert not sync_forge(nights.shop.project).faults
    assert nights.shop.story(nights.id).status == "ready"
    driver("revert", 2, "--by-worker")

    def rework(there):
        git(worktree := there.start(2), "rm", "-q", "2.txt")
        git(worktree, "commit", "-qm", "Out")
        there("merge", 2)
        there.accept(1)
        assert there.moves == ["start change-1"] and "Say why." in there("start", "change-1")
        there.land("change-1")
        there.accept("final")
        assert "3 of 4 tasks merged" in there("finish")

    assert nights.night(rework, judged=True).status == "done", nights.shop.explain()
    assert not sync_forge(nights.shop.project).faults
    pushed = git(bare, "ls-tree", "--name-only", f"perpetuum/{nights.id}", "1.txt", "2.txt", "change-1.txt")
    assert pushed.split() == ["1.txt", "change-1.txt"] and not (repo / "1.txt").exists()
