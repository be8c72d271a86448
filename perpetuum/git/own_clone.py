"""A clone for a person to work in. Of the agents' repository it has only commits, and no setting."""

import re
import shutil
from pathlib import Path

from perpetuum.errors import Refused
from perpetuum.git import clones, lfs
from perpetuum.git.checkouts import arranging, check_out
from perpetuum.git.private import FETCH, PrivateRepository
from perpetuum.git.program import GitFailed
from perpetuum.git.repository import Repository
from perpetuum.git.status import fits, name_some, put_files, read_status, stage, without_caches
from perpetuum.git.submodules import with_own_work

# The settings that name a program which git runs by itself, each with a value that runs none of the tree's.
_DRIVERS = {
    r"filter\..+\.(clean|smudge|process)": "",
    r"diff\..+\.textconv": "cat",
    r"merge\..+\.driver|diff\..+\.command|diff\.external|core\.fsmonitor": "false",
}


def create_own_clone(private: PrivateRepository, path: Path, branch: str, commit: str) -> Repository:
    """Return a clone of the keeper's repository, on that branch at that commit, with the user's settings."""
    git_folder, keeper = path / ".git", private.keeper
    shutil.rmtree(path, ignore_errors=True)
    clones.create_clone(path, keeper, leave_out="refs/heads/perpetuum/")
    for store in ("objects", "lfs/objects"):  # It must outlive the keeper's, and a move of the home.
        clones.link_objects(keeper / store, git_folder / store)
    (git_folder / "objects/info/alternates").unlink()
    clones.carry_over(private.users, clones.users_settings(private.users), git_folder)
    clone = Repository(path)
    clone.git("update-ref", f"refs/heads/{branch}", commit)
    clone.git("symbolic-ref", "HEAD", f"refs/heads/{branch}")
    # The user's own hooks stay out too: most run a script or a configuration of the tree's.
    clone.set_config("core.hooksPath", ".git/hooks")
    return clone


def fill(clone: Repository, users: Repository, files: str, merging: str | None) -> None:
    """Write the files of the commit `files`, as uncommitted changes where HEAD differs."""
    head = clone.git("rev-parse", "HEAD")
    _disarm_drivers(clone, [head, files])
    check_out(clone, [users])
    if merging:  # It stops at the same conflict, and the commit that ends it has both parents.
        clone.attempt("merge", "--no-commit", "--no-ff", merging, variables=clone.identity())
    put_files(clone, files, clone.changed_files(head, files, "--ignore-submodules"))


def commit_all(
    clone: Repository, users: Repository, branch: str, message: str
) -> tuple[str, tuple[str, ...]]:
    """Return the commit with all the clone's work, and the files that had to be committed for that."""
    status = read_status(clone)
    if status.conflicted or clone.unfinished_operation():
        what = clone.unfinished_operation() or "stash pop"
        raise Refused(f"A `git {what}` is half done in {clone}. Finish it, or abort it.")
    if clone.current_branch() != branch and not clone.is_ancestor(f"refs/heads/{branch}", "HEAD"):
        raise Refused(
            f"{clone} is on a commit that lacks the Story's work. Run `git switch {branch}` there, or "
            f"`git switch -C {branch}` if this commit replaces that work."
        )
    if clone.commit_of("refs/stash"):
        raise Refused(f"{clone} has a stash, which would stay behind. Run `git stash pop` or `drop` there.")
    if names := with_own_work(clone, users):
        raise Refused(
            f"Work in these submodules of {clone} would stay behind: {name_some(names)}. Commit and push it "
            "there, or undo it."
        )
    new = without_caches(clone, status.untracked)
    if names := [name for name in new if not fits(clone / name)]:
        raise Refused(
            f"These in {clone} are repositories, or too large to commit: {name_some(names)}. Move them away, "
            "or have git ignore them."
        )
    if status.modified or new:
        try:
            clone.git("add", "--update")
            stage(clone, new, {})
            clone.git("commit", "--quiet", "--no-gpg-sign", "-m", message, variables=clone.identity())
        except GitFailed as error:
            raise Refused(f"What is uncommitted could not be committed, so do that first. {error}") from None
    return clone.git("rev-parse", "HEAD"), (*status.modified, *new)


def branches_apart(clone: Repository) -> dict[str, str]:
    """Return the tip of each branch that has commits which HEAD lacks, by its name."""
    options = ("--no-merged=HEAD", "--format=%(refname:lstrip=2) %(objectname)")
    rows = (row.partition(" ") for row in clone.git("for-each-ref", *options, "refs/heads").splitlines())
    return {name: tip for name, _, tip in rows}


def bring_in(private: PrivateRepository, clone: Repository, commit: str) -> None:
    """Give the keeper's repository that commit, and so the agents' too."""
    keeper = private.keeper
    with arranging(keeper):
        keeper.git(*FETCH, clone / ".git", commit)
        lfs.bring_objects(keeper, [commit, "--not", "--all"], clone / ".git", keeper.path)


def _disarm_drivers(clone: Repository, commits: list[str]) -> None:
    """Turn off each driver of the user's that names a file of the tree, which an agent may have written."""
    listings = (clone.git("ls-tree", "-z", "--name-only", commit) for commit in commits)
    names = {name for listing in listings for name in listing.split("\0")}
    names |= {name.removesuffix(".py") for name in names}  # as in `python -m NAME`
    for entry in clone.git("config", "--includes", "--null", "--list").split("\0"):
        key, _, command = entry.partition("\n")
        harmless = next((value for pattern, value in _DRIVERS.items() if re.fullmatch(pattern, key)), None)
        words = re.findall(r"[\w.-]+", re.sub(r"""(^|[\s"'=])[/~]\S*""", " ", command))
        named = {each for word in words for each in (word, word.partition(".")[0]) if each}
        if harmless is not None and named & names:
            clone.set_config(key, harmless)
            if key.startswith("filter."):
                clone.set_config(f"{key.rpartition('.')[0]}.required", "false")
