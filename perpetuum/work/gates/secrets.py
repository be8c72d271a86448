"""No commit may hold a value that we know as a secret, in a file, a file's name or its message."""

from perpetuum.errors import Refused
from perpetuum.git.status import name_some
from perpetuum.harness.home import Home
from perpetuum.secrecy.known import held_by, known_secrets
from perpetuum.work.gates.candidate import Candidate


def check(candidate: Candidate) -> None:
    if not (secrets := known_secrets(candidate.project or Home.current())):
        return
    found: dict[str, list[str]] = {}
    for place, content in candidate.additions.texts():
        for value in {hit.value for hit in secrets.find(content)}:
            found.setdefault(value, []).append(place)
    for value in held_by(candidate.checkout, candidate.base, found) if candidate.base else ():
        del found[value]
    if found:
        places = sorted({f"{secrets.names[value]} in {place}" for value in found for place in found[value]})
        raise Refused(
            f"The commits hold the value of a secret: {secrets.mask(name_some(places))}. Read it from the "
            "environment or from an ignored file, and put a made-up value in examples and tests. "
            f"{candidate.how_to_rewrite()}"
        )
