"""Money and shares, as people write and read them."""

import re

from perpetuum.errors import Refused
from perpetuum.formats.text import clipped
from perpetuum.i18n import translate


def parse_dollars(text: str) -> float:
    """Read `5`, `$5.50`, `1,000` or `5 USD`."""
    digits = re.sub(r"(?<=\d)[,_](?=\d{3}(?!\d))", "", text.lower())
    if match := re.fullmatch(r"(?:\$|us\$|usd)? ?(\d{1,9}(?:\.\d{0,9})?|\.\d{1,9}) ?(?:\$|usd)?", digits):
        return float(match[1])
    raise Refused(f"{clipped(text, 60)!r} is not an amount of US dollars. Write it as in 20 or 7.50.")


def parse_percent(text: str) -> float:
    """Read `30%` or `30`. A bare `0.3` could mean 30%, so it is refused."""
    match = re.fullmatch(r"(\d{1,3}(?:\.\d{1,3})?) ?([%％])?", text)
    if match and (share := float(match[1])) <= 100 and (match[2] or not 0 < share <= 1):
        return share
    raise Refused(f"{clipped(text, 60)!r} is not a share from 0% to 100%. Write it as in 30%.")


def describe_dollars(amount: float) -> str:
    """An amount under a cent keeps its digits, so that it is not taken for nothing."""
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


def describe_cost(total: float | None, known: float, language: str) -> str:
    """Return the total in words. Where some model has no price, it is None and `known` is the rest."""
    if total is not None:
        return describe_dollars(total)
    if known:
        return translate(language, "over {known}", known=describe_dollars(known))
    return translate(language, "unknown")
