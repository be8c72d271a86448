"""No commit may bring a new private key, whether or not it is one of the user's."""

import re

from perpetuum.errors import Refused
from perpetuum.git.status import name_some
from perpetuum.secrecy.known import held_by
from perpetuum.secrecy.values import key_lines
from perpetuum.work.gates.candidate import Candidate

_OTHER_FORMATS = re.compile(r"AGE-SECRET-KEY-1[0-9A-Z]{58}|(?<=\nPrivate-MAC: )[0-9a-f]{40,}")  # age, PuTTY
_SIGNS = (b"PRIVATE KEY", b"AGE-SECRET-KEY-", b"Private-MAC")


def check(candidate: Candidate) -> None:
    found = {}
    for place, content in candidate.additions.texts():
        if any(sign in content for sign in _SIGNS):
            text = content.decode("latin-1")
            found[place] = {*key_lines(text), *_OTHER_FORMATS.findall(text)}
    lines = {line for each in found.values() for line in each}
    old = held_by(candidate.checkout, candidate.base, lines)
    if places := [place for place in found if found[place] - old]:
        raise Refused(
            f"The commits hold a new private key: {name_some(places)}. A test can make its key when it runs. "
            f"If one must be committed, report that: the human can commit it. {candidate.how_to_rewrite()}"
        )
