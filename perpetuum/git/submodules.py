"""Submodules in our checkouts. They are copied from the user's own, so that a night needs no network."""

from collections.abc import Sequence
from pathlib import Path

from perpetuum.git.program import ask, git
from perpetuum.git.repository import commit_of, commits, head
from perpetuum.git.status import read_status

_GITLINK = "160000"


def submodules(checkout: Path, commit: str = "HEAD") -> dict[str, str]:
    """Each submodule's path, with the commit that it should be at."""
    rows = (row.partition("\t") for row in git(checkout, "ls-tree", "-r", "-z", commit).split("\0"))
    return {name: facts.split()[2] for facts, _, name in rows if facts.startswith(_GITLINK)}


def follow_submodules(checkout: Path, sources: Sequence[Path], old: str | None = None) -> list[str]:
    """Bring the submodules to where HEAD has them, from `old` or from nothing. Returns those left behind.

    One that no source has checked out stays empty, and one with changes of its own is not touched.
    """
    if not (checkout / ".gitmodules").exists():
        return []
    before, behind = submodules(checkout, old) if old else {}, []
    for name, commit in submodules(checkout).items():
        path, copies = checkout / name, [source / name for source in sources if _is_there(source / name)]
        was = head(path) if _is_there(path) else None
        if commit in (was, before.get(name)) or not (was or (copies and name not in before)):
            continue
        if was and (was != before.get(name) or read_status(path).uncommitted):
            behind.append(name)
            continue
        source = next((copy for copy in copies if commit_of(copy, commit)), None)
        if not was:
            _clone(source or copies[0], path)
            ask(checkout, "submodule", "--quiet", "init", "--", name)
        if source:
            git(path, "fetch", "--quiet", "--prune", source, "+refs/remotes/origin/*:refs/remotes/origin/*")
        if not commit_of(path, commit):
            ask(path, "fetch", "--quiet", source or "origin", commit)
        if ask(path, "checkout", "--quiet", "--detach", commit) is None:
            behind.append(name)
        else:
            behind += [f"{name}/{inner}" for inner in follow_submodules(path, copies, was)]
    return behind


def unpublished(checkout: Path, old: str, new: str, sources: Sequence[Path] = ()) -> list[str]:
    """The submodules that a change moves to a commit which, as far as we know, no remote has."""
    rows = git(checkout, "diff-tree", "-r", "-z", "--no-renames", "--no-abbrev", old, new).split("\0")[:-1]
    moved = {
        name: facts.split()[3]
        for facts, name in zip(rows[::2], rows[1::2], strict=True)
        if facts.split()[1] == _GITLINK
    }
    listed = (
        ask(checkout, "config", "--blob", f"{new}:.gitmodules", "-z", "--get-regexp", r"\.path$")
        if moved
        else ""
    )
    paths = {entry.partition("\n")[2] for entry in (listed or "").split("\0")}

    def is_published(copy: Path, commit: str) -> bool:
        return _is_there(copy) and bool(
            ask(copy, "for-each-ref", "--count=1", "--contains", commit, "refs/remotes")
        )

    return [
        name
        for name, commit in moved.items()
        if name not in paths or not any(is_published(each / name, commit) for each in (checkout, *sources))
    ]


def with_own_work(checkout: Path, original: Path) -> list[str]:
    """The submodules with a commit, stash or file that neither a remote nor the original checkout has."""
    found = []
    for name in submodules(checkout) if (checkout / ".gitmodules").exists() else ():
        if _is_there(path := checkout / name):
            own = commits(path, [], "--branches", "--glob=refs/stash*", "HEAD", "--not", "--remotes")
            known = _is_there(original / name) and all(commit_of(original / name, commit) for commit in own)
            if (own and not known) or read_status(path).uncommitted or with_own_work(path, original / name):
                found.append(name)
    return found


def _is_there(path: Path) -> bool:
    return (path / ".git").exists()


def _clone(source: Path, path: Path) -> None:
    git(source, "clone", "--quiet", "--no-checkout", "--origin", "origin", source, path)
    if url := ask(source, "config", "remote.origin.url"):
        git(path, "config", "remote.origin.url", url)
