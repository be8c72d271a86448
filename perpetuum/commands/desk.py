"""Speaking across the desk: the human instructs, answers and resolves; agents ask and escalate."""

import os
from dataclasses import dataclass, replace

from perpetuum.errors import Refused
from perpetuum.harness import desk
from perpetuum.harness.caller import agent_role, only_the_human
from perpetuum.harness.claim import read_claim
from perpetuum.harness.desk import Ask, Item, Kind
from perpetuum.harness.desk_store import concerns
from perpetuum.harness.project import Project
from perpetuum.harness.stories import change_story, load_outline, load_story
from perpetuum.harness.story import Status, Story
from perpetuum.run.announce import announce


@dataclass(frozen=True)
class Closed:
    item: Item
    ready: tuple[str, ...]  # the Stories that this has made ready
    waiting: tuple[str, ...]  # those that other items still hold


def tell(project: Project, text: str) -> Item:
    only_the_human("give instructions", "Write to your children with `perpetuum agent send`.")
    return desk.instruct(project, text)


def answer(project: Project, id: str, text: str) -> Closed:
    only_the_human("answer a question", "Let its Story wait, and go on with other work.")
    return _close(project, Kind.QUESTION, id, text)


def resolve(project: Project, id: str, text: str = "") -> Closed:
    only_the_human("resolve an escalation", "Say in your report that the fault is gone.")
    return _close(project, Kind.ESCALATION, id, text)


def raise_item(project: Project, kind: Kind, ask: Ask, story: str | None) -> tuple[Item, list[str]]:
    """Open a question or an escalation. Returns it, and the warnings of its notification."""
    _only_in_own_project(project)
    with project.changing():
        story = load_story(project, story).id if story else _story_in_hand(project)
        item = (desk.ask if kind is Kind.QUESTION else desk.escalate)(project, ask, story=story)
        if story:
            change_story(project, story, lambda found: _linked(found, item))
    # An agent may have no network, so its keeper notifies for it.
    return item, [] if agent_role() else announce(project)


def absorb(project: Project, id: str, text: str) -> Item:
    if agent_role() not in ("", "project-supervisor"):
        raise Refused(
            "Only the Project Supervisor absorbs the human's input. Say in your report what you did."
        )
    _only_in_own_project(project)
    return desk.absorb(project, id, text)


def _close(project: Project, kind: Kind, id: str, text: str) -> Closed:
    with project.changing():
        waiting = [story for story in load_outline(project).stories if story.status is Status.WAITING]
        item = desk.reply(project, kind, id, text)
        after = [load_story(project, story.id) for story in waiting if concerns(item, story)]
    ready = tuple(story.id for story in after if story.status is Status.READY)
    return Closed(item, ready, tuple(story.id for story in after if story.id not in ready))


def _linked(story: Story, item: Item) -> Story:
    return replace(story, question_ids=tuple(dict.fromkeys([*story.question_ids, item.id])))


def _story_in_hand(project: Project) -> str | None:
    """What an agent asks while it serves the claimed Story is about that Story."""
    claim = read_claim(project) if agent_role() else None
    return claim.story if claim and claim.story == os.environ.get("PERPETUUM_STORY") else None


def _only_in_own_project(project: Project) -> None:
    if agent_role() and (own := os.environ.get("PERPETUUM_PROJECT", project.id)) != project.id:
        raise Refused(f"You work on the project {own}, not {project.id}. Name that one.")
