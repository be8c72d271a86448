"""A Story's work in a person's hands: in a clone of their own, or else where it lies in their folder."""

import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from perpetuum.errors import Refused
from perpetuum.git.checkouts import check_out
from perpetuum.git.diffs import tree_with
from perpetuum.git.own_clone import branches_apart, bring_in, commit_all, create_own_clone, fill
from perpetuum.git.private import PrivateRepository, collected_ref
from perpetuum.git.repository import Repository, ref_name
from perpetuum.git.reverting import throwaway_worktree
from perpetuum.git.status import put_files
from perpetuum.git.worktrees import Worktree
from perpetuum.harness.home import Project
from perpetuum.harness.stories.record import read_record
from perpetuum.harness.stories.story import Story
from perpetuum.work.target import find_target
from perpetuum.work.workspaces import kind_for, open_workspace, take_workspace
from perpetuum.work.workspaces.base import Workspace
from perpetuum.work.workspaces.folder.aside import bring_back
from perpetuum.work.workspaces.worktree import WorktreeWorkspace

LEFT_BRANCH = "left-by-agents"


@dataclass(frozen=True)
class HandWork:
    """What a person gave back."""

    commits: tuple[str, ...] = ()  # oldest first
    committed: tuple[str, ...] = ()  # the files that they had left uncommitted
    uncommitted: tuple[str, ...] = ()  # in their own folder, where nothing is committed for them
    left_behind: tuple[str, ...] = ()  # other branches of the clone, with commits that only it has


def new_clone_path(project: Project, story: str) -> Path:
    """Return a path that no earlier take has, since a person's folder is never removed or moved."""
    names = (story if number == 1 else f"{story}.{number}" for number in count(1))
    return next(path for name in names if not (path := project.taken_folder / name).exists())


def clone_of(project: Project, story: Story) -> Path | None:
    """Return the clone of a taken Story, also if the home has moved. None if it is in the user's folder."""
    path = Path(story.taken_to or "")
    is_clone = path.parent.parts[-2:] == project.taken_folder.parts[-2:]
    return project.taken_folder / path.name if is_clone else None


def folder_of(project: Project, story: Story) -> Path:
    """Return where the person works on a taken Story."""
    return clone_of(project, story) or project.config().path


def own_worktree(project: Project, story: Story) -> WorktreeWorkspace:
    """Return the Story's workspace, which is made if it has not begun or has been deleted."""
    team, begun = project.team(), read_record(project, story.id).workplace
    kind_for(team).fetch(project)
    with project.changing():
        workspace = take_workspace(project, team, project.config().path, story, resumed=bool(begun))
        if not isinstance(workspace, WorktreeWorkspace):
            raise Refused(f"{story.id} no longer has a worktree. Look at `workspace` in {project.team_path}.")
        workspace.change(put_away=True)
    return workspace


def lend_clone(workspace: WorktreeWorkspace, path: Path) -> None:
    """Copy the branch and all that is uncommitted. If agents left the branch, that becomes LEFT_BRANCH."""
    private, top, branch = workspace.private, workspace.top, workspace.branch
    tip, scratch = workspace.worktree.collect(), f"{branch}.taken"
    head = top.head() or tip
    left = top.new_commit(tree_with(top, head, workspace.loose_files()), [head], "Left uncommitted")
    stayed, merging = top.current_branch() == branch, top.commit_of("MERGE_HEAD")
    private.agents.git("update-ref", f"refs/heads/{scratch}", left)
    try:
        private.collect(scratch)
        clone = create_own_clone(private, path.with_name(f".{path.name}.new"), branch, tip)
    finally:
        private.forget(scratch)
    try:
        if not stayed:
            clone.git("update-ref", f"refs/heads/{LEFT_BRANCH}", left)
        known = merging and stayed and clone.commit_of(merging)
        fill(clone, workspace.checkout, left if stayed else tip, known or None)
        clone.path.rename(path)
    finally:
        shutil.rmtree(clone.path, ignore_errors=True)


def lend_in_place(workspace: Workspace) -> None:
    """Put back what was set aside when the Story's run ended."""
    if workspace.in_git and workspace.record.put_away:
        bring_back(workspace, workspace.record.saved)


def take_back(workspace: WorktreeWorkspace, path: Path, message: str) -> HandWork:
    """Make the Story's branch and worktree be what the clone holds. It is safe to repeat."""
    private, top, clone = workspace.private, workspace.top, Repository(path)
    if not (clone / ".git/HEAD").exists():
        raise Refused(f"{clone} is gone, or no repository any more. Restore it, or give it with --discard.")
    before, loose = workspace.worktree.collect(), workspace.loose_files()
    if not clone.commit_of(before):  # Its published branch has grown, and would be written over.
        source = shlex.join([str(private.keeper), collected_ref(workspace.branch)])
        raise Refused(
            f"{workspace.branch} has gained commits since you took it. Commit in {clone}, and run "
            f"`git pull --no-rebase --no-edit {source}` there."
        )
    commit, committed = commit_all(clone, workspace.checkout, workspace.branch, message)
    bring_in(private, clone, commit)
    if command := top.unfinished_operation():
        top.attempt(command, "reset" if command == "bisect" else "--quit")
    top.git("symbolic-ref", "HEAD", f"refs/heads/{workspace.branch}")
    top.git("reset", "--quiet", "--hard", commit)
    # The person had these, and may have deleted them. What is no file now, the reset has replaced.
    put_files(top, commit, [name for name in loose if (top / name).is_symlink() or (top / name).is_file()])
    check_out(top, [workspace.checkout])
    private.collect(workspace.branch)
    workspace.change(prepared=0)  # They may have added a dependency.
    known = (f"^{before}", f"^refs/heads/{workspace.record.target}")
    commits = private.keeper.commits([commit, *known], "--reverse")
    return HandWork(tuple(commits), committed, left_behind=_left_behind(clone, private.keeper))


@contextmanager
def throwaway_checkout(project: Project, story: str) -> Iterator[Path]:
    """Give a folder with the Story's work for a chat: in the private repository, which the clients trust."""
    private, workspace = PrivateRepository.of(project), open_workspace(project, story)
    result, commit, loose = read_record(project, story).result, None, []
    if isinstance(workspace, WorktreeWorkspace) and workspace.record.private:
        commit, loose = workspace.worktree.tip, workspace.uncommitted()
    elif not workspace and result and result.commit:
        private.follow_user(every_object=True)  # What was squashed is on no branch.
        commit = private.keeper.commit_of(result.commit)
    commit = commit or private.keeper.require_tip(find_target(project, private.users))
    name, subfolder = ref_name(f"chat-{story}"), private.users.subfolder_of(project.config().path)
    worktree = Worktree.in_private(private, name, "", subfolder)
    with throwaway_worktree(worktree, commit):
        for old, new in loose:
            put_files(worktree.repository, new, worktree.repository.changed_files(old, new))
        yield worktree.folder


def _left_behind(clone: Repository, keeper: Repository) -> tuple[str, ...]:
    apart = branches_apart(clone)
    known = set(keeper.commits(apart.values(), "--no-walk"))  # the user's own branches, as they came
    return tuple(name for name, tip in apart.items() if tip not in known or name == LEFT_BRANCH)
