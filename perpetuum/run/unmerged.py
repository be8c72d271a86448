"""Done Stories whose branch the human has yet to merge, and what waits for them."""

from dataclasses import replace

from perpetuum.errors import Refused
from perpetuum.forge import MIRROR
from perpetuum.forge.pull_status import crowding, not_begun, unsettled_pulls
from perpetuum.git.merged import is_merged, our_branches
from perpetuum.git.repository import Repository
from perpetuum.git.worktrees import recorded_owner, recorded_target
from perpetuum.harness.home import Project
from perpetuum.harness.stories.backlog import Backlog
from perpetuum.harness.stories.index import load_current
from perpetuum.harness.stories.store import load_story
from perpetuum.harness.stories.story import BY_HAND, Status, Story


def awaiting_merge(project: Project) -> dict[str, Story]:
    """By branch."""
    if not (checkout := Repository.of(project)):
        return {}
    found = {}
    for branch in our_branches(checkout):
        name = branch.removeprefix("perpetuum/")
        owner, id = recorded_owner(checkout, name)
        if (recorded_target(checkout, name) or "").startswith(MIRROR):
            continue  # Only the forge knows whether a pull request was merged.
        try:
            story = load_story(project, id)
        except Refused:
            continue
        if owner in (None, project.id) and story.status is Status.DONE and not is_merged(checkout, branch):
            found[branch] = story
    return found


def with_merges(project: Project, backlog: Backlog) -> Backlog:
    """The backlog, knowing which dependencies are done but not yet where a new Story would start."""
    if crowding(project):
        backlog = replace(backlog, held=not_begun(project, backlog))
    if project.home.projects_with_jobs():
        from perpetuum.work.holds import held_by_jobs  # Few ticks need all that this loads.

        backlog = replace(backlog, behind_jobs=held_by_jobs(project, backlog.stories))
    if not any(story.depends_on and story.status.is_open for story in backlog.stories):
        return backlog
    ids = [story.id for story in awaiting_merge(project).values() if story.verdict != BY_HAND]
    return replace(backlog, unmerged=frozenset([*ids, *(pull.story for pull in unsettled_pulls(project))]))


def load_workable(project: Project) -> Backlog:
    return with_merges(project, load_current(project))
