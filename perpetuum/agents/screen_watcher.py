"""What a silent agent's screen means, and how long to bear with it: rules over text and a clock."""

import re
from collections.abc import Callable
from dataclasses import replace

from perpetuum.agents.clients.program import Client
from perpetuum.agents.screens import Dialog, name_dialog, plain
from perpetuum.agents.signals import Cause
from perpetuum.agents.turns import LONGEST_TOOL_CALL, TurnTracker

# In seconds.
_KNOWN_DIALOG = 1  # seen twice, so that a half-drawn screen never counts
_STILL_SCREEN = 30
_BLANK_START = 180  # OpenCode draws nothing until it is ready
_ATTENDED = 600  # the person at the keyboard may have opened it
_AT_WORK = re.compile(
    r"esc to interrupt|please wait|\bin (\d+:\d\d|\d+ ?(s|secs?|seconds?|m|mins?|minutes?))\b", re.IGNORECASE
)
_UNKNOWN = Dialog("", "shows a screen that perpetuum does not know", Cause.SCREEN)


class ScreenWatcher:
    """Tells the turn of work that shows only on the screen, and knows when a screen has stood too long."""

    def __init__(self, client: Client, turn: TurnTracker, stall_after: float) -> None:
        self._client, self._turn, self._stall_after = client, turn, stall_after
        self._thinking = ""
        self._since: float | None = None  # when the input box went
        self._words: list[str] = []
        self._changed = 0.0

    def see_input_box(self, screen: str, now: float) -> None:
        self._since = None
        if (thinking := self._client.thinking(plain(screen))) and thinking != self._thinking:
            self._thinking = thinking
            self._turn.see_working(now)

    def see_other(self, screen: str, now: float, *, attended: Callable[[], bool]) -> Dialog | None:
        """The dialog that costs the agent, or None while it is worth waiting."""
        # Words only, since a bullet blinks and a spinner turns beside a question too.
        words = re.findall(r"\w+", plain(screen))
        if self._since is None or self._since < self._turn.heard:
            self._since = self._changed = now
        elif words != self._words:
            self._changed = now
        self._words = words
        dialog = name_dialog(screen, self._client.dialogs) or _UNKNOWN
        if dialog.cause is None:
            self._turn.see_working(now)
            patience = LONGEST_TOOL_CALL
        elif dialog is not _UNKNOWN:
            patience = _KNOWN_DIALOG
        elif now - self._changed < _STILL_SCREEN or _AT_WORK.search(" ".join(plain(screen).split())):
            self._turn.see_working(now)
            patience = int(max(self._stall_after, _ATTENDED))
        else:
            patience = _STILL_SCREEN if words or self._turn.started else _BLANK_START
        waited = now - self._since
        if waited < patience or (waited < _ATTENDED and attended()):
            return None
        # Once the agent has begun, the words of a first-start dialog may be its own.
        in_doubt = dialog.cause is None or (dialog.cause is Cause.DIALOG and self._turn.started)
        return replace(dialog, cause=Cause.SCREEN) if in_doubt else dialog
