"""A Story: one complete, verifiable result."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from enum import Enum, StrEnum
from itertools import takewhile
from pathlib import Path
from typing import Any

from perpetuum.errors import Refused
from perpetuum.files import MIB
from perpetuum.formats.headings import BodyHeading, find_headings
from perpetuum.formats.markdown import quoted, stamp
from perpetuum.formats.text import abridged
from perpetuum.formats.values import storable
from perpetuum.i18n import headings


class Status(StrEnum):
    """In the order in which a board lists them."""

    IN_PROGRESS = "in_progress"
    READY = "ready"
    CANDIDATE = "candidate"
    WAITING = "waiting"
    DONE = "done"
    CANCELLED = "cancelled"

    @property
    def is_open(self) -> bool:
        return self not in (Status.DONE, Status.CANCELLED)


class Priority(StrEnum):
    P0 = "P0"
    P1 = "P1"
    P2 = "P2"
    P3 = "P3"


class WaitingOn(StrEnum):
    HUMAN = "human"
    CONTROL = "control"
    EXTERNAL = "external"


class StoryKind(StrEnum):
    DELIVERY = "delivery"


class Section(Enum):
    """A heading of the body: in English, in Chinese, and as people also write it."""

    BACKGROUND = headings.STORY["background"]
    OUTCOME = headings.STORY["outcome"]
    SCOPE = headings.STORY["scope"]
    ACCEPTANCE = headings.STORY["acceptance"]
    PROGRESS = headings.STORY["progress"]
    EVIDENCE = headings.STORY["evidence"]
    DECISIONS = headings.STORY["decisions"]
    RESUME = headings.STORY["resume"]

    def heading(self, language: str) -> str:
        return str(self.value[language == "zh"])


_SECTIONS = {title.lower(): section for section in Section for title in section.value}
BY_HAND = "completed by hand"  # the verdict of a Story that a person completed
CHECKED, JUDGED = "checked", "judged, no checks"
FRESH, PLACE = "fresh", "place"  # where the checks ran
ROOM_TO_SETTLE = 8 * 1024  # bytes of a Story's file that notes leave for its front matter
RESULT_KEYS = ("base", "commit", "branch", "checked_in")


@dataclass(frozen=True, kw_only=True)
class Story:
    """The fields before `path` are the keys of its front matter, in the order in which they are written."""

    id: str
    title: str
    summary: str
    status: Status = Status.READY
    priority: Priority = Priority.P1
    labels: tuple[str, ...] = ()
    created_at: datetime
    updated_at: datetime
    waiting_on: WaitingOn | None = None  # From here on, a key is written only if it has a value.
    question_ids: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    repeat: str | None = None
    kind: str | None = None
    improve: str | None = None  # a metric of team.md
    target: float | None = None  # the value at which that has improved enough
    recheck_at: datetime | None = None
    done_at: datetime | None = None
    verdict: str | None = None
    rounds: int | None = None
    repeat_of: str | None = None
    taken_to: str | None = None  # the folder in which the human works on it, from `story take` to `give`
    base: str | None = None  # the commit before the work
    commit: str | None = None  # the one that passed
    branch: str | None = None  # which holds that commit
    checked_in: str | None = None

    path: Path
    body: str = ""
    unknown: Mapping[str, Any] = field(default_factory=dict, hash=False)  # keys that are not ours
    source: str = field(default="", repr=False)  # the file's text, as it was read

    @property
    def head(self) -> str:
        """The file's text up to the end of its front matter."""
        return self.source.lstrip().partition("\n---")[0]

    @property
    def verdict_text(self) -> str | None:
        """The verdict as a person is shown it."""
        return "checked in place" if (self.verdict, self.checked_in) == (CHECKED, PLACE) else self.verdict

    @property
    def is_done_by_agents(self) -> bool:
        """Whether it is done, and not just completed by hand."""
        return self.status is Status.DONE and self.verdict != BY_HAND

    @property
    def finished_at(self) -> datetime:
        """When it was done or cancelled. A file that does not say so was finished by its last change."""
        return self.done_at or self.updated_at

    @property
    def revision(self) -> str:
        from hashlib import sha256

        return sha256(self.source.encode()).hexdigest()[:16]

    def metadata(self) -> dict[str, Any]:
        """The front matter, ready for JSON."""
        values = vars(self)
        known = {key: storable(values[key]) for key in (*ALWAYS_WRITTEN, *filter(values.get, OPTIONAL))}
        if self.target == 0:
            known["target"] = 0
        return {**known, **self.unknown} if self.unknown else known


KEYS = tuple(takewhile(lambda name: name != "path", Story.__annotations__))
ALWAYS_WRITTEN, OPTIONAL = KEYS[: KEYS.index("waiting_on")], KEYS[KEYS.index("waiting_on") :]


def ready_again(story: Story) -> Story:
    return replace(story, status=Status.READY, waiting_on=None, recheck_at=None)


def blank_body(language: str) -> str:
    return "\n\n".join(f"# {section.heading(language)}" for section in Section)


