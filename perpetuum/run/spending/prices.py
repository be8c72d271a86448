"""What tokens cost at API list prices. A subscriber is not billed this."""

import re
import subprocess
import sys
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path

import msgspec

from perpetuum.errors import Failed
from perpetuum.formats.amounts import describe_cost
from perpetuum.harness.allowance import Price
from perpetuum.harness.home import Home
from perpetuum.harness.runtime.charges import Charge
from perpetuum.harness.runtime.counts import NO_MODEL, Counts, summed
from perpetuum.stored import stored_or, write_stored

_LOOK_UP_SECONDS = 60
_VARIANT = re.compile(r"(-\d{8})?(\[\w+\])?$")  # as in claude-opus-4-5-20251101[1m]


@dataclass(frozen=True)
class Cost:
    """In US dollars."""

    known: float = 0
    unpriced: tuple[str, ...] = ()  # the models that `known` leaves out

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.known + other.known, tuple(sorted({*self.unpriced, *other.unpriced})))

    @property
    def total(self) -> float | None:
        return None if self.unpriced else round(self.known, 8)

    def in_words(self, language: str = "en") -> str:
        return describe_cost(self.total, self.known, language)


UNKNOWN_COST = Cost(unpriced=(NO_MODEL,))


@dataclass(frozen=True)
class _Listed:
    """list-prices.json: the library's answers, kept for a day."""

    edition: str
    models: dict[str, Price | None] = field(default_factory=dict)


class PriceList:
    """The home's own prices, and then those of genai-prices."""

    def __init__(self, home: Home, own: Mapping[str, Price]) -> None:
        self._file, self._own = home.path / "list-prices.json", own
        self._listed: dict[str, Price | None] = {}

    def learn(self, models: Iterable[str]) -> None:
        """Look these up at once, which is quicker than one by one."""
        if new := {model for model in set(models) - self._listed.keys() if not self._own_price(model)}:
            self._listed |= self._list_prices(new)

    def cost(self, charges: Iterable[Charge]) -> Cost:
        by_model = summed((charge.model, charge.counts) for charge in charges)
        self.learn(by_model)
        return sum((self._cost(model, counts) for model, counts in by_model.items()), Cost())

    def _cost(self, model: str, counts: Counts) -> Cost:
        price = self._own_price(model) or self._listed[model] or Price()
        lasting = min(counts.cache_write_1h, counts.cache_write)
        parts = (
            (counts.input, price.input),
            (counts.cache_read, price.cache_read),
            (counts.cache_write - lasting, price.cache_write),
            (lasting, price.cache_write if price.cache_write_1h is None else price.cache_write_1h),
            (counts.output, price.output),
        )
        known = sum(count * rate for count, rate in parts if rate is not None) / 1e6
        return Cost(known, (model,) if any(count and rate is None for count, rate in parts) else ())

    def _own_price(self, model: str) -> Price | None:
        return self._own.get(model.lower()) or self._own.get(_VARIANT.sub("", model.lower()))

    def _list_prices(self, models: Collection[str]) -> dict[str, Price | None]:
        edition, known = _edition(), {}
        if (kept := stored_or(self._file, _Listed, None)) and kept.edition == edition:
            known = kept.models
        if missing := [model for model in models if model not in known]:
            known |= _look_up(missing)
            with suppress(OSError):
                write_stored(self._file, _Listed(edition, known))
        return known


def _edition() -> str:
    """It changes with the library, and with the date, from which some of its prices count."""
    spec = find_spec("genai_prices")
    installed = Path(spec.origin).stat().st_ctime_ns if spec and spec.origin else None
    return f"{datetime.now(UTC).date()} {installed}"


def _look_up(models: list[str]) -> dict[str, Price | None]:
    command = [sys.executable, "-P", "-m", "perpetuum.run.spending.list_prices"]
    try:
        asked = msgspec.json.encode(models)
        said = subprocess.run(command, input=asked, capture_output=True, timeout=_LOOK_UP_SECONDS, check=True)
        return msgspec.json.decode(said.stdout, type=dict[str, Price | None])
    except (subprocess.SubprocessError, msgspec.DecodeError) as error:
        cause = (getattr(error, "stderr", None) or b"").decode(errors="replace").strip().rpartition("\n")[2]
        raise Failed(
            f"genai-prices gave no list prices: {cause or error}. Install perpetuum again."
        ) from None
