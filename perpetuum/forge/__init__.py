"""The team's forge: issues in, pull requests out. Importing this much costs a tick nothing."""

import re
from pathlib import Path

from perpetuum.harness.home import Project

# With a branch's name, our local copy of that branch of the forge. Stories start from it.
MIRROR = "perpetuum-origin/"


def may_have_forge(project: Project) -> bool:
    """False for nearly every project without one, and quicker than parsing team.md."""
    text = project.read(project.team_path, missing="")
    return bool(re.search(r"(?im)^[^#\n]*(\bforge\W*:|\bworkspace\W+pr\b)", text))


def ledger_path(project: Project) -> Path:
    return project.runtime / "forge.json"
