"""Whether a branch has some work: taken in by a merge, a squash or a rebase, and not taken out again."""

import os
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from perpetuum.git.changes import Span
from perpetuum.git.program import GitFailed
from perpetuum.git.repository import Repository

_MOST_COMMITS = 1000
_PATCH = ("--no-ext-diff", "--no-textconv", "--no-renames", "--unified=0", "--binary")
_NOBODY = {f"GIT_{who}_{part}": "perpetuum" for who in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}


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


def would_change(repository: Repository, span: Span, onto: str) -> set[str]:
    """Return the files that a range would change or conflict in, if it were applied to that commit.

    Nothing is written to the repository, so it works where that can only be read.
    """
    old, new = span
    with repository.scratch() as scratch:
        Path(scratch, "info").mkdir()
        Path(scratch, "info/alternates").write_bytes(bytes(repository.git_folders()[0] / "objects") + b"\n")
        variables = {**_NOBODY, "GIT_OBJECT_DIRECTORY": scratch}

        def git(*words: str) -> str:
            return repository.git(*words, variables=variables)

        # With `old` as the parent of both, it is what git compares them with.
        sides = [git("commit-tree", "-p", old, "-m", "Try", f"{end}^{{tree}}") for end in (onto, new)]
        try:
            printed = git("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", *sides)
        except GitFailed as error:
            if error.status != 1 or not error.printed:
                raise
            printed = error.printed
        tree, *conflicted = printed.split("\0")
        changed = git("diff-tree", "-r", "-z", "--name-only", "--no-renames", onto, tree).split("\0")
    return {*conflicted, *changed} - {""}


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
