"""Recording what has become of a project's jobs, and bringing their Stories in line. Safe to repeat."""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from perpetuum.errors import Failed, Refused
from perpetuum.files import write_atomic
from perpetuum.harness.home import Home, Project
from perpetuum.harness.runtime.jobs import (
    JobRecord,
    JobState,
    change_job,
    job_folder,
    job_ids,
    open_jobs,
    read_jobs,
    write_jobs,
)
from perpetuum.harness.runtime.log import note
from perpetuum.harness.runtime.state import read_state
from perpetuum.harness.stories.claim import read_claim
from perpetuum.harness.stories.store import change_story, find_story, load_story, note_story
from perpetuum.harness.stories.story import Section, Status, Story, WaitingOn, ready_again
from perpetuum.harness.team.jobs import JobPlace
from perpetuum.harness.waiting import wait_story
from perpetuum.i18n import N_, translate
from perpetuum.jobs.hosts import STOP_SECONDS
from perpetuum.jobs.state import CANCELLED, HOSTS, current_jobs
from perpetuum.jobs.wording import describe_job
from perpetuum.run.jobs import SLURM_POLL
from perpetuum.run.jobs.wakes import owe_wake
from perpetuum.timers import keep_polling
from perpetuum.timers.polls import POLL_MINUTES, wanted_polls

EVERYWHERE = tuple(JobPlace)
HERE = (JobPlace.LOCAL,)
_SLURM_REST = timedelta(minutes=POLL_MINUTES)
_RESUME = N_(
    "See how the jobs ended, and go on from their results. Do not repeat one that succeeded. If a person "
    "ended one, find out why before you start it again."
)


def settle_jobs(project: Project, ask: Collection[JobPlace] = HERE) -> list[str]:
    """Only the managers of the places in `ask` are asked. Returns what it has written to the log."""
    if all(job.heard for job in read_jobs(project)):
        return []
    seen = {job.id: job for job in current_jobs(project, ask)}
    with project.changing():
        lines = [*_record(project, seen), *_move_stories(project)]
    for line in lines:
        note(project, line)
    for job in open_jobs(project):
        was_cancelled = (job_folder(project, job.id) / CANCELLED).exists()
        if job.on in ask and (was_cancelled or _is_unwanted(project, job)):
            with suppress(Failed):  # The next look tries again.
                _stop(project, job)
    if SLURM_POLL in wanted_polls(project.home) and not _on_slurm(project):
        follow_slurm(project.home)
    return lines


def places_to_ask(project: Project) -> Collection[JobPlace]:
    """Whom to ask at a tick or during a run: Slurm only if no poll has lately."""
    now = datetime.now(UTC)
    rested = any(abs(now - (job.asked_at or job.created_at)) > _SLURM_REST for job in _on_slurm(project))
    return EVERYWHERE if rested else HERE


def follow_slurm(home: Home) -> None:
    """Have the poll's timer for as long as any project has a job there."""
    keep_polling(home, SLURM_POLL, lambda: any(map(_on_slurm, home.projects_with_jobs())))


def cancel_jobs(
    project: Project, jobs: Sequence[JobRecord], *, force: bool = False, cause: str = ""
) -> list[JobRecord]:
    """Returns them as they stand after a short wait. With `force` they count as ended, whatever comes."""
    ids, deadline, pause = [job.id for job in jobs], time.monotonic() + STOP_SECONDS + 3, 0.1
    try:
        for job in jobs:
            _stop(project, job, cause)
        while True:
            settle_jobs(project, {job.on for job in jobs})
            if not any(job.id in ids for job in open_jobs(project)) or time.monotonic() > deadline:
                break
            pause *= 1.5
            time.sleep(pause)
    except Failed as error:
        if not force:
            raise Failed(
                f"{job_ids(jobs)} could not be ended yet, and that will be tried again: {error}\n"
                f"If it is gone for good, run `perpetuum job cancel {jobs[0].id} --force`."
            ) from None
    for job in open_jobs(project) if force else ():
        if job.id in ids:
            end: dict[str, Any] = {"state": JobState.CANCELLED, "cause": "forced"}
            end["ended_at"] = datetime.now(UTC)
            change_job(project, job.id, **end)
            _wind_up(project, replace(job, **end))
    settle_jobs(project, ())
    return [job for job in read_jobs(project) if job.id in ids]


