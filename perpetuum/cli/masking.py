"""Taking secrets out of an agent's command, before anything is done with it."""

import os
from pathlib import Path
from typing import Any

from perpetuum.harness.home import Home

_IDS = ("home", "project", "story", "task", "milestone", "stage", "role", "function")
_COMMANDS = ("check", "prepare")


def masked_arguments(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return those that hold texts, masked."""
    texts = {
        key: value for key, value in arguments.items() if isinstance(value, str | list) and key not in _IDS
    }
    if not texts:
        return {}
    from perpetuum.secrecy.known import known_secrets
    from perpetuum.secrecy.masking import refuse_masked

    home, own, here = Home.current(), os.environ.get("PERPETUUM_PROJECT"), Path.cwd()
    projects = home.projects()
    project = next((each for each in projects if each.id == own), None) or next(
        (each for folder in (here, *here.parents) for each in projects if each.works_in(folder)), None
    )
    masked = known_secrets(project or home).mask_all(texts)
    for key in _COMMANDS:
        refuse_masked(str(masked.get(key)))
    return masked
