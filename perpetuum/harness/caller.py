"""Who gives a command: the human, or an agent that perpetuum started."""

import os

from perpetuum.errors import Refused


def agent_role() -> str:
    """Empty for the human, and for an agent of their own that acts for them."""
    return os.environ.get("PERPETUUM_ROLE", "")


def only_the_human(action: str, instead: str = "Say what you propose, and leave it to them.") -> None:
    if agent_role():
        raise Refused(f"Only the human may {action}. {instead}")
