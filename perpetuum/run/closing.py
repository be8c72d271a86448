"""The paperwork at the end of a run, whether its own keeper does it or the next activation."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from perpetuum.agents.signals import Cause
from perpetuum.errors import PerpetuumError, Refused
from perpetuum.formats.durations import describe_duration
from perpetuum.formats.text import abridged, first_line
from perpetuum.git.program import readable
from perpetuum.git.repository import Repository
from perpetuum.harness.desk.actions import open_items
from perpetuum.harness.desk.items import ItemKind
from perpetuum.harness.home import Project
from perpetuum.harness.leftovers import remove_leftovers
from perpetuum.harness.logs.writing import prune_logs
from perpetuum.harness.runtime.log import say
from perpetuum.harness.runtime.records import RunRecord, describe_tokens, prune_runs, run_folder, write_run
from perpetuum.harness.runtime.stages import SUCCESSES, AgentState, Outcome
from perpetuum.harness.runtime.state import log_event, read_state, update_state, without_run
from perpetuum.harness.schedule import withdraw_run_request
from perpetuum.harness.stories.claim import claim_of_run, release_claim, write_claims
from perpetuum.harness.stories.pins import pinned_checks, restore_pinned, unpin
from perpetuum.harness.stories.store import change_story, each_story, load_story
from perpetuum.harness.stories.story import Section, Status, Story, noted
from perpetuum.i18n import N_, translate
from perpetuum.problem import Problem
from perpetuum.run import alarms, gate
from perpetuum.run.jobs.checking import look_at_jobs
from perpetuum.run.spending.overruns import watch_overruns
from perpetuum.run.spending.story_bound import wait_if_spent
from perpetuum.run.story_guard import reverted
from perpetuum.work.leaving import leave, leave_earlier

# Half of what a Story may hold: beyond it, a handover only points to the run's folder.
_FULL_STORY_BYTES = 512 * 1024
_FAILURES = N_("{count} runs in a row have failed. Launches now back off, six hours at most.")
_FIX = N_("Read `perpetuum logs {project}` and the last screens under {path}, and run `perpetuum doctor`.")


def conclude(project: Project, record: RunRecord, idle_fingerprint: str | None = None) -> RunRecord:
    """The run's processes are gone. After a kill at any point, this can be done again."""
    record = replace(record, agents=tuple(replace(agent, state=AgentState.ENDED) for agent in record.agents))
    ended = record.ended_at or datetime.now(UTC)
    spent = f"{describe_duration(ended - record.started_at)}, {describe_tokens(record.tokens)} tokens"
    say(project, f"run ended, {record.outcome}, after {spent}: {first_line(record.summary, 300)}")
    id = _guard_stories(project, record)
    _hand_over(project, record)
    waits = _wait_if_spent(project, id) if id else False
    look_at_jobs(project)
    if id:
        leave(project, id, ended.timestamp())
    leave_earlier(project, id)
    write_run(project, record)
    if not waits:  # Its question says more.
        watch_overruns(project, record)
    failures = _count_failures(project, record)
    _take_off_the_list(project, record, ended, failures, idle_fingerprint)
    facts = {"outcome": record.outcome, "story": record.story, "summary": abridged(record.summary, 1000)}
    log_event(project, "run_ended", run=record.id, **facts, tokens=record.tokens, changed=record.changed)
    prune_runs(project, spare=read_state(project).runs)
    prune_logs(project)
    remove_leftovers(project)
    return record


def _take_off_the_list(
    project: Project, record: RunRecord, ended: datetime, failures: int, idle_fingerprint: str | None
) -> None:
    """Write the project's state as it is without this run."""
    # Like a tick, a request during a run is served by that run. One made after its keeper died is not.
    # Under `parallel` the dispatcher hears both.
    if record.outcome is not Outcome.INTERRUPTED and not record.slot:
        withdraw_run_request(project)
    failed = bool(record.outcome and record.outcome.is_failure)
    wait, status = gate.backoff(failures) if failed else None, _status(project)
    result = {"run": record.id, "outcome": record.outcome, "summary": first_line(record.summary, 300)}
    with project.changing():
        state, changes = read_state(project), without_run(project, record.id)
        if not changes["run"]:
            unpin(project)
            changes |= {"status": status, "current_story": None, "story_phase": None, "active_sessions": ()}
        if not record.slot:
            changes["handled_until"] = max(ended, state.handled_until or ended)
        if failures > state.failures:
            changes["failed_at"] = datetime.now(UTC)
        changes |= {
            "last_activity_at": ended,
            "last_result": result,
            "failures": failures,
            "backoff_until": ended + wait if wait else None,
            "probe_failures": 0,
            "idle_since": ended if idle_fingerprint else None,
            "idle_fingerprint": idle_fingerprint,
        }
        update_state(project, **changes)


