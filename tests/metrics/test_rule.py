"""The rule that tells a gain from noise, and the reading of a number."""

import math
from collections import Counter
from statistics import fmean

import pytest

from perpetuum.harness.stories.measurements import Measurement, describe_measurement
from perpetuum.harness.team.metrics import Better, Margin, Metric
from perpetuum.work.checks.runner import CheckRunner
from perpetuum.work.metrics.reading import MeasurementFailed, Scale, last_number, read_value
from perpetuum.work.metrics.rule import Finding, _chance_of_luck, judge_final, judge_loss, judge_try, simulate

LOWER, HIGHER = Metric(), Metric(better=Better.HIGHER)


def shares(metric, noise, gain, count=4000, rule=judge_try):
    found = Counter(finding for finding, _ in simulate(metric, noise, gain, count, rule))
    return {finding: found[finding] / count for finding in Finding}


def steady(rule, metric, old, new):
    """What the rule finds for two values without noise, and after how many pairs."""
    return next((found, n) for n in range(1, 41) if (found := rule(metric, [(old, new)] * n)))


@pytest.mark.parametrize("max_pairs", [3, 8, 40])
@pytest.mark.parametrize("noise", [0.03, 0.1])
def test_at_most_one_useless_change_in_a_hundred_is_kept(noise, max_pairs):
    assert shares(Metric(max_pairs=max_pairs), noise, 0)[Finding.GAIN] <= 0.01


@pytest.mark.parametrize("metric", [LOWER, HIGHER])
def test_a_true_gain_of_ten_percent_is_kept_at_three_percent_noise(metric):
    found = simulate(metric, 0.03, 0.1, 2000)
    assert sum(finding is Finding.GAIN for finding, _ in found) >= 1980
    assert fmean(pairs for _, pairs in found) < 8


def test_a_gain_that_noise_hides_is_unclear():
    assert shares(LOWER, 0.5, 0.1, 300)[Finding.UNCLEAR] > 0.7


def test_a_guard_passes_noise_and_stops_a_loss():
    assert shares(LOWER, 0.03, 0, 2000, judge_loss)[Finding.GAIN] <= 0.01
    assert shares(LOWER, 0.03, -0.1, 1000, judge_loss)[Finding.GAIN] >= 0.99


def test_the_last_measurement_finds_a_true_gain_again_and_seldom_a_false_one():
    assert shares(LOWER, 0.1, 0.1, 500, judge_final)[Finding.GAIN] >= 0.98
    assert shares(LOWER, 0.1, 0, 500, judge_final)[Finding.GAIN] <= 0.15


@pytest.mark.parametrize(
    ("rule", "metric", "old", "new", "expected"),
    [
        (judge_try, LOWER, 100_000, 99_999, (Finding.GAIN, 4)),
        (judge_try, LOWER, 5, 5, (Finding.NONE, 3)),
        (judge_try, LOWER, 5, 6, (Finding.NONE, 3)),
        (judge_try, LOWER, 0, 0, (Finding.NONE, 3)),
        (judge_try, LOWER, 2, 0, (Finding.GAIN, 4)),
        (judge_try, LOWER, -5, -6, (Finding.GAIN, 4)),
        (judge_try, HIGHER, -5, -6, (Finding.NONE, 3)),
        (judge_try, HIGHER, 0, 1, (Finding.GAIN, 4)),
        (judge_try, Metric(min_gain=0.02), 100, 99, (Finding.NONE, 3)),
        (judge_try, Metric(min_gain=0.5), 100, 60, (Finding.NONE, 3)),
        (judge_try, Metric(min_gain=0.5), 100, 50, (Finding.GAIN, 4)),
        (judge_try, Metric(min_gain=0.5, better=Better.HIGHER), 100, 150, (Finding.GAIN, 4)),
        (judge_try, Metric(exact=True), 100, 99, (Finding.GAIN, 1)),
        (judge_loss, LOWER, 1000, 1001, (Finding.GAIN, 4)),
        (judge_loss, LOWER, 0, 1, (Finding.GAIN, 4)),
        (judge_loss, Metric(tolerance=Margin(0.1, True)), 110, 121, (Finding.NONE, 3)),
        (judge_loss, Metric(tolerance=Margin(0.1, True)), 110, 122, (Finding.GAIN, 4)),
        (judge_loss, Metric(better=Better.HIGHER, tolerance=Margin(2)), 80, 78, (Finding.NONE, 3)),
        (judge_loss, Metric(better=Better.HIGHER, tolerance=Margin(2)), 80, 77, (Finding.GAIN, 4)),
    ],
)
def test_values_without_noise_need_few_pairs(rule, metric, old, new, expected):
    assert steady(rule, metric, old, new) == expected


