"""The claims in runtime/claim.json. Each lasts until its Story is settled or its run is cleared away."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from perpetuum.harness.home import Project
from perpetuum.harness.runtime.state import uncleared_runs

if TYPE_CHECKING:
    from perpetuum.harness.stories.backlog import Backlog


@dataclass(frozen=True)
class Claim:
    story: str
    run: str
    checks: tuple[str, ...]  # the team's and the Story's, as they stood at the claim


_STORED: Any = Claim | list[Claim]  # Formats 1 and 2 hold one claim, and no list.


def read_claims(project: Project) -> list[Claim]:
    """Return all of them, oldest first."""
    advice = "Delete it, and the next run claims anew."
    found: Claim | list[Claim] = project.load(_path(project), _STORED, list[Claim](), advice=advice)
    return [found] if isinstance(found, Claim) else found


def read_claim(project: Project, story: str) -> Claim | None:
    return next((claim for claim in read_claims(project) if claim.story == story), None)


def claim_of_run(project: Project, run: str) -> Claim | None:
    return next((claim for claim in read_claims(project) if claim.run == run), None)


def stories_in_hand(project: Project) -> frozenset[str]:
    """Return those that the runs of a project with `parallel` have, so that no other run takes them.

    A run keeps its Story after the claim's release, until its agents have ended and its worktree is tidy.
    """
    runs = {run.id: run.story for run in uncleared_runs(project) if run.slot}
    claimed = [claim.story for claim in read_claims(project) if claim.run in runs] if runs else []
    return frozenset([*claimed, *filter(None, runs.values())])


def beside_runs(project: Project, backlog: "Backlog") -> "Backlog":
    """Return the backlog, knowing what runs have in hand. Otherwise only those would seem able to run."""
    in_hand = stories_in_hand(project)
    return replace(backlog, in_hand=in_hand) if in_hand else backlog


def write_claims(project: Project, claims: Sequence[Claim]) -> None:
    if claims:
        project.store(_path(project), list(claims))
    else:
        project.delete(_path(project))


def release_claim(project: Project, story: str) -> None:
    """Release the claim on that Story, if there is one."""
    with project.changing():
        if read_claim(project, story):
            write_claims(project, [claim for claim in read_claims(project) if claim.story != story])


def _path(project: Project) -> Path:
    return project.runtime / "claim.json"
