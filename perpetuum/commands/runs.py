"""Starting, watching and ending a project's run."""

import os
import signal
import time
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from datetime import UTC, datetime
from itertools import chain

from perpetuum.agents.environment import agent_environment
from perpetuum.agents.processes import is_alive
from perpetuum.agents.tmux import Tmux
from perpetuum.errors import Failed, Refused
from perpetuum.files import read_tail
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.records import ProcessId, RunRecord, run_folder
from perpetuum.harness.runtime.stages import AgentState
from perpetuum.harness.runtime.state import read_state, update_state
from perpetuum.harness.schedule import edit_schedule, read_schedule, withdraw_run_request
from perpetuum.harness.stories.store import load_story
from perpetuum.i18n import translate
from perpetuum.run import slots
from perpetuum.run.activation import run_lock
from perpetuum.run.forecast import end_of_night, unfit
from perpetuum.run.gate import lasting_holds
from perpetuum.run.liveness import live_run, live_runs
from perpetuum.run.spending.budgets import Budgets
from perpetuum.secrecy.known import mask_secrets
from perpetuum.timers import current_manager

_GRACE_SECONDS = 7
_PATIENCE_SECONDS = 30


def run_now(project: Project) -> str:
    follow = f"Follow it with `perpetuum logs {project.id} -f`."
    if (runs := live_runs(project)) and not has_room(project, runs):
        return f"A run of {project.id} is under way already. {follow}"
    cautions = run_cautions(project)
    _require_ready(project)
    edit_schedule(project, force_run=True)
    free = _has_slot(project)
    slots.start_activation(project)
    start = f"A run of {project.id} is starting." if free else f"A run of {project.id} starts in its turn."
    return " ".join([*cautions, start, follow])


def run_cautions(project: Project, language: str = "en") -> list[str]:
    """Return what a person should know before asking for a run. Refused if none can start."""
    schedule, now = read_schedule(project), datetime.now(UTC)
    if hold := next(chain(lasting_holds(project, schedule, now), unfit(project)), None):
        raise Refused(f"No run of {project.id} can start: {hold.reason}.")
    spent = [budget.remark(language) for budget in Budgets.of(project, schedule).spent(now)]
    found = [translate(language, "This goes beyond a budget: {cause}.", cause=cause) for cause in spent]
    if _has_slot(project):
        return found
    if other := slots.occupant(project.home, slots.Waiter.of(project)):
        return [
            *found,
            translate(language, "It must wait, since {project} works in the same folder.", project=other),
        ]
    return [*found, translate(language, "It must wait, since max_concurrent_runs is reached.")]


def withdraw_run(project: Project) -> bool:
    """Cancel a run that is requested or waits for its turn. False if there was none."""
    return withdraw_run_request(project) | slots.withdraw(project)


def stop_for_the_night(project: Project) -> datetime | None:
    """Have the ticks that follow closely start nothing. Returns until when, or None if there are none."""
    if until := end_of_night(project, datetime.now(UTC)):
        update_state(project, stopped_until=until)
    return until


def has_room(project: Project, runs: Sequence[RunRecord]) -> bool:
    """Return whether a request would start a further run beside these live ones."""
    from perpetuum.work.unmerged import workable_backlog

    free = all(run.slot for run in runs) and len(runs) < project.team().parallel
    return free and bool(workable_backlog(project).runnable)


def stop_run(project: Project) -> bool:
    """End every run, and any that is about to start, and keep their work. False if there was none."""
    from perpetuum.run.recovery import clear_dead_runs

    ended = withdraw_run(project)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    # An activation that is still deciding holds the lock, but has no keeper to signal yet.
    while time.monotonic() < deadline:
        if records := live_runs(project):
            _end_keepers(project, records)
            ended = True
        with run_lock(project) as held:
            if held is not None and (obstacle := clear_dead_runs(project)):
                raise Failed(f"The run of {project.id} was not cleared away: {obstacle}")
        if held is not None:
            slots.call_next(project.home)
            return ended
        time.sleep(0.1)
    raise Failed(f"A process of {project.id} goes on. End the one that holds {project.runtime / 'run.lock'}.")


