"""`permissions: confined`: what a project's code may reach, and running a command within that."""

import os

# Set for every process inside. Walls cannot be nested, and need not be.
INSIDE = "PERPETUUM_CONFINED"
# PATH as it was, in a process that has taken the agents' folders off its own.
WHOLE_PATH = "PERPETUUM_WHOLE_PATH"


def is_inside() -> bool:
    return bool(os.environ.get(INSIDE))
