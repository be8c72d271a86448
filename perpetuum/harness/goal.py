"""goal.md: the long-term contract."""

import re

from perpetuum.phrases import in_every_language, phrase


def new_goal_text(goal: str, language: str) -> str:
    goal = goal.strip()
    if goal.startswith("# "):
        return goal + "\n"
    heading, hint = (phrase(language, f"harness.goal.{part}") for part in ("heading", "hint"))
    return f"{heading}\n\n{goal or f'<!-- {hint} -->'}\n"


def stated_goal(text: str) -> str:
    words = re.sub(r"<!--.*?(?:-->|\Z)", "", text, flags=re.DOTALL).strip()
    return "" if words in ("", *in_every_language("harness.goal.heading")) else text.strip()
