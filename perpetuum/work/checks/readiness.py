"""Looking at a worktree before its checks: is the whole work on its branch, and only that?"""

import re
from collections.abc import Sequence
from pathlib import Path

from perpetuum.errors import Failed, PerpetuumError, Refused
from perpetuum.git.authorship import ref_moves
from perpetuum.git.program import ask, git
from perpetuum.git.repository import (
    branch_tip,
    changed_files,
    commit_of,
    commits,
    current_branch,
    describe_commits,
    is_ancestor,
    unfinished_operation,
)
from perpetuum.git.status import hidden_edits, name_some, read_status, without_caches
from perpetuum.git.submodules import unpublished
from perpetuum.git.worktrees import Worktree, relink

_LAST_MARKER = re.compile(r"(?m)^>>>>>>> (\w[^\s:]*)")


class LooseFiles(Refused):
    """Files that are not committed. The checks may have written them, when an agent ran those."""

    def __init__(self, message: str, names: Sequence[str]) -> None:
        super().__init__(message)
        self.names = names


def has_own_commits(worktree: Worktree) -> bool:
    """False for a branch that is just a point on the target's line. A landed one is a second parent."""
    tip = branch_tip(worktree.checkout, worktree.branch)
    line = git(
        worktree.checkout, "rev-list", "--first-parent", f"refs/heads/{worktree.target}", "--not", f"{tip}^@"
    )
    return tip not in line.split()


def uncommitted_problem(worktree: Worktree) -> str:
    """Why the branch is not yet the whole work, and what to do. Empty if it is."""
    try:
        refuse_untracked(worktree, require_committed(worktree))
    except PerpetuumError as error:
        return str(error)
    return ""


def refuse_conflict(worktree: Worktree) -> None:
    """Checks that pass over an open conflict say nothing."""
    relink(worktree)
    if conflicted := read_status(worktree.path).conflicted:
        raise _conflict(worktree, conflicted)


def require_committed(worktree: Worktree) -> list[str]:
    """Refuse the wrong branch and changes to tracked files, and return the untracked ones."""
    path = worktree.path
    if not worktree.exists:
        raise Refused(f"The worktree {path} is gone. Start the work again to get it back from its branch.")
    relink(worktree)
    status = read_status(path)
    if current_branch(path) != worktree.branch:
        half_done = (
            f"Finish or abort the `git {command}` there. " if (command := unfinished_operation(path)) else ""
        )
        raise Refused(
            f"{path} has a detached HEAD or is on another branch. {half_done}Put the work on "
            f"{worktree.branch}, switch to it there, and try again."
        )
    if status.conflicted:
        raise _conflict(worktree, status.conflicted)
    if status.modified or (command := unfinished_operation(path)):
        what = name_some(status.modified) or f"a `git {command}` that is half done"
        raise Refused(f"{path} has uncommitted changes: {what}. Commit them there, and try again.")
    refuse_hidden(path, hidden_edits(path))
    return without_caches(path, status.untracked)


def refuse_untracked(worktree: Worktree, names: Sequence[str]) -> None:
    if names:
        raise LooseFiles(
            f"{worktree.path} has untracked files: {name_some(names)}. "
            "Commit them, list them in .gitignore or move them away, and try again.",
            names,
        )


def refuse_hidden(checkout: Path, names: Sequence[str]) -> None:
    if names:
        raise Refused(
            f"{checkout} has edits that are hidden from git: {name_some(names)}. Run `git update-index "
            "--no-assume-unchanged` and `--no-skip-worktree` on them, commit or undo them, and try again."
        )


def refuse_stashed(worktree: Worktree, base: str) -> None:
    """Each entry names its branch. `base` tells it from those of an earlier task with the same name."""
    if names := [
        f"stash@{{{number}}}"
        for number, move in enumerate(ref_moves(worktree.checkout, "refs/stash"))
        if move.action.startswith((f"WIP on {worktree.branch}:", f"On {worktree.branch}:"))
        if is_ancestor(worktree.checkout, base, move.commit)
    ]:
        raise Refused(
            f"Work on {worktree.branch} lies in the stash, as {', '.join(names)}. Bring it back with "
            f"`git stash pop {names[0]}` in {worktree.path} and commit it, or drop it if it is not needed."
        )


def refuse_unpublished(checkout: Path, old: str, new: str, sources: Sequence[Path] = ()) -> None:
    if names := unpublished(checkout, old, new, sources):
        raise Refused(
            f"The work points the submodule {name_some(names)} at a commit that no remote has, or adds a "
            "repository that .gitmodules does not list, so nobody else could check it out. Point it back "
            "and commit that. If the change inside it is needed, report that: only the human can publish it."
        )


def require_sound_history(worktree: Worktree, base: str) -> None:
    """Refuse a branch that has lost commits below its base, or holds some that the target has given up."""
    checkout, target = worktree.checkout, f"refs/heads/{worktree.target}"
    tip = branch_tip(checkout, worktree.branch)
    if base and is_ancestor(checkout, base, target) and (lost := commits(checkout, [base, f"^{tip}"])):
        raise Refused(
            f"History was rewritten below the start of the work: {worktree.branch} no longer has "
            f"{describe_commits(checkout, lost)}. Run `git reset --hard {base[:12]}` in {worktree.path}, "
            f"and bring your own commits back from {tip[:12]} with `git cherry-pick`."
        )
    earlier = [base, *(move.commit for move in ref_moves(checkout, target))]
    own = set(commits(checkout, [tip, f"^{target}", *(f"^{commit}" for commit in earlier)]))
    if dropped := [
        each for each in commits(checkout, [tip, f"^{target}"], "--topo-order") if each not in own
    ]:
        raise Refused(
            f"{describe_commits(checkout, dropped)} was taken off {worktree.target} after the work began, "
            "and "
            f"a merge would bring it back. Run `git rebase --onto {worktree.target} {dropped[0][:12]}` in "
            f"{worktree.path}, and try again."
        )
    if fork := ask(checkout, "merge-base", target, tip):
        refuse_unpublished(worktree.path, fork, tip, [checkout])


def refuse_markers(worktree: Worktree, base: str, tip: str) -> None:
    """Checks do not read every file, so a conflict that was committed unresolved could pass them."""

    def count(commit: str, name: str) -> int:
        """Those that name a branch or a commit of this repository. Others are examples."""
        labels = _LAST_MARKER.findall(ask(worktree.path, "show", f"{commit}:{name}") or "")
        return sum(label == "Stashed" or bool(commit_of(worktree.path, label)) for label in labels)

    names = changed_files(worktree.path, base, tip, "-G^>>>>>>> ")
    if names := [name for name in names if count(tip, name) > count(base, name)]:
        raise Failed(
            f"Conflict markers were committed in {name_some(names)}. "
            f"Resolve them in {worktree.path}, commit, and try again. Indent any that are only an example."
        )


def _conflict(worktree: Worktree, names: Sequence[str]) -> Failed:
    return Failed(
        f"The work conflicts with {worktree.target} in {name_some(names)}. The conflict is left in "
        f"{worktree.path}: resolve it there, `git add` and `git commit`, and try again."
    )
