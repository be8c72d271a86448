import pytest

from perpetuum.agents.processes import is_alive
from perpetuum.agents.signals import Busy, Delivered, Idle
from perpetuum.rehearsal.model import Shell
from tests.agents.rig import AGENT, in_order

pytestmark = pytest.mark.sandbox


def test_an_agent_works_waits_for_free_takes_a_message_and_is_stopped(rig):
    process = rig.start(in_order(Shell("echo hi; exit 3")))
    rig.next(Idle)
    assert [turn.results for turn in rig.model.turns] == [(), ("Exit code 3\nhi",)]

    rig.crew.send(AGENT, "m-1", "Once more.")
    rig.next(Idle)
    idle = Idle(AGENT, last_words="finished")
    assert rig.signals == [Busy(AGENT), idle, Delivered(AGENT, "m-1"), idle]
    assert rig.model.turns[-1].prompt.strip() == "Act on this message from perpetuum (m-1):\nOnce more."
    assert len(rig.model.turns) == 4

    rig.crew.stop(AGENT)
    assert not is_alive(process)
    assert rig.crew.tokens(AGENT) == 4 * 120
    assert "Once more." in (rig.run_folder / "agents" / AGENT / "screen.txt").read_text()
    assert [path.name for path in (rig.run_folder / "agents" / AGENT).iterdir()] == ["screen.txt"]
