"""The copies that sync tools, file managers and editors leave beside a file. We never act on one."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from perpetuum.errors import Unreadable
from perpetuum.files import read_text
from perpetuum.i18n import typed

# What nobody would name a file of their own, so that it shows a copy even when the original is gone.
_SURE = (  # Like the next, it is compiled at its first use, which `story list` seldom reaches.
    r"(?i:\.sync-conflict-\d{8}-\d{6}(?:-\w+)?"  # Syncthing
    r"|_conflict-\d{8}-\d{6}"  # ownCloud, and the older Nextcloud
    rf"| ?[(\[（][^()]*(?:conflict|konflikt|conflit|{typed.CONFLICT})[^()]*[)\]）](?: ?\(\d+\))?)"  # Dropbox
    r"|-(?:DESKTOP|LAPTOP)-(?:[A-Z0-9]{7,8}|[A-Z]*\d[A-Z0-9]*)(?:-\d+)?(?=\.|$)"  # OneDrive
)
# Those that count only beside their original: iCloud's, Google Drive's, Finder's, Explorer's, an editor's.
_BESIDE = (
    r"(?i:^copy of |^#|#$|(?: -)? ?\(\d+\)| \d+(?=\.|$)"
    rf"|(?: -)? \(?(?:another )?(?:copy|kopie|copie|{typed.COPY})\)?(?: \d+)?"
    r"|\.(?:bak|backup|orig|old|save|copy)(?:\.\d+)?(?=\.|$))"
)
# OneDrive adds the computer's name.
_COMPUTER = re.compile(
    r"-(?:[A-Z][A-Z0-9-]{3,14}|[^.]*(?:MacBook|iMac|Mac[ -](?:mini|Studio|Pro))[^.]*)(?=\.|$)"
)
_OURS = re.compile(r"(?:S-)?[\d-]+\.md")  # There may be thousands of these, and none is a copy.


class StrayCopy(Unreadable):
    """A file that is most likely a copy of another."""

    def __init__(self, path: Path, original: str) -> None:
        super().__init__(
            path, f"it looks like a copy of {original}, so it is not used. See `perpetuum pending`."
        )
        self.original = original


def original_of(path: Path) -> str | None:
    """Return the name of the file that this one is a copy of, as far as its own name tells."""
    name = path.name
    if (original := re.sub(_SURE, "", name)) != name:
        return original
    shorter = [re.sub(_BESIDE, "", name)]
    # A Story's id may end in capitals too, so there only the content tells.
    if " " in name or not name.startswith("S-"):
        marks = (_COMPUTER.match(name, dash.start()) for dash in re.finditer("-", name))
        shorter += (name.replace(mark[0], "") for mark in marks if mark)
    return next(
        (each for each in shorter if each not in (name, "", ".") and os.path.lexists(path.parent / each)),
        None,
    )


def copied_harness(folder: Path) -> StrayCopy | None:
    """Return the fault of a folder named like a copy, unless its project.yaml has that name as `id`."""
    if not (original := original_of(folder)):
        return None
    with suppress(OSError, Unreadable):
        own = rf"^id: *[\"']?{re.escape(folder.name)}[\"']?\s*$"
        if re.search(own, read_text(folder / "project.yaml"), re.MULTILINE):
            return None
    return StrayCopy(folder, original)


def copies_in(folder: Path) -> Iterator[StrayCopy]:
    names: list[str] = []
    with suppress(OSError):
        names = os.listdir(folder)  # noqa: PTH208 (a Path for each name is slow)
    for name in sorted(name for name in names if not _OURS.fullmatch(name)):
        # Editors remove or renew their hidden files and their NAME~ by themselves.
        if name[0] != "." and name[-1] != "~" and (original := original_of(folder / name)):
            yield StrayCopy(folder / name, original)
