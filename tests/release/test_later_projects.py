"""What is stored from format 2 on: reviewed Stories and jobs, a confined project, and a pull request."""

import os
import subprocess

import pytest

from perpetuum.scripted.roles import RoleScript, report
from tests.programs import program
from tests.release import archive
from tests.release.surface import do, keep_old_settings, shown, statuses
from tests.support import git

pytestmark = pytest.mark.parametrize("release", archive.RELEASES[1:], ids=lambda folder: folder.name)


def to_review(project):
    return [story["id"] for story in shown("review", project)]


def test_each_reply_to_a_story_stands(root):
    done = dict.fromkeys(("S-approved", "S-merged", "S-unread"), "done")
    assert statuses("lab") == done | {"S-returned": "ready", "S-train": "waiting"}
    assert to_review("lab") == ["S-unread"]
    for id in done:
        assert [file["name"] for file in shown("story", "diff", "lab", id)["files"]] == [f"{id}.txt"]
        result = shown("story", "show", "lab", id)["result"]
        assert result["account"] == "Wrote it, and committed it."
        assert [check["command"] for check in result["checks"]] == ["test -f README.md"]


def test_a_branch_merges_and_a_merged_story_reverts(root):
    keep_old_settings("lab")
    do("story", "merge", "lab", "S-unread")
    do("story", "revert", "lab", "S-merged", "--reason", "Unwanted")
    assert git(root / "lab", "ls-tree", "--name-only", "main").split() == ["README.md", "S-unread.txt"]
    assert to_review("lab") == [] and statuses("lab")["S-merged"] == "cancelled"


@pytest.mark.sandbox
def test_a_story_that_was_sent_back_goes_on_from_its_branch_with_the_comment(root, run):
    assert "Give the unit too." in run("lab", "echo kg >> S-returned.txt && git commit -qam Unit")
    assert statuses("lab")["S-returned"] == "done"
    assert git(root / "lab", "show", "perpetuum/S-returned:S-returned.txt").split() == ["done", "kg"]


def jobs():
    return {job["id"]: (job["name"], job["state"], job["exit_code"]) for job in shown("job", "list", "lab")}


def test_the_jobs_and_their_logs_open(root):
    assert jobs() == {"J-1": ("try", "failed", 3), "J-2": ("train", "running", None)}
    assert [do("job", "logs", "lab", id).strip() for id in ("J-1", "J-2")] == ["out of memory", "epoch 1"]


@pytest.mark.sandbox
def test_a_job_that_ran_through_the_upgrade_ends_by_its_old_script_and_its_story_goes_on(root, run):
    folder = root / "home/projects/lab/runtime/jobs/J-2"
    (folder / "status").write_text("exited 0\n")
    as_systemd_does = os.environ | {"SERVICE_RESULT": "success"}
    subprocess.run(["sh", folder / "job.sh", "ended"], env=as_systemd_does, check=True)
    assert "status: ready" in (root / "home/projects/lab/stories/S-train.md").read_text()
    assert jobs()["J-2"] == ("train", "succeeded", 0)

    (root / "home/worktrees/lab/S-train/loss").write_text("0.3\n")
    assert "epoch 1" in run("lab", "git add loss && git commit -qm Loss")
    assert statuses("lab")["S-train"] == "done"
    assert git(root / "lab", "show", "perpetuum/S-train:loss") == "0.3"


def test_the_confined_project_opens(root):
    assert statuses("vault") == {"S-done": "done", "S-open": "in_progress"}
    assert to_review("vault") == ["S-done"]


@pytest.mark.sandbox
def test_the_confined_story_resumes_in_its_worktree_and_is_still_confined(root, model, cli):
    """With real clients. Lean supervision and a further Story spare all but the Executor and Validator."""
    program("srt")
    (private := root / "user/private.txt").write_text("mine\n")
    look = f"(cat {private} || echo hidden) > seen.txt 2>/dev/null"
    assert [file["name"] for file in shown("story", "diff", "vault", "S-done")["files"]] == ["done.txt"]
    team = root / "home/projects/vault/team.md"
    team.write_text(team.read_text().replace("\nlanguage:", "\nsupervision: lean\nlanguage:"))
    do("story", "create", "vault", "--title", "Some day", "--priority", "P3")
    work = f"{look}; git add draft.txt seen.txt && git commit -qm Finish; {report('Finished.')}"
    model.script = RoleScript(executor=lambda agent: [work])
    cli("project", "run", "vault", "--foreground", timeout=500)
    assert statuses("vault")["S-open"] == "done"
    landed = git(root / "vault", "show", "main:export.txt", "main:draft.txt", "main:seen.txt")
    assert landed.split() == ["id", "half", "hidden"]


def test_the_pull_request_is_shown_while_its_forge_is_down(root, forge):
    [story] = shown("story", "list", "site")
    assert (story["source"], story["pull_request"]) == (f"{forge}/issues/1", f"{forge}/pulls/2")
    assert [need["kind"] for need in shown("pending", "site")].count("pull_request") == 1


@pytest.mark.slow
@pytest.mark.xdist_group("gitea")
def test_the_pull_request_is_known_as_ours_and_followed_to_its_merge(hosted, root):
    [story] = shown("story", "list", "site")
    branch, token = story["branch"], hosted.server.tokens["bot"]
    git(root / "site", "push", "-qf", hosted.url.replace("://", f"://bot:{token}@"), "main", branch)
    hosted.issue("Show prices", "In euros.")
    hosted.call("POST", "pulls", "bot", title="Show prices", head=branch, base="main")
    (root / "home/secrets").write_text(f"GITEA_TOKEN={token}\n")

    do("sync", "site")
    assert len(hosted.pulls()) == 1 and statuses("site") == {story["id"]: "done"}
    hosted.squash(2)
    do("sync", "site")
    assert "pull_request" not in [need["kind"] for need in shown("pending", "site")]
    assert not git(root / "site", "branch", "--list", branch)
