"""A job that Slurm's controller has forgotten. Accounts need a database, so these follow sacct's manual."""

from datetime import UTC, datetime

import pytest

from perpetuum.harness.runtime.jobs import JobRecord
from perpetuum.jobs.slurm import SlurmJobs


@pytest.mark.parametrize(
    ("sacct", "end"),
    [
        ("echo 'unit|CANCELLED by 0'", ("cancelled", "outside")),
        ("echo 'unit|OUT_OF_MEMORY'", ("failed", "memory")),
        ("echo 'another|COMPLETED'", None),
        ("echo 'Slurm accounting storage is disabled' >&2; exit 1", None),
    ],
)
def test_the_accounts_tell_its_end(tmp_path, sacct, end):
    for name, script in (("squeue", 'case "$*" in *--all*) ;; *) exit 1 ;; esac'), ("sacct", sacct)):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    where = {"slurm_id": "7", "slurm_variables": {"PATH": str(tmp_path)}}
    job = JobRecord("J-1", "S-1", "", ("train",), "slurm", "unit", "", "", 60, datetime.now(UTC), **where)
    status = SlurmJobs().look([job], tmp_path).get("J-1")
    assert (status and (status.state, status.cause)) == end
