"""What the real tmux says that it was asked to do."""

import os
import re
import subprocess

import pytest

from perpetuum.agents.tmux import Tmux
from tests.agents.rig import attached
from tests.support import wait_for


@pytest.mark.usefixtures("each_tmux")
def test_no_key_is_sent_in_the_name_of_a_person_who_only_watches():
    """tmux 3.7 refuses such a key. Older ones take it, so this reads their log of commands."""

    def ask(*words):
        return subprocess.run(["tmux", "-L", tmux.socket, *words], capture_output=True, text=True)

    tmux = Tmux(f"perpetuum-test-{os.urandom(4).hex()}")
    tmux.start("agent", ["cat"], {})
    try:
        can_name_a_client = ask("send-keys", "-c", "nobody", "-t", "agent").returncode == 0
        with attached(tmux, "agent", writable=False):
            tmux.submit("agent", "one ", "two")
            # The terminal's echo, then cat's own, which would else fall between the next keys.
            wait_for(lambda: tmux.screen("agent").count("one two") == 2)
            tmux.press("agent", "t", "h", "r", "e", "e")
            tmux.set_default_command("cat")
            ask("send-keys", "-t", "agent", " four")  # as cc-use types
            wait_for(lambda: "three four" in tmux.screen("agent"))
            watcher = ask("list-clients", "-F", "#{client_name}").stdout.strip()
            sent = re.findall(r"command: send-keys (.*)", ask("show-messages").stdout)
    finally:
        tmux.kill_server()
    assert len(sent) >= 3
    if can_name_a_client:
        assert [line for line in sent if not line.startswith("-c ") or watcher in line] == []
