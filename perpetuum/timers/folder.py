"""A folder of unit files, in which only those that bear this home's mark are ours."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from perpetuum.errors import Unreadable
from perpetuum.files import read_text
from perpetuum.timers.backend import WORKER, Backend, Unit
from perpetuum.timers.installation import Installation
from perpetuum.timers.jobs import JobPlan

PREFIX = "perpetuum-"


@dataclass(frozen=True)
class UnitFolder:
    backend: Backend
    path: Path

    def read(self, owners: Sequence[Installation]) -> dict[str, Unit]:
        """Our units, by job id."""
        found: dict[str, dict[str, str]] = defaultdict(dict)
        for file in sorted(self.path.glob(f"{PREFIX}*")):
            if file.suffix in self.backend.suffixes:
                with suppress(Unreadable, OSError):
                    name, text = file.stem.removesuffix(WORKER), read_text(file)
                    if any(owner.mark(name) in text for owner in owners):
                        found[name][file.name] = text
        return {
            name.removeprefix(PREFIX).partition(".")[0]: Unit(name, files) for name, files in found.items()
        }

    def render(
        self, plan: JobPlan, installation: Installation, present: Mapping[str, Unit]
    ) -> dict[str, Unit]:
        """The plan's units, by job id, under names that replace nobody else's file."""
        return {
            id: self.backend.render(job, self._name(id, installation, present.get(id)), installation)
            for id, job in plan.jobs.items()
        }

    def _name(self, id: str, installation: Installation, ours: Unit | None) -> str:
        name = ours.name if ours else PREFIX + id
        others = {name + suffix for suffix in self.backend.suffixes}.difference(ours.files if ours else ())
        taken = any(os.path.lexists(self.path / file) for file in others)
        return installation.spare_name(PREFIX + id) if taken else name
