"""Set-up as a conversation. The agent only drafts: we show the summary, and we hear the yes."""

import os
import re
import signal
from collections.abc import Callable
from datetime import UTC, datetime
from enum import StrEnum

from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.commands.setup.draft import Draft
from perpetuum.commands.setup.person import Person, open_client
from perpetuum.commands.setup.summary import brief, summary
from perpetuum.errors import Failed, Refused
from perpetuum.formats.yes import is_explicit_yes
from perpetuum.harness.home import Project
from perpetuum.harness.team.models import Model
from perpetuum.i18n import locale_language, passed_on, typed
from perpetuum.interrupts import ENDINGS, handling
from perpetuum.rights import require_right

_NO = re.compile(rf"(no?|no,? thanks|cancel|{typed.NO})[.!。！]?", re.IGNORECASE)
_CHANGE = re.compile(rf"c|change|{typed.CHANGE}", re.IGNORECASE)


class _Choice(StrEnum):
    CREATE = "yes to create it"
    CHANGE = "change to go back to the conversation"
    DROP = "no to drop the draft"


def converse(draft: Draft, person: Person) -> Project | None:
    """Talk until the person says yes or no. However that ends, the draft does not outlive it."""
    # A closed terminal ends the input first, and its SIGHUP may come only during the clean-up.
    with handling(ENDINGS, lambda _: None):
        try:
            with handling(ENDINGS, _leave), draft.held():
                return _converse(draft, person)
        finally:
            draft.discard()


def review(draft: Draft) -> str:
    draft.check()
    return summary(draft, datetime.now(UTC))


def confirm(draft: Draft, person: Person) -> Project | None:
    """Ask about a draft from another conversation. That is not ours to lose, so Ctrl-C leaves it."""
    with draft.held():
        review(draft)
        project = _decide(draft, person, None)
    draft.discard()
    return project


def relay(draft: Draft, answer: str) -> Project | None:
    """Act on what the person said to the agent that showed them the summary."""
    with draft.held():
        require_right("setting up")
        if not is_explicit_yes(answer) and not _NO.fullmatch(answer.strip()):
            raise Refused(
                f"{answer[:80]!r} is neither a plain yes nor a no, so nothing was created. "
                "Settle what is open, show the summary, and ask again."
            )
        project = draft.create() if is_explicit_yes(answer) else None
    draft.discard()
    return project


def _converse(draft: Draft, person: Person) -> Project | None:
    config, prompt, blank = draft.project.config(), brief(draft), draft.version
    client, model = CLIENTS[config.client], Model(draft.project.team().model)
    person.say(f"Opening {client.title}. When the draft is ready, leave it with /exit to see a summary.")

    def talk(more: str = "") -> None:
        environment = _conversation_environment(draft)
        open_client(client.conversation(prompt + more, [draft.folder], model), config.path, environment)

    talk()
    if draft.version == blank:
        raise Failed(
            f"{client.title} ended before it drafted anything, so nothing was created. "
            "Try again, or do without a conversation: `perpetuum project add --help`."
        )
    return _decide(draft, person, talk)


def _leave(number: int) -> None:
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)


def _decide(draft: Draft, person: Person, talk: Callable[[str], None] | None) -> Project | None:
    while True:
        faults = shown = ""
        try:
            person.say(f"\n{review(draft)}\n")
            shown = draft.version
        except Refused as error:
            faults = f"\n{error}\n"
            person.say(faults)
        choice = _choose(person, may_create=not faults, may_change=bool(talk))
        if choice is _Choice.DROP:
            return None
        if talk and choice is _Choice.CHANGE:
            talk(f"\n\nWe began this draft earlier. Read it, and ask me what to change.{faults}")
            continue
        if draft.version != shown:
            person.say("The draft changed after that summary, so nothing was created. This is it now:")
            continue
        try:
            return draft.create()
        except (Refused, OSError) as error:
            # A full disk must not cost the conversation.
            person.say(f"It could not be created: {error}")


def _choose(person: Person, *, may_create: bool, may_change: bool) -> _Choice:
    """Asks until the answer is clear, so that a stray Enter neither creates nor drops anything."""
    offered = [_Choice.CREATE] * may_create + [_Choice.CHANGE] * may_change + [_Choice.DROP]
    choices = ", ".join(passed_on(locale_language(), each) for each in offered)
    while (answer := person.ask(f"Type {choices}: ")) is not None and not _NO.fullmatch(answer):
        if may_create and is_explicit_yes(answer):
            return _Choice.CREATE
        if may_change and _CHANGE.fullmatch(answer):
            return _Choice.CHANGE
    return _Choice.DROP


def _conversation_environment(draft: Draft) -> dict[str, str]:
    """The person's own, except that a `perpetuum` command reaches the draft and not their home."""
    environment = os.environ | draft.home.environment()
    path = os.pathsep.join([str(draft.skill / "scripts"), environment.get("PATH", os.defpath)])
    return environment | {"PATH": path, "PERPETUUM_HOME": str(draft.folder), "PERPETUUM_ROLE": "setup"}
