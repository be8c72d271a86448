"""Screens behind which the client is still at work."""

import threading

import pytest

from perpetuum.agents.clients.events import Prompted
from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.agents.screen_watcher import ScreenWatcher
from perpetuum.agents.signals import Busy, Cause, Fault, Idle
from perpetuum.agents.turns import TurnTracker
from perpetuum.scripted.model import HoldForReview, Say, Shell, Think
from tests.agents.rig import AGENT, in_order, only

STALL = 1200


def borne_for(screen_at, *, started=True, attended=False):
    """For how many seconds, and the cause that ends them."""
    turn = TurnTracker("a", 0)
    if started:
        turn.take(Prompted(0), 0)
    watcher = ScreenWatcher(CLIENTS["codex"], turn, STALL)
    for now in range(0, 9000, 15):
        if dialog := watcher.see_other(screen_at(now), now, attended=lambda: attended):
            return now, dialog.cause
        assert now > 300 or not turn.stalled(now, 60, in_tool=False) or attended
    return None


@pytest.mark.parametrize(
    ("screen_at", "seconds"),
    [
        (lambda now: "Pick a colour", 30),
        (lambda now: f"{'● '[now % 2]} Pick a colour", 30),
        (lambda now: f"Indexing, {now} files so far", STALL),
        (lambda now: "This will go on by itself in 2 minutes", STALL),
        (lambda now: "No action is required.", 7200),
        (lambda now: "Would you like to run the following command?", 15),
        (lambda now: "I said: Trust this folder?\nPick a colour", 15),
    ],
)
def test_a_screen_in_mid_work_costs_one_agent_at_most_and_as_late_as_there_is_hope(screen_at, seconds):
    assert borne_for(screen_at) == (seconds, Cause.SCREEN)


def test_a_question_at_the_start_needs_a_person_and_one_who_is_there_gets_time():
    assert borne_for(lambda now: "Trust this folder?", started=False) == (15, Cause.DIALOG)
    assert borne_for(lambda now: "Pick a colour", attended=True) == (600, Cause.SCREEN)


@pytest.mark.parametrize("bullet", ["• ", "◦ ", ""])
def test_codexs_thought_is_read_with_animations_on_or_off(bullet):
    thinking = CLIENTS["codex"].thinking
    assert thinking(f"› Go on.\n{bullet}Case 5 (1m 2s • esc to interrupt)") == "Case 5"
    assert thinking(f"{bullet}Reconnecting... 2/5 (9s • esc to interrupt)") == ""


def pass_time(rig, seconds, looks):
    for _ in range(looks):
        rig.skipped += seconds / looks
        rig.poll()
    assert rig.signals == [Busy(AGENT)]


@pytest.mark.sandbox
@only("codex")
def test_a_slow_review_at_the_server_is_work(rig):
    reviewed = threading.Event()
    rig.start(in_order(HoldForReview(reviewed.is_set, Say("finished"))))
    rig.shows("a little extra thought")
    pass_time(rig, 3000, 10)
    reviewed.set()
    assert rig.next(Idle).last_words == "finished"


@pytest.mark.sandbox
@only("claude")
def test_a_countdown_to_refusing_a_command_is_waited_out(rig):
    (rig.folder / "build").mkdir()
    rig.start(in_order(Shell("cd build && rm -rf *")), permissions="full")
    rig.shows("will automatically block")
    pass_time(rig, 300, 10)


@pytest.mark.sandbox
@only("claude", "codex")  # OpenCode's screen does not show them.
def test_thoughts_that_stream_in_are_no_stall_for_two_hours(rig):
    def thinking():
        return CLIENTS[rig.client].thinking(rig.crew.screen(AGENT))

    rig.start(in_order(Think(lambda: False, Say("finished"))))
    for _ in range(3):
        before = rig.until(thinking)
        rig.until(lambda before=before: thinking() not in {"", before})
        pass_time(rig, 1000, 1)
    assert "Do the work." in (rig.run_folder / "agents" / AGENT / "screen.txt").read_text()
    assert rig.next(Fault, skipping=5000).cause is Cause.STALLED
