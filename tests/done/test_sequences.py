"""Whatever agents and the user do in git, "checked" is green in a clone, and the user loses nothing."""

from collections import Counter

import pytest

from tests.done import moves
from tests.done.walk import SEQUENCES, walks

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("teams", "agents_moves", "users_moves"),
    [
        pytest.param(["default"], moves.NEED_SANDBOX + moves.BEYOND_FOLDER, (), marks=pytest.mark.sandbox),
        (["folder"], moves.of_agents("folder"), moves.USER),
        (["merge", "branch", "parallel"], moves.of_agents("merge"), moves.USER),
    ],
    ids=["confined", "folder", "private"],
)
def test_random_sequences_of_slips_keep_both_promises(teams, agents_moves, users_moves):
    """It walks until each of these teams and moves has had its turn."""
    due = [f"agent {name}" for name in agents_moves] + [f"user {name}" for name in users_moves]
    tally = Counter()
    for count, walk in enumerate(walks(range(20), teams, due), 1):
        if walk.failure:
            raise AssertionError(str(walk)) from walk.failure
        tally += walk.tally
        if not due and count >= len(teams):
            break
    assert not due and tally["sequences"] == count * SEQUENCES
    assert min(tally["done, checked in fresh"], tally["rejected"]) >= count, tally
