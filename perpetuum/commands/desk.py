"""Speaking across the desk: the human instructs, answers and resolves; agents ask and escalate."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from perpetuum.agents.environment import agent_environment
from perpetuum.errors import Refused
from perpetuum.harness.desk import actions as desk
from perpetuum.harness.desk.items import Ask, Item, ItemKind
from perpetuum.harness.desk.proposals import accepted_rule
from perpetuum.harness.desk.rules import add_rule
from perpetuum.harness.desk.store import concerns
from perpetuum.harness.history import add_lasting_note
from perpetuum.harness.home import Project
from perpetuum.harness.stories.claim import read_claim
from perpetuum.harness.stories.store import change_story, load_backlog, load_story
from perpetuum.harness.stories.story import Status, Story
from perpetuum.i18n import N_, translate
from perpetuum.rights import agent_role, require_right
from perpetuum.run.announce import announce
from perpetuum.sandbox.advice import closed_things
from perpetuum.sandbox.building import policy_for_agent
from perpetuum.sandbox.dirs import project_dirs


@dataclass(frozen=True)
class Closed:
    item: Item
    ready: tuple[str, ...]  # the Stories that this has made ready
    waiting: tuple[str, ...]  # those that other items still hold
    rule: str | None = None  # for a proposed rule: the one that was added, or empty


def tell(project: Project, text: str, *, always: bool = False) -> Item:
    """With `always`, it becomes a lasting rule too."""
    require_right("tell")
    with project.changing():
        item = desk.instruct(project, text)
        if always:
            add_rule(project, text, item.id)
    return item


def answer(project: Project, id: str, text: str) -> Closed:
    require_right("answer")
    return _close(project, ItemKind.QUESTION, id, text)


def resolve(project: Project, id: str, text: str = "") -> Closed:
    require_right("resolve")
    return _close(project, ItemKind.ESCALATION, id, text)


def raise_item(
    project: Project,
    kind: ItemKind,
    ask: Ask,
    story: desk.Stories,
    options: Sequence[str] = (),
    *,
    several: bool = False,
) -> tuple[Item, list[str]]:
    """Open a question or an escalation. Returns it, and warnings."""
    only_in_own_project(project)
    with project.changing():
        named = [load_story(project, id) for id in desk.story_ids(story or _story_in_hand(project))]
        # An item closes with its Stories, and this one has yet to be seen.
        ids = [found.id for found in named if found.status is not Status.CANCELLED]
        if kind is ItemKind.QUESTION:
            item = desk.ask(project, ask, story=ids, options=options, several=several)
        else:
            item = desk.escalate(project, ask, story=ids)
        for id in ids:
            change_story(project, id, lambda found: _linked(found, item))
    warnings = [f"{s.id} is cancelled, so {item.id} does not name it." for s in named if s.id not in ids]
    # An agent may have no network, so its keeper notifies for it.
    return item, warnings + ([] if agent_role() else announce(project))


def absorb(project: Project, id: str, text: str, remember: str = "") -> Item:
    require_right("absorb")
    only_in_own_project(project)
    with project.changing():
        item = desk.absorb(project, id, text)
        if remember.strip():
            add_lasting_note(project, remember)
    return item


def _close(project: Project, kind: ItemKind, id: str, text: str) -> Closed:
    with project.changing():
        waiting = load_backlog(project, bodies=False).having([Status.WAITING])
        item = desk.reply(project, kind, id, text)
        after = [load_story(project, story.id) for story in waiting if concerns(item, story)]
    ready = tuple(story.id for story in after if story.status is Status.READY)
    held = tuple(story.id for story in after if story.id not in ready)
    return Closed(item, ready, held, accepted_rule(project, item))


def _linked(story: Story, item: Item) -> Story:
    return replace(story, question_ids=tuple(dict.fromkeys([*story.question_ids, item.id])))


def _story_in_hand(project: Project) -> str | None:
    """What an agent asks while it serves the claimed Story is about that Story."""
    story = os.environ.get("PERPETUUM_STORY")
    return story if story and agent_role() and read_claim(project, story) else None


def only_in_own_project(project: Project) -> None:
    if agent_role() and (own := os.environ.get("PERPETUUM_PROJECT", project.id)) != project.id:
        raise Refused(f"You work on the project {own}, not {project.id}. Name that one.")


def with_line_to_add(project: Project, parts: dict[str, Any]) -> dict[str, Any]:
    """A confined agent's question or escalation, with the line of team.md that opens what it names."""
    team, text = project.team(), "\n".join(part for part in parts.values() if isinstance(part, str))
    environment = agent_environment(project.home.environment())
    policy = policy_for_agent(project_dirs(project), team.allow, None, environment)
    if not (line := closed_things(policy, text)) or line in parts["recommendation"]:
        return parts
    to_add = N_("The project is confined. If you agree, add to {team}: `{line}`")
    advice = translate(team.language, to_add, line=line, team=project.team_path)
    return parts | {"recommendation": f"{parts['recommendation']}\n{advice}"}