@pytest.mark.parametrize(("freedom", "t"), [(1, 63.657), (2, 9.925), (5, 4.032), (10, 3.169), (39, 2.708)])
def test_the_chance_of_luck_agrees_with_the_table_of_students_t(freedom, t):
    spread = [1, -1] + [0] * (freedom - 1)
    error = math.sqrt(2 / freedom / (freedom + 1))
    assert _chance_of_luck([each + t * error for each in spread]) == pytest.approx(0.005, rel=0.002)


@pytest.mark.parametrize(
    ("output", "value"),
    [
        ("run 1\nrun 2\n41.5\n", 41.5),
        ("41ms (p95, v1.2.3)", 41),
        ("\x1b[32m1,234,567\x1b[0m bytes", 1234567),
        ("loss=-3.2e-2.", -0.032),
        ("It took 12.", 12),
        ("10-20", 20),
        ("3,0.25", 0.25),
        ("1,234.5", 1234.5),
        ("1_234_567", 1234567),
        ("0.91 top-1", 0.91),
        ("1e-3", 0.001),
        ("12:30:05 took 1m5s, so 65", 65),
        ("耗时41毫秒", 41),
        ("3 info nanoseconds", 3),
        ("step 100 loss inf", math.inf),
    ],
)
def test_the_value_is_the_last_number(output, value):
    reading = last_number(output)
    assert (reading.value, reading.part_of) == (value, "")


@pytest.mark.parametrize(
    "output", ["41,5 ms", "0,123", "1.234,56", "1:05.20", "0m1.2s", "2m 5s", "41 ms ± 2 ms"]
)
def test_a_piece_of_a_figure_is_no_value(output):
    assert last_number(output).part_of


def test_a_unit_that_changes_with_the_value_is_converted_or_fails():
    def values(unit, *outputs):
        scale = Scale(unit)
        return [scale.value_of(last_number(output)) for output in outputs]

    assert values("ms", "900 msec per loop", "1.5s", "41") == pytest.approx([900, 1500, 41])
    assert values("", "2 errors", "1 error", "2 seconds", "1 second") == [2, 1, 2, 1]
    for outputs in (("900 ms", "1.1 s"), ("900K\tdist", "1.1M\tdist")):
        with pytest.raises(MeasurementFailed, match="one unit"):
            values("", *outputs)


def test_only_standard_output_counts(tmp_path):
    command = "echo 'it'\\''s 7'\nsleep 100 &\necho 'warning in line 12' >&2"
    assert read_value(CheckRunner({"PATH": "/usr/bin:/bin"}), command, tmp_path, tmp_path / "out").value == 7


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("echo step 100 loss NaN", "printed nan"),
        ("echo 1:05", "printed 1:05 last"),
        ("echo 1e999", "printed inf"),
        ("echo 5 >&2", "printed no number"),
        ("echo 5; exit 3", r"failed \(exit 3\)"),
        ("false\necho 5", r"failed \(exit 1\)"),
    ],
)
def test_what_gives_no_value_is_no_score(tmp_path, command, said):
    with pytest.raises(MeasurementFailed, match=said):
        read_value(CheckRunner({"PATH": "/usr/bin:/bin"}), command, tmp_path, tmp_path / "out")


@pytest.mark.parametrize(
    ("figures", "words"),
    [
        (Measurement("p95", 41.02, 33.0, "ms", tries=19, kept=3), "p95 41 ms to 33 ms, 3 of 19 tries kept."),
        (Measurement("size", 120_000, 119_999), "size 120,000 to 119,999."),
        (Measurement("loss", 0.99791, 0.99772), "loss 0.9979 to 0.9977."),
        (
            Measurement("hits", 80, 80, "%", tries=4, target=90),
            "hits 80%: no gain in 4 tries. The target of 90% is not reached.",
        ),
    ],
)
def test_figures_in_words(figures, words):
    assert describe_measurement(figures, "en") == words
