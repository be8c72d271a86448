"""What follows a job's end when its keeper has not heard of it. The job is only its files here."""

import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from perpetuum.errors import Failed
from perpetuum.files import write_atomic
from perpetuum.harness.runtime.jobs import JobRecord, job_folder, read_jobs, write_jobs
from perpetuum.harness.runtime.records import read_run, write_run
from perpetuum.harness.runtime.state import read_state
from perpetuum.harness.schedule import edit_schedule
from perpetuum.harness.stories.store import change_story
from perpetuum.harness.stories.story import Status, WaitingOn
from perpetuum.jobs.slurm import SlurmJobs
from perpetuum.run import activation, opening
from perpetuum.run.jobs.settling import cancel_jobs
from tests.jobs.rig import shop_for_jobs, states
from tests.run.puppets import play

pytestmark = pytest.mark.slow


def add_job(shop, story, end="exited 0 success running", manager="systemd"):
    jobs, folder = read_jobs(shop.project), str(shop.folder)
    id = f"J-{len(jobs) + 1}"
    job = JobRecord(id, story, "", ("train",), manager, "unit", folder, folder, 60, datetime.now(UTC))
    write_jobs(shop.project, [*jobs, job])
    write_atomic(job_folder(shop.project, id) / "exit", end)
    return job


def waiting_story(shop):
    id = shop.add_story()
    change_story(shop.project, id, lambda s: replace(s, status=Status.WAITING, waiting_on=WaitingOn.EXTERNAL))
    return id


@pytest.fixture
def shop(repo, monkeypatch):
    """An activation's runs are played by puppets."""
    shop = shop_for_jobs(repo)
    monkeypatch.setattr(opening, "open_run", lambda *_: play(shop)[0])
    return shop


def test_each_story_whose_last_job_has_ended_gets_one_run(shop):
    edit_schedule(shop.project, wake_on_job=True)
    ids = [waiting_story(shop), waiting_story(shop)]
    for id in ids:
        add_job(shop, id)
    shop.add_story("Not woken")
    activation.activate(shop.project)
    assert sorted(run.story for run in shop.runs) == ids and not read_state(shop.project).wakes


def test_a_job_that_ends_as_its_run_closes_wakes_the_story(shop):
    id = shop.add_story()

    def executor(me):
        add_job(shop, id)
        raise OSError("The keeper cannot go on.")
        yield

    play(shop, executor=executor)
    edit_schedule(shop.project, wake_on_job=True)
    activation.activate(shop.project)
    assert shop.story(id).status == "done"


def test_a_jobs_end_clears_away_a_killed_keeper(shop, cli):
    id = shop.add_story()

    def executor(me):
        raise KeyboardInterrupt  # No paperwork follows.
        yield

    with pytest.raises(KeyboardInterrupt):
        play(shop, executor=executor)
    run = read_run(shop.project, read_state(shop.project).run)
    write_run(shop.project, replace(run, keeper=replace(run.keeper, pid=2**22 + 1)))
    add_job(shop, id)
    cli("job", "settle", "shop")
    state = read_state(shop.project)
    assert (state.run, list(state.wakes), shop.runs[0].outcome) == (None, [id], "interrupted")


def test_a_job_that_is_given_up_leaves_no_secrets_and_its_story_says_so(shop, monkeypatch):
    def down(*_):
        raise Failed("The controller is down.")

    monkeypatch.setattr(SlurmJobs, "stop", down)
    job = add_job(shop, id := waiting_story(shop), end="", manager="slurm")
    write_atomic(launcher := job_folder(shop.project, job.id) / "command.sh", "export KEY=dummy")
    cancel_jobs(shop.project, [job], force=True)
    assert states(shop) == ["cancelled"] and not launcher.exists()
    assert shop.story(id).status == "ready" and "may still run" in shop.story(id).body


def test_the_idle_tick_of_a_project_without_jobs_loads_nothing_for_them(shop):
    script = "import sys; from perpetuum import cli; cli.run(['activate', 'shop']); print(*sys.modules)"
    said = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "no tick is due" in said
    assert not [name for name in said.split() if name.startswith("perpetuum.") and "job" in name]
