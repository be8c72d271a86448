"""One agent's terminal: its hooks and transcript become signals, and messages are typed into it."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from perpetuum.agents.clients.events import Event, Failure, Prompted
from perpetuum.agents.clients.failures import describe_failure, fix_for
from perpetuum.agents.clients.program import Client
from perpetuum.agents.clients.protocol import Launch
from perpetuum.agents.clients.transcripts import Reader
from perpetuum.agents.launcher import as_text, without_mentions
from perpetuum.agents.message_sender import MessageSender
from perpetuum.agents.processes import identify, is_alive
from perpetuum.agents.repeats import MOST_FAILURES, Repeats
from perpetuum.agents.screen_watcher import ScreenWatcher
from perpetuum.agents.signals import Cause, Delivered, Fault, Idle, Signal
from perpetuum.agents.tmux import Tmux
from perpetuum.agents.traces import note_transcripts, noted_transcripts, read_hooks
from perpetuum.agents.turns import TurnTracker
from perpetuum.errors import Failed
from perpetuum.files import write_atomic
from perpetuum.formats.durations import describe_duration
from perpetuum.formats.text import first_line
from perpetuum.harness.logs.entries import Kind, LogEntry
from perpetuum.harness.runtime.records import ProcessId
from perpetuum.stored import stored_or

# In seconds.
_LOOK_WHILE_STARTING = 3
_LOOK_WHILE_SILENT = 15
_SAVE_SCREEN = 5
_FAILING_TMUX = 60
_UNCONFIRMED_START = 120  # with its input box on the screen
_UNTAKEN_MESSAGE = 240
_UNSTARTED_CHILD = 600


class Terminal:
    def __init__(
        self,
        tmux: Tmux,
        client: Client,
        launch: Launch,
        folder: Path,
        now: float,
        stall_after: float,
        mask: Callable[[str], str],
    ) -> None:
        self.name = launch.name
        self.reader: Reader = client.reader(launch.variables)
        self.reader.take_over(noted_transcripts(folder))
        self.reader.log = partial(launch.log.add, mask=mask) if launch.log else None
        self._log = launch.log
        self.process: ProcessId | None = None
        self._tmux, self._client, self._folder = tmux, client, folder
        self._mask = mask
        self._handed_over = not launch.prompt
        self._workplace, self._confined = launch.folder, launch.sandbox is not None
        self._turn = TurnTracker(launch.name, now)
        self._stall_after = stall_after
        self._screen_watcher = ScreenWatcher(client, self._turn, stall_after)
        self._repeats = Repeats()
        self._senders: deque[MessageSender] = deque()
        if launch.prompt and not client.prompt_by_stdin:
            self._senders.append(MessageSender(tmux, client, self.name, "", launch.prompt, now))
        self._faulted = False
        self._checked = self._looked = self._saved = self._waiting_since = now
        self._tmux_fault: tuple[float, str] | None = None  # since when, and its latest words

    def send(self, message: str, text: str, now: float) -> None:
        text = as_text(text, self._folder / "message.md")
        text = without_mentions(text, self._workplace) if self._confined else text
        if not self._senders:
            self._waiting_since = now
        self._senders.append(MessageSender(self._tmux, self._client, self.name, message, text, now))
        if not self._faulted and (sender := self._sender_due(now)):
            with suppress(Failed):  # poll tries again, and reports what it finds
                if (draft := self._draft(self._tmux.styled_screen(self.name))) is not None:
                    sender.advance(draft, now)

    def poll(self, now: float) -> list[Signal]:
        if not self.process and (pid := stored_or(self._folder / "pid", int, None)):
            self.process, self._looked = identify(pid), now
        thorough = now - self._checked >= 1
        if thorough:
            self._checked = now
        # Asked first, so that all that a dead client wrote is read before its death is told.
        dead = thorough and self.process and not is_alive(self.process)
        signals = list(self._listen(now, thorough=thorough))
        if not self._faulted:
            late = self._died() if dead else self._look(now) or self._overdue(now)
            signals += [late] if late else []
        # For whoever comes after a killed keeper. The screen may be a moment behind the last news.
        if self._turn.heard > self._saved - 1 and now - self._saved >= _SAVE_SCREEN:
            self._saved = now
            self.save_screen()
        return signals

    def screen(self) -> str:
        try:
            return self._mask(self._tmux.screen(self.name))
        except Failed:
            return ""

    def save_screen(self) -> None:
        with suppress(OSError):  # a full disk must not keep an agent alive
            if screen := self.screen():
                write_atomic(self._folder / "screen.txt", screen)

    def read(self, *, thorough: bool) -> list[Event]:
        known = len(self.reader.transcripts)
        events = self.reader.read(read_hooks(self._folder, remove=True), thorough=thorough)
        if len(self.reader.transcripts) > known:
            note_transcripts(self._folder, self.reader)
            if self._log:  # For `story chat`, since the log outlives the run's folder.
                note_transcripts(self._log.folder, self.reader)
        return events

    def _listen(self, now: float, *, thorough: bool) -> Iterator[Signal]:
        for event in self.read(thorough=thorough):
            if self._faulted:
                return
            if isinstance(event, Failure):
                yield self._failed(event)
                continue
            if call := self._repeats.take(event):
                call = first_line(self._mask(call), 200)
                what = f"has repeated a failing command {MOST_FAILURES} times: {call}"
                yield self._fault(Cause.STALLED, what)
                continue
            signal: Signal | None = self._turn.take(event, now)
            sender = self._senders[0] if self._senders else None
            if isinstance(event, Prompted) and sender and sender.confirm(event.text, now):
                signal = Delivered(self.name, sender.message) if sender.message else signal
            if isinstance(signal, Idle):
                signal = replace(signal, last_words=self._mask(signal.last_words))
                self.reader.note_answer()
                self._waiting_since = now
            if signal:
                yield signal

    def _sender_due(self, now: float) -> MessageSender | None:
        while self._senders and self._senders[0].finished:
            self._senders.popleft()
        if not self._senders or now < self._senders[0].due:
            return None
        if self._senders[0].message and not self._turn.started:
            return None
        return self._senders[0] if self._senders[0].confirmed or not self._turn.busy else None

    def _look(self, now: float) -> Fault | None:
        """No hook fires for a dialog, so silence is the signal, and the screen says what is wrong."""
        sender = self._sender_due(now)
        if not (sender or self._is_too_quiet(now)):
            return None
        self._looked = now
        try:
            fault = self._act_on_screen(sender, now)
        except Failed as error:
            # Unknown is not dead. But a message that tmux keeps refusing will never arrive.
            since = self._tmux_fault[0] if self._tmux_fault else now
            self._tmux_fault = since, str(error)
            if sender:
                sender.due = now + 1
                if now - since >= _FAILING_TMUX:
                    return self._fault(Cause.SCREEN, "cannot be given its message", "Run `perpetuum doctor`.")
            return None
        self._tmux_fault = None
        return fault

    def _act_on_screen(self, sender: MessageSender | None, now: float) -> Fault | None:
        screen = self._tmux.styled_screen(self.name)
        if (draft := self._draft(screen)) is None:
            self._waiting_since = now
            if sender:
                sender.due = now + (1 if self._turn.started else 0.2)
            attended = partial(self._tmux.attended, self.name)
            dialog = self._screen_watcher.see_other(screen, now, attended=attended)
            if dialog and dialog.cause:
                return self._fault(dialog.cause, dialog.asks.format(folder=self._workplace))
            return None
        self._screen_watcher.see_input_box(screen, now)
        if failure := self.reader.explain_retries(screen):
            return self._failed(failure)
        if sender:
            sender.advance(draft, now)
        return None

    def _draft(self, screen: str) -> str | None:
        """What is typed in the input box, or None if a key would go anywhere else."""
        client = self._client
        covered = client.dialogs_float and self._tmux.cursor_row(self.name) not in client.input_rows(screen)
        return None if covered else client.draft(screen)

    def _is_too_quiet(self, now: float) -> bool:
        if not self._turn.started:
            return bool(self.process) and now - self._looked >= _LOOK_WHILE_STARTING
        interval = min(_LOOK_WHILE_SILENT, self._stall_after / 3)
        return self._turn.busy and now - max(self._looked, self._turn.heard) >= interval

    def _overdue(self, now: float) -> Idle | Fault | None:
        turn, stall_after = self._turn, self._stall_after
        if idle := turn.overdue(now, stall_after):
            self._waiting_since = now
            return replace(idle, last_words=self._mask(idle.last_words))
        if turn.stalled(now, stall_after, in_tool=self.reader.in_tool):
            what = "a tool call" if self.reader.in_tool else "its model"
            silence = describe_duration(timedelta(seconds=now - turn.heard))
            return self._fault(Cause.STALLED, f"has waited for {what} for {silence}")
        waited = now - self._waiting_since
        if turn.started:
            if self._senders and not turn.busy and waited >= _UNTAKEN_MESSAGE:
                return self._fault(Cause.STALLED, "does not take its message")
        elif self._handed_over:
            if waited >= _UNSTARTED_CHILD:
                return self._fault(Cause.DIED, f"never got its prompt in a cc-use session named {self.name}")
        elif waited >= _UNCONFIRMED_START:
            return self._fault(Cause.DIALOG, "has not confirmed its start prompt; its hooks may be off")
        return None

    def _died(self) -> Fault:
        if self._turn.started:
            return self._fault(Cause.DIED, "has exited")
        was_killed = self._tmux.was_killed(self.name)
        said = " ".join(self.screen().partition("Pane is dead")[0].split())[-300:]
        # A client that cannot start says why. One that is killed, or loses its terminal, does not.
        if was_killed or not said:
            return self._fault(Cause.DIED, "was ended before its first turn")
        return self._fault(Cause.MISSING, f"exited before its first turn: {said}")

    def _failed(self, failure: Failure) -> Fault:
        return replace(self._fault(failure.cause, describe_failure(failure)), resets_at=failure.resets_at)

    def _fault(self, cause: Cause, what: str, fix: str = "") -> Fault:
        self._faulted = True
        detail = f"{self._client.title} {what}" + (f" ({self._tmux_fault[1]})" if self._tmux_fault else "")
        if self.reader.log:
            self.reader.log(LogEntry(datetime.now(UTC), Kind.FAULT, detail, failed=True))
        fix = fix or fix_for(cause, self._client, self._workplace)
        return Fault(self.name, cause, self._mask(detail), fix, self.screen())
