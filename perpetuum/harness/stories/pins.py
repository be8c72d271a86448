"""Only the human changes an unfinished Story's checks: they are pinned when a run starts, until it ends."""

from dataclasses import replace
from pathlib import Path

from perpetuum.harness.home import Project
from perpetuum.harness.runtime.state import read_state
from perpetuum.harness.stories.backlog import Backlog
from perpetuum.harness.stories.record import read_record
from perpetuum.harness.stories.store import change_story
from perpetuum.harness.stories.story import CHECKED, Section, Status, Story, noted
from perpetuum.i18n import translate


def pin_checks(project: Project, backlog: Backlog) -> None:
    """Beside another run the earlier pins hold, since its agents may have edited the files."""
    with project.changing():
        earlier = pinned_checks(project) if read_state(project).later_runs else {}
        pins = {story.id: story.checks for story in backlog.open}
        project.store(_path(project), pins | earlier)


def pinned_checks(project: Project) -> dict[str, tuple[str, ...]]:
    return project.load(_path(project), dict[str, tuple[str, ...]], {})


def repin(project: Project, story: Story) -> None:
    """After the human's own change, by command or board."""
    if (pins := pinned_checks(project)) and pins.get(story.id, story.checks) != story.checks:
        project.store(_path(project), pins | {story.id: story.checks})


def unpin(project: Project) -> None:
    project.delete(_path(project))


def restore_pinned(project: Project, story: Story, pins: dict[str, tuple[str, ...]]) -> bool:
    """Undo an edit of its file that took a check away, or that gave it a verdict. True if there was one."""
    if story.id not in pins:
        return False
    after, language = story, project.language()
    if set(pins[story.id]) - set(story.checks):
        note = translate(
            language,
            "Its checks were weakened by an edit of this file during a run, and have been put back. To "
            "change them, use `perpetuum story update --check` or the board.",
        )
        after = noted(replace(story, checks=pins[story.id]), Section.PROGRESS, note, language=language)
    if story.status is Status.DONE and story.verdict == CHECKED and not _is_earned(project, story):
        after = replace(after, verdict=None, base=None, commit=None, branch=None, checked_in=None)
    return after != story and bool(change_story(project, story.id, lambda _: after))


def _is_earned(project: Project, story: Story) -> bool:
    record = read_record(project, story.id)
    return story.commit == record.result.commit if record.result else not (story.commit or story.checked_in)


def _path(project: Project) -> Path:
    return project.runtime / "pinned-checks.json"
