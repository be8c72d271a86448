"""goal.md: the long-term contract."""

import re

_HEADING = {"en": "# Goal", "zh": "# 目标"}
_HINT = {
    "en": "Say the aim, the background, the resources, the limits, and what proves progress.",
    "zh": "请写明目标、背景、可用资源、限制，以及什么能证明进展。",
}


def new_goal_text(goal: str, language: str) -> str:
    goal = goal.strip()
    if goal.startswith("# "):
        return goal + "\n"
    return f"{_HEADING[language]}\n\n{goal or f'<!-- {_HINT[language]} -->'}\n"


def stated_goal(text: str) -> str:
    words = re.sub(r"<!--.*?(?:-->|\Z)", "", text, flags=re.DOTALL).strip()
    return "" if words in ("", *_HEADING.values()) else text.strip()
