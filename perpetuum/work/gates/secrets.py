"""No commit may hold a value that we know as a secret, in a file, a file's name or its message."""

import io
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from perpetuum.errors import Refused, Unreadable
from perpetuum.files import MIB, read_bytes
from perpetuum.git.status import name_some
from perpetuum.harness.home import Home
from perpetuum.secrecy.known import held_by, known_secrets
from perpetuum.work.gates.candidate import Candidate

_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\noid sha256:([0-9a-f]{64})\n")
_MOST_BYTES = 50 * MIB  # of what one file holds


def check(candidate: Candidate) -> None:
    if not (secrets := known_secrets(candidate.project or Home.current())):
        return
    found: dict[str, list[str]] = {}
    store = candidate.checkout.git_folders()[0] / "lfs/objects"
    for place, content in candidate.additions.texts():
        texts = (content, *_contents(content.partition(b"\n:")[2], store))
        for value in {hit.value for text in texts for hit in secrets.find(text)}:
            found.setdefault(value, []).append(place)
    for value in held_by(candidate.checkout, candidate.base, found):
        del found[value]
    if found:
        places = sorted({f"{secrets.names[value]} in {place}" for value in found for place in found[value]})
        raise Refused(
            f"The commits hold the value of a secret: {secrets.mask(name_some(places))}. Read it from the "
            "environment or from an ignored file, and put a made-up value in examples and tests. "
            f"{candidate.how_to_rewrite()}"
        )


def _contents(file: bytes, lfs_store: Path) -> Iterator[bytes]:
    """Yield what a file stands for in Git LFS, and what it holds if it is packed with gzip or zip."""
    with suppress(OSError, Unreadable, zlib.error, EOFError, RuntimeError, ValueError):
        if pointer := _LFS_POINTER.match(file):
            id = pointer[1].decode()
            file = read_bytes(lfs_store / id[:2] / id[2:4] / id, limit=_MOST_BYTES)
            yield file
        if file.startswith(b"\x1f\x8b"):
            yield zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(file, _MOST_BYTES)
        elif file.startswith(b"PK\3\4"):
            yield from _members(file)


def _members(file: bytes) -> Iterator[bytes]:
    import zipfile  # A keeper would hold it for a whole run.

    with suppress(zipfile.BadZipFile):
        archive, room = zipfile.ZipFile(io.BytesIO(file)), _MOST_BYTES
        for member in sorted(archive.infolist(), key=lambda member: member.file_size):
            if (room := room - member.file_size) >= 0:
                yield archive.open(member).read(member.file_size)
