"""Telling a Story's agents from the user, who commits to the same repository under the same name.

Agents get a committer name that ends in a mark. Git copies it into their commits, stashes and reflog entries.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from perpetuum.git.program import GitFailed
from perpetuum.git.repository import Repository

_MOST_MOVES = 2000
_MERGING = ("merge", "pull", "commit (merge)")


@dataclass(frozen=True)
class RefMove:
    """One entry of a reflog."""

    commit: str
    by: str
    time: int
    action: str


def story_mark(project: str, story: str) -> str:
    return f"(perpetuum {project}/{story})"


def marked_committer(repository: Repository, mark: str, variables: Mapping[str, str]) -> dict[str, str]:
    """The variable to give the agents. The author and the address stay the user's."""
    usual = ""
    with suppress(GitFailed):  # git knows no name
        usual = repository.git("var", "GIT_COMMITTER_IDENT").partition(" <")[0]
    return {"GIT_COMMITTER_NAME": f"{variables.get('GIT_COMMITTER_NAME', usual)} {mark}".strip()}


def marked_commits(repository: Repository, mark: str, *revisions: str) -> list[str]:
    """The agents' commits in a range, oldest first, without merges."""
    return repository.commits(
        revisions, "--reverse", "--topo-order", "--no-merges", "-F", f"--committer={mark}"
    )


def ref_moves(repository: Repository, ref: str) -> list[RefMove]:
    """Newest first."""
    options = (f"-{_MOST_MOVES}", "--date=unix", "--format=%H%x00%gn%x00%gd%x00%gs")
    try:
        log = repository.git("log", "-g", *options, ref, "--")
    except GitFailed:
        if repository.commit_of(ref):
            raise
        return []
    rows = (line.split("\0") for line in log.split("\n") if line)
    return [RefMove(commit, by, int(at.rpartition("{")[2][:-1]), action) for commit, by, at, action in rows]


def list_stashes(repository: Repository) -> list[RefMove]:
    """Newest first. Most repositories have none."""
    return ref_moves(repository, "refs/stash") if repository.commit_of("refs/stash") else []


def switched_by(repository: Repository, mark: str, since: float) -> bool:
    """Whether it was these agents who last took the checkout off a branch, or began an operation in it."""
    leaving = ("checkout:", "rebase", "pull", "Branch: renamed")
    moves = (move for move in ref_moves(repository, "HEAD") if move.time >= int(since))
    return mark in next((move.by for move in moves if move.action.startswith(leaving)), mark)


def dropped_by(repository: Repository, branch: str, mark: str, since: float) -> list[str]:
    """Others' commits that these agents took off a branch, and that it still lacks."""
    ref = f"refs/heads/{branch}"
    moves = ref_moves(repository, ref)
    dropped: list[str] = []
    for move, before in pairwise(moves):
        if move.time >= int(since) and mark in move.by and not move.action.startswith("commit:"):
            gone = (before.commit, f"^{move.commit}", f"^{ref}")
            theirs = set(repository.commits(gone, "-F", f"--committer={mark}"))
            dropped += [commit for commit in repository.commits(gone) if commit not in theirs]
    return list(dict.fromkeys(dropped))


def marked_stashes(repository: Repository, mark: str, since: float) -> list[str]:
    stashes = enumerate(list_stashes(repository))
    return [f"stash@{{{number}}}" for number, move in stashes if mark in move.by and move.time >= int(since)]


def brought_in(repository: Repository, branch: str, mark: str, since: float) -> list[tuple[str, str]]:
    """From where to where these agents moved a branch by a merge or a pull, oldest first, if that stands."""
    ref = f"refs/heads/{branch}"
    moves = ref_moves(repository, ref)
    return [
        (before.commit, move.commit)
        for move, before in reversed(list(pairwise(moves)))
        if move.time >= int(since) and mark in move.by and move.action.startswith(_MERGING)
        if repository.is_ancestor(move.commit, ref)
    ]
