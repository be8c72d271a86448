"""The jobs of the run's Story: starting and cancelling them for its agents, and noticing their ends."""

import threading
import time
from collections.abc import Iterator
from contextlib import nullcontext, suppress

from perpetuum.agents.environment import RUN_MARKER
from perpetuum.errors import PerpetuumError, Refused
from perpetuum.formats.durations import describe_duration
from perpetuum.formats.text import abridged
from perpetuum.git.checkouts import arranging
from perpetuum.harness.runtime.jobs import change_job, read_jobs
from perpetuum.harness.runtime.log import say
from perpetuum.harness.team.jobs import JobPlace
from perpetuum.i18n import translate
from perpetuum.jobs.launching import JobOrder, launch_job
from perpetuum.jobs.wording import account_for, describe_job
from perpetuum.run.jobs.settling import await_jobs, cancel_jobs, follow_slurm, places_to_ask, settle_jobs
from perpetuum.run.keeper.context import RunContext
from perpetuum.run.keeper.launches import agent_variables
from perpetuum.run.keeper.story_work import StoryWork
from perpetuum.run.rules import effects as fx
from perpetuum.run.rules.commands import StartJob
from perpetuum.run.rules.events import Event, JobEnded, JobStarted, Outlasted
from perpetuum.run.rules.state import Agent, Run

_ASK_SECONDS = 10


def start_job(work: StoryWork, agent: Agent, asked: StartJob, *, is_ours: bool = False) -> str:
    """Start a job of the Story for that agent, and return its id. A program of ours confines itself."""
    context, project, workspace = work.context, work.project, work.workspace
    variables = agent_variables(context, agent, work)
    del variables[RUN_MARKER]  # By that, clean-up would end it.
    order = JobOrder(
        story=work.story.id,
        command=asked.command,
        folder=project.runtime if is_ours else work.folder,
        checkout=workspace.top.path,
        variables=variables,
        name=asked.name,
        timeout=asked.timeout,
        on=asked.on,
        run=context.id,
        agent=agent.name,
        confines_itself=is_ours,
    )
    # Nothing may land in the user's folder now. Beside other runs, whose claims take this lock after the
    # project's, it could wait for ever; but those have worktrees, where nothing lands.
    in_users_folder = workspace.in_git and not workspace.has_worktree
    with arranging(workspace.checkout) if in_users_folder else nullcontext():
        job = launch_job(project, context.team, order)
    if job.on is JobPlace.SLURM:
        with suppress(PerpetuumError, OSError):  # Each tick looks too.
            follow_slurm(project.home)
    say(project, f"{job.story}: {agent.name} starts job {describe_job(job)}, as {job.unit}")
    return job.id


class JobWatch:
    def __init__(self, context: RunContext) -> None:
        self._context, self._project = context, context.project
        self._idle_since: float | None = None
        self._asked = time.monotonic()
        self._asking: threading.Thread | None = None

    def start(self, work: StoryWork, effect: fx.LaunchJob) -> JobStarted:
        work.require_claim()
        return JobStarted(start_job(work, effect.agent, effect.command), effect.agent.name)

    def cancel(self, effect: fx.EndJob) -> tuple[str, JobEnded | None]:
        """What to answer, and the job's end if that has come."""
        if not (jobs := [job for job in read_jobs(self._project) if job.id == effect.job and job.is_open]):
            raise Refused(f"{effect.job} is no open job. See `perpetuum job list {self._project.id}`.")
        [job] = cancel_jobs(self._project, jobs)
        if job.is_open:
            said = f"{job.id} is being cancelled. End your turn: its end wakes the agent that started it."
            return said, None
        if job.run != self._context.id:
            return describe_job(job), None
        change_job(self._project, job.id, heard=True)
        return describe_job(job), JobEnded(job.id, describe_job(job), effect.request.agent)

    def leave(self, work: StoryWork, effect: fx.AwaitJobs) -> None:
        language = self._context.team.language
        said = (
            translate(language, "{name} said: {text}", name=name, text=abridged(text, 2000))
            for name, text in effect.words
        )
        with self._project.changing():
            work.require_claim()
            await_jobs(self._project, work.story.id, "\n\n".join(said))
        grace = describe_duration(self._context.team.jobs.grace)
        say(self._project, f"{work.story.id}: only jobs have been at work for {grace}; it waits for them")

    def events(self, run: Run) -> Iterator[Event]:
        """Once a second. A manager may be slow to answer, so it is asked on the side."""
        if time.monotonic() > self._asked + _ASK_SECONDS and not (self._asking and self._asking.is_alive()):
            self._asked, self._asking = time.monotonic(), threading.Thread(target=self._ask, daemon=True)
            self._asking.start()
        if not run.jobs or run.settled:
            return
        settle_jobs(self._project, ())
        ended = [job for job in read_jobs(self._project) if job.id in run.jobs and not job.is_open]
        for job in ended:
            change_job(self._project, job.id, heard=True)
            yield JobEnded(job.id, account_for(self._project, [job]))
        if ended or not run.only_jobs_work:
            self._idle_since = None
            return
        self._idle_since = self._idle_since or time.monotonic()
        if time.monotonic() - self._idle_since >= self._context.team.jobs.grace.total_seconds():
            yield Outlasted()

    def _ask(self) -> None:
        with suppress(PerpetuumError, OSError):
            settle_jobs(self._project, places_to_ask(self._project))
