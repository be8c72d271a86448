"""Landing the branch of a done `workspace: branch` Story."""

import shlex
from dataclasses import replace
from datetime import UTC, datetime

from perpetuum.errors import Refused
from perpetuum.forge.pull_status import pull_of
from perpetuum.git.merged import holds_work
from perpetuum.harness.history import add_history
from perpetuum.harness.home import Project
from perpetuum.harness.stories.record import change_record, read_record
from perpetuum.harness.stories.reviewing import mark_seen
from perpetuum.harness.stories.store import load_story, note_story
from perpetuum.harness.stories.story import Section, Status, Story
from perpetuum.i18n import N_, translate
from perpetuum.rights import require_right
from perpetuum.run.liveness import live_run
from perpetuum.work.by_hand import Landed, NeedsWork, merge_commit, require_checkout, target_of
from perpetuum.work.leaving import leave
from perpetuum.work.unmerged import awaiting_merge, locate_branch, own_branch


def merge_story(project: Project, id: str, *, approve: bool = False) -> Landed:
    """The branch itself stays as it is, whatever comes of this."""
    require_right("story merge")
    story, checkout = load_story(project, id), require_checkout(project)
    if story.status is not Status.DONE:
        raise Refused(f"{story.id} is {story.status}, and only a done Story can be merged.")
    if pull := pull_of(project, story):
        raise Refused(f"{story.id} goes through a pull request, which only the forge merges: {pull}")
    if not (branch := own_branch(project, checkout, story)):
        raise Refused(f"{story.id} has no branch of its own to merge. Only `workspace: branch` leaves one.")
    source, tip = locate_branch(project, checkout, story, branch)
    if not tip:
        raise Refused(f"The branch {branch} no longer exists, so there is nothing to merge.")
    target = target_of(project, checkout, branch)
    if holds_work(source, f"refs/heads/{target}", tip):
        mark_seen(project, story.id)
        return Landed(story.id, target)
    try:
        landed = merge_commit(project, story, target, tip, approve=approve)
    except NeedsWork as error:
        comment = shlex.quote(f"Bring {target} into your branch, and make the checks pass.")
        raise NeedsWork(
            f"{story.id} was not merged into {target}, and nothing has changed. {error}\nTo have the team "
            f"mend it: `perpetuum story reopen {project.id} {story.id} --comment {comment}`"
        ) from None
    commit = landed.commit or ""
    merged = N_("The human merged {branch} into {target}: {commit}.")
    note = translate(project.language(), merged, branch=branch, target=target, commit=commit[:10])
    with project.changing():
        if results := read_record(project, story.id).results:
            change_record(project, story.id, results=(*results[:-1], replace(results[-1], merged=commit)))
        note_story(project, story.id, Section.DECISIONS, note)
        add_history(project, f"{story.id} {story.title}", note, datetime.now(UTC))
        mark_seen(project, story.id)
    if source != checkout and not live_run(project, story.id if project.team().parallel > 1 else None):
        leave(project, story.id)  # Its worktree has waited for this.
    return landed


def awaits_merge(project: Project, story: Story) -> bool:
    return story.status is Status.DONE and story in awaiting_merge(project, story).values()
