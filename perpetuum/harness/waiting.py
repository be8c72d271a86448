"""Stories that wait: putting one aside, and bringing it back."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from perpetuum.errors import Refused, Unreadable
from perpetuum.harness.desk.actions import take_in_typed
from perpetuum.harness.desk.items import Item, ItemKind, ItemState
from perpetuum.harness.desk.store import archive_finished, concerns, read_items
from perpetuum.harness.home import Project
from perpetuum.harness.stories.backlog import Backlog
from perpetuum.harness.stories.claim import release_claim
from perpetuum.harness.stories.repeats import add_due_copies, next_copy_at
from perpetuum.harness.stories.store import change_story, load_backlog, load_story
from perpetuum.harness.stories.story import Section, Status, Story, WaitingOn, noted, ready_again
from perpetuum.i18n import translate

DEFAULT_RECHECK = timedelta(hours=6)

_NEEDS = {WaitingOn.HUMAN: (ItemKind.QUESTION, "ask"), WaitingOn.CONTROL: (ItemKind.ESCALATION, "escalate")}


def wait_story(
    project: Project,
    id: str,
    *,
    waiting_on: WaitingOn,
    reason: str,
    resume: str,
    recheck: timedelta | None = None,
    now: datetime,
) -> Story:
    """Put a Story aside with its reason and its first step back, and release the claim on it."""
    on, language = waiting_on, project.language()
    if not reason.strip() or not resume.strip():
        raise Refused("A Story waits with a reason and a first step back. Give --reason and --resume.")
    due = now + (DEFAULT_RECHECK if recheck is None else recheck) if on is WaitingOn.EXTERNAL else None
    with project.changing():
        story = load_story(project, id)
        if story.status is not Status.IN_PROGRESS:
            raise Refused(f"{story.id} is {story.status}, and only a Story in progress can start to wait.")
        ids = tuple(dict.fromkeys([*story.question_ids, *(item.id for item in _awaited(project, story, on))]))
        story = replace(story, status=Status.WAITING, waiting_on=on, question_ids=ids, recheck_at=due)
        for section, text in (
            (Section.PROGRESS, translate(language, "Waiting ({on}): {reason}", on=on, reason=reason)),
            (Section.RESUME, translate(language, "First step: {resume}", resume=resume)),
        ):
            story = noted(story, section, text, language=language, now=now)
        release_claim(project, story.id)
        return change_story(project, id, lambda _: replace(story, rounds=None))


def answers_for(project: Project, story: Story) -> list[Item]:
    """The closed questions and escalations of a Story, for its next agents."""
    return [
        item for item in read_items(project)[0] if item.state is not ItemState.OPEN and concerns(item, story)
    ]


def refresh(project: Project, now: datetime) -> list[str]:
    """Act on what has happened since anyone looked: replies typed by hand, due rechecks, due repeats."""
    lines = [f"{item.id}: the human wrote in the file" for item in take_in_typed(project)]
    archive_finished(project)
    with project.changing():
        backlog = load_backlog(project, history=False)
        for story in backlog.stories:
            if (due := _recheck_at(story)) and due <= now:
                change_story(project, story.id, ready_again)
                lines.append(f"{story.id}: ready again, as its recheck is due")
            elif story.status is Status.READY and story.question_ids:
                from perpetuum.harness.desk.approval import read_answer

                with suppress(Unreadable):  # Its claim will say so.
                    read_answer(project, story.id)  # An approval needs no agent to read it.
        return lines + add_due_copies(project, backlog, now)


def next_due(project: Project, backlog: Backlog) -> datetime | None:
    """When time alone next gives `refresh` something to do."""
    times = [_recheck_at(story) for story in backlog.stories]
    for story in backlog.stories:
        with suppress(Refused):
            times.append(next_copy_at(project, backlog, story))
    return min(filter(None, times), default=None)


def _awaited(project: Project, story: Story, on: WaitingOn) -> list[Item]:
    """The open items that hold the Story: its own, or else those that name no Story."""
    items = read_items(project)[0]
    waiting = [item for item in items if item.state is ItemState.OPEN]
    own = [item for item in waiting if concerns(item, story)]
    if on is WaitingOn.EXTERNAL or any(item.kind is _NEEDS[on][0] for item in own):
        return own
    kind, command = _NEEDS[on]
    if unassigned := [item for item in waiting if item.kind is kind and item.story is None]:
        return own + unassigned
    closed = [item for item in items if item.kind is kind and concerns(item, story)]
    news = f"{closed[-1].id} is closed already: {closed[-1].reply or 'the fault is gone'}\n" if closed else ""
    raise Refused(
        f"{news}{story.id} has no open {kind}, so nobody would know that it waits. "
        f"Go on with it, or first run `perpetuum {command} {project.id} --story {story.id} …`."
    )


def _recheck_at(story: Story) -> datetime | None:
    external = story.status is Status.WAITING and story.waiting_on is WaitingOn.EXTERNAL
    return story.recheck_at if external else None
