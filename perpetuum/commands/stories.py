"""What a person, or an agent within its limits, may do to a Story."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from perpetuum.errors import Refused
from perpetuum.formats.markdown import one_line
from perpetuum.formats.text import folded
from perpetuum.formats.values import Choice, parse_choice, parse_decimal, storable
from perpetuum.harness.desk.actions import open_items
from perpetuum.harness.desk.store import concerns
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.state import read_state
from perpetuum.harness.stories.claim import read_claim, release_claim
from perpetuum.harness.stories.criteria import lacks_given_criteria
from perpetuum.harness.stories.file import names_ids, split_ids
from perpetuum.harness.stories.lifecycle import EARNED_KEYS, unearned
from perpetuum.harness.stories.pins import repin
from perpetuum.harness.stories.record import change_record, read_record
from perpetuum.harness.stories.reviewing import is_unwanted
from perpetuum.harness.stories.store import add_story, change_story, load_backlog, load_story
from perpetuum.harness.stories.story import (
    BY_HAND,
    Priority,
    Section,
    Status,
    Story,
    StoryKind,
    WaitingOn,
    has_criteria,
    noted,
    parse_section,
    rewritten,
    section_text,
)
from perpetuum.harness.team.metrics import find_metric
from perpetuum.i18n import translate
from perpetuum.rights import agent_role
from perpetuum.roles import SUPERVISORS, Role

_NOT_FOR_AGENTS = {
    Status.DONE: "Only the Validator makes a Story done, with `story accept`. Report to your parent instead.",
    Status.IN_PROGRESS: "Only `agent start story-supervisor --story ID` starts a Story. Make it ready.",
    Status.WAITING: "Only its Story Supervisor makes a Story wait, with `story wait`. Report to your parent.",
}


class StaleStory(Refused):
    """The file changed after the caller read it."""


def create_story(
    project: Project,
    *,
    title: str,
    summary: str = "",
    id: str | None = None,
    status: str | None = None,
    **fields: Any,
) -> Story:
    """`fields` are those of `update_story`."""
    changes = _checked(title=title, summary=summary, **_with_ids(project, fields))
    wanted = _wanted_status(status, changes) or Status.READY
    _check_agent_may_set(wanted)
    with project.changing():
        story = add_story(project, id=id or None, **(_arrival(wanted) | changes))
        _check_improvement(project, None, replace(story, **changes))
        _check_backlog(project, None, story)
    return story


def update_story(
    project: Project,
    id: str,
    *,
    revision: str | None = None,
    status: str | None = None,
    section: str | None = None,
    append: bool = False,
    reason: str = "",
    **fields: Any,
) -> Story:
    """Change the fields that `_READERS` names.

    None leaves a field as it is, and an empty value clears it. With `section`, the body is that
    section alone, or with `append` a note for it. A `reason` is noted under Decisions.
    """
    changes = _checked(**_with_ids(project, fields))
    if changes.get("improve", "") is None:
        changes.setdefault("target", None)
    if (section or append) and not (section and "body" in changes):
        raise Refused("Name the section with --section, and give its text with --body or --body-file.")
    part = (parse_section(section), changes.pop("body")) if section else None
    wanted = _wanted_status(status, changes)
    with project.changing():
        before = load_story(project, id)
        if revision is not None and revision != before.revision:
            raise StaleStory(
                f"{before.id} changed while you were editing it. Read it again, then redo the edit."
            )
        if wanted:
            changes = _move(project, before, wanted) | changes
        after, language = replace(before, **changes), project.language()
        if part and append:
            after = noted(after, *part, language=language, whole=True)
        elif part:
            after = rewritten(after, *part, language=language)
        criteria = section_text(after, Section.ACCEPTANCE)
        is_changed = criteria != section_text(before, Section.ACCEPTANCE)
        is_stated = is_changed and _may_state_criteria(project, before)
        if agent_role():
            _check_agents_edit(before, after, is_note=append)
            if is_changed and not is_stated:
                _check_agent_may_set_criteria(before, reason)
        if is_stated:
            change_record(project, before.id, stated_criteria=criteria)
            reason = reason or translate(language, "The Executor stated the acceptance criteria.")
        if reason.strip():
            cancelled = wanted is Status.CANCELLED
            note = translate(language, "Cancelled: {reason}", reason=reason.strip()) if cancelled else reason
            after = noted(after, Section.DECISIONS, note, language=language)
        _check_improvement(project, before, after)
        story = change_story(project, id, lambda _: after)
        if agent_role():
            _check_agent_may_release(project, before, story)
        elif story.checks != before.checks:
            repin(project, story)
        _check_backlog(project, before, story)
    if wanted and not wanted.is_open and project.jobs_path.exists():
        from perpetuum.commands.jobs import cancel_unwanted

        cancel_unwanted(project)
    if story.kind == StoryKind.DELIVERY and not story.status.is_open and not read_state(project).run:
        from perpetuum.work.workspaces import return_delivery

        return_delivery(project)  # `.arianna/` comes back. In a run, it does so when that ends.
    return story


def cancel_story(project: Project, id: str, reason: str = "") -> Story:
    return update_story(project, id, status=Status.CANCELLED, reason=reason)


def _move(project: Project, story: Story, status: Status) -> dict[str, Any]:
    # The claim says where a Story stands, whatever an agent has typed into its file meanwhile.
    claimed = read_claim(project, story.id) is not None
    if status is story.status and (not claimed or status is Status.IN_PROGRESS):
        return {}
    _check_agent_may_set(status)
    if story.taken_to and (agent_role() or status.is_open):
        raise Refused(
            f"The human has taken {story.id}. It rests until `perpetuum story give {project.id} {story.id}`."
        )
    if story.taken_to and status is Status.DONE:
        _require_no_clone(project, story)
    if claimed and agent_role():
        raise Refused(
            f"{story.id} is being worked on, so only the human may change its status. "
            "It ends with `perpetuum story accept` (its Validator) or `story wait` (its Story Supervisor)."
        )
    if agent_role() and not story.status.is_open:
        _check_agent_may_take_up(project, story)
    if claimed and status is not Status.IN_PROGRESS:
        release_claim(project, story.id)  # This is how the keeper learns of it, and ends the Story's agents.
    if story.status is Status.DONE and not claimed:
        change_record(project, story.id, undone={key: storable(getattr(story, key)) for key in EARNED_KEYS})
    if status is Status.DONE and not claimed and (undone := read_record(project, story.id).undone):
        # Moved out and back, with no run between.
        done_at = undone["done_at"] and datetime.fromisoformat(undone["done_at"])
        return _arrival(status) | undone | {"done_at": done_at}
    return (unearned(story) if status.is_open else {}) | _arrival(status)


def _require_no_clone(project: Project, story: Story) -> None:
    from perpetuum.work.taking import clone_of

    if (clone := clone_of(project, story)) and clone.exists():
        raise Refused(
            f"Your work in {clone} would reach nobody. `perpetuum story give {project.id} {story.id}` has it "
            "checked and landed. If you have brought it over yourself, delete that folder first."
        )


def _arrival(status: Status) -> dict[str, Any]:
    waiting_on = WaitingOn.HUMAN if status is Status.WAITING else None
    changes = {"status": status, "waiting_on": waiting_on, "recheck_at": None, "taken_to": None}
    if status is Status.DONE:
        return changes | {"done_at": datetime.now(UTC).replace(microsecond=0), "verdict": BY_HAND}
    return changes


def _wanted_status(status: str | None, changes: dict[str, Any]) -> Status | None:
    wanted = _choice("status", status, Status) if status else None
    if not changes.get("waiting_on"):
        return wanted
    if wanted not in (None, Status.WAITING):
        raise Refused(
            f"A Story that is {wanted} waits on nobody. Leave out --waiting-on, or make it waiting."
        )
    _check_agent_may_set(Status.WAITING)
    return Status.WAITING


def _check_agent_may_set(status: Status) -> None:
    if agent_role() and status in _NOT_FOR_AGENTS:
        raise Refused(_NOT_FOR_AGENTS[status])


def _check_agents_edit(before: Story, after: Story, *, is_note: bool) -> None:
    """Refuse what would make a Story easier to finish, by whichever flag it comes."""
    if before.status is Status.DONE and before != (replace(after, body=before.body) if is_note else after):
        raise Refused(f"{before.id} is done, so it stays as it is. For more, use `perpetuum story create`.")
    if set(before.checks) - set(after.checks):
        raise Refused(f"{before.id} is unfinished, so its checks stay. If one is wrong, use `perpetuum ask`.")
    if (after.improve, after.target) != (before.improve, before.target):
        raise Refused(f"Only the human changes what {before.id} improves, or its target.")
    if after.kind != before.kind:
        raise Refused(f"Its kind says how {before.id} is judged, so only the human changes it.")


def _may_state_criteria(project: Project, story: Story) -> bool:
    """Say whether the caller is the Executor of this Story, in a lean run, and was given no criteria."""
    if agent_role() != Role.EXECUTOR or os.environ.get("PERPETUUM_STORY") != story.id:
        return False
    return project.team().supervision == "lean" and lacks_given_criteria(project, story)


def _check_agent_may_set_criteria(story: Story, reason: str) -> None:
    if agent_role() not in (*SUPERVISORS, Role.EXPLORER):
        raise Refused(
            "Those who do or judge the work do not change its criteria. If one is at fault, say so with "
            "`perpetuum agent report --blocked TEXT`."
        )
    if has_criteria(story) and story.status is not Status.CANDIDATE and not reason.strip():
        raise Refused(
            f"The human may have approved the criteria of {story.id} as they are. "
            "Say what changes, and who asked for it, with --reason TEXT."
        )


def _check_agent_may_take_up(project: Project, story: Story) -> None:
    """Or a change of status would do what `story reopen` is refused for, and take it off the review."""
    if story.status is Status.DONE:
        raise Refused(
            f"{story.id} is done, and only the human may reopen or cancel it. "
            "For further work, use `perpetuum story create`."
        )
    if is_unwanted(project, story.id):
        raise Refused(f"The human reverted {story.id}, and only they may bring it back.")


def _check_agent_may_release(project: Project, before: Story, story: Story) -> None:
    released = before.status is Status.WAITING and story.status in (Status.READY, Status.CANDIDATE)
    if released and (ids := [item.id for item in open_items(project) if concerns(item, before)]):
        raise Refused(f"{story.id} waits for the human, on {', '.join(ids)}. Leave it until they reply.")


def _check_improvement(project: Project, before: Story | None, story: Story) -> None:
    if before and (before.improve, before.target, before.kind) == (story.improve, story.target, story.kind):
        return
    if story.improve:
        from perpetuum.work.workspaces import kind_for

        team = project.team()
        find_metric(team.metrics, story.improve)
        if story.kind == StoryKind.DELIVERY:
            raise Refused("A delivery follows its plan, so it cannot also improve a metric.")
        if not kind_for(team).has_worktree:
            raise Refused(
                "No try can be undone safely in your own folder. Set `workspace: merge` in team.md."
            )
    elif story.target is not None:
        raise Refused("A target is a value of a metric. Name that with --improve.")


def _check_backlog(project: Project, before: Story | None, story: Story) -> None:
    """Refuse only the faults that this change brings, so that an old one blocks no other edit."""
    started = story.status is Status.IN_PROGRESS and (before is None or before.status is not story.status)
    added = sorted(set(story.depends_on).difference(before.depends_on if before else ()))
    if not started and not added:
        return
    backlog = load_backlog(project, bodies=False)
    busy = [each.id for each in backlog.stories if each.status is Status.IN_PROGRESS and each.id != story.id]
    if started and busy and len(busy) >= (most := project.team().parallel):
        limit = "one Story" if most == 1 else f"{most} Stories"
        raise Refused(f"{busy[0]} is already in progress, and only {limit} can be. Move that one first.")
    if unknown := [id for id in added if backlog.get(id) is None]:
        owner, _, id = unknown[0].rpartition("/")
        owner = project.home.project(owner).id if owner else project.id
        ids = id if "/" in unknown[0] else ", ".join(each for each in unknown if "/" not in each)
        raise Refused(f"{owner} has no Story {ids} to depend on. See `perpetuum story list {owner}`.")
    if added and (cycle := backlog.cycle_through(story)):
        raise Refused(
            f"{story.id} would wait for itself: {' -> '.join(cycle)}. Drop one of these dependencies."
        )


def _with_ids(project: Project, fields: dict[str, Any]) -> dict[str, Any]:
    """Return the fields with an id for each dependency that is given by its title."""
    texts = fields.get("depends_on") or ()
    if all(map(names_ids, texts)):
        return fields
    stories = load_backlog(project, bodies=False).stories

    def id_of(text: str) -> str:
        titled = [each for each in stories if folded(one_line(each.title)) == folded(one_line(text))]
        titled = [each for each in titled if each.status is not Status.CANCELLED] or titled
        if len(titled) > 1:
            raise Refused(f"{', '.join(each.id for each in titled)} have the title {text!r}. Give the id.")
        if not titled and not all(re.search(r"[\d/-]", word) for word in split_ids([text])):
            raise Refused(f"{project.id} has no Story {text!r} to depend on. Give an id, or a whole title.")
        return titled[0].id if titled else text

    return fields | {"depends_on": [text if names_ids(text) else id_of(text) for text in texts]}


def _checked(**fields: Any) -> dict[str, Any]:
    return {key: _READERS[key](value) for key, value in fields.items() if value is not None}


def _title(text: str) -> str:
    if not (title := one_line(text)):
        raise Refused("The title is empty. Name the result in a few words.")
    return title


def _texts(texts: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(str.strip, texts))))


def _repeat(text: str) -> str | None:
    from perpetuum.cron.plain_words import read_repeat

    return "; ".join(read_repeat(text)) if text.strip() else None


def _choice(name: str, text: str, kind: type[Choice]) -> Choice:
    try:
        return parse_choice(text, kind)
    except Refused as error:
        raise Refused(f"The {name} {error}") from None


_READERS: dict[str, Any] = {
    "title": _title,
    "summary": str.strip,
    "body": str,
    "priority": lambda text: _choice("priority", text, Priority),
    "labels": lambda labels: _texts([one_line(label) for label in labels]),
    "depends_on": split_ids,
    "checks": _texts,
    "repeat": _repeat,
    "improve": lambda text: text.strip() or None,
    "target": lambda text: parse_decimal(str(text)) if str(text).strip() else None,
    "kind": lambda text: _choice("kind", text, StoryKind).value if text else None,
    "waiting_on": lambda text: _choice("wait", text, WaitingOn) if text else None,
}
