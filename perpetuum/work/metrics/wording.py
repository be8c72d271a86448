"""What agents are told of a search. None of it grows beyond a bound."""

from collections.abc import Mapping

from perpetuum.formats.markdown import one_line
from perpetuum.formats.text import clipped
from perpetuum.git.status import name_some
from perpetuum.harness.stories.measurements import describe_figures, describe_measurement, describe_value
from perpetuum.harness.stories.tries import Search, Try, TryVerdict, describe_try
from perpetuum.harness.team.metrics import Metric
from perpetuum.work.metrics.search import Searcher
from perpetuum.work.metrics.yardstick import yardstick_at

_IN_FULL, _BY_IDEA = 12, 60  # the latest tries, and those before them


def describe_outcome(searcher: Searcher, before: Search, after: Search) -> str:
    """Return the verdict of the try that was pending, and what the Executor is to do now."""
    verdict = [_describe_verdict(after, after.tries[-1])] if before.pending else []
    return "\n".join([*verdict, describe_next(searcher, after)])


def _describe_verdict(search: Search, tried: Try) -> str:
    lines = [f"Try {tried.number}: {tried.verdict}."]
    if figures := tried.figures:
        pairs = f", in {figures.pairs} pairs with {figures.noise:.1%} noise" * (figures.pairs > 1)
        lines[0] += f" {describe_figures(figures)}{pairs}."
    if tried.verdict is TryVerdict.UNCLEAR:
        lines.append("The noise hides whether that is a gain. A larger change may show.")
    if tried.verdict is not TryVerdict.KEPT:
        lines += [
            tried.reason,
            f"The worktree is back at {search.best[:12]}. The try was {tried.commit[:12]}.",
            tried.meanwhile and f"What you changed during the try is in {tried.meanwhile[:12]}.",
        ]
    return "\n".join(filter(None, lines))


def describe_next(searcher: Searcher, search: Search) -> str:
    """Return what the Executor is to do now."""
    if search.final:
        lands = "Nothing will land. " * (search.best == search.base)
        figures = describe_measurement(search.final, "en")
        return (
            f"The search has ended. Against the base: {figures} {lands}Change nothing more, and run "
            "`perpetuum agent report TEXT` with what worked and what did not."
        )
    if searcher.is_spent(search):
        return "The tries are used up. Run `perpetuum story try --idea end` to have the best measured afresh."
    left = searcher.metric.patience - search.without_gain
    return f"Try an idea. The search ends after {left} more without a gain."


def digest(searcher: Searcher, search: Search) -> str:
    """Return the metric, how the search stands and what was tried, for a start prompt."""
    metric, workspace = searcher.metric, searcher.workspace
    lines = [f"Metric: {searcher.name}, where {metric.better} is better: {metric.command}"]
    if searcher.target is not None:
        lines.append(f"Target: {describe_value(searcher.target, metric.unit)}")
    if metric.min_gain:
        lines.append(f"A gain under {100 * metric.min_gain:g}% is not kept.")
    for name, each in searcher.fixed_metrics.items():
        yardstick = yardstick_at(each, workspace.records, search.base, workspace.subfolder)
        if fixed := list(dict.fromkeys([*each.files, *yardstick])):
            free = f" (but for {', '.join(each.editable)})" if each.editable else ""
            lines.append(f"Yardstick of {name}, which no try may edit: {name_some(fixed)}{free}")
    if figures := search.so_far:
        lines.append(f"{'Final' if search.final else 'So far'}: {describe_measurement(figures, 'en')}")
    lines.append(f"Base: {search.base[:12]}. Best: {search.best[:12]}.")
    older = search.tries[:-_IN_FULL]
    if unshown := len(older[:-_BY_IDEA]):
        lines.append(f"`perpetuum story show` has the first {unshown} tries too.")
    lines += [
        f"{each.number} {each.verdict}: {clipped(one_line(each.idea), 60)}" for each in older[-_BY_IDEA:]
    ]
    lines += [f"{describe_try(each)} {each.commit[:10]}" for each in search.tries[-_IN_FULL:]]
    return "\n".join(lines)


def describe_guards(metrics: Mapping[str, Metric]) -> str:
    guards = ((name, metric) for name, metric in metrics.items() if metric.guard)
    return "\n".join(f"{name}, where {metric.better} is better: {metric.command}" for name, metric in guards)
