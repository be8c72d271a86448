"""Whether the user has taken a branch's work in: by a merge, a squash or a rebase."""

from pathlib import Path

from perpetuum.git.program import ask, git
from perpetuum.git.repository import commit_of, is_ancestor
from perpetuum.git.worktrees import recorded_target

_MOST_COMMITS = 1000
_PATCH = ("--no-ext-diff", "--no-textconv", "--no-renames", "--unified=0", "--binary")


def holds_work(folder: Path, target: str, tip: str) -> bool:
    if is_ancestor(folder, tip, target):
        return True
    if not (base := ask(folder, "merge-base", target, tip)) or base == commit_of(folder, target):
        return False
    # Merging would change nothing. This fails once the same lines have been changed again.
    if ask(folder, "merge-tree", "--write-tree", target, tip) == git(
        folder, "rev-parse", f"{target}^{{tree}}"
    ):
        return True
    whole = _patch_ids(folder, "diff", *_PATCH, base, tip)
    log = ("log", "-p", "--no-merges", f"-{_MOST_COMMITS}", "--format=commit %H", *_PATCH)
    each, taken = (_patch_ids(folder, *log, f"{base}..{end}") for end in (tip, target))
    return any(ids and ids <= taken for ids in (whole, each))


def is_merged(folder: Path, branch: str) -> bool:
    """Whether the work of a branch of ours is on its target or the current branch, or it was deleted."""
    if not (tip := commit_of(folder, f"refs/heads/{branch}")):
        return True
    target = recorded_target(folder, branch.removeprefix("perpetuum/"))
    targets = dict.fromkeys(commit_of(folder, each) for each in ("HEAD", f"refs/heads/{target}"))
    return any(holds_work(folder, each, tip) for each in targets if each)


def our_branches(folder: Path) -> list[str]:
    """Those with commits that the current branch lacks."""
    options = ("--format=%(refname:lstrip=2)", "--no-merged=HEAD")
    return (ask(folder, "for-each-ref", *options, "refs/heads/perpetuum/") or "").split()


def unmerged_branches(folder: Path) -> list[str]:
    return [branch for branch in our_branches(folder) if not is_merged(folder, branch)]


def _patch_ids(folder: Path, *words: str) -> set[str]:
    lines = git(folder, "patch-id", "--stable", stdin=git(folder, *words, "--") + "\n").splitlines()
    return {line.split()[0] for line in lines}
