"""A reviewer's architecture summary, and the debt that it records."""

import re

from perpetuum.formats.markdown import one_line
from perpetuum.i18n import typed

_DEBT = re.compile(
    rf"(?:\b(?:debts?)|{typed.DEBT})[*_]*[ \t]*(?:[:：][*_]*|\n)(?P<text>.*?)"
    r"(?=[*_#\s-]{0,8}\b(?:components|connections|patterns)[*_]*[ \t]*[:：\n]|\Z)",
    re.I | re.S,
)
_NONE = re.compile(rf"\W*(?:none|nothing|no|n/a|{typed.NONE})?(?: (?:known|new|yet|so far))?\W*", re.I)


def debt(summary: str) -> str:
    """What stands under the label `Debt`. Without such a label the whole, if it speaks of debt at all."""
    if match := _DEBT.search(summary):
        text = one_line(match["text"])
        return "" if _NONE.fullmatch(text) else text
    return one_line(summary) if re.search(rf"(?<!no )\bdebt|{typed.DEBT}", summary, re.I) else ""


def revised(old: str, new: str) -> str:
    """The summary after a later round. One that is silent about debt has not paid it off."""
    new = new.strip()
    if new and (owed := debt(old)) and not re.search(rf"\bdebt|{typed.DEBT}", new, re.I):
        return f"{new}\nDebt: {owed}"
    return new or old
