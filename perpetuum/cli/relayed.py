"""The program with which the keeper runs a confined agent's command. It reads the command from stdin."""

import os
import sys

import msgspec

from perpetuum.cli import status_of
from perpetuum.cli.agent import keep_noticed
from perpetuum.cli.parsing.masking import masked_arguments
from perpetuum.cli.parsing.parser import call_command
from perpetuum.commands.desk import with_line_to_add
from perpetuum.harness.home import Home
from perpetuum.rights import require_right
from perpetuum.run.relay import NOTICED, Relay


def main() -> None:
    relay = msgspec.json.decode(sys.stdin.buffer.read(), type=Relay)
    arguments, project = relay.arguments, Home.current().project(os.environ["PERPETUUM_PROJECT"])
    arguments |= masked_arguments(arguments)  # The sandbox hides most secrets from the agent's own process.
    if relay.command == NOTICED:
        keep_noticed(arguments["text"])
        return
    require_right(relay.command)
    if "project" in arguments:
        arguments["project"] = project.id
    if relay.command in ("ask", "escalate"):
        arguments = with_line_to_add(project, arguments)
    call_command(relay.command, arguments)


if __name__ == "__main__":
    sys.exit(status_of(main))
