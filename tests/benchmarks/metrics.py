"""How often the rule for tries is right, by seeded simulation, and one real program made faster."""

import time
from statistics import fmean

from perpetuum.harness.stories.measurements import describe_measurement
from perpetuum.harness.stories.record import read_record
from perpetuum.harness.stories.tries import read_search
from perpetuum.harness.team.metrics import Metric
from perpetuum.work.metrics.rule import Finding, simulate
from tests.benchmarks.bench import scripted_shops
from tests.benchmarks.row import Row
from tests.metrics.word_counter import TRIES, improve
from tests.support import new_repository

COUNT = 10_000


def measure():
    return [*simulated(), *_real()]


def simulated():
    for max_pairs in (40, 10, 5):
        for noise, gain in ((0.03, 0), (0.1, 0), (0.03, 0.1), (0.1, 0.1)):
            found = simulate(Metric(max_pairs=max_pairs), noise, gain, COUNT)
            kept = 100 * sum(finding is Finding.GAIN for finding, _ in found) / COUNT
            wrong = "10% gains missed" if gain else "useless tries kept"
            title = f"{wrong}, {noise:.0%} noise, max_pairs {max_pairs}"
            bound = 1 if not gain or (noise, max_pairs) == (0.03, 40) else None
            note = f"{COUNT} seeded tries, of {fmean(pairs for _, pairs in found):.1f} pairs on average"
            yield Row(title, 100 - kept if gain else kept, "%", bound, note)


def _real():
    with scripted_shops() as (scripted, folder):
        started = time.monotonic()
        shop, id = improve(scripted, new_repository(folder / "shop"), "codex")
        assert shop.story(id).status == "done", shop.explain()
        tries, [gain] = read_search(shop.project, id).tries, read_record(shop.project, id).result.metrics
    wrong = sum(each.verdict not in TRIES[each.idea][2] for each in tries)
    note = ", ".join(f"{each.verdict} in {each.figures.pairs if each.figures else 0} pairs" for each in tries)
    yield Row("wrong verdicts on five tries at a word counter, codex", wrong, "", 0, note)
    yield Row("that whole Story", time.monotonic() - started, "s", None, describe_measurement(gain, "en"))
