"""The lists of commands in `--help`: the day's first, and those for agents and timers last, by name only."""

import re
from collections.abc import Callable, Iterable
from textwrap import fill

from perpetuum.cli.parsing.table import COMMANDS, FOR_PROGRAMS, GROUPS, SECTIONS, UNLISTED
from perpetuum.cli.speech import LANGUAGE, columns, spoken

_SHORT_FORMS = (
    "Inside a project's folder, or with only one project, leave PROJECT out. "
    "Name a Story by the end of its id: `perpetuum story show 2`."
)
# What stays on one line in Chinese: a quoted command, a Latin word or one character, with its punctuation.
_PIECE = re.compile(r"\uff08?(?:`[^`]*`|[!-~]+|\S)[^\w\s!-~\uff08]* *")


def menu(group: str, summary_of: Callable[[str], str], width: int) -> str:
    """Return the commands of a group, or with none those of perpetuum itself. A new one needs no section."""
    if group:
        names = [name for name in COMMANDS if name.startswith(f"{group} ")]
        hidden = [name for name in names if name in FOR_PROGRAMS]
        sections = {"Commands:": [name for name in names if name not in (*hidden, *UNLISTED)]}
    else:
        names = [*dict.fromkeys(name.split()[0] for name in COMMANDS)]
        hidden = [name for name in names if name in FOR_PROGRAMS]
        placed = {*hidden, *(name for section in SECTIONS.values() for name in section)}
        sections = {title: [*section] for title, section in SECTIONS.items()}
        sections["More commands:"] = [name for name in names if name not in placed]

    def rows(listed: Iterable[str]) -> Iterable[str]:
        for name in listed:
            head = f"  {name.removeprefix(f'{group} '):<17}"
            yield _wrapped(head, spoken(GROUPS.get(name) or summary_of(name)), width)

    blocks = ["\n".join([spoken(title), *rows(listed)]) for title, listed in sections.items() if listed]
    if hidden:
        blocks.append(spoken(f"For agents and timers: {', '.join(name.split()[-1] for name in hidden)}"))
    return "\n\n".join(blocks if group else [*blocks, _wrapped("", spoken(_SHORT_FORMS), width)])


def _wrapped(head: str, text: str, width: int) -> str:
    """Return the text after `head`, and indented below it. textwrap counts characters, not columns."""
    indent = " " * len(head)
    if LANGUAGE.get() == "en":
        return fill(text, width, initial_indent=head, subsequent_indent=indent)
    lines = [head]
    for piece in _PIECE.findall(text):
        if lines[-1] not in (head, indent) and columns(lines[-1] + piece.rstrip()) > width:
            lines.append(indent)
        lines[-1] += piece
    return "\n".join(line.rstrip() for line in lines)