def stop_story(project: Project, id: str) -> bool:
    """End the run that serves a Story, and no other. False if there was none."""
    from perpetuum.run.recovery import clear_dead_runs

    if not (record := live_run(project, load_story(project, id).id)):
        return False
    _end_keepers(project, [record])
    deadline = time.monotonic() + _PATIENCE_SECONDS
    # A keeper that had to be killed is cleared away by its dispatcher, or else by us.
    while record.id in read_state(project).runs:
        with run_lock(project) as held:
            obstacle = None if held is None else clear_dead_runs(project)
        if obstacle or time.monotonic() > deadline:
            raise Failed(f"The run of {record.story} was not cleared away: {obstacle or 'time is up'}.")
        time.sleep(0.1)
    slots.call_next(project.home)
    return True


def agent_screen(project: Project, record: RunRecord, name: str) -> str:
    """A living agent's terminal, or else its last screen."""
    if not record.outcome and name in record.living:
        with suppress(Failed):
            return mask_secrets(project, Tmux(record.socket).screen(name))
    saved = run_folder(project, record.id) / "agents" / name / "screen.txt"
    return read_tail(saved).decode(errors="replace")


def attach_command(project: Project, name: str | None, writable: bool, story: str | None = None) -> list[str]:
    """Without a name, the agent that is at work. Of several runs, `story` names one."""
    runs = live_runs(project)
    served = ", ".join(run.story for run in runs if run.story) or "none yet"
    if story and runs and not (runs := [run for run in runs if (run.story or "").lower() == story.lower()]):
        raise Refused(f"No run of {project.id} serves {story}. The Stories at work: {served}.")
    if len(runs) > 1:
        raise Refused(f"{project.id} has {len(runs)} runs. Name one with --story: {served}.")
    if not (record := next(iter(runs), None)):
        raise Refused(
            f"No run of {project.id} is alive. Start one with `perpetuum project run {project.id}`."
        )
    living = (agent for agent in record.agents if agent.name in record.living)
    matches = [agent for agent in living if name in (None, agent.name, agent.role)]
    if not matches:
        raise Refused(f"No such agent is alive. Alive: {', '.join(record.living) or 'none'}.")
    chosen = ([agent for agent in matches if agent.state == AgentState.WORKING] or matches)[-1]
    return Tmux(record.socket).attach_command(chosen.name, writable)


def _require_ready(project: Project) -> None:
    """Refuse what the run would only escalate, out of the sight of whoever asked for it."""
    from perpetuum.health.doctor.machine import timer_environment
    from perpetuum.run.requirements import start_problems
    from perpetuum.work.workspaces import kind_for

    home, team, manager = project.home, project.team(), current_manager(project.home)
    has_unit = manager and manager.installed()
    environment = timer_environment(home, manager) if has_unit else agent_environment(home.environment())
    # Codex asks for trust only once the repository is there.
    is_lacking = kind_for(team).has_worktree and not project.private_folder.exists()
    with run_lock(project) if is_lacking else nullcontext() as held:
        if found := start_problems(project, team, environment, provide=held is not None):
            raise Refused(f"No run of {project.id} can start: {found[0]}")


def _has_slot(project: Project) -> bool:
    return slots.has_turn(project) and not slots.occupant(project.home, slots.Waiter.of(project))


def _end_keepers(project: Project, records: list[RunRecord]) -> None:
    from perpetuum.run.recovery import note_stop

    for record in records:
        note_stop(project, record.id)
    _signal([record.keeper for record in records], signal.SIGTERM, _GRACE_SECONDS)
    _signal([record.keeper for record in records], signal.SIGKILL, 1)


def _signal(processes: list[ProcessId], number: signal.Signals, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for process in filter(is_alive, processes):
        with suppress(ProcessLookupError):
            os.kill(process.pid, number)
    while any(map(is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.05)
