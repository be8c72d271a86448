"""The kinds of workspace, one to a module. No other room asks which one a project has."""

import time
from dataclasses import replace
from pathlib import Path

from perpetuum.errors import Refused
from perpetuum.forge import MIRROR
from perpetuum.git.repository import Repository
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.usage import read_usage
from perpetuum.harness.stories.record import StoryRecord, WorkspaceRecord, read_record
from perpetuum.harness.stories.story import Status, Story, StoryKind
from perpetuum.harness.team.settings import Team, WorkspaceKind
from perpetuum.sandbox.dirs import users_dirs
from perpetuum.work.workspaces.base import Workspace
from perpetuum.work.workspaces.branch import BranchWorkspace
from perpetuum.work.workspaces.delivery import ended_story, hand_back, hand_over, has_begun_in_folder
from perpetuum.work.workspaces.folder.workspace import FolderWorkspace
from perpetuum.work.workspaces.merge import MergeWorkspace
from perpetuum.work.workspaces.outside_git import OutsideGit
from perpetuum.work.workspaces.pull_request import PullRequestWorkspace
from perpetuum.work.workspaces.worktree import WorktreeWorkspace

KINDS: dict[str, type[Workspace]] = {
    WorkspaceKind.FOLDER: FolderWorkspace,
    WorkspaceKind.MERGE: MergeWorkspace,
    WorkspaceKind.BRANCH: BranchWorkspace,
    WorkspaceKind.PR: PullRequestWorkspace,
}


def kind_for(team: Team) -> type[Workspace]:
    return KINDS[team.workspace]


def open_workspace(project: Project, story: str) -> Workspace | None:
    """Return a Story's workspace as it was left. None unless it has been claimed, and is not done."""
    record = read_record(project, story).workplace
    if not record:
        return None
    kind = KINDS[record.workspace] if record.target else OutsideGit
    return kind(project, story, project.config().path, record)


def take_workspace(project: Project, team: Team, folder: Path, story: Story, *, resumed: bool) -> Workspace:
    """Ready a Story's workspace, for the first time or again. A worktree that exists stays the Story's."""
    now, name = time.time(), str(team.workspace)
    known = read_record(project, story.id)
    record = known.workplace or WorkspaceRecord(name, now, now)
    # A Story finishes where it began. Format 1 kept no record, and gave any other kind a branch.
    unrecorded = (
        known == StoryRecord()
        and story.status is Status.IN_PROGRESS
        and story.id in read_usage(project).stories
    )
    checkout = Repository.find(folder, project)
    if (known.workplace and record.target and not record.worktree) or (
        unrecorded and checkout and not checkout.tip(f"perpetuum/{story.id}")
    ):
        name = WorkspaceKind.FOLDER
    if story.kind == StoryKind.DELIVERY:
        return_delivery(project)
        if not record.worktree and has_begun_in_folder(project):
            name = WorkspaceKind.FOLDER
    if team.confined and not KINDS[name].has_worktree:
        users_dirs(project)  # From here on, our own git runs inside the sandbox there.
    if not checkout:
        if KINDS[name].has_worktree:
            raise Refused(
                f"{folder} is not in a git repository. Run `git init` there, and make a first commit."
            )
        outside = OutsideGit(project, story.id, folder, WorkspaceRecord(name, now, now))
        outside.take(resumed=resumed)
        return outside
    if record.target.startswith(MIRROR):  # Work that was merged into that copy would be fetched over.
        name = WorkspaceKind.PR
    elif record.worktree:
        name = record.workspace
    workspace = KINDS[name](project, story.id, folder, replace(record, workspace=name))
    workspace.take(resumed=resumed)
    if story.kind == StoryKind.DELIVERY and isinstance(workspace, WorktreeWorkspace):
        hand_over(workspace)
    return workspace


def return_delivery(project: Project, only: str | None = None) -> None:
    """Give the user `.arianna/` back, if the Story that had it has ended. No agent may be at work on it."""
    story = ended_story(project)
    workspace = open_workspace(project, story) if story and only in (None, story) else None
    if isinstance(workspace, WorktreeWorkspace):
        hand_back(workspace)
