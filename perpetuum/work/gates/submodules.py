"""A submodule must point at a commit that others can fetch."""

from perpetuum.errors import Refused
from perpetuum.git.status import name_some
from perpetuum.git.submodules import unpublished
from perpetuum.work.gates.candidate import Candidate


def check(candidate: Candidate) -> None:
    sources = (candidate.workplace, candidate.users or candidate.checkout)
    for old, new in candidate.spans:
        if names := unpublished(candidate.checkout, old, new, sources):
            raise Refused(
                f"The work points the submodule {name_some(names)} at a commit that no remote has, or adds a "
                "repository that .gitmodules does not list, so nobody else could check it out. Point it back "
                "and commit that. If the change inside it is needed, report that: only the human can publish "
                "it."
            )
