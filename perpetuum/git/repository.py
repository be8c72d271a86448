"""Questions about a repository. A folder that is none gives None or nothing, not an error."""

from collections.abc import Sequence
from pathlib import Path

from perpetuum.errors import Refused
from perpetuum.git.program import GitFailed, ask, git, identity


def head(folder: Path) -> str | None:
    return commit_of(folder, "HEAD")


def short_status(folder: Path) -> str:
    return ask(folder, "-c", "core.quotePath=false", "-c", "color.status=false", "status", "--short") or ""


def git_folders(folder: Path) -> tuple[Path, ...]:
    """What must be writable for a commit from there: the shared git folder, then a worktree's own."""
    lines = (ask(folder, "rev-parse", "--git-common-dir", "--git-dir") or "").splitlines()
    return tuple(dict.fromkeys((folder / line).resolve() for line in lines))


def top_level(folder: Path) -> Path | None:
    try:
        return Path(git(folder, "rev-parse", "--show-toplevel"))
    except GitFailed as error:
        if "dubious ownership" in str(error):
            raise
        return None


def commit_of(folder: Path, revision: str) -> str | None:
    return ask(folder, "rev-parse", "--quiet", "--verify", f"{revision}^{{commit}}")


def branch_tip(folder: Path, branch: str) -> str:
    if tip := commit_of(folder, f"refs/heads/{branch}"):
        return tip
    raise Refused(
        f"There is no branch {branch} with a commit in {folder}. Create it, or give it that name back."
    )


def current_branch(folder: Path) -> str | None:
    reference = ask(folder, "symbolic-ref", "--quiet", "HEAD")
    return reference and reference.removeprefix("refs/heads/")


def require_branch(folder: Path) -> str:
    if branch := current_branch(folder):
        return branch
    raise Refused(
        f"{folder} has a detached HEAD. Finish any rebase there, or `git switch` to a branch, and try again."
    )


def is_ancestor(folder: Path, older: str, newer: str) -> bool:
    return ask(folder, "merge-base", "--is-ancestor", older, newer) is not None


def changed_files(folder: Path, old: str, new: str, *options: str) -> list[str]:
    names = git(folder, "diff-tree", "-r", "-z", "--name-only", "--no-renames", *options, old, new)
    return names.split("\0")[:-1]


def checkouts(folder: Path) -> dict[Path, str | None]:
    """Every checkout of the repository, the main one first, with the branch that it is on."""
    found: dict[Path, str | None] = {}
    for line in git(folder, "worktree", "list", "--porcelain").splitlines():
        if line.startswith("worktree "):
            path = Path(line.removeprefix("worktree "))
            found[path] = None
        elif line.startswith("branch "):
            found[path] = line.removeprefix("branch refs/heads/")
    return found


def new_commit(folder: Path, tree: str, parents: Sequence[str], message: str) -> str:
    """Make a commit that no branch points to yet."""
    flags = [word for parent in parents for word in ("-p", parent)]
    return git(folder, "commit-tree", tree, *flags, stdin=message + "\n", variables=identity(folder))


def create_repository(folder: Path) -> None:
    git(folder, "init", "--quiet")


def ensure_first_commit(folder: Path) -> str:
    """HEAD, made as an empty commit if there is none: what to track is the user's choice."""
    if commit := head(folder):
        return commit
    commit = new_commit(folder, git(folder, "mktree"), [], "Start the project")
    git(folder, "update-ref", "HEAD", commit, "")
    return commit


def exclude(folder: Path, name: str) -> None:
    """Hide a top-level folder of ours from git, with no change to a tracked file."""
    path, line = git_folders(folder)[0] / "info" / "exclude", f"/{name}/".encode()
    if path.exists() and line in path.read_bytes().splitlines():
        return
    path.parent.mkdir(exist_ok=True)
    with path.open("ab") as file:
        file.write(b"\n" + line + b"\n")
