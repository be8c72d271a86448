"""goal.md: the long-term contract."""

import re

from perpetuum.i18n import LANGUAGES, headings, translate


def new_goal_text(goal: str, language: str) -> str:
    goal = goal.strip()
    if goal.startswith("# "):
        return goal + "\n"
    heading = headings.GOAL[LANGUAGES.index(language)]
    hint = translate(
        language, "Say the aim, the background, the resources, the limits, and what proves progress."
    )
    return f"{heading}\n\n{goal or f'<!-- {hint} -->'}\n"


def stated_goal(text: str) -> str:
    words = re.sub(r"<!--.*?(?:-->|\Z)", "", text, flags=re.DOTALL).strip()
    return "" if words in ("", *headings.GOAL) else text.strip()
