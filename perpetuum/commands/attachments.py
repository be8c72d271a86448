"""Attaching files to a Story, and taking them off."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from perpetuum.errors import Refused
from perpetuum.files import read_bytes
from perpetuum.harness.home import Project
from perpetuum.harness.stories.attachments import (
    HUMAN,
    LARGEST_UPLOAD,
    TOO_LARGE,
    Attachment,
    Upload,
    attachments_of,
    remove_attachment,
    store_attachments,
)
from perpetuum.harness.stories.story import Story
from perpetuum.i18n import N_, translate
from perpetuum.rights import agent_role, only_the_human
from perpetuum.secrecy.known import known_secrets


def read_uploads(paths: Sequence[str]) -> object:
    """Return these files in the form that the board posts. For an agent, this runs inside its sandbox."""
    uploads, room = [], LARGEST_UPLOAD
    for path in map(Path, paths):
        if not path.exists():
            raise Refused(f"There is no file {path}.")
        if (room := room - path.stat().st_size) < 0:
            raise Refused(TOO_LARGE)
        name = os.fsencode(path.name).decode(errors="replace")  # as from an archive that was made in GBK
        uploads.append(Upload(name, read_bytes(path, limit=LARGEST_UPLOAD)))
    return msgspec.to_builtins(uploads)


def with_attachments(project: Project, sent: object, change: Callable[[], Story]) -> Story:
    """Make a change to a Story and attach the files that were sent, so that no run sees only the change."""
    if not sent:
        return change()
    uploads = _checked(project, sent)
    with project.changing():
        story = change()
        if agent_role() and not story.status.is_open:
            raise Refused(f"{story.id} is {story.status}, so it stays as it is. Attach before the verdict.")
        store_attachments(project, story, uploads, agent_role() or HUMAN)
    return story


def find_attachments(project: Project, story: Story, names: Sequence[str]) -> list[Attachment]:
    """Return the Story's own files of these names, for the human to remove. An agent's is ROLE/NAME."""
    if not names:
        return []
    only_the_human("remove an attachment", "Attach a file of the same name, which replaces your own.")
    folder = project.attachments_folder / story.id
    own = {
        str(each.path.relative_to(folder)): each
        for each in attachments_of(project, story)
        if each.path.is_relative_to(folder)
    }
    if unknown := [name for name in names if name not in own]:
        raise Refused(f"{story.id} has no attachment {unknown[0]!r}. It has: {', '.join(own) or 'none'}.")
    return [own[name] for name in names]


def detach(project: Project, attachments: Sequence[Attachment]) -> None:
    for attachment in attachments:
        remove_attachment(project, attachment)


def _checked(project: Project, sent: object) -> list[Upload]:
    """A secret is refused and not masked, since that would spoil most kinds of file."""
    try:
        uploads = (
            msgspec.json.decode(sent, type=list[Upload])
            if isinstance(sent, str)
            else msgspec.convert(sent, list[Upload])
        )
    except msgspec.DecodeError as error:
        raise Refused(f"The files did not arrive as names and contents ({error}).") from None
    language, secrets = "en" if agent_role() else project.language(), known_secrets(project)
    if sum(len(each.data) for each in uploads) > LARGEST_UPLOAD:
        raise Refused(translate(language, TOO_LARGE))
    for upload in uploads:
        name = secrets.mask(upload.name)
        if not upload.data:
            raise Refused(translate(language, "{name} is empty. Nothing was attached.", name=name))
        if secrets and (hits := secrets.find(f"{upload.name}\n".encode() + upload.data, pieces=True)):
            holds = N_("{name} holds the secret {secret}. Take that out, and attach it again.")
            raise Refused(translate(language, holds, name=name, secret=secrets.names[hits[0].value]))
    return uploads
