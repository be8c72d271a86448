"""The rule that tells a gain from noise. It is asked after each pair of measurements, and is pure."""

import math
import random
from collections.abc import Callable, Sequence
from enum import Enum, auto
from statistics import fmean

from perpetuum.harness.team.metrics import LEAST_PAIRS, Metric

Pair = tuple[float, float]  # the older commit's value, and the newer one's

MIN_GAIN = 0.02
_WORTH_FINDING = 5  # times the least gain. While the noise could hide that much, measuring goes on
# The chance that one look takes noise for a gain. It is so small because there is a look after every pair.
_RISK_OF_A_LOOK = 0.0004
_RISK_OF_ALL_LOOKS = 0.005  # where a low `max_pairs` leaves only a few
# Two noisy values that are printed with few digits agree three times too often.
_PAIRS_WITHOUT_NOISE = 4
_PAIRS_TO_CONFIRM = 10
_RISK_OF_CONFIRMING = 0.025


class Finding(Enum):
    GAIN = auto()
    NONE = auto()
    UNCLEAR = auto()


Rule = Callable[[Metric, Sequence[Pair]], Finding | None]  # None asks for another pair


def judge_try(metric: Metric, pairs: Sequence[Pair]) -> Finding | None:
    """Say whether the newer commit is better, by at least `min_gain`."""
    least = metric.min_gain
    if least is None:
        least = 0 if metric.exact or _is_steady(pairs) else MIN_GAIN
    elif _are_positive(pairs):  # The gains are logs, by which 40% less would pass for a gain of 50%.
        least = metric.sign * round(math.log1p(metric.sign * least), 12)
    return _judge(metric, _gains(metric, pairs), least, _WORTH_FINDING * least)


def judge_loss(metric: Metric, pairs: Sequence[Pair]) -> Finding | None:
    """Say whether the older commit is better, even after its value is made worse by the tolerance."""
    swapped = [(new, old - metric.sign * metric.tolerance.of(old)) for old, new in pairs]
    return _judge(metric, _gains(metric, swapped), 0, _WORTH_FINDING * MIN_GAIN)


def judge_final(metric: Metric, pairs: Sequence[Pair]) -> Finding | None:
    """Say whether a gain that tries have found is there again. More pairs make its figure steadier."""
    gains = _gains(metric, pairs)
    if metric.exact or (_is_steady(pairs) and len(pairs) >= LEAST_PAIRS):
        return Finding.GAIN if fmean(gains) > 0 else Finding.NONE
    if len(pairs) < min(_PAIRS_TO_CONFIRM, metric.max_pairs):
        return None
    if _chance_of_luck(gains) < _RISK_OF_CONFIRMING:
        return Finding.GAIN
    if len(pairs) < metric.max_pairs:
        return None
    # It has passed a far stricter test already, so a few pairs need only not contradict that.
    return Finding.GAIN if len(pairs) < _PAIRS_TO_CONFIRM and fmean(gains) > 0 else Finding.NONE


def noise_of(values: Sequence[float]) -> float:
    """Return the standard deviation as a share of the values' size."""
    size = fmean(map(abs, values))
    return _deviation(values) / size if size else 0


def simulate(
    metric: Metric, noise: float, gain: float, count: int, rule: Rule = judge_try, seed: int = 0
) -> list[tuple[Finding, int]]:
    """Return what the rule finds in that many tries with this true gain, each with the pairs that it took."""
    chance, found = random.Random(seed), []
    for _ in range(count):
        pairs: list[Pair] = []
        finding = None
        while not finding:
            old, new = (value * chance.lognormvariate(0, noise) for value in (1, 1 + metric.sign * gain))
            pairs.append((old, new))
            finding = rule(metric, pairs)
        found.append((finding, len(pairs)))
    return found


def _judge(metric: Metric, gains: Sequence[float], least: float, worth_finding: float) -> Finding | None:
    count, mean = len(gains), fmean(gains)
    is_enough = mean > 0 and mean >= least
    if metric.exact:
        return Finding.GAIN if is_enough else Finding.NONE
    if count < LEAST_PAIRS:
        return None
    error = _deviation(gains) / math.sqrt(count)
    if not is_enough and mean + 2 * error <= worth_finding:
        return Finding.NONE
    risk = max(_RISK_OF_A_LOOK, _RISK_OF_ALL_LOOKS / (metric.max_pairs - LEAST_PAIRS + 1))
    is_early = not error and count < min(_PAIRS_WITHOUT_NOISE, metric.max_pairs)
    if is_enough and not is_early and _chance_of_luck(gains) < risk:
        return Finding.GAIN
    return Finding.UNCLEAR if count >= metric.max_pairs else None


def _gains(metric: Metric, pairs: Sequence[Pair]) -> list[float]:
    """Return each pair's gain as a share: the log of its ratio, or with values up to zero its difference."""
    if _are_positive(pairs):
        changes = [math.log(new) - math.log(old) for old, new in pairs]
    else:
        size = fmean(max(abs(old), abs(new)) for old, new in pairs) or 1
        changes = [new / size - old / size for old, new in pairs]
    return [metric.sign * round(change, 12) for change in changes]  # Less is the float's own error.


def _are_positive(pairs: Sequence[Pair]) -> bool:
    return all(old > 0 and new > 0 for old, new in pairs)


def _is_steady(pairs: Sequence[Pair]) -> bool:
    return len(set(pairs)) == 1


def _deviation(values: Sequence[float]) -> float:
    if len(set(values)) < 2:
        return 0
    mean = fmean(values)
    return math.hypot(*(value - mean for value in values)) / math.sqrt(len(values) - 1)


def _chance_of_luck(gains: Sequence[float]) -> float:
    """Return the one-sided p-value of Student's t-test, whose distribution is a finite sum."""
    mean, error, freedom = fmean(gains), _deviation(gains) / math.sqrt(len(gains)), len(gains) - 1
    if not error:
        return float(mean <= 0)
    angle = math.atan(mean / error / math.sqrt(freedom))
    odd, cosine = freedom % 2, math.cos(angle)
    total, term = 0.0, cosine**odd
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= cosine * cosine * (power + 1) / (power + 2)
    central = math.sin(angle) * total
    return (1 - (2 / math.pi * (angle + central) if odd else central)) / 2
