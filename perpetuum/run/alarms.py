"""Escalations that code raises, and takes back once the fault has gone."""

import errno
import shutil
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import Path

from perpetuum.errors import PerpetuumError
from perpetuum.files import MIB
from perpetuum.harness.desk.actions import escalate, open_items, recover
from perpetuum.harness.desk.items import Ask
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.log import say
from perpetuum.i18n import N_, passed_on, translate
from perpetuum.problem import Problem
from perpetuum.run.announce import announce

FAILURES, WORKSPACE = "failures", "workspace"
LEAST_FREE_BYTES = MIB
_RESERVE_BYTES = 256 * 1024
_IMPACT = N_("No Story of {project} advances until this is fixed. No work is lost, and no Story is to blame.")


class Blocked(Exception):
    """A problem that no agent can get around, so the run closes."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.problem)
        self.problem = problem


def raise_alarm(project: Project, problem: Problem, impact: str = "") -> None:
    if problem.key == "disk":
        _reserve(project).unlink(missing_ok=True)
    language = project.language()
    gettext = partial(translate, language, project=project.id, problem=passed_on(language, problem.problem))
    ask = Ask(
        background=problem.problem,
        impact=impact or gettext(_IMPACT),
        evidence=problem.evidence.strip() or gettext("See `perpetuum logs {project}`."),
        recommendation=problem.fix,
        decision=gettext("Fix it, then resolve this escalation: {problem}"),
    )
    try:
        item = escalate(project, ask, key=problem.key)
        say(project, f"escalation {item.id}: {problem.problem} To fix it: {problem.fix}")
    except (OSError, PerpetuumError) as error:
        say(project, f"{problem.problem} To fix it: {problem.fix} (No escalation could be filed: {error})")


def clear_alarms(project: Project, keys: Collection[str]) -> None:
    for item in open_items(project):
        if item.key and item.key in keys:
            recover(project, item.key, translate(project.language(), "A later run got past it."))
            say(project, f"escalation {item.id} has recovered")


def notify_human(project: Project) -> None:
    for warning in announce(project):
        say(project, f"warning: {warning}")


def place_problem(project: Project, folder: Path) -> Problem | None:
    """Whether the working folder is there, and it and the Harness have room."""
    if not folder.is_dir():
        fix = f"Bring it back, or correct `path` in {project.config_path}."
        return Problem(f"The project folder {folder} is gone.", fix, key="folder")
    full = (path for path in (project.folder, folder) if shutil.disk_usage(path).free < LEAST_FREE_BYTES)
    return next((disk_full(path) for path in full), None)


def is_disk_full(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def disk_full(path: Path) -> Problem:
    return Problem(f"The disk that holds {path} is full.", "Free some space on it.", key="disk")


def keep_reserve(project: Project) -> None:
    """Set space aside, so that even a full disk has room for the escalation that says so."""
    reserve = _reserve(project)
    if not reserve.exists():
        with suppress(OSError):
            reserve.write_bytes(bytes(_RESERVE_BYTES))


def _reserve(project: Project) -> Path:
    return project.runtime / "reserve"
