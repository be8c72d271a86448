"""Clearing away what a dead keeper left. The caller holds the run lock."""

import shutil
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from perpetuum.agents.own_places import remove_temp_folder
from perpetuum.agents.processes import is_alive, sweep
from perpetuum.agents.strays import left_behind
from perpetuum.agents.tmux import Tmux, socket_name
from perpetuum.agents.traces import spent_by
from perpetuum.errors import Failed
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.charges import charges_since
from perpetuum.harness.runtime.counts import beyond, summed
from perpetuum.harness.runtime.quota import note_quota
from perpetuum.harness.runtime.records import RunRecord, read_run, run_folder
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.harness.runtime.state import read_state, update_state, without_run
from perpetuum.harness.runtime.usage import Tokens, spend
from perpetuum.problem import Problem
from perpetuum.run import alarms
from perpetuum.run.closing import conclude
from perpetuum.run.jobs.strays import tell_of_strays
from perpetuum.run.opening import is_escalated
from perpetuum.run.rules.state import TOP
from perpetuum.run.spending.budgets import Budgets

_PROBES_BEFORE_ALARM = 3
_STOPPED = "stopped"


def clear_dead_runs(project: Project) -> str | None:
    """Return None once the way is clear, or else why a run was left alone."""
    return next(filter(None, (clear_dead_run(project, run) for run in read_state(project).runs)), None)


def note_stop(project: Project, run: str) -> None:
    """Record that a run's keeper is about to be killed at the human's wish, which is no failure."""
    with suppress(OSError):
        (run_folder(project, run) / _STOPPED).touch()


def clear_dead_run(project: Project, run: str) -> str | None:
    """Return None once it is cleared away, or else why it was left alone."""
    state, record = read_state(project), read_run(project, run)
    socket = socket_name(project.home, project.id, record.slot if record else None)
    living = record.living if record else ()
    try:
        # Under lean supervision, a run may have no Project Supervisor.
        staffed = Tmux(socket).has_session(living[0] if living else TOP)
    except Failed as error:
        return _unknown(project, state.probe_failures + 1, error)
    if record and not record.outcome and is_alive(record.keeper):
        # Its lock file was deleted from under it.
        return "a run is alive" if staffed else "a run is starting or closing"
    if record:
        clients = {agent.name: (agent.process.pid, False) for agent in record.agents if agent.process}
        tell_of_strays(project, record.story, left_behind(run_folder(project, run), clients))
    sweep(socket, run_folder(project, run))
    remove_temp_folder(run_folder(project, run))
    if record is None:
        with project.changing():
            update_state(project, probe_failures=0, **without_run(project, run))
        return None
    if not record.outcome:
        last_seen = datetime.fromtimestamp((run_folder(project, record.id) / "run.json").stat().st_mtime, UTC)
        record = _with_last_spending(project, record, last_seen)
        stopped = (run_folder(project, run) / _STOPPED).exists()
        outcome = Outcome.STOPPED if stopped else Outcome.INTERRUPTED
        summary = "it was told to stop" if stopped else "its keeper died"
        record = replace(record, outcome=outcome, summary=summary, ended_at=last_seen)
    conclude(project, record)
    alarms.notify_human(project)
    return None


def _with_last_spending(project: Project, record: RunRecord, last_seen: datetime) -> RunRecord:
    """Charge what the agents spent beyond the keeper's last count. Done twice, it charges nothing more."""
    now, folder = datetime.now(UTC), run_folder(project, record.id)
    budgets, agents = Budgets.leniently(project), []
    charges = [charge for charge in charges_since(project, record.started_at) if charge.run == record.id]
    for agent in record.agents:
        spent = spent_by(folder, agent.name, agent.client)
        charged = summed((each.model, each.counts) for each in charges if each.agent == agent.name)
        # A run of the first release has tokens and no charges, so what is new cannot be told.
        new = beyond(spent.counts or {}, charged) if charged or not agent.tokens else {}
        if new:
            budgets.charge(record.id, agent, new, last_seen)
        if spent.counts is None and agent.tokens is not None:
            spend(project, budgets.today(last_seen), tokens=Tokens(unknown=True), story=agent.story)
        if spent.quota:
            note_quota(project.home, agent.client, spent.quota, now)
        tokens = sum(counts.tokens for counts in (*charged.values(), *new.values()))
        unknown = spent.counts is None or agent.tokens is None
        agents.append(replace(agent, tokens=None if unknown else max(tokens, agent.tokens or 0)))
    total = sum((Tokens(agent.tokens or 0, agent.tokens is None) for agent in agents), Tokens()).total
    return replace(record, agents=tuple(agents), tokens=total) if agents else record


def _unknown(project: Project, failures: int, error: Failed) -> str:
    """A probe that fails never means dead."""
    update_state(project, probe_failures=failures)
    problem = f"it is unknown whether the last run is alive, so nothing was removed: {error}"
    if failures >= _PROBES_BEFORE_ALARM and not is_escalated(project, "probe"):
        alarms.raise_alarm(project, Problem(problem, "Run `perpetuum doctor`.", key="probe"))
        alarms.notify_human(project)
    if not shutil.which("tmux"):
        raise Failed(problem)
    return problem
