"""What a failed request means, whichever client made it, and what a person can do about a fault."""

import re
from datetime import datetime
from pathlib import Path

from perpetuum.agents.clients.events import Failure
from perpetuum.agents.clients.program import Client
from perpetuum.agents.screens import open_by_hand
from perpetuum.agents.signals import Cause

_NEEDS_PAYMENT = re.compile(
    r"credit balance|out of (usage )?credits|spend(ing)? (cap|limit)|specified (\w+ )?API usage limit"
    r"|plan and billing|with your ChatGPT plan|organization has been disabled|(API Error:|status) 402\b",
    re.IGNORECASE,
)
_ALLOWANCE_USED = re.compile(r"(hit|reached) your .*limit|limit reached|\bresets\b", re.IGNORECASE)
# A gateway's limit for one minute is also "reached", and "resets".
_PASSING = re.compile(r"\brate limit|per min", re.IGNORECASE)
_HEADINGS = {
    Cause.LOGIN: "is not signed in",
    Cause.ACCOUNT: "is turned away for want of credit or access",
    Cause.MODEL: "cannot use its model",
    Cause.LIMIT: "has reached a usage limit",
    Cause.SERVER: "has given up on its model",
    Cause.DIED: "has ended itself",
}


def failure_of(at: float, category: Cause, message: str, resets_at: datetime | None = None) -> Failure:
    """Each client has one category for three things: a used allowance, an empty purse and a busy server."""
    if category is Cause.LIMIT and resets_at:
        return Failure(at, Cause.LIMIT, message, resets_at)
    if _NEEDS_PAYMENT.search(message):
        return Failure(at, Cause.ACCOUNT, message)
    if category is Cause.LIMIT and (_PASSING.search(message) or not _ALLOWANCE_USED.search(message)):
        return Failure(at, Cause.SERVER, message)
    return Failure(at, category, message)


def describe_failure(failure: Failure) -> str:
    """The words that follow the client's title."""
    return f"{_HEADINGS[failure.cause]}: {' '.join(failure.message.split())[:300]}"


def fix_for(cause: Cause, client: Client, folder: Path) -> str:
    match cause:
        case Cause.LOGIN:
            fix = f"Run `{client.sign_in}`, or correct the key in perpetuum's env file."
            return f"{fix} {client.lasting_login}".strip()
        case Cause.ACCOUNT:
            return f"Add credit or settle the account with its provider, or use another: `{client.sign_in}`."
        case Cause.MODEL:
            return f"Correct `model` in team.md, or the default model in {client.title}'s own settings."
        case Cause.DIALOG | Cause.SCREEN | Cause.MISSING:
            return open_by_hand(client.name, folder)
        case _:
            return ""
