"""The steps of a Story's life that change several files together. `Backlog.obstacle` says if one can run."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from perpetuum.harness.home import Project
from perpetuum.harness.stories.record import SentBack, change_record, read_record
from perpetuum.harness.stories.reviewing import mark_seen
from perpetuum.harness.stories.store import change_story
from perpetuum.harness.stories.story import RESULT_KEYS, Section, Status, Story, noted

EARNED_KEYS = ("done_at", "verdict", "rounds", *RESULT_KEYS)


def _reopened(story: Story) -> Story:
    """The Story as ready, and without what it earned or waited for."""
    # `base` and its kin may be the user's own keys, unless a verdict came with them.
    cleared: dict[str, Any] = dict.fromkeys(EARNED_KEYS if story.verdict else EARNED_KEYS[:3])
    return replace(story, status=Status.READY, waiting_on=None, recheck_at=None, **cleared)


def send_back(project: Project, id: str, comment: str, note: str, *, by_forge: bool = False) -> Story:
    """Make a Story ready with fresh rounds. Its next agents get the comment, and its Decisions the note."""
    language, now = project.language(), datetime.now(UTC).replace(microsecond=0)
    with project.changing():
        record = read_record(project, id)
        sent = SentBack(comment, now, len(record.results), by_forge=by_forge)
        change_record(project, id, undone=None, sent_back=(*record.sent_back, sent))
        mark_seen(project, id)
        return change_story(
            project,
            id,
            lambda story: noted(_reopened(story), Section.DECISIONS, note, language=language, now=now),
        )
