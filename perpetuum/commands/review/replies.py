"""The replies to a finished Story that touch only the Harness: approving it, and sending it back."""

from perpetuum.delivery.replies import request_change
from perpetuum.delivery.unattended import require_delivery_of
from perpetuum.errors import Refused
from perpetuum.harness.desk.rules import add_rule
from perpetuum.harness.home import Project
from perpetuum.harness.stories.claim import release_claim
from perpetuum.harness.stories.lifecycle import send_back
from perpetuum.harness.stories.record import read_record
from perpetuum.harness.stories.reviewing import add_objection, mark_seen, mark_unseen, unseen_stories
from perpetuum.harness.stories.store import load_story
from perpetuum.harness.stories.story import Story, StoryKind
from perpetuum.i18n import translate
from perpetuum.rights import require_right

LONGEST_COMMENT = 20_000  # characters; it goes into start prompts whole


def approve_story(project: Project, id: str) -> Story:
    """Mark it as seen. Nothing else follows from that."""
    require_right("story approve")
    with project.changing():
        story = load_story(project, id)
        if story.status.is_open:
            raise Refused(f"{story.id} is {story.status}, so there is no finished work to approve.")
        mark_seen(project, story.id)
    return story


def unapprove_story(project: Project, id: str) -> Story:
    """Put it back among those to review."""
    require_right("story approve")
    with project.changing():
        story = load_story(project, id)
        if not story.is_done_by_agents:
            raise Refused(f"{story.id} is not done by agents, so there is nothing to review.")
        mark_unseen(project, story)
    return story


def approve_all(project: Project) -> list[Story]:
    require_right("story approve")
    stories = list(unseen_stories(project))
    mark_seen(project, *(story.id for story in stories))
    return stories


def reopen_story(project: Project, id: str, comment: str, *, rule: str | None = None) -> Story:
    """Make a done or cancelled Story ready, with fresh rounds and the comment for its next agents.

    `rule` is what of the comment shall hold for every later Story too.
    """
    require_right("story reopen")
    comment = required_comment(comment)
    with project.changing():
        story = load_story(project, id)
        if story.status.is_open:
            raise Refused(
                f"{story.id} is {story.status}, and only a done or cancelled Story can be reopened. "
                f"To add to it, use `perpetuum story update {project.id} {story.id}` or `perpetuum tell`."
            )
        release_claim(project, story.id)  # If an agent typed that status, its run must end.
        if rule is None:
            add_objection(project, story.id, comment)
        else:
            add_rule(project, rule, story.id)
        if story.kind == StoryKind.DELIVERY:
            _reopen_delivery(project, story, comment)
        note = translate(project.language(), "The human reopened this Story:\n\n{text}", text=comment)
        return send_back(project, story.id, comment, note)


def _reopen_delivery(project: Project, story: Story, comment: str) -> None:
    heard = len(read_record(project, story.id).sent_back) + 1
    request_change(require_delivery_of(project, story.id), story.id, [comment], heard)


def required_comment(text: str) -> str:
    if not (comment := fitting(text, "comment")):
        raise Refused("The comment is empty. Say what should be different.")
    return comment


def fitting(text: str, name: str) -> str:
    if len(text) > LONGEST_COMMENT:
        raise Refused(
            f"The {name} is longer than {LONGEST_COMMENT:,} characters. "
            "Put the bulk in a file, and name its path."
        )
    return text.replace("\r\n", "\n").strip("\n") if text.strip() else ""
