"""The clients that perpetuum can drive."""

from collections.abc import Mapping

from perpetuum.agents.claude import Claude
from perpetuum.agents.codex import Codex
from perpetuum.agents.protocol import Client, ClientMissing, Launch, Problem

__all__ = ["CLIENTS", "Client", "ClientMissing", "Launch", "Problem"]

CLIENTS: Mapping[str, Client] = {"claude": Claude(), "codex": Codex()}
