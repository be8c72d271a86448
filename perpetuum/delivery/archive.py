"""The end of a delivery's files, and what the next delivery inherits from them."""

from collections.abc import Iterator
from itertools import count, takewhile
from pathlib import Path

from perpetuum.delivery.delivery import Delivery
from perpetuum.delivery.merges import lost_tasks, merges_gone
from perpetuum.delivery.state import FINAL, Inheritance, read_state
from perpetuum.formats.markdown import one_line
from perpetuum.work.handover import REPORTS, STATE, drop_spare

# standards.md and implement.md describe the repository, so the next delivery keeps them.
_ARCHIVED = ("spec.md", "plan.md", "progress.md", REPORTS, STATE)
_MOST_KEPT = 30


def archive(delivery: Delivery) -> Path:
    """Move the files away, and return where. state.json goes last, so a rerun fills up the same folder."""
    folder = next(path for path in _archives(delivery) if not (path / STATE).exists())
    folder.mkdir(parents=True, exist_ok=True)
    drop_spare(delivery.checkout)
    for name in _ARCHIVED:
        if (delivery.folder / name).exists() and not (folder / name).exists():
            (delivery.folder / name).rename(folder / name)
    return folder


def inheritance(delivery: Delivery) -> Inheritance:
    """Return what the last archived delivery knew, with what it had inherited itself."""
    archived = list(takewhile(Path.exists, (folder / STATE for folder in _archives(delivery))))
    if not archived:
        return Inheritance()
    state, checkout = read_state(archived[-1]), delivery.checkout
    before = state.inherited
    summaries = (
        f"{'The whole' if scope == FINAL else f'Milestone {scope}'}: {one_line(text)}"
        for scope, text in state.architecture.items()
    )
    decisions = (
        one_line(f"{each.choice} ({each.reason}). Trade-off: {each.trade_off}") for each in state.decisions
    )
    merged = state.merged_tasks - lost_tasks(state, merges_gone(checkout, state, checkout.head()))
    # A finding whose fix was never merged, or was reverted, is as open as one that was deferred.
    findings = (each for review in state.reviews for each in review.findings if each.task not in merged)
    return Inheritance(
        tuple(summaries) or before.architecture,
        (*before.decisions, *decisions)[-_MOST_KEPT:],
        tuple(dict.fromkeys((*before.open.values(), *(each.line for each in findings)))),
    )


def _archives(delivery: Delivery) -> Iterator[Path]:
    return (delivery.folder / "archive" / str(number) for number in count(1))
