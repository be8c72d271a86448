"""The kinds of workspace, one to a module. No other room asks which one a project has."""

import time
from dataclasses import replace
from pathlib import Path

from perpetuum.errors import Refused
from perpetuum.forge import MIRROR
from perpetuum.git.repository import Repository
from perpetuum.harness.home import Project
from perpetuum.harness.stories.record import WorkspaceRecord, read_record
from perpetuum.harness.stories.story import Story, StoryKind
from perpetuum.harness.team import Team, WorkspaceKind
from perpetuum.work.workspaces.base import Workspace
from perpetuum.work.workspaces.branch import BranchWorkspace
from perpetuum.work.workspaces.folder.workspace import FolderWorkspace
from perpetuum.work.workspaces.merge import MergeWorkspace
from perpetuum.work.workspaces.outside_git import OutsideGit
from perpetuum.work.workspaces.pull_request import PullRequestWorkspace

KINDS: dict[str, type[Workspace]] = {
    WorkspaceKind.FOLDER: FolderWorkspace,
    WorkspaceKind.MERGE: MergeWorkspace,
    WorkspaceKind.BRANCH: BranchWorkspace,
    WorkspaceKind.PR: PullRequestWorkspace,
}


def kind_for(team: Team, story: Story | None = None) -> type[Workspace]:
    return KINDS[_kind_name(team, story)]


def open_workspace(project: Project, story: str) -> Workspace | None:
    """Return a Story's workspace as it was left. None unless it has been claimed, and is not done."""
    record = read_record(project, story).workplace
    if not record:
        return None
    kind = KINDS[record.workspace] if record.target else OutsideGit
    return kind(project, story, project.config().path, record)


def take_workspace(project: Project, team: Team, folder: Path, story: Story, *, resumed: bool) -> Workspace:
    """Ready a Story's workspace, for the first time or again. A worktree that exists stays the Story's."""
    now, name = time.time(), _kind_name(team, story)
    record = read_record(project, story.id).workplace or WorkspaceRecord(name, now, now)
    if not Repository.find(folder, project):
        if KINDS[name].has_worktree:
            raise Refused(
                f"{folder} is not in a git repository. Run `git init` there, and make a first commit."
            )
        return OutsideGit(project, story.id, folder, WorkspaceRecord(name, now, now))
    if record.target.startswith(MIRROR):  # Work that was merged into that copy would be fetched over.
        name = WorkspaceKind.PR
    elif record.worktree and not KINDS[name].has_worktree:
        name = record.workspace
    workspace = KINDS[name](project, story.id, folder, replace(record, workspace=name))
    workspace.take(resumed=resumed)
    return workspace


def _kind_name(team: Team, story: Story | None) -> str:
    """A delivery makes worktrees of its own."""
    return WorkspaceKind.FOLDER if story and story.kind == StoryKind.DELIVERY else team.workspace
