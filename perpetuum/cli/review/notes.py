"""`note list`, `note story` and `note dismiss`: what agents noticed outside their Stories."""

from collections.abc import Sequence
from dataclasses import asdict

from perpetuum.cli.output import print_json, warn
from perpetuum.cli.parsing.options import arg, json_flag, project_arg, text
from perpetuum.cli.speech import say
from perpetuum.commands.review.notes import dismiss_notes, story_from_note
from perpetuum.errors import Refused, Unreadable
from perpetuum.harness.home import Home, Project
from perpetuum.harness.noticed import Note, read_noticed

_NEXT = """
Make a Story of one:  perpetuum note story {0}
Or drop it:           perpetuum note dismiss {0}"""


@arg("project", metavar="PROJECT", nargs="?", help="the project's id (default: all)")
@json_flag
def list_notes(project: str | None, *, json: bool = False) -> None:
    """List what agents noticed outside their Stories, and what has become no Story yet.

    Example:
      perpetuum note list shop
    """
    notes = notes_of(Home.current().projects(only=project))
    if json:
        print_json([{"project": found.id} | asdict(note) for found, note in notes])
    else:
        say(describe_notes(notes) or "No note waits for you.")


@project_arg
@arg("note", metavar="NOTE", help="its id, as `perpetuum note list` shows it")
@text("--title", required=False, help="of the new Story (default: the note's first sentence)")
@arg("--into", metavar="STORY", help="make none, and add the note to this open Story")
@json_flag
def story(
    project: Project, note: str, *, title: str | None = None, into: str | None = None, json: bool = False
) -> None:
    """Make a ready Story of a note, and print its id.

    Example:
      perpetuum note story shop N-3fa9c2d1
    """
    if title and into:
        raise Refused("Give --title for a new Story, or --into for one that exists, not both.")
    made = story_from_note(project, note, title=title, into=into)
    return print_json(made.metadata()) if json else print(made.id)


@project_arg
@arg("notes", metavar="NOTE", nargs="*", help="their ids")
@arg("--all", help="every note of the project")
def dismiss(project: Project, notes: list[str], *, all: bool = False) -> None:
    """Drop notes that are worth no Story.

    Example:
      perpetuum note dismiss shop N-3fa9c2d1
    """
    if bool(notes) == all:
        raise Refused(f"Name the notes, or give --all. `perpetuum note list {project.id}` shows them.")
    dismissed = dismiss_notes(project, None if all else notes)
    say("\n".join(f"Dismissed {note.id}: {note.line}" for note in dismissed) or "No note waits for you.")


def notes_of(projects: Sequence[Project]) -> list[tuple[Project, Note]]:
    """A file that cannot be read gets a warning, and hides no other project's notes."""
    notes = []
    for project in projects:
        try:
            notes += [(project, note) for note in read_noticed(project)]
        except Unreadable as error:
            warn(str(error))
    return notes


def describe_notes(notes: Sequence[tuple[Project, Note]]) -> str:
    lines = [f"{project.id}  {note.id}  {note.line}" for project, note in notes]
    return "\n".join([*lines, _NEXT.format(f"{notes[0][0].id} {notes[0][1].id}")]) if notes else ""
