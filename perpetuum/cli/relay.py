"""A command that is given inside the sandbox, and that the keeper runs outside."""

import os
import sys
from pathlib import Path
from typing import Any

import msgspec

from perpetuum.errors import Refused
from perpetuum.run.relay import RELAYED, SUFFIX, Relay
from perpetuum.run.requests import Mailbox, new_id

# These reach the keeper by themselves, or need only the working folder.
_AT_HOME = (
    "agent ",
    "deliver ",
    "job start",
    "job cancel",
    "story accept",
    "story reject",
    "story try",
    "story wait",
)


def relayed(command: str, arguments: dict[str, Any]) -> bool:
    """Have the keeper run it, and print what it printed. False for one that works in the sandbox."""
    if command.startswith(_AT_HOME):
        return False
    run, agent = os.environ.get("PERPETUUM_RUN"), os.environ.get("PERPETUUM_AGENT")
    if command not in RELAYED or not run or not agent:
        raise Refused(
            f"`perpetuum {command}` needs files that `permissions: confined` closes. Do without it."
        )
    reply = Mailbox(Path(run)).ask(Relay(new_id(), agent, command, arguments), SUFFIX)
    output, errors = msgspec.json.decode(reply.text, type=tuple[str, str])
    sys.stdout.write(output)
    sys.stderr.write(errors)
    if reply.status:
        sys.exit(reply.status)
    return True
