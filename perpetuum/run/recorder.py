"""Showing a live run to the outside: run.json, state.json, the account and the service's status line."""

import os
from dataclasses import replace
from datetime import UTC, datetime

from perpetuum.agents.crew import Crew
from perpetuum.agents.processes import identify
from perpetuum.agents.tmux import socket_name
from perpetuum.harness.records import AgentRecord, RunRecord, write_run
from perpetuum.harness.runtime import log_event, update_state
from perpetuum.run.account import say
from perpetuum.run.meter import Meter
from perpetuum.run.notices import first_line
from perpetuum.run.performer import Performer
from perpetuum.run.roles import Role
from perpetuum.run.scene import Scene
from perpetuum.run.state import Agent, Run
from perpetuum.run.wording import clipped
from perpetuum.timers.status import notify_status

_TEXT_SIZE = 20_000


class Recorder:
    def __init__(self, scene: Scene, crew: Crew, meter: Meter, performer: Performer) -> None:
        self._scene, self._crew, self._meter, self._performer = scene, crew, meter, performer
        project = scene.project
        socket, folder = socket_name(project.home, project.id), str(scene.config.path)
        self._shown = RunRecord(
            scene.id, scene.started_at, scene.trigger, identify(os.getpid()), socket, folder=folder
        )

    def begin(self) -> None:
        """Before any process starts, so that a later activation can find them all."""
        scene = self._scene
        write_run(scene.project, self._shown)
        update_state(scene.project, run=scene.id, status="working")
        log_event(scene.project, "run_started", run=scene.id, trigger=scene.trigger)
        client = scene.client(Role.PROJECT_SUPERVISOR)
        say(scene.project, f"{scene.trigger}: starting the Project Supervisor ({client})")

    def show(self, run: Run) -> None:
        before, record = self._shown, self.record(run)
        if record == before:
            return
        self._shown, project = record, self._scene.project
        write_run(project, record)
        if (record.story, record.phase, _living(record)) == (before.story, before.phase, _living(before)):
            return
        update_state(
            project,
            current_story=record.story,
            story_phase=record.phase if record.story else None,
            active_sessions=_living(record),
            last_activity_at=datetime.now(UTC),
        )
        story = f'{record.story} "{first_line(record.story_title, 80)}"' if record.story else "no Story yet"
        notify_status(f"{story}: {record.phase} ({', '.join(_living(record))})")
        if (record.story, record.phase) != (before.story, before.phase):
            say(project, f"{story}: {record.phase}")

    def record(self, run: Run) -> RunRecord:
        agents = tuple(self._agent(agent) for agent in run.agents)
        record = replace(self._shown, phase=run.phase, agents=agents, tokens=self._meter.total)
        if not (work := self._performer.work):
            return record
        story, verdicts = work.story, tuple(work.verdicts)
        return replace(
            record, story=story.id, story_title=story.title, folder=str(work.folder), verdicts=verdicts
        )

    def _agent(self, agent: Agent) -> AgentRecord:
        return AgentRecord(
            name=agent.name,
            role=agent.role,
            client=self._scene.client(agent.role),
            parent=agent.parent,
            story=agent.story,
            task=agent.task,
            state=_state(agent),
            brief=clipped(agent.brief, _TEXT_SIZE),
            report=clipped(agent.report, _TEXT_SIZE),
            tokens=self._meter.of(agent.name),
            process=self._crew.process(agent.name),
        )


def _state(agent: Agent) -> str:
    if not agent.alive:
        return "ended"
    if agent.busy or agent.sent:
        return "working"
    return "reported" if agent.reported else "stopped" if agent.stopped else "waiting"


def _living(record: RunRecord) -> tuple[str, ...]:
    return tuple(agent.name for agent in record.agents if agent.state != "ended")
