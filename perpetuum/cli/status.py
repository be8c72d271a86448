"""`status`."""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from perpetuum.cli.output import print_json
from perpetuum.cli.parsing.options import arg, json_flag
from perpetuum.cli.speech import LANGUAGE, named, padded, spoken
from perpetuum.formats.amounts import describe_cost, describe_dollars
from perpetuum.formats.durations import describe_duration
from perpetuum.formats.markdown import one_line
from perpetuum.formats.text import clipped
from perpetuum.harness.home import Home
from perpetuum.harness.runtime.counts import NO_MODEL
from perpetuum.harness.runtime.records import AgentRecord, RunRecord, describe_tokens
from perpetuum.harness.schedule import read_schedule
from perpetuum.health.pending import Pending, Timers
from perpetuum.health.status import HomeStatus, ProjectStatus, overview
from perpetuum.run.gate import ProjectState

_MOST_NEEDS = 5
_FIRST_STEP = """No projects yet in {home}.

  perpetuum demo          watch a whole run, with no login and at no cost
  perpetuum setup PATH    set up your own project, in a conversation"""
_TIMERS = {
    Timers.ABSENT: "No timers are installed, so no run starts by itself. Run `perpetuum install-units`.",
    Timers.STOPPED: "The timers are stopped, so no run starts by itself. Run `perpetuum start`.",
}


@arg("project", metavar="PROJECT", nargs="?", help="only this project")
@json_flag
def status(project: str | None, *, json: bool = False) -> None:
    """Show what waits for you, what runs, what is next, and what was skipped and why.

    Example:
      perpetuum status
      perpetuum status shop --json
    """
    home, now = Home.current(), datetime.now(UTC)
    seen = overview(home, home.projects(only=project), now)
    if json:
        print_json(seen)
        return
    blocks = [_needs(seen.pending)] if seen.pending else []
    blocks += ["\n".join(_project(_worded(home, each), now)) for each in seen.projects]
    blocks.append("\n".join(_shared(seen, now)))
    last = _TIMERS.get(seen.timers, "") if seen.projects else _FIRST_STEP.format(home=home.path)
    blocks.append(spoken(last))
    print("\n\n".join(filter(None, blocks)))


def _needs(needs: Sequence[Pending]) -> str:
    heading = _bold(spoken(f"Waiting for you: {len(needs)}"))
    lines = [heading + spoken(" (`perpetuum pending` says what to do)")]
    for need in needs[:_MOST_NEEDS]:
        label = f"{named(need.kind)} {need.id}: " if need.item else ""
        lines.append(f"  {need.project + ': ' if need.project else ''}{label}{_short(spoken(need.title))}")
    if len(needs) > _MOST_NEEDS:
        lines.append(spoken(f"  and {len(needs) - _MOST_NEEDS} more"))
    return "\n".join(lines)


def _worded(home: Home, project: ProjectStatus) -> ProjectStatus:
    if LANGUAGE.get() == "en" or not project.schedule:
        return project
    return replace(project, schedule=read_schedule(home.project(project.id)).in_words(LANGUAGE.get()))


def _project(project: ProjectStatus, now: datetime) -> Iterator[str]:
    def when(moment: datetime) -> str:
        form = "%a %d %b %H:%M" if LANGUAGE.get() == "en" else "%Y-%m-%d %H:%M"
        return f"{moment.astimezone(ZoneInfo(project.timezone)).strftime(form)}, {_relative(moment, now)}"

    run, last, skip = project.run, project.last_run, project.last_skip
    if run:
        filled = spoken(f", {len(project.runs)} of {project.parallel} runs") if run.slot else ""
        yield spoken(f"{_bold(project.id)}: running for {_length(now - run.started_at)}{filled}")
        for each in sorted(project.runs, key=lambda each: each.slot or 0):
            yield from _run(each, now)
    else:
        why = f" ({spoken(project.reason)})" if project.reason else ""
        yield f"{_bold(project.id)}: {named(project.state)}{why}"
    if project.state is ProjectState.BROKEN:
        yield from (_row("cause", one_line(problem)) for problem in project.problems[:1])
    if project.next_run:
        yield _row("next", when(project.next_run))
    if project.schedule:
        stop = spoken(f", stop by {project.stop_by}") if project.stop_by else ""
        yield _row("schedule", project.schedule + stop)
    superseded = run or (skip and last and last.started_at > skip.time)
    if skip and not superseded and project.state is not ProjectState.DEFERRED:
        yield _row("skipped", f"{when(skip.time)}: {one_line(skip.reason)}")
    if last:
        ending = named(str(last.outcome).replace("_", " "))
        outcome = f"{_story(last)}{ending}, {describe_tokens(last.tokens)} tokens"
        yield _row("last run", f"{when(last.ended_at or last.started_at)}: {outcome}")
        yield from [_row("", _short(spoken(last.summary)))] if last.summary else []
    if project.delivery:
        yield _row("delivery", one_line(project.delivery.headline))
    if count := project.to_review:
        stories = "1 finished Story" if count == 1 else f"{count} finished Stories"
        yield _row("review", f"{stories}: perpetuum review {project.id}")
    for job in project.jobs:
        yield _row("job", f"{job.story}: {one_line(job.summary)}")
        yield from [_row("", f"> {_short(job.last_line)}")] if job.last_line else []
    for pull in project.pull_requests:
        yield _row("PR", f"{pull.story}: {pull.in_words(LANGUAGE.get())} {pull.url}".rstrip())
    if project.schedule:
        most = project.max_runs_per_day
        runs = f"{project.runs_today}" + ("" if most is None else _of(most))
        tokens = _tokens(project.tokens_today, project.max_tokens_per_day)
        is_one = (project.runs_today if most is None else most) == 1 and project.runs_today <= 1
        counted = spoken(f"{runs} run{'s' * (not is_one)}")
        yield _row("today", f"{counted}, {tokens}")
    if project.cost_usd_today or project.unpriced or project.max_cost_per_day is not None:
        unpriced = ", ".join(one_line(model) for model in project.unpriced if model != NO_MODEL)
        cost = _cost(project.cost_usd_today, project.max_cost_per_day, project.known_cost_usd_today)
        lacking = spoken(f": no price for {unpriced}") if unpriced else ""
        yield _row("cost", spoken(f"{cost} today") + lacking)


