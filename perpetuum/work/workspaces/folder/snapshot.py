"""Copies of uncommitted work under private refs, and putting files back from them."""

import shutil
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from perpetuum.git.program import GitFailed
from perpetuum.git.repository import Repository, ref_name
from perpetuum.git.status import LARGEST_FILE, fits, hidden_edits, read_status, stage, without_caches

SAVED = "refs/perpetuum/saved"
_MOST_UNTRACKED = 1000
_KEPT_COPIES, _KEPT_DAYS = 200, 90


@dataclass(frozen=True)
class Saved:
    ref: str
    files: tuple[str, ...]
    skipped: tuple[str, ...] = ()  # repositories of their own, and files so large that a copy would do harm


def save_uncommitted(checkout: Repository, label: str, *, modest: bool = False) -> Saved | None:
    """Save changed and untracked files, touching neither index nor work tree. None if there are none.

    As in a stash, the commit's last parent holds what was staged. A `modest` copy is one that is made often:
    it leaves out caches, and untracked files in bulk.
    """
    status, commit = read_status(checkout), checkout.head()
    hidden = hidden_edits(checkout) if commit else []
    untracked = _few(checkout, status.untracked) if modest else status.untracked
    if not (names := [*status.conflicted, *status.modified, *untracked, *hidden]):
        return None
    fitting = {name: fits(checkout / name) for name in names}
    files, skipped = (tuple(name for name in fitting if fitting[name] is fit) for fit in (True, False))
    staged, tree = _write_trees(checkout, files, hidden)
    # Named by content, so that a later save under the same label never replaces different work.
    ref = f"{SAVED}/{ref_name(label)}-{tree[:8]}{staged[:4]}"
    parents = [commit] if commit else []
    if commit and (earlier := checkout.commit_of(f"{ref}^")):
        if earlier == commit:
            return Saved(ref, files, skipped)
        ref += commit[:4]
    if staged:
        parents.append(checkout.new_commit(staged, parents, f"Staged before {label}"))
    checkout.git("update-ref", ref, checkout.new_commit(tree, parents, f"Uncommitted before {label}"))
    return Saved(ref, files, skipped)


def ignored_work(checkout: Repository) -> list[str]:
    """Return the ignored files and folders, which no copy holds, less what a tool can make again."""
    return without_caches(checkout, read_status(checkout).ignored)


def holds_edit(checkout: Repository, saved: str, name: str, later: str) -> bool:
    """Say whether a later commit or tree has the user's edit of a file, whatever else has changed in it."""
    then = head_in(checkout, saved)
    before, edited, after = (_lines(checkout, each, name) for each in (then, saved, later))
    has_added = all(after[line] > before[line] for line in edited - before)
    return has_added and all(after[line] < before[line] for line in before - edited)


def _lines(checkout: Repository, tree: str | None, name: str) -> Counter[str]:
    entry = tree and checkout.git("ls-tree", tree, "--", f":(top,literal){name}").split()[1:3]
    return Counter(checkout.git("cat-file", *entry).split("\n") if entry and entry[0] == "blob" else ())


def expire_saved(checkout: Repository) -> None:
    """Delete the copies that are both old and far from the newest, much as git expires its reflogs."""
    form = "--format=%(committerdate:unix) %(refname)"
    rows = checkout.git("for-each-ref", "--sort=-committerdate", form, SAVED).splitlines()[_KEPT_COPIES:]
    limit = time.time() - _KEPT_DAYS * 24 * 3600
    if old := [ref for made, _, ref in (row.partition(" ") for row in rows) if made and int(made) < limit]:
        checkout.git("update-ref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in old))


def _few(checkout: Repository, untracked: Sequence[str]) -> Sequence[str]:
    """Without caches. Of a data set that nobody has ignored, only the files that were written last."""
    found = []
    for name in without_caches(checkout, untracked):
        with suppress(OSError):
            found.append((name, (checkout / name).lstat()))
    room, names = LARGEST_FILE, []
    for name, facts in sorted(found, key=lambda each: -each[1].st_ctime)[:_MOST_UNTRACKED]:
        if facts.st_size <= room:
            room -= facts.st_size
            names.append(name)
    return sorted(names)


def _write_trees(checkout: Repository, files: tuple[str, ...], hidden: Sequence[str]) -> tuple[str, str]:
    with checkout.scratch() as scratch:
        index = Path(scratch, "index")
        variables = {"GIT_INDEX_FILE": str(index)}
        with suppress(FileNotFoundError):
            shutil.copy2(checkout.git_folders()[-1] / "index", index)
        staged = ""
        with suppress(GitFailed):  # an index in mid-conflict is no tree
            staged = checkout.git("write-tree", variables=variables)
        # An edit that the index is told not to see is the user's work too.
        unhide(checkout, hidden, variables)
        stage(checkout, files, variables)
        return staged, checkout.git("write-tree", variables=variables)


def unhide(checkout: Repository, names: Sequence[str], variables: Mapping[str, str] | None = None) -> None:
    """Have the index see the edits of these files again."""
    listed = "".join(f"{name}\0" for name in names)
    for flag in ("--no-assume-unchanged", "--no-skip-worktree") if names else ():
        checkout.git("update-index", flag, "-z", "--stdin", stdin=listed, variables=variables)


def head_in(checkout: Repository, saved: str) -> str | None:
    """Return the commit that was checked out when that copy was made, if there was one."""
    return checkout.commit_of(f"{saved}^2") and checkout.commit_of(f"{saved}^")


def staged_in(checkout: Repository, saved: str) -> str:
    """The commit that holds what was staged when that copy was made."""
    return checkout.git("rev-parse", f"{saved}^@").split()[-1]
