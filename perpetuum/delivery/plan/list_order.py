"""The order that a task list states by position: one after another, with `[P]` neighbours side by side."""

from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush

from perpetuum.delivery.plan.entries import PlanEntry


def list_order(
    entries: Mapping[str, PlanEntry], stated: Mapping[str, Sequence[str]]
) -> dict[str, tuple[str, ...]]:
    """What each listed task of one milestone waits for, unless it has `stated` that itself."""
    order: dict[str, tuple[str, ...]] = {}
    ends: list[str] = []  # the tasks so far that nothing waits for
    shared: tuple[str, ...] = ()
    previous: PlanEntry | None = None
    for task in _in_turn(list(entries), stated):
        entry = entries[task]
        if not (previous and previous.parallel and entry.parallel and previous.section == entry.section):
            shared = tuple(ends)
        if entry.listed and task not in stated:
            order[task] = shared
        needs = set(order.get(task) or stated.get(task, ()))
        ends = [*(each for each in ends if each not in needs), task]
        previous = entry
    return order


def _in_turn(tasks: Sequence[str], stated: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """As listed, but a task that says it waits for a later one comes after that. Nothing if they circle."""
    place = {task: number for number, task in enumerate(tasks)}
    sorter = TopologicalSorter({task: place.keys() & stated.get(task, ()) for task in tasks})
    try:
        sorter.prepare()
    except CycleError:
        return
    ready: list[int] = []
    while sorter.is_active():
        for task in sorter.get_ready():
            heappush(ready, place[task])
        task = tasks[heappop(ready)]
        yield task
        sorter.done(task)
