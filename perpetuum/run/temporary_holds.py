"""What keeps a tick from starting a run, and `project run` overrides."""

from collections.abc import Iterator
from datetime import datetime

from perpetuum.forge import ledger_path
from perpetuum.harness.desk.actions import unabsorbed
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.jobs import job_ids, open_jobs
from perpetuum.harness.runtime.state import RuntimeState, read_state
from perpetuum.harness.runtime.usage import read_usage
from perpetuum.harness.schedule import Schedule
from perpetuum.harness.stories.store import load_backlog
from perpetuum.harness.waiting import next_due
from perpetuum.i18n import N_, translate
from perpetuum.jobs.occupancy import jobs_in
from perpetuum.run.fingerprint import fingerprint
from perpetuum.run.gate import Hold, ProjectState, local_time, too_late, worded
from perpetuum.run.spending.budgets import Budgets


def why_not_for_tick(project: Project, schedule: Schedule, tick: datetime, now: datetime) -> str | None:
    """Return the first further reason why a tick starts none."""
    reasons = (hold.reason for hold in temporary_holds(project, schedule, now))
    return too_late(schedule, tick, now) or next(reasons, None)


def temporary_holds(
    project: Project, schedule: Schedule, now: datetime, language: str = "en"
) -> Iterator[Hold]:
    read_usage(project)  # No run starts on an account that it could not add to.
    for budget in Budgets.of(project, schedule).spent(now):
        yield Hold(ProjectState.OVER_BUDGET, budget.reason, budget.remark(language), budget.until)
    state = read_state(project)
    if hold := stopped_for_the_night(schedule, state, now, language):
        yield hold
    if (until := state.backoff_until) and now < until:
        reason = f"backing off until {local_time(schedule, until)}, after {state.failures} failed runs"
        remark = translate(language, "{count} runs in a row failed", count=state.failures)
        yield Hold(ProjectState.BACKING_OFF, reason, remark, until)
    if hold := _awaiting_jobs(project, language):
        yield hold
    if hold := awaiting_review(project, language):
        yield hold
    if hold := _resting(project, schedule, state, now, language):
        yield hold


def stopped_for_the_night(
    schedule: Schedule, state: RuntimeState, now: datetime, language: str = "en"
) -> Hold | None:
    if not (until := state.stopped_until) or until <= now:
        return None
    hold = worded(ProjectState.IDLE, language, N_("stopped for the rest of the night"))
    return Hold(hold.state, f"{hold.reason}, until {local_time(schedule, until)}", hold.remark, until)


def _awaiting_jobs(project: Project, language: str) -> Hold | None:
    """Jobs are open, and neither another Story nor the human's word needs a run. So waiting costs nothing."""
    if not project.home.projects_with_jobs():
        return None
    from perpetuum.work.unmerged import workable_backlog

    if not (own := open_jobs(project)) and not jobs_in(project.home, project.config().path):
        return None
    backlog = workable_backlog(project)
    others = [ids for story, ids in backlog.behind_jobs.items() if story not in {job.story for job in own}]
    if backlog.runnable or not (own or others) or unabsorbed(project):
        return None
    if others:
        message = N_("jobs work in the project's folder, so no Story starts there until they end: {ids}")
        return worded(ProjectState.IDLE, language, message, ids=others[0])
    return worded(ProjectState.IDLE, language, N_("it waits for its jobs: {ids}"), ids=job_ids(own))


def awaiting_review(project: Project, language: str = "en") -> Hold | None:
    """`max_open_prs` is reached, and neither a Story that has begun nor the human's word needs a run."""
    if not ledger_path(project).exists():
        return None
    from perpetuum.forge.pull_status import crowding
    from perpetuum.work.unmerged import workable_backlog

    if not (reason := crowding(project)) or workable_backlog(project).runnable or unabsorbed(project):
        return None
    return Hold(ProjectState.IDLE, reason, crowding(project, language))


def _resting(
    project: Project, schedule: Schedule, state: RuntimeState, now: datetime, language: str
) -> Hold | None:
    """It ends early when a recheck or a repeat falls due."""
    if not state.idle_since or not state.idle_since <= now < state.idle_since + schedule.idle_recheck:
        return None

    backlog, until = load_backlog(project, history=False), state.idle_since + schedule.idle_recheck
    if fingerprint(project, backlog) != state.idle_fingerprint:
        return None
    if (due := next_due(project, backlog)) and due > state.idle_since:
        until = min(until, due)
    hold = worded(ProjectState.IDLE, language, N_("nothing to do last time, and nothing has changed"))
    reason = f"{hold.reason}; idle until {local_time(schedule, until)}"
    return Hold(hold.state, reason, hold.remark, until) if until > now else None
