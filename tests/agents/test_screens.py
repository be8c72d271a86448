"""The files in screens/ are captures of the real clients."""

import sys
from pathlib import Path

import pytest

from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.agents.screens import name_dialog
from perpetuum.agents.signals import Cause, Fault
from tests.agents.rig import Rig

pytestmark = pytest.mark.slow

SCREENS = {path.stem: path for path in sorted((Path(__file__).parent / "screens").glob("*.txt"))}
DIALOGS = [name for name in SCREENS if "-dialog-" in name]
UNKNOWN = ["codex-warnings", "codex-exited", "claude-exited", "claude-first-run-offline"]

# Takes one turn, then shows a capture and records every key that it is sent.
REPLAY = """
import os, subprocess, sys, tty
from perpetuum.agents.clients.program import HOOK_COMMAND
os.dup2(os.open("/dev/tty", os.O_RDWR), 0)  # Claude Code gets its prompt on standard input.
tty.setcbreak(0)
print(open(sys.argv[1]).read(), end="", flush=True)
for event in ("UserPromptSubmit", "Stop"):
    payload = '{"hook_event_name": "%s", "prompt": ""}' % event
    subprocess.run(HOOK_COMMAND, shell=True, input=payload, text=True)
with open(sys.argv[2], "wb", buffering=0) as keys:
    while True:
        keys.write(os.read(0, 4096))
"""


def client_of(name):
    return CLIENTS[name.partition("-")[0]]


@pytest.mark.parametrize("name", SCREENS)
def test_only_an_input_box_is_taken_for_one(name):
    assert (client_of(name).draft(SCREENS[name].read_text()) is None) == (name in DIALOGS + UNKNOWN)


@pytest.mark.parametrize("name", DIALOGS + UNKNOWN)
def test_each_known_dialog_is_named(name):
    dialog = name_dialog(SCREENS[name].read_text(), client_of(name).dialogs)
    causes = {"claude-dialog-usage-limit": Cause.LIMIT, "codex-dialog-login": Cause.LOGIN}
    causes |= {
        each: Cause.SCREEN for each in DIALOGS if each.endswith(("permission", "question", "background"))
    }
    assert (dialog and dialog.cause) == (None if name in UNKNOWN else causes.get(name, Cause.DIALOG))


@pytest.mark.parametrize("client", CLIENTS)
def test_a_new_kind_of_dialog_below_an_old_prompt_is_no_input_box(client):
    screen = "❯ go\n› go\n\n  Share your files with a partner?\n\n  [ Yes ]  [ No ]\n"
    assert CLIENTS[client].draft(screen) is None


@pytest.mark.parametrize("client", ["claude", "codex"])  # OpenCode's need a cursor.
def test_no_key_reaches_a_dialog_or_an_unknown_screen(client, tmp_path, monkeypatch):
    names = [name for name in DIALOGS + UNKNOWN if name.startswith(client)]

    def replay(launch, environment):
        return [sys.executable, "-c", REPLAY, str(SCREENS[launch.name]), str(tmp_path / launch.name)]

    monkeypatch.setattr(CLIENTS[client], "command", replay)
    with Rig(client, tmp_path, tmp_path) as rig:
        for name in names:
            rig.start(name=name)
        rig.until(lambda: len(rig.signals) == 2 * len(names))
        assert {rig.crew.tokens(name) for name in names} == {None}
        for name in names:
            rig.crew.send(name, "m-1", "Hello.")
        rig.until(lambda: len(rig.signals) == 3 * len(names), skipping=5)
    assert sorted(each.agent for each in rig.signals if isinstance(each, Fault)) == sorted(names)
    assert {(tmp_path / name).read_bytes() for name in names} == {b""}
