"""rules.md: the human's lasting rules, one to a line, each with where it came from. No agent writes it."""

import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from perpetuum.errors import Refused, Unreadable
from perpetuum.formats.markdown import one_line
from perpetuum.harness.home import Project
from perpetuum.i18n import translate

# Every start prompt holds them. A file that was made longer by hand is named instead, to be read whole.
MOST_CHARACTERS = 6000
_COMMENT = re.compile(r"^[ \t]*<!--.*?-->", re.MULTILINE | re.DOTALL)
_HEADING = re.compile(r"#{1,6}(\s|$)")
_RULE = re.compile(r"(?:[-*+]\s+|\d+[.)]\s+)?(.*?)(?: \(([SIQ]-[\w-]+), (\d{4}-\d\d-\d\d)\))?")


@dataclass(frozen=True)
class Rule:
    text: str
    source: str | None = None  # the id of a Story, an instruction or a question. None: typed by hand
    added: str | None = None  # the day


def rules_path(project: Project) -> Path:
    return project.folder / "rules.md"


def read_rules(project: Project) -> list[Rule]:
    return _rules_in(_read(project))


def rules_for_agents(project: Project) -> str:
    """The rules as they are written, with any headings that group them. Empty when there is none."""
    return _stated(_read(project))


def rules_length(project: Project) -> int:
    """What counts against `MOST_CHARACTERS`."""
    return len(rules_for_agents(project))


def add_rule(project: Project, text: str, source: str, *, bounded: bool = True) -> None:
    """Append a rule, unless it is there. Not `bounded` is for one that would otherwise be lost."""
    with project.changing():
        save_rules(project, _with_rule(project, text, source), bounded=bounded)


def require_room(project: Project, text: str, source: str) -> None:
    """Refuse what `add_rule` would refuse, before a step that cannot be undone."""
    _require_fit(project, _with_rule(project, text, source))


def save_rules(project: Project, text: str, *, bounded: bool = True) -> None:
    with project.changing():
        if bounded:
            _require_fit(project, text)
        project.write(rules_path(project), text.rstrip("\n") + "\n")
        project.write(_mark(project), "")


def note_rules(project: Project) -> None:
    """Remember that the project has rules, so that a lost file is not read as having none."""
    if not _mark(project).exists() and read_rules(project):
        project.write(_mark(project), "")


def same_rule(one: str, other: str) -> bool:
    return one_line(one).casefold().rstrip(".") == one_line(other).casefold().rstrip(".")


def _with_rule(project: Project, text: str, source: str) -> str:
    if not (words := one_line(text)):
        raise Refused("The rule is empty. Say what should always hold.")
    before = _read(project)
    if any(same_rule(rule.text, words) for rule in _rules_in(before)):
        return before
    today = date.today()  # noqa: DTZ011 (this machine's day, as in ids)
    if not before.strip():
        hint = translate(project.language(), "Your lasting rules, one to a line. Every agent gets them.")
        before = f"<!-- {hint} -->"
    return f"{before.rstrip()}\n- {words} ({source}, {today})\n"


def _require_fit(project: Project, text: str) -> None:
    """A file that is too long already may still be made shorter."""
    length, before = len(_stated(text)), len(_stated(project.read(rules_path(project), missing="")))
    if length > max(MOST_CHARACTERS, before):
        raise Refused(
            f"The rules would have {length:,} characters, and {MOST_CHARACTERS:,} is the most. Nothing has "
            f"changed. Say it more briefly, or first shorten {rules_path(project)}."
        )


def _read(project: Project) -> str:
    try:
        return project.read(rules_path(project))
    except FileNotFoundError:
        if not _mark(project).exists():
            return ""
        cause = "it is missing, so no run starts. Restore it. To go on with no rules, leave an empty file."
        raise Unreadable(rules_path(project), cause) from None


def _lines(text: str) -> list[str]:
    return [line.rstrip() for line in _COMMENT.sub("", text).split("\n") if line.strip()]


def _stated(text: str) -> str:
    return "\n".join(_lines(text)) if _rules_in(text) else ""


def _rules_in(text: str) -> list[Rule]:
    found = (_RULE.fullmatch(line.strip()) for line in _lines(text) if not _HEADING.match(line))
    return [Rule(*each.groups()) for each in found if each]


def _mark(project: Project) -> Path:
    return project.runtime / "had-rules"
