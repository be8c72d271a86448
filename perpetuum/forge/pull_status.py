"""Where the pull requests stood at the last sync, and what they hold back. It asks the forge nothing."""

from dataclasses import dataclass

from perpetuum.forge import ledger_path, may_have_forge
from perpetuum.forge.ledger import PullEntry, PullState, read_ledger
from perpetuum.harness.home import Project
from perpetuum.harness.stories.backlog import Backlog
from perpetuum.harness.stories.record import read_record
from perpetuum.harness.stories.store import find_story
from perpetuum.harness.stories.story import Status, Story
from perpetuum.i18n import N_, translate

_STATES = {
    "unsent": N_("not pushed yet"),
    "open": N_("waits for review"),
    "green": N_("waits for review, CI passed"),
    "running": N_("waits for review, CI is running"),
    "red": N_("CI failed"),
    "stopped": N_("CI ended without a verdict"),
    "refused": N_("the forge refuses its branch"),
    "conflict": N_("conflicts with its base"),
    "reworking": N_("sent back to the team"),
    "stuck": N_("out of rounds"),
    "abandoned": N_("still open, but its Story is cancelled"),
    "merged": N_("merged"),
    "closed": N_("closed without a merge"),
}


@dataclass(frozen=True)
class PullStatus:
    story: str
    title: str
    state: str  # a key of _STATES
    url: str = ""

    def in_words(self, language: str = "en") -> str:
        return translate(language, _STATES[self.state])

    def __str__(self) -> str:
        return f"{self.url} ({self.in_words()})" if self.url else self.in_words()


def pull_of(project: Project, story: Story) -> PullStatus | None:
    """The Story's latest pull request, or the one that it is about to get."""
    entry = read_ledger(project).pulls.get(story.id)
    if (not entry or entry.is_settled) and _is_unsent(project, story, entry) and may_have_forge(project):
        for pull in unsettled_pulls(project):
            if pull.story == story.id:
                return pull
    return _status(project, story, entry) if entry else None


def unsettled_pulls(project: Project) -> list[PullStatus]:
    """With those of done Stories that the forge has yet to get."""
    if not may_have_forge(project) or not project.team().forge:
        return []
    from perpetuum.forge.branches import story_branches

    pulls, found = read_ledger(project).pulls, {}
    for id, entry in pulls.items():
        story = None if entry.is_settled else find_story(project, id)
        if story and (entry.number or story.status is not Status.CANCELLED):
            found[id] = _status(project, story, entry)
    for id, _ in story_branches(project).values():
        story = None if id in found else find_story(project, id)
        if story and _is_unsent(project, story, pulls.get(id)):
            found[id] = PullStatus(id, story.title, "unsent")
    return list(found.values())


def crowding(project: Project, language: str = "en") -> str:
    """Why no new Story starts, if as many pull requests wait as `max_open_prs` allows. Or else empty."""
    if not ledger_path(project).exists() or not (team := project.team()).forge:
        return ""
    count = sum(bool(pull.url) and pull.state != "abandoned" for pull in unsettled_pulls(project))
    why = N_("{count} pull requests wait for review, and `max_open_prs` is {most}")
    return translate(language, why, count=count, most=team.max_open_prs) if count >= team.max_open_prs else ""


def not_begun(project: Project, backlog: Backlog) -> frozenset[str]:
    """The ready Stories whose work would make one more pull request."""
    going = {id for id, entry in read_ledger(project).pulls.items() if not entry.is_settled}
    ready = (story.id for story in backlog.stories if story.status is Status.READY and story.id not in going)
    return frozenset(id for id in ready if not read_record(project, id).workplace)


def _is_unsent(project: Project, story: Story, entry: PullEntry | None) -> bool:
    if not story.is_done_by_agents:
        return False
    results = read_record(project, story.id).results
    return len(results) > (entry.results if entry else 0) and not results[-1].changed_nothing


def _status(project: Project, story: Story, entry: PullEntry) -> PullStatus:
    if entry.is_settled:
        state = entry.state.value
    elif story.status is not Status.DONE:
        state = "reworking" if story.status.is_open else "abandoned"
    elif entry.stuck:
        state = "stuck"
    elif _is_unsent(project, story, entry):
        state = "refused" if "push" in entry.told else "unsent"
    elif entry.conflicts:
        state = "conflict"
    else:
        state = (entry.state is PullState.OPEN and entry.ci) or entry.state.value
    return PullStatus(story.id, story.title, state, entry.url)
