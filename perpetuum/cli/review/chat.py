"""`story chat`."""

import sys

from perpetuum.cli.parsing.options import arg, story_args
from perpetuum.cli.speech import say
from perpetuum.commands.review.chat import find_chat, hold_chat
from perpetuum.errors import Failed, Refused
from perpetuum.harness.home import Project


@story_args
@arg("--agent", metavar="AGENT", help="another agent, by its name or its role, such as validator")
@arg("--from-log", help="start from the Story's log, which costs less than a long conversation")
def chat(project: Project, story: str, *, agent: str | None = None, from_log: bool = False) -> None:
    """Ask a Story's Executor about its work, in its own conversation. This changes no Story.

    Example:
      perpetuum story chat shop S-20270104-002
    """
    found = find_chat(project, story, agent or "", from_log=from_log)
    name, id = found.log.agent.name, found.story.id
    if not sys.stdin.isatty():
        raise Refused(
            f"A chat needs a terminal. `perpetuum story log {project.id} {id}` tells what happened."
        )
    if found.session:
        say(f"Resuming the conversation of {name}, in a throw-away checkout.", flush=True)
    else:
        why = "" if from_log else f"{found.log.agent.client} cannot resume the conversation of {name}. "
        say(f"{why}A new one starts from our log, in a throw-away checkout.", flush=True)
    if status := hold_chat(found):
        advice = " If it could not resume, add --from-log." if found.session else ""
        raise Failed(f"{found.client} ended with status {status}.{advice}")
