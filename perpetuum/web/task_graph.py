"""A milestone's tasks laid out from left to right, each after those that it depends on."""

from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import pairwise

from perpetuum.delivery.overview import TaskView

WIDTH, HEIGHT = 210, 92
_ACROSS, _GAP, _LANE = WIDTH + 56, 10, 6


@dataclass(frozen=True)
class Node:
    task: TaskView
    x: int
    y: int
    width: int = WIDTH
    height: int = HEIGHT


@dataclass(frozen=True)
class Graph:
    nodes: list[Node]
    edges: list[str]  # SVG paths
    width: int
    height: int


def lay_out(tasks: Sequence[TaskView]) -> Graph:
    """Tasks of earlier milestones are all merged before this one starts, so they get no edge.

    An edge that skips a column has a lane of its own there, so that it passes behind no task.
    """
    by_id = {task.id: task for task in tasks}
    needs = {task.id: [id for id in task.depends_on if id in by_id] for task in tasks}
    depth: dict[str, int] = {}
    reach: dict[str, int] = {}  # the last column that needs a task
    for id in TopologicalSorter(needs).static_order():
        depth[id] = reach[id] = max((depth[other] + 1 for other in needs[id]), default=0)
        reach |= {other: max(reach[other], depth[id]) for other in needs[id]}
    middles: dict[tuple[str, int], int] = {}  # of a task or its lane, by id and column
    bottom = 0
    for column in range(max(depth.values(), default=-1) + 1):
        wished = {
            id: min(
                (middles[other, column - 1] for other in (needs[id] if depth[id] == column else [id])),
                default=0,
            )
            for id in by_id
            if depth[id] == column or depth[id] < column < reach[id]
        }
        filled = 0
        for id in sorted(wished, key=lambda id: (wished[id], depth[id] != column)):
            half = (HEIGHT if depth[id] == column else _LANE) // 2
            middles[id, column] = max(filled + half, wished[id])
            filled = middles[id, column] + half + _GAP
        bottom = max(bottom, filled - _GAP)

    def edge(start: str, end: str) -> str:
        heights = [middles[start, column] for column in range(depth[start], depth[end])]
        return _path(depth[start], [*heights, middles[end, depth[end]]])

    nodes = [Node(by_id[id], depth[id] * _ACROSS, middles[id, depth[id]] - HEIGHT // 2) for id in by_id]
    edges = [edge(other, id) for id in needs for other in needs[id]]
    return Graph(nodes, edges, max((node.x + WIDTH for node in nodes), default=0), bottom)


def _path(first: int, heights: list[int]) -> str:
    """Level through each column, and curved only between two."""
    steps, bend = [], (_ACROSS - WIDTH) // 2
    for column, (before, after) in enumerate(pairwise(heights), first + 1):
        x = column * _ACROSS
        steps.append(f"H{x - 2 * bend} C{x - bend} {before} {x - bend} {after} {x} {after}")
    return f"M{first * _ACROSS + WIDTH} {heights[0]} {' '.join(steps)}"
