"""`max_tokens_per_story`: a Story that has spent it waits, and an answer grants as much again."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from perpetuum.harness.desk.actions import ask, open_items
from perpetuum.harness.desk.items import Ask
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.log import say
from perpetuum.harness.runtime.records import describe_tokens
from perpetuum.harness.runtime.usage import Tokens, read_usage
from perpetuum.harness.stories.store import load_story
from perpetuum.harness.stories.story import Status, WaitingOn
from perpetuum.harness.team.settings import Team
from perpetuum.harness.waiting import wait_story
from perpetuum.i18n import N_, translate

_QUESTION = {
    "background": N_(
        "{story} “{title}” has spent {spent} tokens over all its runs, and is not done. "
        "The team's max_tokens_per_story is {most}."
    ),
    "impact": N_("The Story waits, and its work is kept. Other Stories go on."),
    "evidence": N_("See its Progress, and `perpetuum usage {project} --by story`."),
    "recommendation": N_("Go on, if its Progress shows headway. If not, narrow it or split it."),
    "decision": N_(
        "May {story} spend another {most} tokens? Any answer grants them; to refuse, cancel the Story."
    ),
}


@dataclass(frozen=True)
class Asked:
    """One question about a Story's spending. runtime/story-bounds.json lists them by Story."""

    question: str
    spent: int  # when it was asked


@dataclass(frozen=True)
class StoryBound:
    """What a Story has spent, against what it may."""

    spent: int
    most: int
    question: str = ""  # the open one, if it has been asked

    @property
    def is_reached(self) -> bool:
        return self.spent >= self.most


def story_bound(project: Project, team: Team, story: str) -> StoryBound:
    """Only the question's closing grants more, so an agent gains nothing by making the Story ready."""
    spent = read_usage(project).stories.get(story, Tokens()).count
    asked = asked_about(project).get(story, [])
    waiting = {item.id for item in open_items(project)} if asked else set()
    granted_at = max((each.spent for each in asked if each.question not in waiting), default=0)
    question = next((each.question for each in asked if each.question in waiting), "")
    return StoryBound(spent, granted_at + team.max_tokens_per_story, question)


def asked_about(project: Project) -> dict[str, list[Asked]]:
    return project.load(_path(project), dict[str, list[Asked]], {})


def wait_if_spent(project: Project, id: str) -> bool:
    """Make a Story that is in progress wait, if it has reached its bound. It is safe to repeat."""
    with project.changing():
        team, story = project.team(), load_story(project, id)
        bound = story_bound(project, team, id)
        if story.status is not Status.IN_PROGRESS or not bound.is_reached:
            return bool(bound.question)
        values = {"story": id, "title": story.title, "project": project.id}
        values |= {"spent": describe_tokens(bound.spent), "most": describe_tokens(team.max_tokens_per_story)}
        parts = {part: translate(team.language, message, **values) for part, message in _QUESTION.items()}
        question = bound.question
        if not question:
            question, before = ask(project, Ask(**parts), story=id).id, asked_about(project)
            project.store(_path(project), before | {id: [*before.get(id, ()), Asked(question, bound.spent)]})
        resume = translate(team.language, "Read the human's answer, and the last handover under Progress.")
        reason, now = parts["background"], datetime.now(UTC)
        wait_story(project, id, waiting_on=WaitingOn.HUMAN, reason=reason, resume=resume, now=now)
    say(project, f"{id}: it has spent its max_tokens_per_story, and waits for an answer to {question}")
    return True


def _path(project: Project) -> Path:
    return project.runtime / "story-bounds.json"
