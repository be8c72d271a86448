"""What the human typed, and may take for an answer, although it has closed nothing."""

from collections.abc import Iterator, Sequence

from perpetuum.harness.desk.actions import reply_command
from perpetuum.harness.desk.items import Doubt, Item, ItemKind, ItemState
from perpetuum.harness.desk.replies import ids_in
from perpetuum.harness.home import Project
from perpetuum.i18n import N_, translate

_DOUBTS = {
    Doubt.QUOTED: N_(
        "The quoted text of {id} was edited, and that was not taken as an answer: a line that starts with "
        "`>` there is part of the question."
    ),
    Doubt.ELSEWHERE: N_("The text under {id} was not taken as an answer, since it addresses another item."),
    Doubt.MIXED: N_(
        "The text under {id} was not taken as an answer, since it holds a piece of an item or the marks of a "
        "merge conflict."
    ),
    Doubt.HEADING: N_("The text under {id} was not taken as an answer, since it starts with a heading."),
    Doubt.SLIP: N_(
        "The text under {id} was not taken as an answer, since it looks like an editor's command."
    ),
    Doubt.NO_WORDS: N_(
        "The text under {id} was not taken as an answer, since it is only punctuation, a comment, an "
        "unticked box or struck out."
    ),
}


def untaken_replies(project: Project, items: Sequence[Item], language: str) -> Iterator[tuple[str, str, str]]:
    """Yield the id of each, why it closed nothing, and what to do."""
    waiting = {item.id: item for item in items if item.state is ItemState.OPEN}
    for item in items if waiting else ():
        if item.doubt:
            fix = N_("In {file}, leave only your answer at the end of that item, or run `{command}`.")
            file, command = project.folder / item.kind.file, reply_command(project, item)
            fix = translate(language, fix, file=file, command=command)
            yield item.id, translate(language, _DOUBTS[item.doubt], id=item.id), fix
        elif item.kind is ItemKind.INSTRUCTION and item.state is ItemState.ANSWERED:
            if item.stray:
                title = N_(
                    'Your reply "{text}" is not plainly the answer to one open item, so it counts as an '
                    "instruction and has closed nothing."
                )
            elif waiting.keys() & ids_in(item.reply):
                title = N_('Your instruction "{text}" names an open item, but an instruction closes nothing.')
            else:
                continue
            fix = translate(language, "If it was an answer, type it under its item.")
            yield item.id, translate(language, title, text=item.title), fix
