"""A person's terminal, in which a command opens a real client."""

import itertools
import os
import subprocess
import time

from tests.support import wait_for


class Terminal:
    def __init__(self, socket):
        self.socket = socket

    def tmux(self, *words):
        command = ["tmux", "-u", "-f", os.devnull, "-S", self.socket, *words]
        return subprocess.run(command, capture_output=True, text=True, timeout=20).stdout

    def screen(self):
        return self.tmux("capture-pane", "-p", "-J", "-S", "-200")

    def expect(self, text, count=1):
        wait_for(lambda: self.screen().count(text) >= count, explain=self.screen)

    def answer(self, question, text):
        wait_for(lambda: question in self.screen().rstrip().rpartition("\n")[2], explain=self.screen)
        self.tmux("send-keys", text, "Enter")

    def decline_trust(self):
        """In Claude Code's dialog Enter means no. It also skips any later question of ours."""
        self.expect("Trust this ")
        self.enter_until(lambda: "exit status 1" in self.screen())

    def enter_until(self, condition):
        self.press_until("Enter", condition)

    def press_until(self, key, condition, pause=20):
        """A dialog ignores keys until they have paused, so press at a person's pace."""
        pace = itertools.cycle([True] + [False] * pause)
        wait_for(lambda: condition() or (next(pace) and self.tmux("send-keys", key)), explain=self.screen)

    def leave_client(self):
        self.expect("The draft is ready.")
        self.tmux("set-buffer", "/exit", ";", "paste-buffer", "-p", ";", "send-keys", "Enter")

    def accept_trust(self, trusts):
        """A key may be ignored or come late, so each is chosen by what the screen shows after a pause."""

        def press():
            time.sleep(1.5)
            if not trusts():
                self.tmux("send-keys", "Down" if "❯ No, exit" in self.tmux("capture-pane", "-p") else "Enter")

        wait_for(lambda: trusts() or press(), explain=self.screen)

    def quit_client(self, gone):
        self.press_until("C-d", gone, 5)
