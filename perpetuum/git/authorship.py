"""Telling a Story's agents from the user, who commits to the same repository under the same name.

Agents get a committer name that ends in a mark. Git copies it into their commits, stashes and reflog entries.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from perpetuum.git.program import ask
from perpetuum.git.repository import commits, is_ancestor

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


def marked_committer(folder: Path, mark: str, variables: Mapping[str, str]) -> dict[str, str]:
    """The variable to give the agents. The author and the address stay the user's."""
    usual = (ask(folder, "var", "GIT_COMMITTER_IDENT") or "").partition(" <")[0]
    return {"GIT_COMMITTER_NAME": f"{variables.get('GIT_COMMITTER_NAME', usual)} {mark}".strip()}


def marked_commits(folder: Path, mark: str, *revisions: str) -> list[str]:
    """The agents' commits in a range, oldest first, without merges."""
    return commits(folder, revisions, "--reverse", "--topo-order", "--no-merges", "-F", f"--committer={mark}")


def ref_moves(folder: Path, ref: str) -> list[RefMove]:
    """Newest first."""
    options = (f"-{_MOST_MOVES}", "--date=unix", "--format=%H%x00%gn%x00%gd%x00%gs")
    rows = (
        line.split("\0") for line in (ask(folder, "log", "-g", *options, ref, "--") or "").split("\n") if line
    )
    return [RefMove(commit, by, int(at.rpartition("{")[2][:-1]), action) for commit, by, at, action in rows]


def switched_by(folder: Path, mark: str, since: float) -> bool:
    """Whether it was these agents who last took the checkout off a branch, or began an operation in it."""
    leaving = ("checkout:", "rebase", "pull", "Branch: renamed")
    moves = (move for move in ref_moves(folder, "HEAD") if move.time >= int(since))
    return mark in next((move.by for move in moves if move.action.startswith(leaving)), mark)


def dropped_by(folder: Path, branch: str, mark: str, since: float) -> list[str]:
    """Others' commits that these agents took off a branch, and that it still lacks."""
    moves = ref_moves(folder, ref := f"refs/heads/{branch}")
    dropped: list[str] = []
    for move, before in pairwise(moves):
        if move.time >= int(since) and mark in move.by and not move.action.startswith("commit:"):
            gone = (before.commit, f"^{move.commit}", f"^{ref}")
            theirs = set(commits(folder, gone, "-F", f"--committer={mark}"))
            dropped += [commit for commit in commits(folder, gone) if commit not in theirs]
    return list(dict.fromkeys(dropped))


def marked_stashes(folder: Path, mark: str, since: float) -> list[str]:
    stashes = enumerate(ref_moves(folder, "refs/stash"))
    return [f"stash@{{{number}}}" for number, move in stashes if mark in move.by and move.time >= int(since)]


def brought_in(folder: Path, branch: str, mark: str, since: float) -> list[tuple[str, str]]:
    """From where to where these agents moved a branch by a merge or a pull, oldest first, if that stands."""
    moves = ref_moves(folder, ref := f"refs/heads/{branch}")
    return [
        (before.commit, move.commit)
        for move, before in reversed(list(pairwise(moves)))
        if move.time >= int(since) and mark in move.by and move.action.startswith(_MERGING)
        if is_ancestor(folder, move.commit, ref)
    ]
