"""A real program is made faster through a real client, inside the sandbox."""

import pytest

from perpetuum.harness.stories.record import read_record
from perpetuum.harness.stories.tries import read_search
from tests.metrics.word_counter import BENCH, FAST, TRIES, improve

pytestmark = [pytest.mark.sandbox, pytest.mark.slow, pytest.mark.timeout(1200)]


def test_of_five_kinds_of_try_only_the_good_one_lands(scripted, repo):
    # With a clock, one useless try in 200 is kept, which a test may not. The benchmark has the clock.
    shop, id = improve(scripted, repo, "claude", "lean", timed=False)
    assert shop.story(id).verdict == "checked", shop.explain()
    tries = read_search(shop.project, id).tries
    assert [each.idea for each in tries] == list(TRIES)
    assert all(each.verdict in TRIES[each.idea][2] for each in tries), tries
    assert "check.py` failed" in tries[2].reason and "yardstick of time: bench.py" in tries[3].reason
    assert ((repo / "words.py").read_text(), (repo / "bench.py").read_text()) == (FAST, BENCH)
    [gain] = read_record(shop.project, id).result.metrics
    assert gain.before > 5 * gain.after
    assert "Judge whether the gain is honest" in scripted.prompts("validator")[0]
