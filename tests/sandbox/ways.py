"""Running shell commands confined: as checks, or as the commands of a real client."""

import os
from functools import partial

from perpetuum.sandbox.building import policy_for_agent
from perpetuum.sandbox.dirs import project_dirs
from perpetuum.scripted.model import Shell
from perpetuum.work.checks.runner import CheckRunner
from tests.agents.rig import Rig, in_order

WAYS = ("check", "claude", "codex")


def run_confined(way, shop, commands, scratch):
    """What each of them printed, in the project's folder."""
    if way == "check":
        return [each.output for each in CheckRunner.of(shop.project, os.environ).run(commands, shop.folder)]
    policy = partial(policy_for_agent, project_dirs(shop.project), shop.project.team().allow, shop.folder)
    with Rig(way, scratch, shop.folder) as rig:
        rig.start(in_order(*map(Shell, commands)), permissions="confined", make_policy=policy)

        def results():
            return max((turn.results for turn in rig.model.turns), key=len, default=[])

        for done in range(len(commands)):  # Each has the whole patience.
            rig.until(lambda done=done: len(results()) > done)
        return results()
