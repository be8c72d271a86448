import pytest

from tests.chaos.faults import WEIGHTS
from tests.chaos.storm import storm
from tests.chaos.tally import Tally


@pytest.mark.manager
@pytest.mark.timeout(900)
def test_every_kind_of_fault_ends_in_recovery_and_every_story_finishes():
    storm(tally := Tally(), len(WEIGHTS), seed=1, projects=2, longest_calm=4, requests=True)
    assert len(tally["Faults"]) == len(WEIGHTS) and tally["Stories done"].total() >= 4
