"""What set-up says: the brief for the agent, and the summary for the person."""

import hashlib
import os
import re
import shlex
import shutil
from datetime import datetime
from pathlib import Path
from textwrap import indent

from perpetuum.agents.clients.program import is_repository
from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.commands.setup.adding import other_clients
from perpetuum.commands.setup.draft import Draft
from perpetuum.formats.durations import describe_duration
from perpetuum.formats.front_matter import split_document
from perpetuum.formats.markdown import printable
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.records import describe_tokens
from perpetuum.harness.schedule import Schedule, read_schedule
from perpetuum.harness.stories.store import load_backlog
from perpetuum.harness.stories.story import Status, Story
from perpetuum.harness.team.allow import Allow
from perpetuum.harness.team.settings import Permissions, Supervision, Team
from perpetuum.i18n import typed
from perpetuum.run.spending.budgets import RUNS_WITHOUT_BUDGET
from perpetuum.work.workspaces import kind_for

_LANGUAGES = {"en": "English", "zh": "Chinese"}
PERMISSIONS = {
    Permissions.CONFINED: "confined; the rest of your home, and all hosts but those allowed, are closed",
    Permissions.GUARDED: "guarded; they still run shell commands without asking",
    Permissions.FULL: "FULL: no sandbox and no permission rules",
}
# The figures are those of tests/benchmarks/supervision.py.
_SUPERVISIONS = {
    Supervision.FULL: "supervisors steer every step; a test Story took 26 model requests",
    Supervision.LEAN: "supervisors start only when there is something to judge; the test Story took 7",
}


def facts(draft: Draft) -> str:
    project = draft.project
    folder = project.config().path
    lines = [
        f"Project folder: {folder}",
        f"DRAFT: {draft.folder}",
        f"ID: {project.id}",
        f"Files to fill in: {project.folder}",
        f"If the command perpetuum is not found: {draft.skill / 'scripts/perpetuum'}",
    ]
    if draft.why_not_confined:
        lines.append(f"`permissions: confined` does not work here yet: {draft.why_not_confined}")
    if others := other_clients(draft.home, project.config().client):
        lines.append(f"Also installed, so propose `fallback`: {', '.join(others)}")
    if program := shutil.which("memsearch"):
        search = f'{shlex.quote(program)} search "QUERY" --json-output --collection {_collection(folder)}'
        lines.append(
            f"MemSearch holds its history: {search} (if that collection is missing, search without it)"
        )
    return "\n".join(lines)


def brief(draft: Draft) -> str:
    """The first message of the conversation."""
    language = _LANGUAGES[draft.project.team().language]
    return (
        f"Help me set up this project for perpetuum. Read {draft.skill}/SKILL.md, then follow "
        f"{draft.skill}/references/setup.md. `perpetuum setup` started you. "
        f"Speak {language} unless I write in another language.\n\n{facts(draft)}"
    )


def summary(draft: Draft, now: datetime) -> str:
    """All that the yes is to, and every command that code will run because of it."""
    project = draft.project
    config, team, schedule = project.config(), project.team(), read_schedule(project)
    clients = [CLIENTS[config.client].title]
    clients += [f"{role}: {CLIENTS[own.client].title}" for role, own in team.agents.items() if own.client]
    stories = [story for story in load_backlog(project).stories if story.status is not Status.CANCELLED]
    checkout = [f"gets your {name}" for name in team.copy]
    checkout += [f"runs {command}" for command in team.prepare or ()]
    destination = Project(draft.home, project.id).folder
    parts = {
        "Project": f"{config.name} ({project.id}), in {config.path}",
        "Goal": _prose(project.goal()),
        "Team": _team_prose(project),
        "First Stories": "\n".join(map(_story, stories)) or "none: an Explorer will propose some",
        "Checks": "\n".join(team.checks) or "none: a Validator's word alone makes a Story done",
        "Metrics": "\n".join(
            f"{name}, {metric.better} is better{', guarded' * metric.guard}: {metric.command}"
            for name, metric in team.metrics.items()
        ),
        "Each fresh checkout": "\n".join(checkout),
        "Agents": "; ".join(clients)
        + f"\nwrite to you in {_LANGUAGES[team.language]}"
        + f"\nwork {kind_for(team).description}\npermissions: {PERMISSIONS[team.permissions]}"
        + ("" if team.delegate == "builtin" else f"\nstarted through {team.delegate}"),
        "At a usage limit": _fallback(team),
        "Open to them": _allowed(team.allow) if team.confined else "",
        "Why not confined": "" if team.confined else draft.why_not_confined,
        "Supervision": _supervision(team.supervision),
        "Schedule": _schedule(schedule, now),
        "Budget": describe_budget(schedule),
        "A yes": f"creates {destination}, runs the checks once, and starts the timers",
    }
    whole = "\n\n".join(f"{title}\n{indent(text, '  ')}" for title, text in parts.items() if text)
    # A carriage return would let one text overwrite another on the screen.
    return printable(whole.replace("\r", "\n"))


