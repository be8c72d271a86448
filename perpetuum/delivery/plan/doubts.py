"""A plan's warnings, with those of one kind summed up."""

from enum import Enum, auto


class Doubt(Enum):
    STRAY = auto()
    FENCE = auto()
    PLACE = auto()
    READING = auto()
    ORDER = auto()
    EMPTY = auto()
    TICKED = auto()
    SIZE = auto()
    NO_DEPENDENCIES = auto()
    LIST_ORDER = auto()


# These differ only in the task, so one example says it all.
_ALIKE = {Doubt.TICKED, Doubt.SIZE, Doubt.NO_DEPENDENCIES, Doubt.LIST_ORDER}
_MOST_IN_FULL = 3
_MOST_LINES = 8


class Doubts:
    def __init__(self) -> None:
        self.noted: dict[Doubt, set[tuple[int, str]]] = {}

    def add(self, kind: Doubt, line: int, text: str) -> None:
        self.noted.setdefault(kind, set()).add((line, text))

    def lines(self, kind: Doubt) -> set[int]:
        return {line for line, _ in self.noted.get(kind, ())}

    def summed_up(self) -> tuple[str, ...]:
        warnings = []
        for kind, noted in self.noted.items():
            ordered, most = sorted(noted), 1 if kind in _ALIKE else _MOST_IN_FULL
            *first, (line, text) = ordered[:most]
            if rest := [str(number) for number, _ in ordered[most:]]:
                named = [*rest[:_MOST_LINES], "…"] if kind in _ALIKE and rest[_MOST_LINES:] else rest
                text += f" Likewise {len(rest)} more, at line{'s' * (len(rest) > 1)} {', '.join(named)}"
                text += "." * (named is rest)
            warnings += [*first, (line, text)]
        return tuple(f"line {line}: {text}" for line, text in sorted(warnings))
