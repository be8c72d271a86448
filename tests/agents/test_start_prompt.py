"""A start prompt and its variables reach their agent whole, and nothing else does."""

from pathlib import Path

import psutil
import pytest

from perpetuum.agents.processes import command_line
from perpetuum.agents.signals import Busy, Delivered, Idle
from perpetuum.scripted.model import Say
from tests.agents.rig import AGENT

pytestmark = pytest.mark.sandbox


def test_no_process_shows_the_prompt_and_no_stray_key_or_tmux_of_the_users_gets_in(rig, monkeypatch):
    prompt = "You are the executor of a private plan.\n\n" + "\n".join(
        f"- 第{n}步\t'$x' @y" for n in range(300)
    )
    for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "TMUX", "TMUX_TMPDIR"):
        monkeypatch.setenv(name, "/stray")
    (Path.home() / ".tmux.conf").write_text(f"run-shell 'touch {rig.scratch}/configured'\n")
    rig.variables |= {"SHOP_TOKEN": "tok-7Hq2Lm9Xw4Zp", "FROM_ENV_FILE": "it's $a\nb"}
    seen = []

    def script(turn):
        seen.extend(" ".join(command_line(each)) for each in psutil.process_iter())
        return Say("Done.")

    client = psutil.Process(rig.start(script, prompt).pid)
    rig.crew.send(AGENT, "m-1", "Go on.")  # Before its first turn has begun.
    rig.until(lambda: len(rig.signals) == 4)
    assert [type(signal) for signal in rig.signals] == [Busy, Idle, Delivered, Idle]
    first, second = rig.model.turns
    assert first.prompts == (prompt,) and "Go on." in second.prompt
    assert any(rig.client in line for line in seen)
    assert not [line for line in seen if "private plan" in line or "7Hq2Lm9Xw4Zp" in line]

    assert client.environ()["FROM_ENV_FILE"] == "it's $a\nb"
    assert "/stray" not in [*client.environ().values(), *client.parent().environ().values()]
    assert "FROM_ENV_FILE" not in client.parent().environ()
    assert not (rig.scratch / "configured").exists()
