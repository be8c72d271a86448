"""Stories with `repeat`. The original holds the cron line and is the template; a copy names it."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path

from perpetuum.errors import Refused
from perpetuum.files import MIB
from perpetuum.harness.copies import StrayCopy
from perpetuum.harness.home import Project
from perpetuum.harness.stories.backlog import Backlog
from perpetuum.harness.stories.links import without_pull_request
from perpetuum.harness.stories.store import add_story
from perpetuum.harness.stories.story import Section, Status, Story, emptied

_RESULTS = (Section.PROGRESS, Section.EVIDENCE, Section.DECISIONS, Section.RESUME)


def add_due_copies(project: Project, board: Backlog, now: datetime) -> list[str]:
    """Add one ready copy of each Story that is due, however many times have passed. Returns log lines."""
    lines = []
    for original in board.stories:
        try:
            if (due := next_copy_at(project, board, original)) and due <= now:
                lines.append(f"{_copy(project, original, now).id}: ready, as a repeat of {original.id}")
        except Refused as error:
            lines.append(f"{original.id} is not repeated: {error}")
    return lines


def next_copy_at(project: Project, board: Backlog, original: Story) -> datetime | None:
    if not original.repeat or original.status is not Status.DONE:
        return None
    from perpetuum.cron.lines import parse_cron
    from perpetuum.harness.schedule import read_schedule

    series = [original, *(story for story in board.stories if story.repeat_of == original.id)]
    if any(story.status.is_open for story in series) or _has_unreadable_copy(board, original):
        return None
    # Like ticks during a run, times that passed while a copy was open are dropped.
    closed = max(story.finished_at for story in series)
    zone = read_schedule(project).timezone
    return min(next(parse_cron(line).after(closed, zone)) for line in original.repeat.split(";"))


def _has_unreadable_copy(board: Backlog, original: Story) -> bool:
    """It may well be open."""
    mark = original.id.encode()
    for error in (each for each in board.broken if not isinstance(each, StrayCopy)):
        with suppress(OSError), Path(error.path).open("rb") as file:
            if any(line.startswith(b"repeat_of") and mark in line for line in file.read(MIB).splitlines()):
                return True
    return False


def _copy(project: Project, original: Story, now: datetime) -> Story:
    return add_story(
        project,
        title=original.title,
        summary=original.summary,
        body=emptied(original.body, _RESULTS),
        priority=original.priority,
        labels=original.labels,
        checks=original.checks,
        depends_on=original.depends_on,
        kind=original.kind,
        improve=original.improve,
        target=original.target,
        unknown=without_pull_request(original),
        repeat_of=original.id,
        created_at=now,
        updated_at=now,
    )
