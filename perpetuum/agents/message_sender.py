"""Getting one message into a client's input box, whole and once, past whatever a person left there."""

from perpetuum.agents.clients.program import Client
from perpetuum.agents.tmux import Tmux

_TYPING_PAUSE = 10  # a draft that changed more recently is still being typed
_LONGEST_WAIT_FOR_TYPIST = 120
_RETRY = 2


class MessageSender:
    """One message on its way into an input box. A start prompt is one whose id, `message`, is empty.

    Its methods take the draft from a screen that was just recognised, so no key goes anywhere else.
    """

    def __init__(self, tmux: Tmux, client: Client, agent: str, message: str, text: str, now: float) -> None:
        self.message = message
        self.due = now  # when to look at the screen next
        self.confirmed = False
        self._tmux, self._client, self._agent, self._text = tmux, client, agent, text
        # Fixed first words, or a leading ! or / would be run as a command.
        self._heading = f"Act on this message from perpetuum ({message}):" if message else ""
        self._since = self._typed_at = now
        self._draft = ""
        self._pasted = self._set_aside = False

    @property
    def finished(self) -> bool:
        return self.confirmed and not (self._set_aside and self._client.draft_keys[1])

    def confirm(self, prompt: str, now: float) -> bool:
        """Return whether that prompt, which the client has taken, is the first sign of this message."""
        if self.confirmed or self._heading not in prompt:
            return False
        self.confirmed, self.due = True, now + 0.3
        return True

    def advance(self, draft: str, now: float) -> None:
        self.due = now + _RETRY
        if self.confirmed:
            if not draft:
                self._tmux.press(self._agent, *self._client.draft_keys[1])
            self._set_aside = False
        elif self._pasted:
            # Only Enter is ever repeated, and never on a draft that has come back.
            if draft and draft != self._draft:
                self._tmux.press(self._agent, "Enter")
        elif draft:
            self._make_room(draft, now)
        else:
            # Claude Code follows a long paste only if words outside it say so, hence two pastes.
            # Without the last space, Codex would take Enter to complete a final @word.
            self._pasted = True
            self._tmux.submit(self._agent, self._heading, "\n" * bool(self._heading) + f"{self._text} ")

    def _make_room(self, draft: str, now: float) -> None:
        if draft != self._draft:
            self._draft, self._typed_at, self._set_aside = draft, now, False
        typing = now - self._typed_at < _TYPING_PAUSE and now - self._since < _LONGEST_WAIT_FOR_TYPIST
        if self._set_aside:
            # Pressed twice, Claude Code's key would undo itself and Codex's would quit.
            self.due = now + 0.2
        elif not (typing and self._tmux.attended(self._agent)):
            self._tmux.press(self._agent, *self._client.draft_keys[0])
            self._set_aside, self.due = True, now
