import pytest

from tests.chaos.faults import WEIGHTS
from tests.chaos.storm import storm


@pytest.mark.manager
@pytest.mark.timeout(600)
def test_every_kind_of_fault_ends_in_recovery_and_every_story_finishes():
    tally = storm(8, seed=1, longest_calm=6)
    assert len(tally.faults) == len(WEIGHTS) and tally.stories >= 3