def parse_section(text: str) -> Section:
    """By its short name, or by its heading in any language."""
    title = " ".join(text.replace("-", " ").replace("_", " ").strip(" #:").split())
    if section := Section.__members__.get(title.upper()) or _SECTIONS.get(title.lower()):
        return section
    names = ", ".join(section.name.lower() for section in Section)
    raise Refused(f"A Story has no section {text!r}. The sections are: {names}.")


def rewritten(story: Story, section: Section, text: str, *, language: str) -> Story:
    """The Story with this text in place of that section's. The text may begin with the section's heading."""
    lines = text.strip("\n").rstrip().split("\n")
    headings, open_fence = find_headings(lines)
    if headings and headings[0].line == 0 and _section_of(headings[0]) is section:
        lines[0], headings = "", headings[1:]
    if other := next(filter(_section_of, headings), None):
        raise Refused(f"The text holds the heading {other.title!r}. Change one section at a time.")
    # Its own headings go below the section's, or they would end it.
    present, _ = find_headings(story.body.split("\n"))
    level = next((h.level for h in present if _section_of(h) is section), _usual_level(present))
    deeper = max(0, level + 1 - min((heading.level for heading in headings), default=0))
    for heading in headings:
        title = lines[heading.line].lstrip().lstrip("#")
        lines[heading.line] = "#" * min(heading.level + deeper, 6) + title
    text = "\n".join([*lines, open_fence]).strip("\n")
    return _extended(replace(story, body=emptied(story.body, [section])), section, text, language)


def noted(
    story: Story,
    section: Section,
    text: str,
    *,
    language: str,
    now: datetime | None = None,
    whole: bool = False,
) -> Story:
    """The Story with a dated note at the end of that section, which is made if it is absent.

    In a nearly full file the note is shortened or left out, so that a run can always be settled. Words that
    are kept nowhere else are `whole`, and the write refuses them instead.
    """
    room = MIB - ROOM_TO_SETTLE - 1024 - len(story.head.encode()) - len(story.body.encode())
    while not whole and len(quoted(text).encode()) > room:
        if len(text) < 200:
            return story
        text = abridged(text, len(text) // 2)
    return _extended(story, section, f"**{stamp(now or datetime.now(UTC))}**\n\n{quoted(text)}", language)


def _extended(story: Story, section: Section, note: str, language: str) -> Story:
    lines = story.body.split("\n")
    headings, open_fence = find_headings(lines)
    found = next((heading for heading in headings if _section_of(heading) is section), None)
    end = _end(headings, found) if found else None
    if end is None and open_fence:
        lines.append(open_fence)
    before = "\n".join(lines[:end]).rstrip("\n")
    after = "" if end is None else "\n".join(lines[end:])
    if found is None:
        note = f"{'#' * _usual_level(headings)} {section.heading(language)}\n\n{note}"
    return replace(story, body="\n\n".join(part for part in (before, note, after) if part))


def section_text(story: Story, section: Section) -> str:
    """What stands under that heading. Empty if there is none."""
    lines = story.body.split("\n")
    headings, _ = find_headings(lines)
    found = next((heading for heading in headings if _section_of(heading) is section), None)
    return "\n".join(lines[found.line + 1 : _end(headings, found)]).strip() if found else ""


def has_criteria(story: Story) -> bool:
    """A delivery has its plan, and an improving Story its metric. A placeholder is no criterion."""
    text = re.sub(r"(?s)<!--.*?-->|\b(?i:tbd|todo)\b", "", section_text(story, Section.ACCEPTANCE))
    return story.kind == StoryKind.DELIVERY or bool(story.improve) or any(map(str.isalpha, text))


def emptied(body: str, sections: Collection[Section]) -> str:
    """The body with nothing left under these headings."""
    lines = body.split("\n")
    headings, _ = find_headings(lines)
    dropped: set[int] = set()
    for heading in headings:
        if _section_of(heading) in sections:
            dropped.update(range(heading.line + 1, _end(headings, heading) or len(lines)))
            lines[heading.line] += "\n"
    return "\n".join(line for number, line in enumerate(lines) if number not in dropped).rstrip()


def without(body: str, sections: Collection[Section]) -> str:
    """The body less these sections, and less those of ours that are empty."""
    lines = body.split("\n")
    headings, _ = find_headings(lines)
    dropped: set[int] = set()
    for heading in headings:
        end = _end(headings, heading) or len(lines)
        is_empty = not "".join(lines[heading.line + 1 : end]).strip()
        if _section_of(heading) in (list(Section) if is_empty else sections):
            dropped.update(range(heading.line, end))
    return "\n".join(line for number, line in enumerate(lines) if number not in dropped).strip()


def _section_of(heading: BodyHeading) -> Section | None:
    return _SECTIONS.get(heading.title.lower())


def _usual_level(headings: list[BodyHeading]) -> int:
    return next((h.level for h in headings if _section_of(h)), 1)


def _end(headings: list[BodyHeading], heading: BodyHeading) -> int | None:
    """The line at which the next section starts. One of ours does, at whatever level it was typed."""
    for other in headings[headings.index(heading) + 1 :]:
        if other.level <= heading.level or _section_of(other):
            return other.line
    return None
