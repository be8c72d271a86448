"""The lists of commands in `--help`: the day's first, and those for agents and timers last, by name only."""

from collections.abc import Callable, Iterable
from textwrap import fill

from perpetuum.cli.speech import LANGUAGE, spoken
from perpetuum.cli.table import COMMANDS, FOR_PROGRAMS, GROUPS, SECTIONS

_SHORT_FORMS = (
    "Inside a project's folder, or with only one project, leave PROJECT out. "
    "Name a Story by the end of its id: `perpetuum story show 2`."
)


def menu(group: str, summary_of: Callable[[str], str], width: int) -> str:
    """Return the commands of a group, or with none those of perpetuum itself. A new one needs no section."""
    if group:
        names = [name for name in COMMANDS if name.startswith(f"{group} ")]
        hidden = [name for name in names if name in FOR_PROGRAMS]
        sections = {"Commands:": [name for name in names if name not in hidden]}
    else:
        names = [*dict.fromkeys(name.split()[0] for name in COMMANDS)]
        hidden = [name for name in names if name in FOR_PROGRAMS]
        placed = {*hidden, *(name for section in SECTIONS.values() for name in section)}
        sections = {title: [*section] for title, section in SECTIONS.items()}
        sections["More commands:"] = [name for name in names if name not in placed]

    is_wide = LANGUAGE.get() == "zh"  # Its characters take two columns.

    def rows(listed: Iterable[str]) -> Iterable[str]:
        for name in listed:
            head = f"  {name.removeprefix(f'{group} '):<17}"
            about = spoken(GROUPS.get(name) or summary_of(name))
            yield fill(
                about,
                (width + len(head)) // 2 if is_wide else width,
                initial_indent=head,
                subsequent_indent=" " * len(head),
            )

    blocks = ["\n".join([spoken(title), *rows(listed)]) for title, listed in sections.items() if listed]
    if hidden:
        blocks.append(spoken(f"For agents and timers: {', '.join(name.split()[-1] for name in hidden)}"))
    return "\n\n".join(blocks if group else [*blocks, fill(spoken(_SHORT_FORMS), width)])
