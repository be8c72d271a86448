"""Showing a live run to the outside: run.json, state.json, the account and the service's status line."""

import os
from dataclasses import replace
from datetime import UTC, datetime

from perpetuum.agents.crew import Crew
from perpetuum.agents.processes import identify
from perpetuum.formats.text import abridged
from perpetuum.harness.runtime.log import say
from perpetuum.harness.runtime.records import AgentRecord, RunRecord, write_run
from perpetuum.harness.runtime.stages import AgentState
from perpetuum.harness.runtime.state import add_run, log_event, update_state
from perpetuum.roles import Role
from perpetuum.run.keeper.context import RunContext
from perpetuum.run.keeper.effect_runner import EffectRunner
from perpetuum.run.keeper.meter import Meter
from perpetuum.run.rules.state import Agent, Run
from perpetuum.timers.status import notify_status

_TEXT_SIZE = 20_000


class Recorder:
    def __init__(self, context: RunContext, crew: Crew, meter: Meter, runner: EffectRunner) -> None:
        self._context, self._crew, self._meter, self._runner = context, crew, meter, runner
        keeper, folder = identify(os.getpid()), str(context.config.path)
        self._shown = RunRecord(
            context.id,
            context.started_at,
            context.trigger,
            keeper,
            context.socket,
            folder=folder,
            slot=context.slot,
        )

    def begin(self) -> None:
        """Before any process starts, so that a later activation can find them all."""
        context = self._context
        write_run(context.project, self._shown)
        add_run(context.project, context.id)
        log_event(context.project, "run_started", run=context.id, trigger=context.trigger)
        first = context.lineup.available(Role.PROJECT_SUPERVISOR)
        client = first.client if first else context.config.client
        what = "a lean run" if context.lean else f"the Project Supervisor ({client})"
        say(context.project, f"{context.trigger}: starting {what}")

    def show(self, run: Run) -> None:
        before, record = self._shown, self.record(run)
        if record == before:
            return
        self._shown, project = record, self._context.project
        write_run(project, record)
        if (record.story, record.phase, record.living) == (before.story, before.phase, before.living):
            return
        update_state(
            project,
            current_story=record.story,
            story_phase=record.phase if record.story else None,
            active_sessions=record.living,
            last_activity_at=datetime.now(UTC),
        )
        notify_status(f"{record.headline} ({', '.join(record.living)})")
        if (record.story, record.phase) != (before.story, before.phase):
            say(project, record.headline)

    def record(self, run: Run) -> RunRecord:
        agents = tuple(self._agent(run, agent) for agent in run.agents if not agent.vacant)
        record = replace(self._shown, phase=run.phase, agents=agents, tokens=self._meter.total)
        if not (work := self._runner.work):
            return record
        story, verdicts = work.story, tuple(work.verdicts)
        return replace(
            record, story=story.id, story_title=story.title, folder=str(work.folder), verdicts=verdicts
        )

    def _agent(self, run: Run, agent: Agent) -> AgentRecord:
        lineup = self._context.lineup
        choice, stints = lineup.choice_of(agent), tuple(lineup.stints.get(agent.name, ()))
        return AgentRecord(
            name=agent.name,
            role=agent.role,
            client=choice.client,
            model=stints[-1].model if stints else choice.model.name,
            stints=stints,
            parent=_shown_parent(run, agent),
            story=agent.story,
            task=agent.task,
            state=_state(agent),
            brief=abridged(agent.brief, _TEXT_SIZE),
            report=abridged(agent.report, _TEXT_SIZE),
            tokens=self._meter.of(agent.name),
            process=self._crew.process(agent.name),
        )


def _shown_parent(run: Run, agent: Agent) -> str | None:
    """A vacant seat is no agent, so its children hang from the next one above it."""
    parent = run.find(agent.parent)
    return _shown_parent(run, parent) if parent and parent.vacant else agent.parent


def _state(agent: Agent) -> AgentState:
    if not agent.alive:
        return AgentState.ENDED
    if agent.busy or agent.sent:
        return AgentState.WORKING
    if agent.reported:
        return AgentState.REPORTED
    return AgentState.STOPPED if agent.stopped else AgentState.WAITING
