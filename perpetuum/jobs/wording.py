"""A job in words, for people and for agents."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from perpetuum.formats.durations import describe_duration
from perpetuum.formats.markdown import one_line
from perpetuum.formats.text import clipped
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.jobs import JobRecord, job_folder
from perpetuum.i18n import N_, translate
from perpetuum.jobs.logs import last_output

_OUTPUT_SIZE = 6000  # characters, for all jobs together
_OLDER_JOBS = 5
_STATES = {
    "queued": N_("queued"),
    "running": N_("running"),
    "succeeded": N_("succeeded"),
    "failed": N_("failed"),
    "cancelled": N_("cancelled"),
    "lost": N_("lost"),
}
_CAUSES = {
    "exit": N_("exit code {code}"),
    "signal": N_("exit code {code}, as from signal {detail}"),
    "timeout": N_("it reached its timeout of {limit}"),
    "memory": N_("it ran out of memory"),
    "killed": N_("it was killed"),
    "human": N_("a person ended it on purpose"),
    "outside": N_("it was stopped outside perpetuum"),
    "forced": N_("{manager} has not confirmed that, so it may still run"),
    "lost": N_("it left no result, as after a reboot or a logout"),
    "slurm": N_("Slurm says {detail}"),
    "pending": N_("Slurm's reason: {detail}"),
    "unknown": N_("unknown at present, as {manager} does not answer: {detail}"),
}


def job_title(job: JobRecord) -> str:
    in_shell = len(job.command) == 3 and job.command[0].endswith("sh") and job.command[1] in ("-c", "-lc")
    return job.name or clipped(one_line(job.command[2] if in_shell else job.command_line), 60)


def job_cause(job: JobRecord, language: str = "en") -> str:
    """Why it is in its state. Empty if that needs no word."""
    limit = describe_duration(timedelta(seconds=job.timeout))
    values = {"code": job.exit_code, "detail": job.detail, "limit": limit, "manager": job.manager}
    return translate(language, _CAUSES[job.cause], **values) if job.cause else ""


def describe_job(job: JobRecord, language: str = "en") -> str:
    """As in `J-3 "train": failed after 2 h 5 min (exit code 1)`."""
    state = translate(language, _STATES[job.state])
    if (length := job.duration(datetime.now(UTC))) is not None:
        message = N_("{state} for {length}") if job.is_open else N_("{state} after {length}")
        state = translate(language, message, state=state, length=describe_duration(length))
    cause = job_cause(job, language)
    line = translate(language, '{id} "{title}": {state}', id=job.id, title=job_title(job), state=state)
    return translate(language, "{line} ({cause})", line=line, cause=cause) if cause else line


def account_for(project: Project, jobs: Sequence[JobRecord], language: str = "en") -> str:
    """For agents: those of the last run that started any, with their last output, and a few before them."""
    latest = [job for job in jobs if job.run == jobs[-1].run]
    parts = [describe_job(job, language) for job in jobs if job not in latest][-_OLDER_JOBS:]
    for job in latest:
        output = last_output(job_folder(project, job.id), size=min(2500, _OUTPUT_SIZE // len(latest)))
        command = clipped(one_line(job.command_line), 300)
        parts.append(
            f"{describe_job(job, language)}\n$ {command}\n{output or translate(language, '(no output)')}"
        )
    return "\n\n".join(parts)
