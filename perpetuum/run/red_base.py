"""A team check that is red on the base too: after two such rounds, one question holds the project.

Every tick asks whether the project is held. Only one that has met a red base pays for the inner imports.
"""

from dataclasses import dataclass
from pathlib import Path

from perpetuum.forge import MIRROR
from perpetuum.harness.home import Project
from perpetuum.i18n import translate

ROUNDS = 2


@dataclass(frozen=True)
class RedBase:
    """runtime/red-base.json."""

    settings: str  # Team.checking
    rounds: int
    question: str = ""
    branch: str = ""
    tip: str = ""  # of that branch, when the question was asked
    earlier: tuple[str, ...] = ()  # the same question, as runs beside that one have asked it


def count_round(project: Project) -> bool:
    """Note one more such rejection. True if it is time to ask."""
    if holding_question(project):  # Another run has asked, and its hold must stand.
        return True
    before, settings = _read(project), project.team().checking
    rounds = 1 + (before.rounds if before and before.settings == settings and not before.question else 0)
    project.store(_path(project), RedBase(settings, rounds))
    return rounds >= ROUNDS


def hold_project(project: Project, question: str, branch: str) -> None:
    before = _read(project)
    earlier = (*before.earlier, before.question) if before and before.question else ()
    state = RedBase(project.team().checking, ROUNDS, question, branch, _tip(project, branch), earlier)
    project.store(_path(project), state)


def holding_question(project: Project) -> str | None:
    """Its id, for as long as it is open and neither the base nor the checks have changed."""
    if not (state := _read(project)) or not state.question:
        return None
    from perpetuum.harness.desk.actions import open_items

    is_open = any(item.id == state.question for item in open_items(project))
    return state.question if is_open and not _changed(project, state) else None


def lift(project: Project) -> list[str]:
    """Close the question if it has been overtaken, so that its Story is ready again. Returns log lines."""
    if not (state := _read(project)) or not state.question or holding_question(project):
        return []
    from perpetuum.harness.desk.actions import open_items, withdraw

    with project.changing():
        forget(project)
        asked = (*state.earlier, state.question) if _changed(project, state) else ()
        ids = [item.id for item in open_items(project) if item.id in asked]
        for id in ids:
            withdraw(project, id, translate(project.language(), "The base or the checks have changed."))
    return [f"{id}: withdrawn, since the base or the checks have changed" for id in ids]


def forget(project: Project) -> None:
    if _path(project).exists():
        project.delete(_path(project))


def _read(project: Project) -> RedBase | None:
    return project.load(_path(project), RedBase, None) if _path(project).exists() else None


def _changed(project: Project, state: RedBase) -> bool:
    return (state.settings, state.tip) != (project.team().checking, _tip(project, state.branch))


def _tip(project: Project, branch: str) -> str:
    from perpetuum.git.repository import Repository

    mirrored = branch.startswith(MIRROR) and project.keeper_repository.exists()
    repository = Repository(project.keeper_repository) if mirrored else Repository.of(project)
    return (repository and repository.tip(branch)) or ""


def _path(project: Project) -> Path:
    return project.runtime / "red-base.json"