def _guard_stories(project: Project, record: RunRecord) -> str | None:
    """Undo what only the human may do to a Story's file. Returns the run's Story, if it had one."""
    id = record.story
    try:
        with project.changing():
            if claim := claim_of_run(project, record.id):
                id = claim.story
                if load_story(project, id).status is Status.DONE:
                    language = project.language()
                    change_story(project, id, lambda story: reverted(story, Status.IN_PROGRESS, language))
    except Refused as error:
        say(project, f"warning: {error}")
    with suppress(Refused), project.changing():
        pins = pinned_checks(project)
        for story in each_story(project, names=[f"{id}.md" for id in pins]):
            if isinstance(story, Story) and restore_pinned(project, story, pins):
                say(project, f"{story.id}: undid an edit of the checks or the verdict in its file")
    return id


def _wait_if_spent(project: Project, id: str) -> bool:
    try:
        return wait_if_spent(project, id)
    except Refused as error:
        say(project, f"warning: what {id} has spent was not held against its bound: {error}")
        return False


def _hand_over(project: Project, record: RunRecord) -> None:
    """Leave in an unsettled Story what its next agents need."""
    with project.changing():
        try:
            if claim := claim_of_run(project, record.id):
                release_claim(project, claim.story)
        except Refused as error:
            say(project, f"warning: no handover was written: {error}")
            write_claims(project, [])  # It is damaged, and would keep every later run from starting.
            return
        try:
            if id := claim.story if claim else record.story:
                change_story(project, id, lambda story: _handed_over(project, record, story))
        except Refused as error:
            say(project, f"warning: no handover was written: {error}")


def _handed_over(project: Project, record: RunRecord, story: Story) -> Story:
    is_noted = f"{record.id}/receipt.json" in story.body
    if record.outcome in SUCCESSES or story.status is Status.DONE or is_noted:
        return story
    language = project.language()
    facts = {"run": record.id, "outcome": record.outcome, "summary": abridged(record.summary, 1000)}
    parts = [translate(language, "Run {run} closed early ({outcome}): {summary}", **facts)]
    if len(story.body.encode()) < _FULL_STORY_BYTES:
        for agent in [agent for agent in record.agents if agent.story][-12:]:
            if agent.brief:
                text = abridged(agent.brief, 3000)
                parts.append(translate(language, "Last brief to {name}: {text}", name=agent.name, text=text))
            if agent.report:
                text = abridged(agent.report, 3000)
                parts.append(translate(language, "Last report of {name}: {text}", name=agent.name, text=text))
        with suppress(PerpetuumError):
            repository = Repository.open(Path(record.folder), project)
            status = repository.git("-c", "color.status=false", "status", "-s")
            parts.append(f"$ git status --short\n{abridged(readable(status), 3000)}")
    receipt = run_folder(project, record.id) / "receipt.json"
    parts.append(translate(language, "The whole record: {path}", path=receipt))
    return noted(story, Section.PROGRESS, "\n\n".join(parts), language=language)


def _count_failures(project: Project, record: RunRecord) -> int:
    if record.outcome in SUCCESSES:
        failed = {stint.client for agent in record.agents for stint in agent.stints if stint.ended_by}
        worked = {agent.client for agent in record.agents} - failed
        faults = [f"{client}-{cause}" for client in worked for cause in Cause]
        with suppress(Refused):
            alarms.clear_alarms(project, [alarms.FAILURES, alarms.WORKSPACE, *faults])
        return 0
    state = read_state(project)
    # Runs that fail side by side, as at a reboot, have most likely met one fault.
    counted = record.slot and state.failures and state.failed_at and record.started_at < state.failed_at
    failures = state.failures + bool(record.outcome and record.outcome.is_failure and not counted)
    # A blocked run has raised its own escalation, which says more.
    if gate.backoff(failures) and record.outcome in (Outcome.FAILED, Outcome.INTERRUPTED):
        language = project.language()
        problem = translate(language, _FAILURES, count=failures)
        fix = translate(language, _FIX, project=project.id, path=run_folder(project, record.id))
        alarms.raise_alarm(project, Problem(problem, fix, key=alarms.FAILURES, evidence=record.summary))
    return failures


def _status(project: Project) -> Literal["idle", "waiting_human", "control_blocked"]:
    with suppress(Refused):
        if kinds := {item.kind for item in open_items(project)}:
            return "control_blocked" if ItemKind.ESCALATION in kinds else "waiting_human"
    return "idle"
