"""The gates that a commit must pass before its checks. Each is one module, whose `check` raises to refuse."""

from perpetuum.work.gates import client_settings, conflict_markers, submodules
from perpetuum.work.gates.candidate import Candidate

__all__ = ["GATES", "Candidate"]

GATES = (submodules.check, conflict_markers.check, client_settings.check)
