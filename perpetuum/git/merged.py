"""Whether the user has taken a branch's work in: by a merge, a squash or a rebase."""

import os
from collections.abc import Sequence
from hashlib import sha256

from perpetuum.git.repository import Repository

_MOST_COMMITS = 1000
_PATCH = ("--no-ext-diff", "--no-textconv", "--no-renames", "--unified=0", "--binary")


def holds_work(repository: Repository, target: str, tip: str) -> bool:
    if repository.is_ancestor(tip, target):
        return True
    if not (base := repository.merge_base(target, tip)) or base == repository.commit_of(target):
        return False
    # Merging would change nothing. This fails once the same lines have been changed again.
    if repository.query("merge-tree", "--write-tree", target, tip) == repository.git(
        "rev-parse", f"{target}^{{tree}}"
    ):
        return True
    whole = _patch_ids(repository, "diff", *_PATCH, base, tip)
    log = ("log", "-p", "--no-merges", f"-{_MOST_COMMITS}", "--format=commit %H", *_PATCH)
    each, taken = (_patch_ids(repository, *log, f"{base}..{end}") for end in (tip, target))
    return any(ids and ids <= taken for ids in (whole, each))


def is_merged(repository: Repository, branch: str, target: str | None) -> bool:
    """Say whether the work of a branch of ours is on its target or the current branch, or it was deleted."""
    if not (tip := repository.tip(branch)):
        return True
    targets = dict.fromkeys((repository.head(), target and repository.tip(target)))
    return any(holds_work(repository, each, tip) for each in targets if each)


def commit_marks(
    repository: Repository, commits: Sequence[str], *, ancestors: bool = False
) -> tuple[str, ...]:
    """Return a digest of each commit's author, time and subject, which a rebase keeps even in a conflict."""
    if not commits:
        return ()
    log = ("log", "--format=%at %ae %s", "--no-merges", "--ignore-missing", "--stdin")
    lines = repository.git(*log, *([] if ancestors else ["--no-walk"]), stdin="\n".join(commits) + "\n")
    return tuple(sha256(os.fsencode(line)).hexdigest()[:12] for line in lines.splitlines())


def our_branches(repository: Repository) -> list[str]:
    """Those with commits that the current branch lacks."""
    options = ("--format=%(refname:lstrip=2)", "--no-merged=HEAD")
    return (
        repository.git("for-each-ref", *options, "refs/heads/perpetuum/").split() if repository.head() else []
    )


def _patch_ids(repository: Repository, *words: str) -> set[str]:
    lines = repository.git("patch-id", "--stable", stdin=repository.git(*words, "--") + "\n").splitlines()
    return {line.split()[0] for line in lines}
