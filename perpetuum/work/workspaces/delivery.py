"""A delivery Story in the private repository: `.arianna/` goes into its worktree, and comes back at the end.

Its tasks merge onto the Story's branch there, and that lands as any Story's does.
"""

import json
import os
import shutil
from itertools import count
from pathlib import Path
from typing import Any

from perpetuum.errors import Refused
from perpetuum.files import write_atomic
from perpetuum.forge import MIRROR
from perpetuum.git import worktrees
from perpetuum.git.branches import PREFIX
from perpetuum.git.submodules import follow_submodules
from perpetuum.harness.home import Project
from perpetuum.harness.stories.record import read_record
from perpetuum.harness.stories.store import find_story
from perpetuum.i18n import N_
from perpetuum.stored import write_stored
from perpetuum.work.gates import Candidate
from perpetuum.work.handover import (
    DOCUMENTS,
    FILES,
    FOLDER,
    PROGRESS,
    STATE,
    Handover,
    drop_spare,
    handover_path,
    keep_spare,
    read_handover,
    refresh_handover,
    remove_files,
    state_fields,
    users_files,
)
from perpetuum.work.merging import pass_gates
from perpetuum.work.workspaces.worktree import WorktreeWorkspace

_AWAY = (
    "> This page rests while an unattended run has the delivery. `perpetuum deliver next` shows it live.\n\n"
)
_REPLACED = N_("The delivery's files are back in {folder}. Your versions of {names} are kept in {archive}.")
_CLASHED = N_("Your last edits of {names} are not in the delivery, because agents changed the same lines.")
_ON_BRANCH = N_("The tasks that were merged are on the branch {branch}, and not on {target}.")
_WITHHELD = N_("The delivery's branch stays in {folder}, and is not in your repository. {reason}")
_UNMERGED = N_("The unmerged work of tasks {ids} stays in {folder}.")


def has_begun_in_folder(project: Project) -> bool:
    """Say whether tasks have been started in the user's own repository, where they are then finished."""
    state = state_fields(users_files(project).get(STATE))
    return bool(state and state["work"] and not any(map(state.get, ("finished", "cancelled", "resting"))))


def ended_story(project: Project) -> str | None:
    """Return the Story that still has the delivery, although it is done, cancelled or deleted."""
    if not (handover := read_handover(project)):
        return None
    story, record = find_story(project, handover.story), read_record(project, handover.story).workplace
    if record and record.accepted:
        return handover.story
    exists = (project.stories_folder / f"{handover.story}.md").exists()
    return None if (story.status.is_open if story else exists) else handover.story


def hand_over(workspace: WorktreeWorkspace) -> None:
    """At each claim: bring the files in, unless they are there, and what the user has committed meanwhile."""
    project = workspace.project
    if not read_handover(project):
        files = users_files(project)
        if state := state_fields(files.get(STATE)):
            _begin(workspace, files, state)
    handover = refresh_handover(project)
    state = state_fields(handover.latest[STATE]) if handover and handover.story == workspace.story else None
    # A finished one is brought up to date as it lands. So is a conflict, which must not stop the tasks.
    if state and not state.get("finished") and not workspace.top.unfinished_operation():
        _merge(workspace, workspace.record.target, keep_conflict=False)


def hand_back(workspace: WorktreeWorkspace) -> None:
    """Put the files into the user's folder, and keep what they replace. After a kill, it can be repeated."""
    project = workspace.project
    if not (handover := refresh_handover(project)) or handover.story != workspace.story:
        return
    folder, state = workspace.users_folder / FOLDER, state_fields(handover.latest[STATE])
    assert state
    state |= {"target": _branch_with_work(workspace, handover), "cancelled": not state.get("finished")}
    if unmerged := [task for task, work in state["work"].items() if not work.get("merged")]:
        state["work"] = {task: work for task, work in state["work"].items() if task not in unmerged}
        workspace.tell(_UNMERGED, ids=", ".join(unmerged), folder=workspace.top / worktrees.FOLDER)
    final = {**handover.latest, STATE: _state_text(state)}
    with project.changing():
        _keep_replaced(workspace, handover, final)
        theirs = users_files(project)
        for name in (name for name in FILES if name in final and final[name] != theirs.get(name)):
            write_atomic(folder / name, final[name])
        keep_spare(workspace.checkout)
        remove_files(workspace.top.path)
        handover_path(project).unlink(missing_ok=True)


