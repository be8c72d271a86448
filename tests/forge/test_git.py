"""Gits that are old, that warn, or that keep their refs in a reftable."""

import subprocess
import time

import pytest

from perpetuum.forge import MIRROR
from perpetuum.forge.branches import conflicts
from perpetuum.git.program import GitFailed
from perpetuum.git.repository import Repository
from perpetuum.health.doctor.machine import git_problems
from perpetuum.sandbox import NoSandbox
from perpetuum.sandbox.dirs import current_dirs
from perpetuum.sandbox.git_files import frozen_git_files
from tests.programs import use_newest
from tests.shop import Shop
from tests.support import git


def diverge(repo):
    git(repo, "branch", f"{MIRROR}main")
    for branch in (f"{MIRROR}main", "main"):
        git(repo, "switch", "-q", branch)
        (repo / "a.txt").write_text(branch)
        git(repo, "add", "a.txt")
        git(repo, "commit", "-qm", branch)


@pytest.fixture
def reftable(repo, tmp_path, monkeypatch):
    use_newest("git", tmp_path, monkeypatch)
    git(repo, "refs", "migrate", "--ref-format=reftable")
    return repo


def test_a_warning_hides_no_conflict_and_a_failure_is_no_clean_merge(repo):
    diverge(repo)
    git(repo, "config", "core.fsyncObjectFiles", "true")
    assert "CONFLICT (add/add)" in conflicts(Repository(repo), "main", "HEAD")
    with pytest.raises(GitFailed):
        conflicts(Repository(repo), "gone", "HEAD")


@pytest.mark.parametrize(("version", "old"), [("2.34.1", True), ("2.39.5 (Apple Git-154)", False)])
def test_doctor_names_a_git_that_is_too_old(tmp_path, version, old):
    (tmp_path / "git").write_text(f"#!/bin/sh\necho 'git version {version}'\n")
    (tmp_path / "git").chmod(0o755)
    assert ["2.38" in each.problem for each in git_problems(str(tmp_path))] == [True] * old


def test_a_half_done_cherry_pick_is_seen_in_a_reftable(reftable):
    diverge(reftable)
    checkout, before = Repository(reftable), time.time() - 1
    assert not checkout.unfinished_operation() and not checkout.operation_began()
    subprocess.run(["git", "cherry-pick", f"{MIRROR}main"], cwd=reftable, capture_output=True, check=False)
    assert checkout.unfinished_operation() == "cherry-pick" and checkout.operation_began() > before


def test_confinement_leaves_a_reftable_fit_to_commit_in(reftable):
    dirs = current_dirs(Shop(reftable).project)
    (reftable / ".git/commondir").write_text("./\n")
    with pytest.raises(NoSandbox, match="reftable"):
        frozen_git_files(dirs, dirs.checkout)
    frozen_git_files(dirs, None)
    git(reftable, "commit", "--allow-empty", "-qm", "Mine")
