"""Tokens by kind, as a model's price list tells them apart."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

NO_MODEL = "unknown"  # stands for a model whose name no transcript gave


@dataclass(frozen=True)
class Counts:
    """The first four do not overlap: `input` is what was neither read from the cache nor written to it."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0  # with reasoning
    cache_write_1h: int = 0  # the part of `cache_write` that is kept for an hour, at a higher price

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))

    def beyond(self, other: "Counts") -> "Counts":
        """What this has more of, kind by kind."""
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Counts(*(max(a - b, 0) for a, b in pairs))

    @property
    def tokens(self) -> int:
        """What a token budget counts: all but cache reads."""
        return self.input + self.cache_write + self.output


ByModel = Mapping[str, Counts]


def summed(pairs: Iterable[tuple[str, Counts]]) -> ByModel:
    sums: dict[str, Counts] = {}
    for model, counts in pairs:
        sums[model] = sums.get(model, Counts()) + counts
    return sums


def beyond(spent: ByModel, charged: ByModel) -> ByModel:
    """What has been spent and is not charged yet."""
    new = {model: counts.beyond(charged.get(model, Counts())) for model, counts in spent.items()}
    return {model: counts for model, counts in new.items() if counts != Counts()}
