"""What becomes of a note that an agent left: a Story, or nothing."""

import re

from perpetuum.commands.stories import create_story
from perpetuum.errors import Refused
from perpetuum.formats.markdown import quoted
from perpetuum.formats.text import clipped
from perpetuum.harness.home import Project
from perpetuum.harness.noticed import Note, drop_noticed, find_note, read_noticed
from perpetuum.harness.stories.store import load_story, note_story
from perpetuum.harness.stories.story import Section, Story
from perpetuum.i18n import translate
from perpetuum.rights import only_the_human, require_right

_SENTENCE_END = re.compile(r"(?<=\w\w\w)[.!?]\s+(?=[A-Z])|[。！？]")


def story_from_note(project: Project, id: str, *, title: str | None = None, into: str | None = None) -> Story:
    """Make a ready Story of the note, or add it to the open Story that covers it. The note then goes."""
    require_right("note story")
    language = project.language()
    with project.changing():
        note = find_note(project, id)
        origin = (
            translate(language, "An agent noticed this while it worked on {story}:", story=note.story)
            if note.story
            else translate(language, "An agent noticed this:")
        )
        if into:
            story = load_story(project, into)
            if not story.status.is_open:
                raise Refused(f"{story.id} is {story.status}, so nobody would act on the note. It stays.")
            story = note_story(project, story.id, Section.BACKGROUND, f"{origin}\n{note.text}", whole=True)
        else:
            only_the_human("make a Story of a bare note", "Write the Story, then name it with --into.")
            body = f"# {Section.BACKGROUND.heading(language)}\n\n{origin}\n\n{quoted(note.text)}"
            summary = translate(language, "Check this, and mend it if it holds: {note}", note=note.text)
            story = create_story(
                project, title=title or _title_of(note), summary=clipped(summary, 300), body=body
            )
        drop_noticed(project, [note])
    return story


def dismiss_notes(project: Project, ids: list[str] | None) -> list[Note]:
    """Those with these ids, or with None all."""
    require_right("note dismiss")
    with project.changing():
        notes = read_noticed(project) if ids is None else [find_note(project, id) for id in ids]
        drop_noticed(project, notes)
    return notes


def _title_of(note: Note) -> str:
    return clipped(_SENTENCE_END.split(note.text)[0].rstrip(". ") or note.text, 80)
