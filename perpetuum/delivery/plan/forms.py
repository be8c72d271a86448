"""What one line of a plan is: a task, a milestone or a checkpoint, in the forms that agents give them."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from perpetuum.delivery.plan.outline import Line
from perpetuum.i18n import typed

ID = r"[A-Za-z]{0,2}\d{1,5}(?:[.-]\d{1,5}){0,3}[a-z]?"
CHECKPOINT = rf"(?:checkpoints?|{typed.CHECKPOINT})"
CHECKPOINT_LABEL = r"(?:\d+(?:[.–-]\d+)*[a-z]?|(?-i:[A-Z]\d*))(?![A-Za-z\d])"
_LEAD = r"\W{0,6}(?:\d+(?:\.\d+)*[.)]?\s+)?"  # an emoji, or a section's own number
_TITLE = (
    r"(?![A-Za-z\d]|[.-]\d)\s*(?P<aside>[(（\[][^)）\]]*[)）\]])?\s*(?P<mark>[:：.、—–-]+)?\s*(?P<title>.*)"
)
_TASK = re.compile(
    rf"{_LEAD}(?:(?:task|{typed.TASK})[\s#-]*|(?=T\d))(?P<id>{ID}|(?<=\s)(?-i:[A-Z])){_TITLE}", re.I
)
_LETTERED = re.compile(
    rf"\W{{0,6}}(?=T\d)(?P<id>{ID})(?:\]|(?![\w-]))\s*(?P<mark>[:：.—–-]*)\s*(?P<title>.+)"
)
_NUMBERED = re.compile(
    r"(?P<id>\d{1,5}(?:\.\d{1,5}){0,3}[a-z]?(?=[.)]\s)|\d+(?:\.\d+){1,3}[a-z]?)"
    r"[.):]?\s+(?P<title>.+)"
)
_TAGS = re.compile(r"(?:(?:\[[\w ,/+-]{1,16}\](?!\()|\(P\))\s*)+[:：—–-]*\s*")
_PARALLEL = re.compile(r"\[P\]|\(P\)")
_LABEL = rf"\d+(?:\.\d+)?[a-z]?|(?<=\s)(?-i:[A-Z]\d*|[IVX]+)|{typed.NUMERAL}+"
_MILESTONE = re.compile(
    rf"{_LEAD}(?:(?:milestone|phase|{typed.MILESTONE})\s*(?P<id>{_LABEL})"
    rf"|final phase(?=\s*[:：—–-])){_TITLE}",
    re.I,
)
_CHECKPOINT = re.compile(
    rf"{_LEAD}(?:final )?(?:(?:phase|milestone) \w+ )?{CHECKPOINT}\s*"
    rf"(?P<label>{CHECKPOINT_LABEL})?(?P<rest>.*)",
    re.I,
)
_NEAR_MISS = re.compile(
    rf"{_LEAD}(?:(?:task|milestone|phase)\b[^:：]{{0,12}}[:：]"
    r"|(?:tasks|step|stage|sprint)\s+\d|task\s+\S*\d|m\d)",
    re.I,
)


class TaskForm(Enum):
    NAMED = auto()  # Task 1: …
    LETTERED = auto()  # spec-kit's `- [ ] T001 [P] …`
    NUMBERED = auto()  # Kiro's and OpenSpec's `- [ ] 2.1 …`


@dataclass(frozen=True)
class Heading:
    """The line that opens a task, a milestone or a checkpoint."""

    id: str
    title: str
    form: TaskForm = TaskForm.NAMED
    parallel: bool = False


def task_heading(line: Line, *, numbered: bool) -> Heading | None:
    """A numbered checkbox may be any checklist's, so it counts only in a plan that is `numbered`."""
    boxed = line.boxed and line.item
    lettered = _LETTERED.match(line.text) if boxed else None
    if lettered and (not lettered["mark"] or re.match(r"T\d{3}", lettered["id"])):
        return _listed(lettered["id"], lettered["title"], TaskForm.LETTERED)
    if named := _match(_TASK, line):
        return Heading(named["id"], " ".join(filter(None, (named["title"], named["aside"]))))
    if not (boxed and numbered) or is_checkpoint(line):
        return None
    if match := _NUMBERED.match(line.text):
        return _listed(match["id"], match["title"], TaskForm.NUMBERED)
    return _listed(line.ordinal, line.text, TaskForm.NUMBERED) if line.ordinal and line.depth == 1 else None


def milestone_heading(line: Line) -> Heading | None:
    match = _match(_MILESTONE, line)
    if not match or checkpoint_heading(line):
        return None
    return Heading((match["id"] or "final").casefold(), match["title"] or line.text)


def checkpoint_heading(line: Line) -> Heading | None:
    match = _CHECKPOINT.match(line.text)
    return Heading((match["label"] or "").casefold(), match["rest"].strip()) if match else None


def is_near_miss(line: Line) -> bool:
    return bool(line.level and _NEAR_MISS.match(line.text) and not checkpoint_heading(line))


def is_checkpoint(line: Line) -> bool:
    """`3. Checkpoint - all tests pass`, and not the sentence `Checkpoint the model's weights`."""
    checkpoint = checkpoint_heading(line)
    return checkpoint is not None and bool(line.level or re.match(r"\W|after\b|$", checkpoint.title, re.I))


def _listed(id: str, title: str, form: TaskForm) -> Heading:
    tags = _TAGS.match(title)
    parallel = bool(tags and _PARALLEL.search(tags[0])) or title.endswith(("(P)", "[P]"))
    title = title[tags.end() if tags else 0 :].removesuffix("(P)").removesuffix("[P]").strip()
    return Heading(id, title, form, parallel)


def _match(pattern: re.Pattern[str], line: Line) -> re.Match[str] | None:
    """Prose also starts with "Task 3", so outside a heading a colon or a dash must follow."""
    if not (line.level or line.item or line.bold or line.row) or not (match := pattern.match(line.text)):
        return None
    return match if line.level or line.row or (match["mark"] and match["title"]) else None
