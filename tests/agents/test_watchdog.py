import os
import signal
import subprocess
import sys

import psutil
import pytest

from perpetuum.agents.processes import identify, is_alive
from tests.support import wait_for

pytestmark = [pytest.mark.sandbox, pytest.mark.usefixtures("each_tmux")]

# Its one agent is a shell that leaves a process behind in a session of its own.
KEEPER = """
import sys, uuid
from datetime import timedelta
from pathlib import Path
from perpetuum.agents.clients.protocol import Launch
from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.agents.crew import Crew
from perpetuum.harness.team.settings import Permissions

folder = Path(sys.argv[1])
CLIENTS["claude"].command = lambda *_: ["sh", "-c", "setsid sleep 600 & echo $! > left; exec sleep 600"]
crew = Crew(uuid.uuid4().hex, folder, stall_after=timedelta(hours=1))
print(crew.start(Launch("executor-1", "claude", folder, "Work now.", Permissions.GUARDED)).pid, flush=True)
input()
crew.close()
"""


@pytest.mark.parametrize("killed", [True, False], ids=["killed", "closed"])
def test_nothing_outlives_the_keeper(tmp_path, killed):
    command, pipe = [sys.executable, "-c", KEEPER, tmp_path], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True) as keeper:
        agent = psutil.Process(int(keeper.stdout.readline()))
        left = int(wait_for(lambda: (tmp_path / "left").exists() and (tmp_path / "left").read_text()))
        [watchdog] = psutil.Process(keeper.pid).children()
        everyone = [identify(pid) for pid in (agent.pid, agent.ppid(), left, watchdog.pid)]
        assert all(map(is_alive, everyone))
        if killed:
            os.killpg(keeper.pid, signal.SIGKILL)
        else:
            keeper.communicate(b"\n")
    wait_for(lambda: not any(map(is_alive, everyone)))
