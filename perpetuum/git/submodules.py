"""Submodules in our checkouts. They are copied from the user's own, so that a night needs no network."""

from collections.abc import Sequence

from perpetuum.formats.urls import without_login
from perpetuum.git.repository import Repository
from perpetuum.git.status import read_status

_GITLINK = "160000"


def submodules(checkout: Repository, commit: str = "HEAD") -> dict[str, str]:
    """Each submodule's path, with the commit that it should be at."""
    rows = (row.partition("\t") for row in checkout.git("ls-tree", "-r", "-z", commit).split("\0"))
    return {name: facts.split()[2] for facts, _, name in rows if facts.startswith(_GITLINK)}


def follow_submodules(
    checkout: Repository, sources: Sequence[Repository], old: str | None = None, *, is_users: bool = False
) -> list[str]:
    """Bring the submodules to where HEAD has them, from `old` or from nothing. Returns those left behind.

    One that no source has checked out stays empty, and one with changes of its own is not touched.
    """
    if not (checkout / ".gitmodules").exists():
        return []
    before, behind = submodules(checkout, old) if old else {}, []
    for name, commit in submodules(checkout).items():
        path, copies = (
            _inner(checkout, name),
            list(filter(_is_there, (_inner(each, name) for each in sources))),
        )
        was = path.head() if _is_there(path) else None
        if commit in (was, before.get(name)) or not (was or (copies and name not in before)):
            continue
        if was and ((old and was != before.get(name)) or read_status(path).uncommitted):
            behind.append(name)
            continue
        source = next((copy for copy in copies if copy.commit_of(commit)), None)
        if not was:
            _clone(source or copies[0], path, is_users)
            checkout.attempt("submodule", "--quiet", "init", "--", name)
        fetching, origin = (path.reading(source), source.git_folders()[0]) if source else (path, "origin")
        if source and not is_users:
            fetching.git(
                "fetch", "--quiet", "--prune", origin, "+refs/remotes/origin/*:refs/remotes/origin/*"
            )
        if not path.commit_of(commit):
            fetching.attempt("fetch", "--quiet", origin, commit)
        if not path.attempt("checkout", "--quiet", "--detach", "--no-overwrite-ignore", commit):
            behind.append(name)
        else:
            behind += [f"{name}/{inner}" for inner in follow_submodules(path, copies, was, is_users=is_users)]
    return behind


def unpublished(checkout: Repository, old: str, new: str, sources: Sequence[Repository]) -> list[str]:
    """The submodules that a change moves to a commit which no remote has, as far as the sources know."""
    rows = checkout.git("diff-tree", "-r", "-z", "--no-renames", "--no-abbrev", old, new).split("\0")[:-1]
    moved = {
        name: facts.split()[3]
        for facts, name in zip(rows[::2], rows[1::2], strict=True)
        if facts.split()[1] == _GITLINK
    }
    blob = f"{new}:.gitmodules"
    is_listed = moved and checkout.resolve(blob)
    listed = checkout.query("config", "--blob", blob, "-z", "--get-regexp", r"\.path$") if is_listed else ""
    paths = {entry.partition("\n")[2] for entry in (listed or "").split("\0")}

    def is_published(copy: Repository, commit: str) -> bool:
        has_it = _is_there(copy) and copy.commit_of(commit)
        return bool(has_it and copy.git("for-each-ref", "--count=1", "--contains", commit, "refs/remotes"))

    return [
        name
        for name, commit in moved.items()
        if name not in paths or not any(is_published(_inner(each, name), commit) for each in sources)
    ]


def with_own_work(checkout: Repository, original: Repository) -> list[str]:
    """The submodules with a commit, stash or file that neither a remote nor the original checkout has."""
    found = []
    for name in submodules(checkout) if (checkout / ".gitmodules").exists() else ():
        path, theirs = _inner(checkout, name), _inner(original, name)
        if _is_there(path):
            own = path.commits([], "--branches", "--glob=refs/stash*", "HEAD", "--not", "--remotes")
            known = _is_there(theirs) and all(theirs.commit_of(commit) for commit in own)
            if (own and not known) or read_status(path).uncommitted or with_own_work(path, theirs):
                found.append(name)
    return found


def _inner(checkout: Repository, name: str) -> Repository:
    return checkout.at(checkout / name)


def _is_there(path: Repository) -> bool:
    return (path / ".git").exists()


def _clone(source: Repository, path: Repository, is_users: bool) -> None:
    options = ("--quiet", "--no-checkout", "--no-hardlinks", "--template=", "--origin", "origin")
    path.path.mkdir(parents=True, exist_ok=True)
    path.reading(source).git("clone", *options, source.git_folders()[0], ".")
    if url := source.query("config", "remote.origin.url"):
        path.git("config", "remote.origin.url", url if is_users else without_login(url))