def _run(run: RunRecord, now: datetime) -> Iterator[str]:
    rejected = sum(not verdict.accepted and not verdict.collided_with for verdict in run.verdicts)
    rounds = f", after {rejected} rejection{'s' * (rejected != 1)}" if rejected else ""
    age = f" ({describe_duration(now - run.started_at)})" if run.slot else ""
    yield _row(f"slot {run.slot}" if run.slot else "now", f"{_story(run)}{named(run.phase)}{rounds}{age}")
    yield from (_row("", line) for line in _tree(run.agents))


def _shared(seen: HomeStatus, now: datetime) -> Iterator[str]:
    rows = []
    if limits := seen.limits:
        rows.append(_row("today", _tokens(limits.tokens_today, limits.max_tokens_per_day)))
        cost = _cost(limits.cost_usd_today, limits.max_cost_per_day, limits.known_cost_usd_today)
        rows.append(_row("cost", f"{cost} today"))
        if limits.max_concurrent_runs is not None:
            rows.append(_row("at once", f"at most {limits.max_concurrent_runs}"))
    kept = f"; {limits.leave_quota:g}% is kept for you" if limits and limits.leave_quota else ""
    for quota in seen.quota:
        left = f"{quota.client} has {quota.left_percent:g}% of its {quota.window} window left"
        rows.append(_row("quota", f"{left}, which resets {_relative(quota.resets_at, now)}{kept}"))
    if kept and not seen.quota:
        rows.append(_row("quota", f"no client has reported any{kept}"))
    yield from [_bold(spoken("All projects")), *rows] if rows else []
    if any(project.known_cost_usd_today for project in seen.projects):
        yield spoken("Costs are at API list prices, which a subscriber is not billed. See `perpetuum usage`.")


def _relative(moment: datetime, now: datetime) -> str:
    gap = _length(abs(moment - now))
    return spoken(f"in {gap}" if moment > now else f"{gap} ago")


def _length(length: timedelta) -> str:
    units = {"s": spoken("s"), "min": spoken("min"), "h": spoken("h"), "days": spoken("days")}
    return re.sub("[a-z]+", lambda unit: units[unit[0]], describe_duration(length))


def _tree(agents: Sequence[AgentRecord], parent: str | None = None, depth: int = 0) -> Iterator[str]:
    for agent in (agent for agent in agents if agent.parent == parent):
        name = "  " * depth + agent.name + (f" (task {one_line(agent.task)})" if agent.task else "")
        tokens = spoken(f"{describe_tokens(agent.tokens)} tokens")
        yield f"{name:<28} {agent.clients:<7} {padded(named(agent.state), 9)} {tokens:>14}"
        yield from _tree(agents, agent.name, depth + 1)


def _tokens(spent: int | None, most: int | None) -> str:
    return describe_tokens(spent) + ("" if most is None else _of(describe_tokens(most))) + " tokens"


def _cost(spent: float | None, most: float | None, known: float) -> str:
    words = describe_cost(spent, known, LANGUAGE.get())
    return words + ("" if most is None else _of(describe_dollars(most)))


def _of(most: object) -> str:
    return f" of {most}" if LANGUAGE.get() == "en" else f"/{most}"


def _story(run: RunRecord) -> str:
    return f'{run.story} "{_short(run.story_title)}": ' if run.story else ""


def _row(label: str, text: str) -> str:
    return f"  {padded(spoken(label), 9)} {spoken(text) if label else text}"


def _short(text: str) -> str:
    return clipped(one_line(text), 160)


def _bold(text: str) -> str:
    return f"\x1b[1m{text}\x1b[0m" if sys.stdout.isatty() else text
