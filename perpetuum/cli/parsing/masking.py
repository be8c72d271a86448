"""Taking secrets out of an agent's command, before anything is done with it."""

from typing import Any

_IDS = ("project", "story", "task", "milestone", "stage", "role")
_CHECKED_LATER = ("attach",)  # A file that holds a secret is refused.
_COMMANDS = ("check", "prepare")


def masked_arguments(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return those that hold texts, masked."""
    texts = {
        key: value
        for key, value in arguments.items()
        if isinstance(value, str | list) and key not in (*_IDS, *_CHECKED_LATER)
    }
    if not texts:
        return {}
    from perpetuum.secrecy.known import secrets_here
    from perpetuum.secrecy.masking import refuse_masked

    masked = secrets_here().mask_all(texts)
    for key in _COMMANDS:
        refuse_masked(str(masked.get(key)))
    return masked
