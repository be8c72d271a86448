"""The gates that a commit must pass before its checks. Each is one module, whose `check` raises to refuse."""

from perpetuum.work.gates import (
    bulk,
    client_settings,
    conflict_markers,
    ignored_files,
    private_keys,
    secrets,
    submodules,
)
from perpetuum.work.gates.candidate import Candidate

__all__ = ["GATES", "Candidate"]

GATES = (
    submodules.check,
    conflict_markers.check,
    client_settings.check,
    bulk.check,  # before the two that read every file
    secrets.check,
    private_keys.check,
    ignored_files.check,
)
