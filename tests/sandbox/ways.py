"""Running shell commands confined: as checks, or as the commands of a real client."""

import os
import re
from functools import partial

from perpetuum.sandbox.building import policy_for_agent
from perpetuum.sandbox.dirs import project_dirs
from perpetuum.scripted.model import Shell
from perpetuum.work.checks.runner import CheckRunner
from tests.agents.rig import AGENT, Rig, in_order
from tests.support import wait_for

WAYS = ("check", "claude", "codex")


def together(commands):
    """Return these named commands as one, since each start of a sandbox costs more than most of them."""
    return "".join(f"echo '@@ {name}'; ({text}) 2>&1; echo; " for name, text in commands.items()) + "true"


def apart(output):
    """Return what each command of `together` printed, by its name."""
    _, *parts = re.split(r"(?m)^@@ (.*)$", output)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def run_confined(way, shop, command, scratch):
    """Return what it printed, in the project's folder."""
    if way == "check":
        return CheckRunner.of(shop.project, os.environ).run([command], shop.folder)[0].output
    policy = partial(policy_for_agent, project_dirs(shop.project), shop.project.team().allow, shop.folder)
    with Rig(way, scratch, shop.folder) as rig:
        rig.start(in_order(Shell(command)), permissions="confined", make_policy=policy)

        def results():
            rig.poll()
            return max((turn.results for turn in rig.model.turns), key=len, default=[])

        return wait_for(results, 500, lambda: f"{rig.signals}\n{rig.crew.screen(AGENT)}")[0]
