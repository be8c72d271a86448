"""Whatever agents and the user do in git, "checked" is green in a clone, and the user loses nothing."""

from collections import Counter

import pytest

from tests.done.walk import SEQUENCES, walks

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("workspace", "count"),
    [
        pytest.param("default", 2, marks=pytest.mark.sandbox),
        ("folder", 8),
        ("merge", 2),
        ("branch", 4),
        ("parallel", 3),
    ],
)
def test_random_sequences_of_slips_keep_both_promises(workspace, count):
    tally = Counter()
    for walk in walks(range(count), [workspace]):
        if walk.failure:
            raise AssertionError(str(walk)) from walk.failure
        tally += walk.tally
    assert tally["sequences"] == count * SEQUENCES
    assert min(tally["done, checked in fresh"], tally["rejected"]) >= count, tally
