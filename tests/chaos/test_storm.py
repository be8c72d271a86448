import pytest

from tests.chaos.faults import WEIGHTS
from tests.chaos.storm import storm
from tests.chaos.tally import Tally
from tests.chaos.world import LEAN, PREPARED
from tests.support import DEFAULTS, IN_FOLDER

# Between them: both clients, both kinds of supervision, the sandbox, runs side by side and the user's folder.
TEAMS = {
    "a": ("claude", DEFAULTS | PREPARED | LEAN | {"parallel": 2, "agents": {"validator": "codex"}}),
    "b": ("claude", IN_FOLDER),
}


@pytest.mark.manager
@pytest.mark.timeout(900)
def test_every_kind_of_fault_ends_in_recovery_and_every_story_finishes():
    storm(tally := Tally(), len(WEIGHTS), seed=1, teams=TEAMS, longest_calm=1, most_slips=1, requests=True)
    assert len(tally["Faults"]) == len(WEIGHTS) and tally["Stories done"].total() >= 3
