"""Saying what clean-up has ended, since an agent may have meant it to go on."""

from collections.abc import Sequence
from contextlib import suppress

from perpetuum.errors import PerpetuumError
from perpetuum.formats.text import first_line
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.log import say
from perpetuum.harness.stories.store import note_story
from perpetuum.harness.stories.story import Section
from perpetuum.i18n import translate
from perpetuum.secrecy.known import mask_secrets

_MOST_NAMED = 10


def tell_of_strays(
    project: Project, story: str | None, commands: Sequence[str], when: str = "with its agent"
) -> None:
    """In the log and the Story."""
    if not (commands := mask_secrets(project, list(dict.fromkeys(commands))[:_MOST_NAMED])):
        return
    commands = [first_line(line, 100) for line in commands]  # Only now, or half a secret could stay.
    for line in commands:
        say(project, f"ended {when}, since an agent had left it running: {line}")
    say(project, "work that must outlive an agent needs `perpetuum job start -- COMMAND`")
    text = translate(
        project.language(),
        "Clean-up ended what an agent had left running. Work that must outlive an agent needs `perpetuum job "
        "start -- COMMAND`.\n{commands}",
        commands="\n".join(f"$ {line}" for line in commands),
    )
    with suppress(PerpetuumError, OSError):
        if story:
            note_story(project, story, Section.PROGRESS, text)
