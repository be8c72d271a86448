"""Ticks as the timer starts them, with puppets for agents."""

from contextlib import suppress
from unittest.mock import patch

from perpetuum.errors import Failed
from perpetuum.health.doctor.diagnosis import examine
from perpetuum.run.activation import activate
from tests.run.puppets import PuppetCrew


def tick(shop, **parts):
    """The whole activation. Returns the record of its run, or None if none started."""
    before = {run.id for run in shop.runs}
    crew = patch("perpetuum.run.opening.Crew", lambda socket, folder, **_: PuppetCrew(shop, folder, parts))
    # No client is launched, so none needs to trust the folder.
    with crew, patch("perpetuum.run.requirements.trust_problems", lambda *_: []), suppress(Failed):
        activate(shop.project, force=True)
    return next((run for run in shop.runs if run.id not in before), None)


def doctor(shop):
    return "\n".join(map(str, examine(shop.home, [shop.project]).problems))
