"""The metrics that no Story may make worse."""

from collections.abc import Mapping
from dataclasses import replace

from perpetuum.errors import Refused
from perpetuum.formats.text import first_line
from perpetuum.git.status import name_some
from perpetuum.harness.stories.measurements import Measurement, describe_figures
from perpetuum.harness.team.metrics import Metric
from perpetuum.i18n import N_, translate
from perpetuum.work.metrics.bench import BaseFailed, Bench
from perpetuum.work.metrics.reading import MeasurementFailed
from perpetuum.work.metrics.rule import MIN_GAIN, Finding, judge_loss


class GuardFailed(Refused):
    """The work makes a guard worse, or keeps it from being measured."""


def pass_guards(bench: Bench, metrics: Mapping[str, Metric], base: str, commit: str) -> list[Measurement]:
    """Return the figures of each guard among these metrics, or refuse a commit that makes one worse."""
    return [_pass(bench, name, metric, base, commit) for name, metric in metrics.items() if metric.guard]


def _pass(bench: Bench, name: str, metric: Metric, base: str, commit: str) -> Measurement:
    language, edited = bench.project.language(), name_some(bench.edited(metric, base, commit))
    theirs = f" It is measured with the base's {edited}." if edited else ""
    try:
        finding, figures = bench.compare(name, metric, base, commit, judge_loss)
    except BaseFailed as error:  # Or no Story could ever add the benchmark, or mend it.
        message = N_("The guard {metric} was skipped, since the base fails it: {cause}")
        caution = translate(language, message, metric=name, cause=first_line(str(error)))
        return Measurement(name, None, None, metric.unit, caution=caution)
    except MeasurementFailed as error:
        raise GuardFailed(
            f"The guard {name} can be measured on the base, but not on this work.{theirs} {error}"
        ) from None
    if finding is Finding.GAIN:
        beyond = "its noise and its tolerance" if metric.tolerance.amount else "its noise"
        raise GuardFailed(
            f"The work makes a guard worse: {describe_figures(figures)}, where {metric.better} is better. "
            f"That is beyond {beyond}, in {figures.pairs} pairs of `{metric.command}`.{theirs}"
        )
    cautions = []
    if finding is Finding.UNCLEAR and _is_large_loss(metric, figures):
        cautions.append(translate(language, "The noise of the guard {metric} may hide a loss.", metric=name))
    if edited:
        message = N_("It changed the yardstick of {metric}, which was measured with the old one: {files}")
        cautions.append(translate(language, message, metric=name, files=edited))
    return replace(figures, caution=" ".join(cautions))


def _is_large_loss(metric: Metric, figures: Measurement) -> bool:
    """Half of all harmless changes measure a little worse, and a caution on each would be no news."""
    before, after = figures.before or 0, figures.after or 0
    return metric.sign * (before - after) > metric.tolerance.of(before) + MIN_GAIN * abs(before)
