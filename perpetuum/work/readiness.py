"""Looking at a worktree before its checks: is the whole work on its branch, and only that?"""

from collections.abc import Collection, Sequence

from perpetuum.errors import Failed, PerpetuumError, Refused
from perpetuum.git.authorship import list_stashes, marked_commits, marked_stashes, ref_moves
from perpetuum.git.repository import Repository
from perpetuum.git.status import hidden_edits, name_some, read_status, without_caches
from perpetuum.git.worktrees import Worktree, relink
from perpetuum.harness.stories.record import WorkspaceRecord


class LooseFiles(Refused):
    """Files that are not committed. The checks may have written them, when an agent ran those."""

    def __init__(self, message: str, names: Sequence[str]) -> None:
        super().__init__(message)
        self.names = names


class DroppedCommits(Refused):
    """The branch holds commits that the user has taken off the target."""

    def __init__(self, fact: str, advice: str) -> None:
        super().__init__(f"{fact} {advice}")
        self.fact = fact


def has_own_commits(worktree: Worktree) -> bool:
    """False for a branch that is just a point on the target's line. A landed one is a second parent."""
    tip, target = worktree.checkout.require_tip(worktree.branch), f"refs/heads/{worktree.target}"
    return tip not in worktree.checkout.git("rev-list", "--first-parent", target, "--not", f"{tip}^@").split()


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
    if conflicted := read_status(worktree.repository).conflicted:
        raise _conflict(worktree, conflicted)


def require_committed(worktree: Worktree) -> list[str]:
    """Refuse the wrong branch and changes to tracked files, and return the untracked ones."""
    path = worktree.repository
    if not worktree.exists:
        raise Refused(f"The worktree {path} is gone. Start the work again to get it back from its branch.")
    relink(worktree)
    status, command = read_status(path), path.unfinished_operation()
    if path.current_branch() != worktree.branch:
        half_done = f"Finish or abort the `git {command}` there. " if command else ""
        raise Refused(
            f"{path} has a detached HEAD or is on another branch. {half_done}Put the work on "
            f"{worktree.branch}, switch to it there, and try again."
        )
    if status.conflicted:
        raise _conflict(worktree, status.conflicted)
    if status.modified or command:
        what = name_some(status.modified) or f"a `git {command}` that is half done"
        raise Refused(f"{path} has uncommitted changes: {what}. Commit them there, and try again.")
    refuse_hidden(path, hidden_edits(path))
    return without_caches(path, status.untracked)


def refuse_untracked(worktree: Worktree, untracked: Sequence[str], spare: Collection[str] = ()) -> None:
    if names := [name for name in untracked if name not in spare]:
        raise LooseFiles(
            f"{worktree.path} has untracked files: {name_some(names)}. "
            "Commit them, list them in .gitignore or move them away, and try again.",
            names,
        )


def refuse_hidden(checkout: Repository, names: Sequence[str]) -> None:
    if names:
        raise Refused(
            f"{checkout} has edits that are hidden from git: {name_some(names)}. Run `git update-index "
            "--no-assume-unchanged` and `--no-skip-worktree` on them, commit or undo them, and try again."
        )


def refuse_stashed(worktree: Worktree, base: str) -> None:
    """Each entry names its branch. `base` tells it from those of an earlier task with the same name."""
    if names := [
        f"stash@{{{number}}}"
        for number, move in enumerate(list_stashes(worktree.checkout))
        if move.action.startswith((f"WIP on {worktree.branch}:", f"On {worktree.branch}:"))
        if worktree.checkout.is_ancestor(base, move.commit)
    ]:
        raise Refused(
            f"Work on {worktree.branch} lies in the stash, as {', '.join(names)}. Bring it back with "
            f"`git stash pop {names[0]}` in {worktree.path} and commit it, or drop it if it is not needed."
        )


def require_sound_history(worktree: Worktree, base: str, tip: str) -> None:
    """Refuse a tip that has lost commits below its base, or holds some that the target has given up."""
    checkout, target = worktree.trusted, f"refs/heads/{worktree.target}"
    if base and (lost := checkout.commits([base, f"^{tip}"])) and checkout.is_ancestor(base, target):
        raise Refused(
            f"History was rewritten below the start of the work: {worktree.branch} no longer has "
            f"{checkout.describe_commits(lost)}. Run `git reset --hard {base[:12]}` in {worktree.path}, "
            f"and bring your own commits back from {tip[:12]} with `git cherry-pick`."
        )
    earlier = [base, *(move.commit for move in ref_moves(checkout, target))]
    own = set(checkout.commits([tip, f"^{target}", *(f"^{commit}" for commit in earlier)]))
    if dropped := [each for each in checkout.commits([tip, f"^{target}"], "--topo-order") if each not in own]:
        raise DroppedCommits(
            f"{checkout.describe_commits(dropped)} was taken off {worktree.target} after the work began, "
            "and a merge would bring it back.",
            f"Run `git rebase --onto {worktree.target} {dropped[0][:12]}` in {worktree.path}, and try again.",
        )


def refuse_misplaced(
    checkout: Repository, record: WorkspaceRecord, mark: str, target: str, branch: str, commits: Sequence[str]
) -> None:
    """Refuse a Story whose work is in the stash or on another branch than its own. `target` is a revision."""
    if stashes := marked_stashes(checkout, mark, record.began):
        raise Refused(
            f"You have put work into the stash, as {', '.join(stashes)}. Bring it back with `git stash pop`, "
            "and commit what is yours. Drop it only if it is yours alone, and not needed."
        )
    if commits or not record.base:  # Beside work in the right place, another branch may be a backup.
        return
    listing = ("for-each-ref", "refs/heads")
    others = checkout.git(*listing, "--format=%(refname)", f"--no-merged={target}").split()
    if marked := others and marked_commits(checkout, mark, *others, f"^{record.base}", f"^{target}"):
        holders = checkout.git(*listing, "--format=%(refname:lstrip=2)", "--contains", marked[-1]).split()
        raise Refused(
            f"{branch} has none of the work, which is on {name_some(holders)}. "
            f"Merge it into {branch}, or delete that branch if it was only an experiment."
        )


def _conflict(worktree: Worktree, names: Sequence[str]) -> Failed:
    return Failed(
        f"The work conflicts with {worktree.target} in {name_some(names)}. The conflict is left in "
        f"{worktree.path}: resolve it there, `git add` and `git commit`, and try again."
    )