def _begin(workspace: WorktreeWorkspace, files: dict[str, str], state: dict[str, Any]) -> None:
    project, record, target = workspace.project, workspace.record, state["target"]
    theirs, live = workspace.users_folder / FOLDER, workspace.top / FOLDER
    if not state["work"] and not state.get("merges"):
        state["base"] = record.base
    elif target.startswith(PREFIX) and workspace.records.tip(target):  # An earlier Story has left it there.
        _merge(workspace, target, keep_conflict=True)
    if not os.path.lexists(live) and not theirs.is_symlink():  # such as a sample of the input
        shutil.copytree(theirs, live, ignore=_not_samples)
    progress = files.pop(PROGRESS, "").removeprefix(_AWAY)
    state |= {"target": workspace.branch, "cancelled": False}
    if state.get("story") != workspace.story:
        state |= {"story": workspace.story, "heard": 0}
    latest = {**files, PROGRESS: progress, STATE: _state_text(state)}
    handed = {**files, PROGRESS: _AWAY + progress}
    write_stored(handover_path(project), Handover(workspace.story, record.worktree, target, handed, latest))
    drop_spare(workspace.checkout)  # It would grow stale, and then pass for an edit of the user's.
    if progress:
        write_atomic(theirs / PROGRESS, handed[PROGRESS])


def _not_samples(folder: str, names: list[str]) -> list[str]:
    ours = (*FILES, "archive") if Path(folder).name == FOLDER else ()
    return [name for name in names if name in ours or Path(folder, name).is_symlink()]


def _merge(workspace: WorktreeWorkspace, branch: str, *, keep_conflict: bool) -> None:
    top, commit, tip = workspace.top, workspace.records.require_tip(branch), workspace.worktree.collect()
    if workspace.records.is_ancestor(commit, tip) or top.current_branch() != workspace.branch:
        return
    options = ("--ff", "--commit", "--no-squash", "--no-gpg-sign", "--no-verify-signatures")
    message = f"Bring {branch} into {workspace.branch}"
    if top.attempt("merge", *options, "-m", message, commit, variables=top.identity()):
        follow_submodules(top, [workspace.checkout], tip)
    elif not keep_conflict:
        top.attempt("merge", "--abort")


def _branch_with_work(workspace: WorktreeWorkspace, handover: Handover) -> str:
    """Return the user's branch that has the merged tasks. If none has, the Story's is published."""
    record, records, branch = workspace.record, workspace.records, workspace.branch
    workspace.private.follow_user()
    tip, target = workspace.private.collect(branch), records.tip(record.target)
    if not tip or (target and records.is_ancestor(tip, target)):
        return handover.target if record.target.startswith(MIRROR) else record.target
    if tip != record.published:
        base = (target and records.merge_base(target, tip)) or record.base
        try:
            pass_gates(Candidate.of(workspace.worktree, base, tip), workspace.project)
            workspace.publish(tip)
        except Refused as error:
            workspace.tell(_WITHHELD, folder=workspace.top, reason=error)
        else:
            workspace.tell(_ON_BRANCH, branch=branch, target=record.target)
    return branch


def _keep_replaced(workspace: WorktreeWorkspace, handover: Handover, final: dict[str, str]) -> None:
    """Archive the user's files that would be overwritten. Of our own two, only one that they have edited."""
    folder, readable = workspace.users_folder / FOLDER, users_files(workspace.project)
    names = [
        name
        for name in FILES
        if name in final and os.path.lexists(folder / name) and readable.get(name) != final[name]
        if name in DOCUMENTS or readable.get(name) != handover.theirs.get(name)
    ]
    if not names:
        return
    archives = (folder / "archive" / f"yours-{number}" for number in count(1))
    archive = next(path for path in archives if not os.path.lexists(path))
    archive.mkdir(parents=True)
    for name in names:
        (folder / name).rename(archive / name)
    if handover.clashing:
        workspace.tell(_CLASHED, names=", ".join(handover.clashing))
    workspace.tell(_REPLACED, folder=folder, names=", ".join(names), archive=archive)


def _state_text(state: dict[str, Any]) -> str:
    return json.dumps(state, ensure_ascii=False, indent=2) + "\n"
