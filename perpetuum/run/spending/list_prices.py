"""Print the list prices of the models named, from the data that genai-prices bundles.

This is a program of its own, since the library takes more time and memory than all of a keeper.
"""

import json
import sys

from genai_prices import Usage, calc_price
from genai_prices.types import TieredPrices


def list_price(model: str) -> dict[str, float | None] | None:
    try:
        listed = calc_price(Usage(), model).model_price
    except LookupError:
        return None

    def rate(*names: str) -> float | None:
        """The first that is listed. Higher tiers depend on one request's size, which sums do not show."""
        found = next((price for name in names if (price := getattr(listed, name)) is not None), None)
        return None if found is None else float(found.base if isinstance(found, TieredPrices) else found)

    # As in the library, tokens with no price of their own kind are plain input.
    return {
        "input": rate("input_mtok"),
        "cache_read": rate("cache_read_mtok", "input_mtok"),
        "cache_write": rate("cache_write_mtok", "input_mtok"),
        "output": rate("output_mtok"),
        "cache_write_1h": rate("cache_write_1h_mtok"),
    }


if __name__ == "__main__":
    print(json.dumps({model: list_price(model) for model in json.load(sys.stdin)}))
