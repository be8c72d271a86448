"""What our git in a confined project knows without starting the sandbox."""

from perpetuum.git.repository import Repository
from perpetuum.git.sandboxed import SandboxedGit
from perpetuum.harness.team.allow import Allow
from perpetuum.sandbox.dirs import current_dirs
from tests.shop import Shop
from tests.support import git, new_repository


def test_a_worktrees_link_is_believed_only_if_it_leads_to_the_projects_repository(repo, tmp_path):
    sandbox = SandboxedGit(current_dirs(Shop(repo).project), Allow())
    git(repo, "worktree", "add", "-q", ours := tmp_path / "ours")
    git(new_repository(tmp_path / "other"), "worktree", "add", "-q", theirs := tmp_path / "theirs")
    (ours / "inner").mkdir()
    assert Repository(ours, sandbox).worktree_folders() == Repository(ours / "inner").git_folders()
    assert not Repository(ours / "inner", sandbox).worktree_folders()
    (ours / ".git").write_bytes((theirs / ".git").read_bytes())
    assert not Repository(ours, sandbox).worktree_folders()
