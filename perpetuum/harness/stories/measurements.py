"""A metric's figures before and after a change, their words, and those of all done Stories."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from perpetuum.errors import Unreadable
from perpetuum.harness.home import Project
from perpetuum.i18n import N_, translate

_KEPT_POINTS = 3000


@dataclass(frozen=True)
class Measurement:
    """The means of two commits, which were measured in turns."""

    metric: str
    before: float | None  # None: only the later one was measured
    after: float | None  # None: it could not be
    unit: str = ""
    pairs: int = 0
    noise: float = 0  # of one measurement, as a share of the value
    caution: str = ""  # why it says less than it should
    # These are for the metric that the Story set out to improve.
    tries: int | None = None
    kept: int = 0
    target: float | None = None
    reached: bool = False


@dataclass(frozen=True)
class Point:
    """What a metric measured when a Story was done."""

    story: str
    time: datetime
    figures: Measurement


def describe_value(value: float, unit: str = "", *, beside: float | None = None) -> str:
    """Return it with three digits, or with as many as tell it from the value beside it."""

    def rounded(number: float, digits: int) -> str:
        return f"{number:,.0f}" if 10 ** (digits - 1) <= abs(number) < 1e15 else f"{number:.{digits}g}"

    other = value if beside is None else beside
    digits = next((n for n in range(3, 12) if rounded(value, n) != rounded(other, n)), 3)
    return f"{rounded(value, digits)}{'' if unit == '%' else ' '}{unit}".rstrip()


def describe_figures(figures: Measurement, language: str = "en") -> str:
    """Return them as in `p95 41 ms to 33 ms`."""
    name, before, after, unit = figures.metric, figures.before, figures.after, figures.unit
    if after is None:
        return translate(language, "{metric} was not measured", metric=name)
    if before is None or before == after:
        return f"{name} {describe_value(after, unit)}"
    old, new = describe_value(before, unit, beside=after), describe_value(after, unit, beside=before)
    return translate(language, "{metric} {before} to {after}", metric=name, before=old, after=new)


def describe_measurement(figures: Measurement, language: str) -> str:
    """Return a sentence such as `p95 41 ms to 33 ms, 3 of 19 tries kept.`"""
    words = describe_figures(figures, language)
    if figures.tries is None:
        return translate(language, "{figures}.", figures=words)
    message = (
        N_("{figures}, {kept} of {tries} tries kept.")
        if figures.before != figures.after
        else N_("{figures}: no gain in {tries} tries.")
    )
    sentence = translate(language, message, figures=words, kept=figures.kept, tries=figures.tries)
    if figures.target is None:
        return sentence
    message = (
        N_("{sentence} The target of {target} is reached.")
        if figures.reached
        else N_("{sentence} The target of {target} is not reached.")
    )
    target = describe_value(figures.target, figures.unit, beside=figures.after)
    return translate(language, message, sentence=sentence, target=target)


def points_path(project: Project) -> Path:
    return project.runtime / "measurements.json"


def read_points(project: Project) -> list[Point]:
    """Return them, oldest first."""
    return project.load(points_path(project), list[Point], list[Point]())


def add_points(project: Project, story: str, time: datetime, measured: tuple[Measurement, ...]) -> None:
    if new := [Point(story, time, each) for each in measured if each.after is not None]:
        # The work has landed, so a damaged chart must not keep its Story open. `doctor` names the file.
        with project.changing(), suppress(Unreadable):
            project.store(points_path(project), [*read_points(project), *new][-_KEPT_POINTS:])
