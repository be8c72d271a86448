"""One measured figure, beside the bound that it must keep."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    measure: str
    value: float
    unit: str
    bound: float | None = None  # None: shown for comparison only
    note: str = ""

    @property
    def holds(self):
        return self.bound is None or self.value <= self.bound
