"""Done Stories whose work is not yet on the target, and what waits for them."""

from contextlib import suppress
from dataclasses import replace

from perpetuum.errors import PerpetuumError, Refused
from perpetuum.forge import MIRROR
from perpetuum.forge.pull_status import crowding, not_begun, unsettled_pulls
from perpetuum.git.branches import PREFIX, story_branches
from perpetuum.git.merged import holds_work, our_branches
from perpetuum.git.private import PrivateRepository, collected_ref
from perpetuum.git.repository import Repository
from perpetuum.harness.home import Project
from perpetuum.harness.stories.backlog import Backlog
from perpetuum.harness.stories.claim import beside_runs
from perpetuum.harness.stories.record import read_record
from perpetuum.harness.stories.store import load_backlog, load_story, locate_story
from perpetuum.harness.stories.story import Status, Story
from perpetuum.work.handover import unapproved_stories
from perpetuum.work.target import present_name


def own_branch(project: Project, checkout: Repository, story: Story) -> str | None:
    """Return a Story's branch. Without a result, as from format 1 or by hand, it is the one worked on."""
    record = read_record(project, story.id)
    if record.workplace and record.workplace.worktree and not story.branch:
        return PREFIX + record.workplace.worktree
    if record.result:
        return record.result.branch if (record.result.branch or "").startswith(PREFIX) else None
    known = story_branches(project, checkout)
    return next((name for name in known if known[name].story == story.id and checkout.tip(name)), None)


def locate_branch(
    project: Project, checkout: Repository, story: Story, branch: str
) -> tuple[Repository, str | None]:
    """Return a repository that has the branch and the user's own, and its commit there.

    The work of a Story that the human completed by hand may never have left the private repository.
    """
    if not (tip := unpublished_tip(project, story, branch)):
        return checkout, checkout.tip(branch)
    private = PrivateRepository(project, checkout)
    private.follow_user()
    return private.keeper, tip


def unpublished_tip(project: Project, story: Story, branch: str) -> str | None:
    """Return the commit of a Story's branch, if only the private repository has that."""
    record = read_record(project, story.id).workplace
    if not record or record.accepted or PREFIX + record.worktree != branch:
        return None
    private = PrivateRepository.of(project)
    tip = private.exists and private.keeper.commit_of(collected_ref(branch))
    return tip if tip and tip != record.published else None


def awaiting_merge(project: Project, only: Story | None = None) -> dict[str, Story]:
    """Return, by branch, the done Stories whose work is neither on its target nor on the current branch."""
    if not (checkout := Repository.of(project)):
        return {}
    private, known, found = PrivateRepository(project, checkout), story_branches(project, checkout), {}
    names = our_branches(checkout)
    if private.exists:
        listed = private.keeper.git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/stories")
        names += [PREFIX + name for name in listed.split()]
    for branch in (name for name in dict.fromkeys(names) if name in known):
        id, target = known[branch].story, known[branch].target
        if target.startswith(MIRROR) or (only and only.id != id):  # The forge knows what it has merged.
            continue
        try:
            story = only or load_story(project, id)
        except Refused:
            continue
        if story.status is Status.DONE:
            source, tip = locate_branch(project, checkout, story, branch)
            if source != checkout and not (project.worktrees / branch.removeprefix(PREFIX)).exists():
                continue  # That is how the user declines work of which they have no branch to delete.
            target = present_name(checkout, target) or target
            holders = filter(None, (checkout.tip(target), checkout.current_branch() and checkout.head()))
            if tip and not any(holds_work(source, each, tip) for each in holders):
                found[branch] = story
    return found


def missing_dependencies(project: Project, backlog: Backlog) -> dict[str, tuple[str, str]]:
    """Return the done Stories that an open one would start without, each with its branch and the target."""
    wanted = {id for story in backlog.open for id in story.depends_on}
    done = [story for story in map(backlog.get, sorted(wanted)) if story and story.status is Status.DONE]
    return _off_target(project, [story for story in done if "/" not in story.id])


def unmerged_elsewhere(project: Project, backlog: Backlog) -> list[str]:
    """Return the dependencies in other projects that are done, but not yet merged there."""
    found = []
    for name in backlog.named_elsewhere:
        owner, story = locate_story(project, name) or (project, None)
        if story and story.status is Status.DONE and owner != project and not _is_merged(owner, story):
            found.append(f"{owner.id}/{story.id}")
    return found


def _is_merged(project: Project, story: Story) -> bool:
    with suppress(PerpetuumError):  # A fault of that project's holds back only what depends on it.
        pulls = (pull.story for pull in unsettled_pulls(project))
        return not _off_target(project, [story]) and story.id not in pulls
    return False


def _off_target(project: Project, done: list[Story]) -> dict[str, tuple[str, str]]:
    checkout = Repository.of(project) if done else None
    named = project.team().target
    target = checkout and (present_name(checkout, named) if named else checkout.current_branch())
    if not checkout or not target or not checkout.tip(target):
        return {}
    found, known = {}, story_branches(project, checkout)
    for story in done:
        result, source, tip = read_record(project, story.id).result, checkout, None
        if branch := own_branch(project, checkout, story):
            if branch not in known or not known[branch].target.startswith(MIRROR):
                source, tip = locate_branch(project, checkout, story, branch)
        elif result and result.commit and result.commits and result.branch != target:
            branch = result.branch or ""
            tip = checkout.tip(branch) and checkout.commit_of(result.commit)  # Deleting it ends the wait.
        if branch and tip and not holds_work(source, f"refs/heads/{target}", tip):
            found[story.id] = (branch, target)
    return found


def workable_backlog(project: Project, backlog: Backlog | None = None) -> Backlog:
    """Return the backlog with what holds its Stories back from outside: runs, jobs, reviews and branches."""
    backlog = beside_runs(project, backlog or load_backlog(project, history=False))
    if unapproved := unapproved_stories(project, backlog.stories):
        backlog = replace(backlog, unapproved=unapproved)
    if crowding(project):
        backlog = replace(backlog, held=not_begun(project, backlog))
    if project.home.projects_with_jobs():
        from perpetuum.work.holds import held_by_jobs  # Few ticks need all that this loads.

        backlog = replace(backlog, behind_jobs=held_by_jobs(project, backlog.stories))
    if not any(story.depends_on for story in backlog.open):
        return backlog
    ids = [*missing_dependencies(project, backlog), *(pull.story for pull in unsettled_pulls(project))]
    return replace(backlog, unmerged=frozenset([*ids, *unmerged_elsewhere(project, backlog)]))
