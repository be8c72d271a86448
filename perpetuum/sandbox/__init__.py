"""`permissions: confined`: what a project's code may reach, and running a command within that."""

import os

from perpetuum.errors import Failed
from perpetuum.problem import Problem

# Set for every process inside. A sandbox cannot be nested, and need not be.
INSIDE = "PERPETUUM_CONFINED"
# PATH as it was, in a process that has taken the agents' folders off its own.
WHOLE_PATH = "PERPETUUM_WHOLE_PATH"
SLOT = "PERPETUUM_SLOT"  # from 1; no two live runs of a project have the same


class NoSandbox(Failed):
    """The sandbox cannot start, so nothing may run."""

    def __init__(self, problem: str, fix: str) -> None:
        self.problem = Problem(problem, fix, key="walls")
        super().__init__(str(self.problem))


def is_inside() -> bool:
    return bool(os.environ.get(INSIDE))
