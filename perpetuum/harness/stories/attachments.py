"""A Story's pictures and files: the human's in attachments/STORY/, and each role's in a folder below."""

import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path, PurePath

from perpetuum.errors import Refused
from perpetuum.files import MIB, write_atomic
from perpetuum.harness.home import Project
from perpetuum.harness.stories.story import Story
from perpetuum.i18n import N_, translate
from perpetuum.roles import Role

HUMAN = "human"
LARGEST_UPLOAD = 10 * MIB  # at one time. In base64 it still fits a request to the keeper.
MOST_FILES, MOST_BYTES = 20, 50 * MIB  # of one Story, from the human or from one role
TOO_LARGE = N_("At most 10 MiB can be attached at one time. Shrink the files, or attach them one by one.")
_PICTURES = {
    rb"\x89PNG\r\n\x1a\n": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8[79]a": "image/gif",
    rb"(?s)RIFF....WEBP": "image/webp",
}


@dataclass(frozen=True)
class Upload:
    """A file on its way into the Harness. It holds no path, so its receiver opens nothing."""

    name: str
    data: bytes


@dataclass(frozen=True)
class Attachment:
    """A file that the Harness keeps for a Story."""

    name: str
    by: str  # HUMAN, or an agent's role
    path: Path
    size: int
    time: datetime

    @property
    def picture_type(self) -> str | None:
        """The media type, by content, of a picture that can hold no script. None for all else, SVG too."""
        with suppress(OSError), self.path.open("rb") as file:
            start = file.read(12)
            return next((kind for pattern, kind in _PICTURES.items() if re.match(pattern, start)), None)
        return None


def attachments_of(project: Project, story: Story) -> list[Attachment]:
    """Return the human's files, then the agents'. A repeat has the human's files of its original too."""
    folder = project.attachments_folder
    own = folder / story.id
    places = [(own, HUMAN), *((own / role, str(role)) for role in Role)] if _is_folder(own) else []
    if story.repeat_of and PurePath(story.repeat_of).stem == story.repeat_of != "..":
        places.insert(0, (folder / story.repeat_of, HUMAN))
    return [each for place, by in places for each in _listed(place, by)]


def store_attachments(project: Project, story: Story, uploads: Sequence[Upload], by: str) -> None:
    """Keep all of them or none. An agent's file replaces its role's of that name, and the human's never."""
    folder = project.attachments_folder / story.id / ("" if by == HUMAN else by)
    sizes = {each.name: each.size for each in _listed(folder, by)}
    new: dict[str, bytes] = {}
    for upload in uploads:
        for name in _names_for(upload.name):
            kept = by == HUMAN and os.path.lexists(folder / name)
            if name not in new and (not kept or (folder / name).read_bytes() == upload.data):
                new[name] = upload.data
                break
    sizes |= {name: len(data) for name, data in new.items()}
    if len(sizes) > MOST_FILES or sum(sizes.values()) > MOST_BYTES:
        full = N_("{id} has room for {count} files and {size} MiB of yours. Nothing was attached.")
        language = project.language() if by == HUMAN else "en"
        raise Refused(translate(language, full, id=story.id, count=MOST_FILES, size=MOST_BYTES // MIB))
    fresh = [folder / name for name in new if not os.path.lexists(folder / name)]
    try:
        for name, data in new.items():
            write_atomic(folder / name, data, mode=0o600)
    except OSError:
        for path in fresh:
            path.unlink(missing_ok=True)
        raise
    _mark_changed(project)


def remove_attachment(project: Project, attachment: Attachment) -> None:
    attachment.path.unlink(missing_ok=True)
    _mark_changed(project)


def _mark_changed(project: Project) -> None:
    """The board looks no deeper than this folder for a change."""
    with suppress(OSError):
        os.utime(project.attachments_folder)


def _names_for(given: str) -> Iterator[str]:
    """Yield a name that is plain text in a prompt, a shell and a URL, and then that name with numbers."""
    plain = re.sub(r"[^\w.-]+", "-", re.split(r"[/\\]", given)[-1])
    # A client knows a picture by its suffix, so that stays one when nothing is left before it.
    path = PurePath(re.sub(r"^-+(?=\.\w+$)", "file", plain).strip(".-") or "file")
    stem, suffix = path.stem[:45], path.suffix[:12]
    if not suffix and stem.lower() in tuple(Role):  # That is a folder's name.
        stem += "-file"
    yield stem + suffix
    yield from (f"{stem}-{number}{suffix}" for number in count(2))


def _is_folder(path: Path) -> bool:
    """An unconfined agent can write the Harness, and the board must serve nothing that a link leads to."""
    return path.is_dir() and not path.is_symlink()


def _listed(folder: Path, by: str) -> list[Attachment]:
    found = []
    for path in folder.glob("[!.]*") if _is_folder(folder) else ():
        with suppress(FileNotFoundError):
            if stat.S_ISREG((facts := path.lstat()).st_mode) and path.name.isprintable():
                time = datetime.fromtimestamp(facts.st_mtime, UTC)
                found.append(Attachment(path.name, by, path, facts.st_size, time))
    return sorted(found, key=lambda each: (each.time, each.name))
