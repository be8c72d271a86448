"""Confined agents may not change the clients' settings, whose hooks run outside the sandbox.

The files are frozen, but a commit can be made without them.
"""

from perpetuum.client_names import SETTINGS_NAMES
from perpetuum.errors import Refused
from perpetuum.git.changes import files_changed
from perpetuum.git.status import name_some
from perpetuum.work.gates.candidate import Candidate


def check(candidate: Candidate) -> None:
    if not (candidate.by_agents and candidate.workplace.sandbox):
        return
    changed = (file.name for file in files_changed(candidate.checkout, candidate.spans))
    if names := [name for name in changed if {*name.casefold().split("/")} & {*SETTINGS_NAMES}]:
        raise Refused(
            f"The work changes the clients' own settings, which only the human may: {name_some(names)}. "
            "Take that out of your commits, and say in your report what you propose."
        )
