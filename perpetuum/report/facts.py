"""The facts of one project since its last report, gathered by code so that they need no model."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from perpetuum.agents.processes import is_alive
from perpetuum.errors import if_readable
from perpetuum.forge.pull_status import PullStatus, unsettled_pulls
from perpetuum.harness.desk.items import Item, ItemState
from perpetuum.harness.desk.store import read_items
from perpetuum.harness.home import Project
from perpetuum.harness.noticed import Note, read_noticed
from perpetuum.harness.runtime.charges import charges_since
from perpetuum.harness.runtime.records import RunRecord
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.harness.runtime.state import RuntimeState, read_state, uncleared_runs
from perpetuum.harness.runtime.usage import Tokens, read_limits, read_usage
from perpetuum.harness.schedule import Schedule, read_schedule
from perpetuum.harness.stories.attachments import HUMAN, attachments_of
from perpetuum.harness.stories.backlog import Backlog
from perpetuum.harness.stories.measurements import Measurement
from perpetuum.harness.stories.record import StoryRecord, read_record
from perpetuum.harness.stories.reviewing import unseen_stories
from perpetuum.harness.stories.store import load_backlog
from perpetuum.harness.stories.story import Section, Status, Story, section_text
from perpetuum.harness.stories.tries import read_search
from perpetuum.harness.ticks import due
from perpetuum.health.delivery import DeliveryProgress, delivery_progress
from perpetuum.health.pending import Pending
from perpetuum.health.spending import QuotaLeft, quota_left
from perpetuum.jobs.listing import ListedJob, listed_jobs
from perpetuum.report.events import Events, RepositoryNote, RunEnded, StoryDone, events_since
from perpetuum.run.forecast import forecast
from perpetuum.run.spending.budgets import Budgets, tokens_of
from perpetuum.run.spending.prices import UNKNOWN_COST, Cost
from perpetuum.work.unmerged import workable_backlog


@dataclass(frozen=True)
class Achievement:
    story: Story
    evidence: str
    checks: tuple[str, ...]
    record: StoryRecord | None = None
    attached: tuple[str, ...] = ()  # the paths of the agents' evidence


@dataclass(frozen=True)
class EarlyEnd:
    """Runs that ended early, all in the same way."""

    outcome: str
    summary: str
    count: int
    last: datetime


@dataclass(frozen=True)
class Spending:
    story: str | None  # None: choosing and planning, with no Story claimed
    title: str
    tokens: int | None  # None: unknown
    lifetime: int | None
    cost: Cost = UNKNOWN_COST  # at API list prices


@dataclass(frozen=True)
class _Run:
    id: str
    story: str | None
    tokens: int | None


@dataclass(frozen=True)
class Health:
    schedule: Schedule | None
    next_run: datetime | None
    repository_notes: tuple[RepositoryNote, ...]
    runs: tuple[tuple[str, int], ...]  # by outcome
    early_ends: tuple[EarlyEnd, ...]
    missed: int
    unanswered: int  # ticks for which the timer did not even call us
    last_skip: str
    abandoned: tuple[RunRecord, ...]  # their keepers are dead, and no activation has cleared them away
    backoff_until: datetime | None
    limits: tuple[tuple[str, datetime], ...]
    changed: tuple[str, ...]
    quota: tuple[QuotaLeft, ...] = ()
    held: str = ""  # why the ticks before the next run are skipped


@dataclass(frozen=True)
class Facts:
    project: str
    since: datetime
    until: datetime
    needs: tuple[Pending, ...]
    done: tuple[Achievement, ...]
    closed: tuple[Item, ...]
    unabsorbed: tuple[Item, ...]
    live: tuple[RunRecord, ...]
    in_flight: tuple[Story, ...]
    up_next: tuple[Story, ...]
    health: Health
    spending: tuple[Spending, ...]
    unseen: int = 0  # finished Stories that wait for review, from any day
    reworked: tuple[PullStatus, ...] = ()  # the pull requests that are back with the team
    jobs: tuple[ListedJob, ...] = ()  # those that are open, or have ended since
    noticed: tuple[Note, ...] = ()  # from any day, until the human has dealt with them
    delivery: DeliveryProgress | None = None
    searches: tuple[tuple[str, Measurement], ...] = ()  # how each open improving Story stands

    @property
    def tokens(self) -> int | None:
        return _sum(each.tokens for each in self.spending)

    @property
    def cost(self) -> Cost:
        return sum((each.cost for each in self.spending), Cost())

    @property
    def dormant(self) -> bool:
        """Paused, and with nothing new for an agent to read."""
        schedule = self.health.schedule
        asked = any(n.item and n.item.opened_at and n.item.opened_at >= self.since for n in self.needs)
        news = self.done or self.health.runs or self.live or self.health.abandoned or asked or self.jobs
        return schedule is not None and not schedule.active and not news


def gather(project: Project, needs: Sequence[Pending], since: datetime, now: datetime) -> Facts:
    """What cannot be read is left out here: `needs` names it."""
    events = if_readable(events_since, project, since) or Events()
    backlog = if_readable(load_backlog, project) or Backlog(())
    workable = if_readable(workable_backlog, project, backlog) or backlog
    items = if_readable(lambda: read_items(project)[0]) or []
    unfinished = [run for run in if_readable(uncleared_runs, project) or () if not run.outcome]
    live = tuple(run for run in unfinished if is_alive(run.keeper))
    abandoned = tuple(run for run in unfinished if run not in live)
    spent = [_Run(event.run, event.story, event.tokens) for event in events.ended]
    spent += [_Run(run.id, run.story, run.tokens) for run in unfinished]
    # Items carry their times to the minute.
    minute = since.replace(second=0, microsecond=0)
    done = _achievements(project, backlog, events, since)
    ids, language = [each.story.id for each in done], project.language()
    jobs = if_readable(listed_jobs, project, language, lambda job: not job.ended_at or job.ended_at >= since)
    return Facts(
        project=project.id,
        since=since,
        until=now,
        needs=tuple(needs),
        done=done,
        delivery=if_readable(delivery_progress, project, language, ids),
        closed=tuple(
            item for item in items if item.closed_at and item.closed_at >= minute and not item.stray
        ),
        unabsorbed=tuple(item for item in items if item.state is ItemState.ANSWERED),
        live=live,
        in_flight=tuple(s for s in backlog.stories if s.status in (Status.IN_PROGRESS, Status.WAITING)),
        up_next=tuple(workable.up_next),
        health=_health(project, events, now, abandoned, is_running=bool(live)),
        spending=_spending(project, backlog, spent, since),
        jobs=tuple(jobs or ()),
        noticed=tuple(if_readable(read_noticed, project) or ()),
        searches=tuple(_searches(project, backlog)),
        unseen=sum(1 for _ in unseen_stories(project)),
        reworked=tuple(p for p in if_readable(unsettled_pulls, project) or () if p.state == "reworking"),
    )


def _searches(project: Project, backlog: Backlog) -> Iterable[tuple[str, Measurement]]:
    for story in (story for story in backlog.stories if story.improve and story.status.is_open):
        if (search := if_readable(read_search, project, story.id)) and (figures := search.so_far):
            yield story.id, figures


def _achievements(
    project: Project, backlog: Backlog, events: Events, since: datetime
) -> tuple[Achievement, ...]:
    accepted = {event.story: event for event in events.done}
    found = []
    for story in sorted(backlog.stories, key=lambda story: story.finished_at):
        recent = story.finished_at >= since.replace(microsecond=0)
        if story.status is Status.DONE and (recent or story.id in accepted):
            event = accepted.get(story.id, StoryDone(story.id))
            evidence = event.evidence or section_text(story, Section.EVIDENCE)
            record = if_readable(read_record, project, story.id) if story.is_done_by_agents else None
            attached = tuple(str(each.path) for each in attachments_of(project, story) if each.by != HUMAN)
            found.append(Achievement(story, evidence, event.checks, record, attached))
    return tuple(found)


def _health(
    project: Project, events: Events, now: datetime, abandoned: tuple[RunRecord, ...], *, is_running: bool
) -> Health:
    state = if_readable(read_state, project) or RuntimeState()
    schedule = if_readable(read_schedule, project)
    ahead = if_readable(forecast, project, schedule, now, project.language()) if schedule else None
    awaited = schedule is not None and schedule.active and not is_running
    return Health(
        schedule=schedule,
        repository_notes=tuple(events.notes),
        next_run=ahead.next_run if ahead else None,
        held=ahead.holds[0].remark if ahead and ahead.holds else "",
        quota=if_readable(quota_left, project.home, now) or (),
        runs=tuple(Counter(event.outcome for event in events.ended).most_common()),
        early_ends=_early_ends(events.ended),
        missed=sum(event.count for event in events.missed),
        unanswered=due(schedule, state.handled_until, now).missed if schedule and awaited else 0,
        last_skip=state.last_skip.reason if state.last_skip else "",
        abandoned=abandoned,
        backoff_until=state.backoff_until if state.backoff_until and state.backoff_until > now else None,
        limits=tuple((if_readable(read_limits, project.home, now) or {}).items()),
        changed=tuple(dict.fromkeys(name for event in events.ended for name in event.changed)),
    )


def _early_ends(ended: list[RunEnded]) -> tuple[EarlyEnd, ...]:
    times: dict[tuple[str, str], list[datetime]] = {}
    for event in ended:
        if event.outcome not in (Outcome.DONE, Outcome.WAITING, Outcome.IDLE):
            times.setdefault((event.outcome, event.summary), []).append(event.time)
    found = (EarlyEnd(*kind, len(moments), moments[-1]) for kind, moments in times.items())
    return tuple(sorted(found, key=lambda each: each.last, reverse=True))


def _spending(project: Project, backlog: Backlog, runs: list[_Run], since: datetime) -> tuple[Spending, ...]:
    usage = if_readable(lambda: read_usage(project).stories) or {}
    costs = if_readable(_costs, project, runs, since) or {}
    found = []
    for story_id in dict.fromkeys(run.story for run in runs):
        own = [run for run in runs if run.story == story_id]
        story = backlog.get(story_id) if story_id else None
        lifetime = usage.get(story_id or "", Tokens(unknown=True)).total
        tokens = _sum(run.tokens for run in own)
        cost = sum((costs.get(run.id, UNKNOWN_COST) for run in own), Cost())
        found.append(Spending(story_id, story.title if story else "", tokens, lifetime, cost))
    return tuple(found)


def _costs(project: Project, runs: list[_Run], since: datetime) -> dict[str, Cost]:
    """By run. Tokens beyond a run's charges have no known cost."""
    prices, charges = Budgets.leniently(project).prices, charges_since(project, since) if runs else []
    costs = {}
    for run in runs:
        own = [charge for charge in charges if charge.run == run.id]
        whole = run.tokens is not None and run.tokens <= tokens_of(own)
        costs[run.id] = prices.cost(own) + (Cost() if whole else UNKNOWN_COST)
    return costs


def _sum(counts: Iterable[int | None]) -> int | None:
    """One unknown part makes the whole unknown: a floor would pass for the truth."""
    known = list(counts)
    return None if None in known else sum(filter(None, known))
