"""A commit that asks to land."""

from dataclasses import dataclass

from perpetuum.git.changes import Span
from perpetuum.git.repository import Repository
from perpetuum.harness.home import Project


@dataclass(frozen=True)
class Candidate:
    workplace: Repository  # the checkout in which the work was done, and can be mended
    checkout: Repository  # the user's
    base: str  # what it is compared with: the same without the work. Empty if there is no earlier commit
    commit: str
    spans: tuple[Span, ...]  # its own change
    project: Project | None = None  # None for a delivery outside any
    by_agents: bool = True  # False at the human's own command
