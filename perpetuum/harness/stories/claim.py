"""The claim on a Story: runtime/claim.json exists until the Story is settled or its run is cleared away."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from perpetuum.errors import Refused
from perpetuum.harness.home import Project
from perpetuum.harness.stories.backlog import Backlog
from perpetuum.harness.stories.store import change_story, load_backlog, load_story
from perpetuum.harness.stories.story import Status


@dataclass(frozen=True)
class Claim:
    story: str
    run: str
    checks: tuple[str, ...]  # the team's and the Story's, as they stood at the claim


def read_claim(project: Project) -> Claim | None:
    return project.load(_path(project), Claim, None, advice="Delete it, and the next run claims anew.")


def claim_story(
    project: Project, id: str, run: str, *, backlog: Backlog | None = None, kept: Sequence[str] = ()
) -> Claim:
    """`kept` are checks that hold for this Story although team.md no longer has them."""
    with project.changing():
        story = load_story(project, id)
        held = read_claim(project)
        if held and held.run == run:
            if held.story == story.id:
                return held  # A replaced Story Supervisor gets the same checks.
            raise Refused(f"This run has claimed {held.story}, and a run serves one Story. Go on with that.")
        backlog = backlog or load_backlog(project)
        if obstacle := backlog.obstacle(story):
            others = ", ".join(other.id for other in backlog.runnable[:5])
            advice = f"Pick one that can run: {others}." if others else "No Story can run now."
            raise Refused(f"{obstacle} {advice}")
        claim = Claim(story.id, run, tuple(dict.fromkeys([*project.team().checks, *kept, *story.checks])))
        change_story(
            project, id, partial(replace, status=Status.IN_PROGRESS, waiting_on=None, recheck_at=None)
        )
        project.store(_path(project), claim)
    return claim


def release_claim(project: Project) -> None:
    project.delete(_path(project))


def _path(project: Project) -> Path:
    return project.runtime / "claim.json"
