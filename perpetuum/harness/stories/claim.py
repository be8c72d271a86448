"""The claim on a Story: runtime/claim.json exists until the Story is settled or its run is cleared away."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from perpetuum.errors import Refused, Unreadable
from perpetuum.harness.home import Project
from perpetuum.harness.stories.backlog import Backlog
from perpetuum.harness.stories.store import change_story, load_backlog, load_story
from perpetuum.harness.stories.story import Status, Story
from perpetuum.stored import decode_stored


@dataclass(frozen=True)
class Claim:
    story: str
    run: str
    checks: tuple[str, ...]  # the team's and the Story's, as they stood at the claim


def read_claim(project: Project) -> Claim | None:
    if not (text := project.read(_path(project), missing="")):
        return None
    try:
        return decode_stored(text, Claim)
    except ValueError:
        raise Unreadable(_path(project), "it is damaged. Delete it, and the next run claims anew.") from None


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
        _check_claimable(backlog or load_backlog(project), story)
        claim = Claim(story.id, run, tuple(dict.fromkeys([*project.team().checks, *kept, *story.checks])))
        change_story(project, id, _started)
        project.write(_path(project), json.dumps(asdict(claim), indent=2, ensure_ascii=False) + "\n")
    return claim


def release_claim(project: Project) -> None:
    project.delete(_path(project))


def _check_claimable(backlog: Backlog, story: Story) -> None:
    if jobs := backlog.behind_jobs.get(story.id):
        raise Refused(
            f"{story.id} would change a folder in which jobs work: {jobs}. It waits until they end."
        )
    if story.status is Status.IN_PROGRESS:
        return
    if current := backlog.in_progress:
        raise Refused(f"{current.id} is already in progress. Start its Story Supervisor instead.")
    others = ", ".join(other.id for other in backlog.runnable[:5])
    advice = f"Pick one that can run: {others}." if others else "No Story can run now."
    if story.status is not Status.READY:
        raise Refused(f"{story.id} is {story.status}, not ready. {advice}")
    if story.id in backlog.held:
        raise Refused(f"{story.id} waits until fewer pull requests are open than `max_open_prs`. {advice}")
    if unmet := backlog.unmet_dependencies(story):
        raise Refused(f"{story.id} waits for {', '.join(unmet)}. {advice}")


def _started(story: Story) -> Story:
    return replace(story, status=Status.IN_PROGRESS, waiting_on=None, recheck_at=None)


def _path(project: Project) -> Path:
    return project.runtime / "claim.json"
