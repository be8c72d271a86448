"""Questions about a repository. A folder that is none gives None or nothing, not an error."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from perpetuum.errors import Refused
from perpetuum.git.program import GitFailed, ask, git, identity, readable

_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "REVERT_HEAD": "revert",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "sequencer": "cherry-pick",
    "BISECT_LOG": "bisect",
}


def head(folder: Path) -> str | None:
    return commit_of(folder, "HEAD")


def short_status(folder: Path) -> str:
    return readable(ask(folder, "-c", "color.status=false", "status", "--short") or "")


def git_folders(folder: Path) -> tuple[Path, ...]:
    """What must be writable for a commit from there: the shared git folder, then a worktree's own."""
    if (folder / ".git" / "objects").is_dir():  # Nearly every step asks this, and of just such a folder.
        return ((folder / ".git").resolve(),)
    lines = (ask(folder, "rev-parse", "--git-common-dir", "--git-dir") or "").splitlines()
    return tuple(dict.fromkeys((folder / line).resolve() for line in lines))


def top_level(folder: Path) -> Path | None:
    try:
        return Path(git(folder, "rev-parse", "--show-toplevel"))
    except GitFailed as error:
        if "dubious ownership" in str(error):
            raise
        return None


def require_unignored(folder: Path) -> None:
    """As for a project that happens to lie in a repository of dotfiles."""
    if (top := top_level(folder)) and not folder.samefile(top) and ask(folder, "check-ignore", "."):
        raise Refused(
            f"The repository {top} ignores {folder}, so a worktree would have none of its files. "
            "Run `git init` in that folder and make a first commit, or set `workspace: folder` in team.md."
        )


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


def unfinished_operation(checkout: Path) -> str | None:
    """The git command that was begun in this checkout, and waits to be continued or aborted."""
    own = git_folders(checkout)[-1]
    return next((command for name, command in _OPERATIONS.items() if (own / name).exists()), None)


def operation_began(checkout: Path) -> float | None:
    own = git_folders(checkout)[-1]
    return min(((own / name).stat().st_ctime for name in _OPERATIONS if (own / name).exists()), default=None)


def require_at_rest(checkout: Path) -> str:
    """The current branch. A commit made in the middle of an operation would be lost with its abort."""
    if command := unfinished_operation(checkout):
        way_out = "git bisect reset" if command == "bisect" else f"git {command} --abort"
        raise Refused(f"A `git {command}` is half done in {checkout}. Finish it, or run `{way_out}`.")
    return require_branch(checkout)


def commits(folder: Path, revisions: Iterable[str], *options: str) -> list[str]:
    """What `git rev-list` gives for any number of revisions, newest first."""
    lines = "".join(f"{revision}\n" for revision in revisions if revision.strip("^"))
    return git(folder, "rev-list", "--ignore-missing", *options, "--stdin", stdin=lines).split()


def describe_commits(folder: Path, ids: Sequence[str], most: int = 5) -> str:
    subjects = readable(git(folder, "log", "--no-walk=unsorted", "--format=%h (%s)", *ids[:most], "--"))
    return ", ".join(subjects.splitlines()) + (f" and {len(ids) - most} more" if len(ids) > most else "")


def renamed_to(folder: Path, branch: str) -> str | None:
    """What a branch that is gone has been renamed to. Its reflog went with it."""
    entries = ask(
        folder, "log", "-g", "-F", "--grep-reflog=Branch: renamed ", "--format=%gD %gs", "--branches"
    )
    found = re.search(rf"(?m)^(\S+)@\S+ Branch: renamed refs/heads/{re.escape(branch)} to ", entries or "")
    return found and found[1].removeprefix("refs/heads/")


def empty_tree(folder: Path) -> str:
    return git(folder, "mktree")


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


def new_commit(
    folder: Path, tree: str, parents: Sequence[str], message: str, signing: Mapping[str, str] | None = None
) -> str:
    """Make a commit that no branch points to yet. With `signing`, the variables for that, it is signed."""
    flags = [word for parent in parents for word in ("-p", parent)] + ["-S"] * (signing is not None)
    make = partial(git, folder, "commit-tree", tree, *flags, stdin=message + "\n")
    try:
        return make(variables=signing)
    except GitFailed:
        if not (stand_in := identity(folder)):
            raise
        return make(variables={**stand_in, **(signing or {})})


def create_repository(folder: Path) -> None:
    git(folder, "init", "--quiet")


def ensure_first_commit(folder: Path) -> str:
    """HEAD, made as an empty commit if there is none: what to track is the user's choice."""
    if commit := head(folder):
        return commit
    commit = new_commit(folder, empty_tree(folder), [], "Start the project")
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


def ref_name(text: str) -> str:
    """One part of a ref's name."""
    return re.sub(r"[^0-9A-Za-z_-]+", "-", text)


def subfolder_of(checkout: Path, folder: Path) -> Path:
    """Where a folder lies in its checkout, as git spells it: a typed path may differ in letter case."""
    return Path(git(folder, "rev-parse", "--show-prefix")) if not folder.samefile(checkout) else Path()
