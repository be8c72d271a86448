"""A milestone's tasks laid out from left to right, each after those that it depends on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter

from perpetuum.delivery.overview import TaskView

WIDTH, HEIGHT = 210, 68
_ACROSS, _DOWN = WIDTH + 44, HEIGHT + 10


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
    """Tasks of earlier milestones are all merged before this one starts, so they get no edge."""
    ids = {task.id for task in tasks}
    needs = {task.id: [id for id in task.depends_on if id in ids] for task in tasks}
    depth: dict[str, int] = {}
    for id in TopologicalSorter(needs).static_order():
        depth[id] = max((depth[other] + 1 for other in needs[id]), default=0)
    nodes: dict[str, Node] = {}
    filled: Counter[int] = Counter()
    for task in sorted(tasks, key=lambda task: depth[task.id]):
        column = depth[task.id]
        y = max(filled[column], min((nodes[id].y for id in needs[task.id]), default=0))
        nodes[task.id] = Node(task, column * _ACROSS, y)
        filled[column] = y + _DOWN
    return Graph(
        nodes=list(nodes.values()),
        edges=[_edge(nodes[other], nodes[id]) for id in needs for other in needs[id]],
        width=max((node.x + WIDTH for node in nodes.values()), default=0),
        height=max((node.y + HEIGHT for node in nodes.values()), default=0),
    )


def _edge(start: Node, end: Node) -> str:
    y1, y2, bend = start.y + HEIGHT // 2, end.y + HEIGHT // 2, (_ACROSS - WIDTH) // 2
    turn = f"H{end.x - 2 * bend} C{end.x - bend} {y1} {end.x - bend} {y2} {end.x} {y2}"
    return f"M{start.x + WIDTH} {y1} {turn}"
