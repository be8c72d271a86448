"""The steps of a Story's life that change several files together. `Backlog.obstacle` says if one can run."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from perpetuum.errors import Refused
from perpetuum.harness.history import add_history
from perpetuum.harness.home import Project
from perpetuum.harness.stories.backlog import Backlog
from perpetuum.harness.stories.claim import Claim, claim_of_run, read_claims, release_claim, write_claims
from perpetuum.harness.stories.measurements import add_points
from perpetuum.harness.stories.record import SentBack, StoryResult, change_record, read_record
from perpetuum.harness.stories.results import with_result
from perpetuum.harness.stories.reviewing import add_result, mark_seen
from perpetuum.harness.stories.store import change_story, load_backlog, load_story, note_story
from perpetuum.harness.stories.story import RESULT_KEYS, Section, Status, Story, noted, ready_again

EARNED_KEYS = ("done_at", "verdict", "rounds", *RESULT_KEYS)


def claim_story(
    project: Project, id: str, run: str, *, backlog: Backlog | None = None, kept: Sequence[str] = ()
) -> Claim:
    """`kept` are checks that hold for this Story although team.md no longer has them."""
    with project.changing():
        story = load_story(project, id)
        if held := claim_of_run(project, run):
            if held.story == story.id:
                return held  # A replaced Story Supervisor gets the same checks.
            raise Refused(f"This run has claimed {held.story}, and a run serves one Story. Go on with that.")
        backlog = backlog or load_backlog(project)
        if obstacle := backlog.obstacle(story):
            others = ", ".join(other.id for other in backlog.runnable[:5])
            advice = f"Pick one that can run: {others}." if others else "No Story can run now."
            raise Refused(f"{obstacle} {advice}")
        claim = Claim(story.id, run, tuple(dict.fromkeys([*project.team().checks, *kept, *story.checks])))
        change_story(
            project, id, partial(replace, status=Status.IN_PROGRESS, waiting_on=None, recheck_at=None)
        )
        # Any claim that the backlog does not count is that of a run which is gone.
        in_hand = [each for each in read_claims(project) if each.story in backlog.in_hand]
        write_claims(project, [*in_hand, claim])
    return claim


def complete_story(project: Project, id: str, result: StoryResult, conclusion: str) -> Story:
    """Make the claimed Story done, with its result, its line in history.md and its place in the review."""
    language, now = project.language(), result.time or datetime.now(UTC)
    with_conclusion = partial(noted, section=Section.EVIDENCE, text=conclusion, language=language, now=now)
    with project.changing():
        story = change_story(project, id, lambda story: with_result(with_conclusion(story), result))
        add_history(project, f"{story.id} {story.title}", conclusion, now)
        add_result(project, story.id, result)
        add_points(project, story.id, now, result.metrics)
        release_claim(project, story.id)
    return story


def unearned(story: Story) -> dict[str, Any]:
    """Return the changes that take from a Story what it earned by being done."""
    # `base` and its kin may be the user's own keys, unless a verdict came with them.
    return dict.fromkeys(EARNED_KEYS if story.verdict else EARNED_KEYS[:3])


def send_back(project: Project, id: str, comment: str, note: str, *, by_forge: bool = False) -> Story:
    """Make a Story ready with fresh rounds. Its next agents get the comment, and its Decisions the note."""
    now = datetime.now(UTC).replace(microsecond=0)
    with project.changing():
        record = read_record(project, id)
        sent = SentBack(comment, now, len(record.results), by_forge=by_forge)
        change_record(project, id, undone=None, sent_back=(*record.sent_back, sent))
        mark_seen(project, id)
        change_story(project, id, lambda story: replace(ready_again(story), **unearned(story)))
        return note_story(project, id, Section.DECISIONS, note, whole=True)
