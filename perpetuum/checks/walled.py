"""A check under `permissions: confined`."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

from perpetuum.checks.result import Check
from perpetuum.checks.shell import run_check
from perpetuum.git.worktrees import FOLDER
from perpetuum.harness.allow import Allow
from perpetuum.harness.home import Project
from perpetuum.harness.team import Team
from perpetuum.walls.advice import closed_things
from perpetuum.walls.building import walls_for, walls_for_agent
from perpetuum.walls.ground import Ground, ground_of

_DELIVERY = "perpetuum deliver finish"


@dataclass(frozen=True)
class CheckWalls:
    ground: Ground
    allow: Allow
    log: Path | None = None  # in place of the project's own list of refused hosts
    learning: bool = False

    @classmethod
    def of(cls, project: Project, team: Team) -> "CheckWalls":
        return cls(ground_of(project), team.allow)

    def run(self, command: str, folder: Path, timeout: timedelta, environment: Mapping[str, str]) -> Check:
        """A red check's output ends with the line of team.md that would open what it has missed."""
        if folder == Path(os.sep):  # a question to one of the project's programs, in whichever checkout
            checkouts = (self.ground.project.worktrees, self.ground.temp / "ours")
            walls = walls_for_agent(self.ground, self.allow, None, environment).opened(read=checkouts)
        else:
            walls = walls_for(self.ground, self.allow, folder, environment)
        walls = replace(walls, log=self.log or walls.log, learning=self.learning)
        if command == _DELIVERY:  # It closes the delivery, in the user's checkout.
            own = (self.ground.checkout / name for name in (".arianna", FOLDER))
            walls = walls.opened(write=[path for path in own if path.is_dir() and not path.is_symlink()])
        wrapper = walls.command()
        check = run_check(command, folder, timeout, {**environment, "PATH": walls.path}, wrapper)
        if not check.passed and (line := closed_things(walls, check.tail(40), hosts=False)):
            hint = f"perpetuum: this check is confined. If it needs what it names, team.md takes `{line}`."
            return replace(check, output=f"{check.output.rstrip()}\n{hint}\n")
        return check
