"""A real program is made faster through a real client, inside the sandbox."""

import pytest

from perpetuum.harness.stories.record import read_record
from perpetuum.harness.stories.tries import read_search
from tests.metrics.word_counter import BENCH, FAST, improve

pytestmark = [pytest.mark.sandbox, pytest.mark.slow, pytest.mark.timeout(1200)]


def test_a_try_that_breaks_the_check_is_undone_and_the_good_one_lands(scripted, repo):
    """test_runs.py has every other kind of try."""
    ideas = ["Skip the lowering", "Count in one pass"]
    # With a clock, one useless try in 200 is kept, which a test may not. The benchmark has the clock.
    shop, id = improve(scripted, repo, "claude", "lean", ideas=ideas, timed=False)
    assert shop.story(id).verdict == "checked", shop.explain()
    tries = read_search(shop.project, id).tries
    assert [(each.idea, each.verdict) for each in tries] == [(ideas[0], "failed"), (ideas[1], "kept")]
    assert "check.py` failed" in tries[0].reason
    assert ((repo / "words.py").read_text(), (repo / "bench.py").read_text()) == (FAST, BENCH)
    [gain] = read_record(shop.project, id).result.metrics
    assert gain.before > 5 * gain.after
    assert "Judge whether the gain is honest" in scripted.prompts("validator")[0]
