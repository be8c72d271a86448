"""Fetching from the forge and pushing to it. Nothing here forces a push, or moves a branch of the user's."""

import re
from base64 import b64encode
from contextlib import suppress
from pathlib import Path

from perpetuum.errors import PerpetuumError, Refused
from perpetuum.forge import MIRROR
from perpetuum.forge.address import ForgeAddress, locate
from perpetuum.forge.ledger import read_ledger
from perpetuum.git.program import GitFailed, ask, git, identity
from perpetuum.git.repository import commit_of, is_ancestor, require_branch, unfinished_operation
from perpetuum.git.worktrees import Worktree, recorded_owner
from perpetuum.harness.forge_settings import ForgeSettings
from perpetuum.harness.home import Project

_FETCHED = "refs/perpetuum-origin/"


def fetched_ref(branch: str) -> str:
    """Our copy of a Story's branch as the forge has it."""
    return _FETCHED + branch.removeprefix("perpetuum/")


def fetch(folder: Path, address: ForgeAddress, bases: set[str]) -> None:
    specs = [f"+refs/heads/{base}:refs/heads/{MIRROR}{base}" for base in sorted(bases)]
    options = ("--quiet", "--prune", "--no-prune-tags", "--no-tags", "--no-write-fetch-head", "--refmap=")
    _online(
        folder, address, "fetch", *options, address.remote, *specs, f"+refs/heads/perpetuum/*:{_FETCHED}*"
    )


def push(folder: Path, address: ForgeAddress, commit: str, branch: str) -> None:
    if ask(folder, "grep", "-q", "filter=lfs", commit, "--", ":/*.gitattributes") is not None:
        _online(folder, address, "lfs", "push", address.remote, commit)  # Its hook is off, as all are.
    spec = f"{commit}:refs/heads/{branch}"
    _online(folder, address, "push", "--quiet", "--no-follow-tags", address.remote, spec)
    git(folder, "update-ref", fetched_ref(branch), commit)


def fresh_target(project: Project, folder: Path) -> str:
    """The local branch that a Story starts from. While the forge is down, that is as it was last fetched."""
    settings = project.team().forge or ForgeSettings()
    address, base = locate(project, settings), settings.base
    try:
        if not base:
            heads = _online(folder, address, "ls-remote", "--symref", address.remote, "HEAD")
            if not (found := re.match(r"ref: refs/heads/(\S+)", heads)):
                raise Refused(f"{address.page} has no default branch. Push one.")
            git(folder, "config", "--local", "perpetuum.base", base := found[1])
        fetch(folder, address, {base})
    except GitFailed:
        base = base or ask(folder, "config", "--local", "perpetuum.base") or _guessed_base(folder)
        if not commit_of(folder, f"refs/heads/{MIRROR}{base}"):
            if not (known := commit_of(folder, f"refs/remotes/origin/{base}")):
                raise
            git(folder, "update-ref", f"refs/heads/{MIRROR}{base}", known)
    return MIRROR + base


def take_in_pushed(project: Project, story: str, worktree: Worktree) -> None:
    """Bring in what others have pushed to the pull request. A conflict is left to the agents to meet."""
    entry = read_ledger(project).pulls.get(story)
    if not entry or entry.is_settled or unfinished_operation(worktree.path):
        return
    theirs = commit_of(worktree.checkout, fetched_ref(entry.branch))
    if theirs and not is_ancestor(worktree.checkout, theirs, worktree.tip or theirs):
        words = ("--ff", "--no-gpg-sign", "-m", f"Bring in what was pushed to {entry.branch}", theirs)
        try:
            git(worktree.path, "merge", *words, variables=identity(worktree.path))
        except GitFailed:
            ask(worktree.path, "merge", "--abort")


def conflicts(folder: Path, base: str, head: str) -> str:
    """What git says of the conflicts of a merge. Empty if it is clean."""
    try:
        git(folder, "merge-tree", "--write-tree", "--name-only", f"refs/heads/{MIRROR}{base}", head)
    except GitFailed as fault:
        return "\n".join(line for line in str(fault).splitlines() if line.startswith("CONFLICT"))
    return ""


def story_branches(project: Project) -> dict[str, tuple[str, str]]:
    """The local branches that are meant for pull requests, by name: each one's Story and base."""
    folder, found = project.config().path, {}
    lines = ask(folder, "config", "--local", "--get-regexp", r"^perpetuum\..*\.target$", f"^{MIRROR}") or ""
    for line in lines.splitlines():
        key, _, target = line.partition(" ")
        owner, story = recorded_owner(folder, name := key.removeprefix("perpetuum.").removesuffix(".target"))
        if owner == project.id:
            found[name] = (story, target.removeprefix(MIRROR))
    return found


def drop_branches(project: Project, story: str, taken: str) -> None:
    """Forget a Story's branches. One is deleted only if `taken` holds it, and it is not checked out."""
    folder = project.config().path
    for name, (owner, _) in story_branches(project).items():
        if owner == story:
            with suppress(PerpetuumError):
                if commit_of(folder, ref := f"refs/heads/perpetuum/{name}"):
                    git(folder, "merge-base", "--is-ancestor", ref, taken)
                    git(folder, "branch", "--quiet", "-D", f"perpetuum/{name}")
                git(folder, "config", "--local", "--remove-section", f"perpetuum.{name}")


def _guessed_base(folder: Path) -> str:
    default = ask(folder, "symbolic-ref", "refs/remotes/origin/HEAD")
    return default.removeprefix("refs/remotes/origin/") if default else require_branch(folder)


def _online(folder: Path, address: ForgeAddress, *words: str) -> str:
    """The token is in this one command's environment, and is sent to the forge's address alone."""
    settings = {"http.lowSpeedLimit": "1", "http.lowSpeedTime": "30"}
    if address.token:
        login = b64encode(f"x-access-token:{address.token}".encode()).decode()
        settings[f"http.{address.url}/.extraHeader"] = f"Authorization: Basic {login}"
        settings["credential.helper"] = ""
    variables = {"GIT_CONFIG_COUNT": str(len(settings)), "GIT_ASKPASS": ""}
    for number, (key, value) in enumerate(settings.items()):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    try:
        return git(folder, *words, variables=variables)
    except GitFailed as fault:
        if "could not read Username" in str(fault):
            raise GitFailed(f"{address.url} refuses the token {address.variable} for git.") from None
        raise
