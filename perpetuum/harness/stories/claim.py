"""The claim on a Story: runtime/claim.json exists until the Story is settled or its run is cleared away."""

from dataclasses import dataclass
from pathlib import Path

from perpetuum.harness.home import Project


@dataclass(frozen=True)
class Claim:
    story: str
    run: str
    checks: tuple[str, ...]  # the team's and the Story's, as they stood at the claim


def read_claim(project: Project) -> Claim | None:
    return project.load(_path(project), Claim, None, advice="Delete it, and the next run claims anew.")


def write_claim(project: Project, claim: Claim) -> None:
    project.store(_path(project), claim)


def release_claim(project: Project) -> None:
    project.delete(_path(project))


def _path(project: Project) -> Path:
    return project.runtime / "claim.json"
