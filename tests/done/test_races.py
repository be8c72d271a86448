"""What begins while the checks run."""

import os
from dataclasses import replace
from datetime import UTC, datetime
from unittest.mock import patch

import msgspec
import pytest

from perpetuum.errors import Refused
from perpetuum.git import sandboxed
from perpetuum.git.repository import Repository
from perpetuum.harness.runtime.jobs import JobRecord
from perpetuum.work.checks.proving import Prover
from perpetuum.work.checks.runner import CheckRunner
from tests.done.rig import Outcome, shop_with
from tests.run.puppets import WORK
from tests.shop import Shop
from tests.support import git


def test_no_verdict_merges_under_a_job_that_began_during_the_checks(repo, tmp_path):
    other = Shop(repo, id="other", workspace="folder")
    other.project.runtime.mkdir(exist_ok=True)
    job = JobRecord(
        "J-1", "S-1", "", ("true",), "systemd", "unit", str(repo), str(repo), 60, datetime.now(UTC)
    )
    (tmp_path / "jobs.json").write_bytes(msgspec.json.encode([job]))
    shop = shop_with(repo, "merge", f"cp {tmp_path}/jobs.json {other.project.jobs_path}")
    before = git(repo, "rev-parse", "main")
    outcome = Outcome(shop, WORK)
    assert outcome.verdict_text == "waiting" and git(repo, "rev-parse", "main") == before
    assert "under the jobs" in shop.open_items[0].ask.evidence


@pytest.mark.parametrize(("strays", "runs"), [([False, True, False], 2), ([False, True, True, False], 3)])
def test_every_try_of_the_checks_is_void_if_agents_left_a_process_beside_it(repo, tmp_path, strays, runs):
    prover = Prover(CheckRunner(os.environ), Repository(repo), end_strays=iter(strays).__next__)
    assert prover.prove("main", [f"echo >> {tmp_path}/runs"]).passed
    assert (tmp_path / "runs").read_text() == "\n" * runs
    with pytest.raises(Refused, match="could have answered"):
        replace(prover, end_strays=lambda: True).prove("main", ["true"])


def test_a_story_looks_for_confined_projects_only_a_few_times(repo):
    shop = shop_with(repo, "merge", "true")
    shop.home.sandbox_folder.mkdir(exist_ok=True)
    with patch.object(sandboxed, "sandboxed_git", wraps=sandboxed.sandboxed_git) as scan:
        assert Outcome(shop, WORK).verdict_text == "checked"
    assert 0 < scan.call_count < 40
