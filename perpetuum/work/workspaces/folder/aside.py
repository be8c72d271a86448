"""Uncommitted files in the user's folder: a resting Story's are set aside, and the user's come back."""

import time
from collections.abc import Collection

from perpetuum.git.authorship import list_stashes
from perpetuum.git.diffs import tree_with
from perpetuum.git.repository import Repository
from perpetuum.git.status import differing, fits, put_files, put_index, unwatched
from perpetuum.work.workspaces.base import Workspace
from perpetuum.work.workspaces.folder.safekeeping import KEPT
from perpetuum.work.workspaces.folder.snapshot import head_in, holds_edit, staged_in, unhide


def aside_ref(workspace: Workspace) -> str:
    return f"refs/perpetuum/aside/{workspace.label}"


def set_aside(workspace: Workspace, leftovers: Collection[str]) -> list[str]:
    """Move the Story's leftovers under its ref, and return their names."""
    checkout, record, tip = workspace.checkout, workspace.record, tip_or_empty(workspace.checkout)
    names = [name for name in leftovers if fits(checkout / name)]
    # A file that holds work of both goes back to how the user had it, if that still fits what is committed.
    shared = _unmoved(checkout, record.saved, [name for name in names if name in record.users_files])
    own = [name for name in names if name not in record.users_files]
    if not own and not shared:
        return []
    _keep(workspace)  # An earlier try at this may have been killed.
    tree, parents = tree_with(checkout, tip, [*own, *shared]), [tip] if checkout.head() else []
    left = checkout.new_commit(tree, parents, f"Left uncommitted by {workspace.story}")
    checkout.git("update-ref", aside_ref(workspace), left)
    unhide(checkout, [name for name in unwatched(checkout) if name in own])
    put_index(checkout, tip, own)
    put_files(checkout, tip, own)
    _give_back(checkout, record.saved, shared)
    return [*own, *shared]


def bring_back(workspace: Workspace, saved_before: str) -> str:
    """Put what was set aside where the agents work. Returns a ref if some of it no longer fits there."""
    checkout, top = workspace.checkout, workspace.top
    if not (aside := checkout.commit_of(aside_ref(workspace))):
        return ""
    parent = checkout.commit_of(f"{aside}^") or checkout.empty_tree()
    names = checkout.changed_files(parent, aside)
    moved_on = differing(top, parent, [name for name in names if not (top / name).is_dir()])
    if saved_before and checkout.commit_of(saved_before):
        moved_on = differing(top, saved_before, moved_on)
    start = time.time() - 1
    put_files(top, aside, [name for name in names if name not in moved_on and not (top / name).is_dir()])
    workspace.change(turns=(*workspace.record.turns, (start, time.time())))
    if moved_on or any((top / name).is_dir() for name in names):
        return _keep(workspace)
    checkout.git("update-ref", "-d", aside_ref(workspace))
    return ""


def restore_users_files(workspace: Workspace, spared: Collection[str] = ()) -> dict[str, list[str]]:
    """Bring back uncommitted work of the user's that a reset, a clean or an agent's stash has taken.

    Returns the names, by the ref that had them.
    """
    record = workspace.record
    if not record.turns or not (saves := saves_of(workspace)):
        return {}
    stashes = list_stashes(workspace.checkout)
    if any(workspace.mark not in move.by and move.time >= int(record.claimed) for move in stashes):
        return {}  # They have put it away themselves.
    newest = {name: ref for ref, names in reversed(saves) for name in names if name not in spared}
    gone = {
        ref: _restore(workspace.checkout, ref, [name for name in names if newest.get(name) == ref])
        for ref, names in saves
    }
    return {ref: names for ref, names in gone.items() if names}


def dropped_edits(workspace: Workspace) -> dict[str, list[str]]:
    """Return the user's files that were changed so that their edit is gone, by the ref that has it."""
    checkout, record, dropped = workspace.checkout, workspace.record, {}
    seen = {*record.unsaved, *record.job_files}
    for ref, names in saves_of(workspace):
        own = [name for name in names if name not in seen and fits(checkout / name)]
        seen.update(own)
        altered = differing(checkout, ref, own)
        now = tree_with(checkout, ref, altered) if altered else ref
        if gone := [name for name in altered if not holds_edit(checkout, ref, name, now)]:
            dropped[ref] = gone
    return dropped


def _restore(checkout: Repository, saved: str, names: list[str]) -> list[str]:
    tip = tip_or_empty(checkout)
    names = _unmoved(checkout, saved, [name for name in names if not (checkout / name).is_dir()])
    altered = differing(checkout, saved, names)
    dirty = differing(checkout, tip, altered)
    gone = [name for name in altered if name not in dirty]
    # Unstaged again, but otherwise as it was.
    staged = set(checkout.changed_files(tip, staged_in(checkout, saved))) if checkout.head() else set()
    still = set(checkout.git("diff-index", "--cached", "--name-only", "-z", tip).split("\0"))
    unstaged = [name for name in names if name in staged - still and name not in altered]
    _give_back(checkout, saved, gone + unstaged)
    return gone


def _give_back(checkout: Repository, saved: str, names: list[str]) -> None:
    if names:
        put_files(checkout, saved, names)
        put_index(checkout, staged_in(checkout, saved), names)


def _unmoved(checkout: Repository, saved: str, names: list[str]) -> list[str]:
    """Return those that no commit has changed since the user's work was saved."""
    if not names or not checkout.commit_of(saved):
        return []
    then = head_in(checkout, saved) or checkout.empty_tree()
    committed = set(checkout.changed_files(then, tip_or_empty(checkout)))
    return [name for name in names if name not in committed]


def _keep(workspace: Workspace) -> str:
    """Move what is set aside to a ref that nothing replaces."""
    if not (aside := workspace.checkout.commit_of(aside_ref(workspace))):
        return ""
    ref = f"{KEPT}/{workspace.label}-{aside[:8]}"
    workspace.checkout.git("update-ref", ref, aside)
    workspace.checkout.git("update-ref", "-d", aside_ref(workspace))
    return ref


def saves_of(workspace: Workspace) -> list[tuple[str, tuple[str, ...]]]:
    """Return each copy of this run that holds files of the user's, newest first, with their names."""
    record = workspace.record
    saves = [*reversed(record.resaved), (record.saved, record.users_files)]
    return [(ref, names) for ref, names in saves if ref and workspace.checkout.commit_of(ref)]


def tip_or_empty(checkout: Repository) -> str:
    return checkout.head() or checkout.empty_tree()