def _allowed(allow: Allow) -> str:
    lists = {"to read": allow.read, "to write": allow.write, "hosts": allow.hosts, "variables": allow.env}
    lines = [f"{title}: {', '.join(entries)}" for title, entries in lists.items() if entries]
    lines += [f"ports of this machine: {', '.join(map(str, allow.ports))}"] if allow.ports else []
    lines += [f"on macOS: {', '.join(allow.macos)}"] if allow.macos else []
    lines += ["the GPU"] if allow.gpu else []
    return "\n".join([*lines, "after your yes, the checks run once with the network open, to propose hosts"])


def _story(story: Story) -> str:
    lines = [story.summary, *(f"check: {check}" for check in story.checks)]
    lines += [f"after {', '.join(story.depends_on)}"] if story.depends_on else []
    target = "" if story.target is None else f", to {story.target}"
    lines += [f"improves: {story.improve}{target}"] if story.improve else []
    lines += [f"repeats: {story.repeat}"] if story.repeat else []
    details = indent("\n".join(lines), "    ")
    return f"{story.id} {story.priority} {story.status}: {story.title}\n{details}".rstrip()


def _supervision(chosen: Supervision) -> str:
    return "\n".join(
        f"{each}{' (chosen)' if each is chosen else ' (or set this in team.md)'}: {words}"
        for each, words in _SUPERVISIONS.items()
    )


def _schedule(schedule: Schedule, now: datetime) -> str:
    ticks = schedule.next_runs(now, 1 if schedule.is_frequent else 3)
    coming = ", ".join(f"{tick:%a %d %b %H:%M}" for tick in ticks)
    return (
        f"{schedule.in_words()}\n"
        + (f"next: {'now, ' if schedule.force_run else ''}{coming}" if schedule.active else "switched off")
        + f"\na missed run may start up to {describe_duration(schedule.catch_up)} late"
        + (f"\na run that is still going at {schedule.stop_by:%H:%M} is closed" if schedule.stop_by else "")
    )


def describe_budget(schedule: Schedule) -> str:
    runs, tokens = schedule.max_runs_per_day, schedule.max_tokens_per_day
    limits = [] if runs is None else [f"{runs} run{'s' * (runs != 1)}"]
    limits += [] if tokens is None else [f"{describe_tokens(tokens)} tokens"]
    limits += [] if schedule.max_cost_per_day is None else [f"${schedule.max_cost_per_day:.2f}"]
    if not limits:
        return f"NONE: unless activation.yaml has one, it stops after {RUNS_WITHOUT_BUDGET} runs a day"
    counted = f", counted from {schedule.day_starts:%H:%M}" if schedule.day_starts else ""
    return f"at most {' and '.join(limits)} a day{counted}"


def _team_prose(project: Project) -> str:
    text = project.read(project.team_path, missing="")
    document = split_document(project.team_path, text)
    return _prose(document.body if document else text)


def _prose(text: str) -> str:
    """Without its title. Comments stay, since agents read them too, unless there is nothing else."""
    text = re.sub(rf"\A\s*# (Goal|Team|{typed.TITLES})\n", "", text).strip()
    return "" if re.fullmatch(r"<!--[^\n>]*-->", text) else text


def _collection(folder: Path) -> str:
    """MemSearch's plugins keep one collection for each repository, and name it from the path."""
    root = next((above for above in (folder, *folder.parents) if is_repository(above)), folder)
    root = Path(os.environ.get("MEMSEARCH_DIR") or root).resolve()
    name = re.sub(r"[^a-z0-9]+", "_", root.name.lower()).strip("_")[:40]
    return f"ms_{name}_{hashlib.sha256(bytes(root)).hexdigest()[:8]}"


def _fallback(team: Team) -> str:
    lists = {"agents go on with": team.fallback}
    lists |= {f"{role} goes on with": own.fallback or () for role, own in team.agents.items()}
    return "\n".join(
        f"{who} {', then '.join(map(str, entries))}" for who, entries in lists.items() if entries
    )