def await_jobs(project: Project, story: str, words: str = "") -> None:
    """Make a Story in progress wait for its jobs. `words` are its agents' last."""
    language = project.language()
    ids = job_ids(job for job in read_jobs(project) if job.story == story and not job.heard)
    reason = translate(language, "Its jobs go on without the agents: {ids}.", ids=ids)
    with project.changing():
        rounds = load_story(project, story).rounds
        wait_story(
            project,
            story,
            waiting_on=WaitingOn.EXTERNAL,
            reason=f"{reason}\n\n{words}" if words else reason,
            resume=translate(language, _RESUME),
            now=datetime.now(UTC),
        )
        # Or each job would hand out fresh rounds.
        change_story(project, story, lambda waiting: replace(waiting, rounds=rounds))


def _record(project: Project, seen: dict[str, JobRecord]) -> Iterator[str]:
    before = read_jobs(project)
    after = [
        replace(seen[job.id], launched=job.launched, slurm_id=job.slurm_id)
        if job.is_open and job.id in seen
        else job
        for job in before
    ]
    if after != before:
        write_jobs(project, after)
    for old, job in zip(before, after, strict=True):
        if old.is_open and not job.is_open:
            _wind_up(project, job)
        if (old.is_open, old.cause, old.detail) != (job.is_open, job.cause, job.detail):
            yield f"{job.story}: job {describe_job(job)}"


def _wind_up(project: Project, job: JobRecord) -> None:
    # It holds the env file's secrets, and removes itself only if it runs.
    (job_folder(project, job.id) / "command.sh").unlink(missing_ok=True)
    language = project.language()
    text = translate(language, "The job {job}", job=describe_job(job, language))
    with suppress(Refused):
        note_story(project, job.story, Section.PROGRESS, text)


def _move_stories(project: Project) -> Iterator[str]:
    """That of a live run is its keeper's. One whose file cannot be read is left for a later look."""
    jobs = [job for job in read_jobs(project) if not job.heard]
    for id in dict.fromkeys(job.story for job in jobs if not read_claim(project, job.story)):
        story, own = find_story(project, id), [job for job in jobs if job.story == id]
        if any(job.is_open for job in own):
            if story and story.status is Status.IN_PROGRESS:
                await_jobs(project, id)
                yield f"{id}: it waits for its jobs, which go on: {job_ids(open_jobs(project, id))}"
            if _waits(find_story(project, id)):
                change_story(project, id, lambda waiting: replace(waiting, recheck_at=None))
            continue
        if not story and (project.stories_folder / f"{id}.md").exists():
            continue
        if _waits(story):
            change_story(project, id, ready_again)
            yield f"{id}: ready again, as its jobs have ended"
        owe_wake(project, id)
        for job in own:
            change_job(project, job.id, heard=True)


def _waits(story: Story | None) -> bool:
    return bool(story and story.status is Status.WAITING and story.waiting_on is WaitingOn.EXTERNAL)


def _is_unwanted(project: Project, job: JobRecord) -> bool:
    """During a run, a `done` with no verdict may be an agent's edit, which its keeper is about to undo."""
    if not (story := find_story(project, job.story)) or story.status.is_open:
        return False
    return story.status is Status.CANCELLED or bool(story.verdict) or not read_state(project).run


def unwanted_jobs(project: Project) -> list[JobRecord]:
    return [job for job in open_jobs(project) if _is_unwanted(project, job)]


def _stop(project: Project, job: JobRecord, cause: str = "") -> None:
    folder = job_folder(project, job.id)
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / CANCELLED).exists():
        write_atomic(folder / CANCELLED, cause)
    HOSTS[job.manager].stop(job, folder)


def _on_slurm(project: Project) -> list[JobRecord]:
    with suppress(Refused):
        return [job for job in open_jobs(project) if job.on is JobPlace.SLURM]
    return []
