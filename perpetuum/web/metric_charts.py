"""A Story's tries, and a project's metrics across its landed Stories, laid out in percent of a drawing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from perpetuum.forge.pull_status import unsettled_pulls
from perpetuum.harness.home import Project
from perpetuum.harness.stories.measurements import (
    Measurement,
    Point,
    describe_figures,
    describe_measurement,
    describe_value,
    read_points,
)
from perpetuum.harness.stories.store import find_story
from perpetuum.harness.stories.story import Status, Story
from perpetuum.harness.stories.tries import Search, Try, TryVerdict, describe_try, read_search
from perpetuum.i18n import translate
from perpetuum.work.unmerged import awaiting_merge
from perpetuum.work.workspaces import kind_for

_MOST_STORIES = 40
_FLOOR = 100  # Tries that gave no value lie here, below the scale.
_MOST_RANGES = 3  # One very bad try would otherwise flatten all the others.


@dataclass(frozen=True)
class Mark:
    x: float
    y: float
    kind: str
    title: str
    link: str = ""  # a try's number, or a Story's id


@dataclass(frozen=True)
class Drawing:
    title: str
    marks: Sequence[Mark]
    lines: Sequence[tuple[float, float, float, float]]
    levels: Sequence[tuple[float, str]]  # each with its label
    target: float | None = None  # its height


@dataclass(frozen=True)
class ShownSearch:
    drawing: Drawing | None
    tries: Sequence[Try]  # newest first
    pending: Try | None


def shown_search(project: Project, story: Story, language: str) -> ShownSearch:
    search = read_search(project, story.id)
    pending = search.pending if story.status.is_open else None
    return ShownSearch(_tries_drawing(search, story.target, language), search.tries[::-1], pending)


def metric_drawings(project: Project, language: str) -> list[Drawing]:
    """Return one for each metric of team.md. A reverted or unmerged Story is left out."""
    team, points, unmerged = project.team(), read_points(project), set[str]()
    if kind_for(team).publishes:
        unmerged = {story.id for story in awaiting_merge(project).values()}
        unmerged |= {pull.story for pull in unsettled_pulls(project)}

    @cache
    def has_landed(id: str) -> bool:
        story = find_story(project, id)
        return story is not None and story.status is not Status.CANCELLED and id not in unmerged

    drawings = []
    for name in team.metrics:
        newest = [point for point in points if point.figures.metric == name][-_MOST_STORIES:]
        if landed := [point for point in newest if has_landed(point.story)]:
            drawings.append(_stories_drawing(landed, language))
    return drawings


def _tries_drawing(search: Search, target: float | None, language: str) -> Drawing | None:
    figures, tries = search.so_far, search.own
    first = next((each.figures.before for each in tries if each.figures), None)
    if not figures or first is None:
        return None
    values = [each.figures.after if each.figures else None for each in tries]
    bests = [first]
    for tried, value in zip(tries, values, strict=True):
        bests.append(value if value is not None and tried.verdict is TryVerdict.KEPT else bests[-1])
    targets = [] if target is None else [target]
    main = [*bests, *targets]
    reach = _MOST_RANGES * ((max(main) - min(main)) or abs(first))
    near = [value for value in values if value is not None and abs(value - first) <= reach]
    height = _scale([*main, *near], bottom=86)
    xs = _spread(len(bests))
    marks = [Mark(xs[0], height(first), "base", describe_value(first, figures.unit))]
    for x, tried, value in zip(xs[1:], tries, values, strict=True):
        y = _FLOOR if value is None else height(value)
        marks.append(Mark(x, y, tried.verdict, describe_try(tried, language), str(tried.number)))
    corners = [
        (x, height(best))
        for x, old, new in zip(xs, [first, *bests], bests, strict=False)
        for best in (old, new)
    ]
    levels = _levels([first, bests[-1], *targets], height)
    levels += [(_FLOOR, translate(language, "no value"))] * (None in values)
    title = describe_measurement(figures, language)
    return Drawing(title, marks, _joined(corners), levels, None if target is None else height(target))


def _stories_drawing(points: Sequence[Point], language: str) -> Drawing:
    first, last = points[0].figures, points[-1].figures
    start = [] if first.before is None else [first.before]
    values = [*start, *(point.figures.after or 0 for point in points)]
    height, xs = _scale(values, bottom=92), _spread(len(values))
    marks = [Mark(xs[0], height(value), "base", describe_value(value, first.unit)) for value in start]
    for x, value, point in zip(xs[len(start) :], values[len(start) :], points, strict=True):
        title = f"{point.story}: {describe_figures(point.figures, language)}"
        marks.append(Mark(x, height(value), "kept" if point.figures.kept else "landed", title, point.story))
    title = describe_figures(Measurement(last.metric, values[0], values[-1], last.unit), language)
    levels = _levels([max(values), min(values)], height)
    return Drawing(title, marks, _joined([(mark.x, mark.y) for mark in marks]), levels)


def _scale(values: Sequence[float], bottom: float, top: float = 8) -> Callable[[float], float]:
    low, high = min(values), max(values)

    def height(value: float) -> float:
        share = (high - value) / (high - low) if high > low else 0.5 + (high - value) / (abs(high) or 1)
        return round(top + (bottom - top) * min(max(share, -0.08), 1.08), 2)

    return height


def _spread(count: int) -> list[float]:
    return [round(2 + 96 * number / max(count - 1, 1), 2) for number in range(count)]


def _joined(corners: Sequence[tuple[float, float]]) -> list[tuple[float, float, float, float]]:
    return [(*one, *other) for one, other in pairwise(corners) if one != other]


def _levels(values: Sequence[float], height: Callable[[float], float]) -> list[tuple[float, str]]:
    """Return those whose labels do not overlap an earlier one."""
    levels: list[tuple[float, str]] = []
    for value in values:
        if all(abs(height(value) - y) > 9 for y, _ in levels):
            beside = max(values, key=lambda other: abs(other - value))
            levels.append((height(value), describe_value(value, beside=beside)))
    return levels
