"""Whatever agents and the user do in git, "checked" is green in a clone, and the user loses nothing."""

from collections import Counter

import pytest

from tests.done.walk import SEQUENCES, WORKSPACES, walks

pytestmark = pytest.mark.slow
WALKS = 10


@pytest.mark.parametrize("workspace", WORKSPACES)
def test_random_sequences_of_slips_keep_both_promises(workspace):
    tally = Counter()
    for walk in walks(range(WORKSPACES.index(workspace), WALKS * len(WORKSPACES), len(WORKSPACES))):
        if walk.failure:
            raise AssertionError(str(walk)) from walk.failure
        tally += walk.tally
    assert tally["sequences"] == WALKS * SEQUENCES
    assert min(tally["done, checked in fresh"], tally["rejected"]) >= 10 and tally["waiting"] >= 3, tally
