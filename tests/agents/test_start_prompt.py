"""A start prompt reaches its agent whole, and no command line shows it."""

import psutil
import pytest

from perpetuum.agents.processes import command_line
from perpetuum.agents.signals import Idle
from perpetuum.scripted.model import Say

pytestmark = pytest.mark.sandbox


def test_no_process_shows_the_prompt_or_a_variable(rig):
    prompt = "You are the executor of a private plan.\n\n" + "\n".join(
        f"- 第{n}步\t'$x' @y" for n in range(300)
    )
    rig.variables |= {"SHOP_TOKEN": "tok-7Hq2Lm9Xw4Zp"}
    seen = []

    def script(turn):
        seen.extend(" ".join(command_line(each)) for each in psutil.process_iter())
        return Say("Done.")

    rig.start(script, prompt)
    rig.next(Idle)
    assert [turn.prompts for turn in rig.model.turns] == [(prompt,)]
    assert any(rig.client in line for line in seen)
    assert not [line for line in seen if "private plan" in line or "7Hq2Lm9Xw4Zp" in line]
    rig.crew.send("executor-1", "m-1", "Go on.")
    rig.next(Idle)
    assert "Go on." in rig.model.turns[-1].prompt
