"""Holding a run's Story to the done rule, whoever edits its file."""

from dataclasses import replace

from perpetuum.errors import Refused
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.log import say
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.harness.stories.claim import read_claim
from perpetuum.harness.stories.store import change_story, load_story
from perpetuum.harness.stories.story import BY_HAND, Section, Status, Story, noted
from perpetuum.i18n import translate
from perpetuum.run.rules.events import Halted


def guard_story(project: Project, id: str, settled: Outcome | None, language: str) -> Halted | None:
    """Undo an edit of the status. A person's command releases the claim instead, and that ends the run."""
    with project.changing():
        try:
            story, claimed = load_story(project, id), read_claim(project, id) is not None
        except Refused:
            return None  # Perhaps caught mid-edit. A verdict on an unreadable Story is refused by name.
        unearned = story.status is Status.DONE and (claimed or story.verdict != BY_HAND)
        if settled:
            if unearned and settled is Outcome.WAITING:
                _revert(project, story, Status.WAITING, language)
            return None
        if story.status is Status.CANCELLED:
            return Halted(Outcome.STOPPED, f"{id} was cancelled")
        if unearned or (claimed and story.status is not Status.IN_PROGRESS):
            _revert(project, story, Status.IN_PROGRESS, language)
        if claimed:
            return None
        if story.status is Status.DONE and not unearned:
            return Halted(Outcome.DONE, f"the human completed {id}")
        return Halted(Outcome.STOPPED, f"the human took {id} out of this run")


def reverted(story: Story, status: Status, language: str) -> Story:
    note = translate(
        language,
        "The file was edited to `status: {status}` during the run, and that was undone. Only the Validator "
        "and green checks, or the human by command or board, settle a running Story.",
        status=story.status,
    )
    story = replace(story, status=status, done_at=None, verdict=None, checked_in=None)
    return noted(story, Section.PROGRESS, note, language=language)


def _revert(project: Project, story: Story, status: Status, language: str) -> None:
    change_story(project, story.id, lambda current: reverted(current, status, language))
    say(project, f"{story.id}: undid an edit of its file to `status: {story.status}`")
