"""One entry of inbox.md, questions.md or escalations.md.

Whatever a command writes into an entry is a quote below a label. So such text can never pass for a
heading or an id, and every other line is one that the human typed.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from datetime import UTC, datetime
from urllib.parse import quote, unquote

from perpetuum.formats.markdown import one_line, quoted
from perpetuum.formats.text import clipped
from perpetuum.harness.desk.items import (
    LABELS,
    LAYOUTS,
    OPTIONS,
    UNASKED,
    Ask,
    Doubt,
    Item,
    ItemKind,
    ItemState,
)
from perpetuum.harness.desk.replies import Verbatim, address_of, doubt_about, is_underlined, words_of

REPLY_LABELS = tuple(layout.reply_label for layout in LAYOUTS.values())
TITLE_LENGTH = 80

_FACT = re.compile(r"`([a-z]+): ([^`]*)`")
_KINDS = {kind.letter: kind for kind in ItemKind}
_PARTS = [part.name for part in fields(Ask)]
_ASKED = {*_PARTS, *OPTIONS}
_LABELLED = {f"**{label}**": name for name, labels in LABELS.items() for label in labels.values()}
_LABELLED |= dict.fromkeys(REPLY_LABELS, "reply")
_LABEL = re.compile("|".join(map(re.escape, _LABELLED)))


@dataclass(frozen=True)
class _Reading:
    texts: defaultdict[str, str]  # under each label
    typed: list[str]  # all the other lines
    above: int  # how many of those stand above the place for the answer
    asked: list[str]  # the lines of the question, as a command wrote them


@dataclass
class Entry:
    """Lines of a file. Without an id they are not an item, and without a heading we have not claimed them."""

    id: str = ""
    heading: str = ""
    facts: dict[str, str] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)

    @property
    def kind(self) -> ItemKind:
        return _KINDS[self.id[0]]

    @property
    def stories(self) -> tuple[str, ...]:
        return tuple(filter(None, map(str.strip, re.split("[,，]", self.facts.get("story", "")))))

    def name_stories(self, stories: Sequence[str]) -> None:
        if stories:
            self.facts["story"] = ", ".join(dict.fromkeys([*self.stories, *stories]))

    @property
    def is_open(self) -> bool:
        return "closed" not in self.facts and self.item().state is ItemState.OPEN

    def write_ask(self, ask: Ask, language: str, options: Sequence[str] = ()) -> None:
        """Make this its whole text, with a place for the answer and the sum by which an edit is seen."""
        *parts, decision = asdict(ask).items()
        texts = [*parts, *zip(OPTIONS, options, strict=False), decision]
        asked = (line for name, text in texts for line in (*labelled(name, text, language), ""))
        self.heading = heading_of(self.id, ask.decision)
        self.lines = [*asked, LAYOUTS[self.kind, language].reply_label]
        self.facts["sum"] = digest(" ".join(self.lines))

    def set_doubt_aside(self, language: str) -> None:
        """Keep what was typed so far, if it was in doubt, out of the answer that follows."""
        if self.item().doubt:
            self.add([f"**{LABELS['untaken'][language]}**"])

    def close_unasked(self, state: ItemState, note: str, language: str) -> None:
        """With no words of the human's, there is nothing to absorb."""
        self.set_doubt_aside(language)
        self.add(labelled(state, note, language))
        self.facts["absorbed"] = digest("")

    def add(self, lines: list[str]) -> None:
        kept = trimmed(self.lines)
        self.lines = [*kept, "", *lines] if kept else lines

    def render(self) -> str:
        facts = " ".join(f"`{name}: {value}`" for name, value in self.facts.items())
        head = [self.heading, "", facts, ""] if self.heading else []
        return "\n".join(trimmed([*head, *trimmed(self.lines)]))

    def item(self) -> Item:
        reading = self._read()
        texts, (reply, doubt) = reading.texts, self._reply(reading)
        ask = Ask(*(texts[part] for part in _PARTS)) if any(texts[part] for part in _PARTS) else None
        address = address_of(texts["prose"])
        topic = address.rest if address and address.ids == [self.id] else texts["prose"]
        count = self.facts.get("seen", "")
        return Item(
            id=self.id,
            kind=self.kind,
            state=self._state(reading, reply),
            title=title_of(one_line(texts["decision"]) or topic or reply),
            story=next(iter(self.stories), None),
            ask=ask,
            prose=texts["prose"],
            reply=reply,
            note=texts["absorbed"] or texts["recovered"] or texts["withdrawn"],
            stray=self.facts.get("form") == "stray",
            key=unquote(self.facts["fault"]) if "fault" in self.facts else None,
            count=int(count) if re.fullmatch("[0-9]{1,9}", count) else 1,
            opened_at=self._time("opened"),
            last_seen_at=self._time("last") or self._time("opened"),
            closed_at=self._time("closed"),
            stories=self.stories,
            options=tuple(texts[name] for name in OPTIONS if texts[name]),
            doubt=doubt,
            several=self.facts.get("choose") == "several",
        )

    def _read(self) -> _Reading:
        found: defaultdict[str, list[str]] = defaultdict(list)
        rest = "prose" if self.facts.get("form") == "prose" else "reply"
        owner, quoting, above, asked = "", False, None, []
        for line in self.lines:
            if (label := _LABEL.match(line)) and _may_open(_LABELLED[label[0]], found, rest):
                owner, quoting, rest = _LABELLED[label[0]], False, "reply"
                if owner == "untaken":
                    found[rest], above = [], 0
                elif owner == "reply" and above is None:
                    above = len(found[rest])
                elif owner in _ASKED:
                    asked.append(label[0])
                found[owner].append("")
                found[rest].append(line[label.end() :].strip())
            elif owner and line.startswith(">"):
                found[owner].append(Verbatim(line[1:].removeprefix(" ")))
                quoting = True
                if owner in _ASKED:
                    asked.append(line)
            elif quoting or not owner or line.strip():
                found[rest].append(line)
                owner = ""
        typed = found.pop("reply", [])
        texts = defaultdict(str, {name: "\n".join(trimmed(lines)) for name, lines in found.items()})
        return _Reading(texts, typed, len(typed) if above is None else above, asked)

    def _reply(self, reading: _Reading) -> tuple[str, Doubt | None]:
        """Return the human's words, or else why what they typed does not count."""
        if self.kind is ItemKind.INSTRUCTION:
            return words_of(reading.typed, self.id), None
        decision, typed = reading.texts["decision"], reading.typed
        heading = heading_of(self.id, decision) if decision else self.heading
        edited = self._is_edited(reading, heading)
        closed, title = "closed" in self.facts or "absorbed" in self.facts, title_of(one_line(decision))
        if self.heading.startswith(heading):
            typed = [self.heading.removeprefix(heading).strip(), *typed]
        words = words_of(typed, self.id, title)
        if edited:  # An editor that wraps a quote leaves its rest outside, where it looks typed.
            words = words_of(reading.typed[reading.above :], self.id, title) or (words if closed else "")
        if closed:
            return words, None
        doubt = doubt_about(words, [self.id]) if words else Doubt.QUOTED if edited else None
        if words and not doubt and is_underlined(words, typed):
            doubt = Doubt.HEADING
        return "" if doubt else words, doubt

    def _is_edited(self, reading: _Reading, heading: str) -> bool:
        """Whether the quoted question differs from what was asked. Without a sum, only its heading tells."""
        if "sum" not in self.facts:
            return not self.heading.startswith(heading)
        asked = " ".join(reading.asked)
        return not any(self.facts["sum"] == digest(f"{asked} {label}") for label in REPLY_LABELS)

    def _state(self, reading: _Reading, reply: str) -> ItemState:
        absorbed = self.facts.get("absorbed")
        # An earlier release summed decoration and most forms of address too.
        if absorbed and (absorbed == digest(reply) or absorbed == digest(" ".join(reading.typed))):
            unasked = (state for state in UNASKED if reading.texts[state])
            return ItemState.ABSORBED if reply else next(unasked, ItemState.ABSORBED)
        return ItemState.ANSWERED if reply or "closed" in self.facts else ItemState.OPEN

    def _time(self, name: str) -> datetime | None:
        try:
            return datetime.fromisoformat(self.facts.get(name, "").removesuffix(" UTC")).replace(tzinfo=UTC)
        except ValueError:
            return None


def _may_open(name: str, found: dict[str, list[str]], rest: str) -> bool:
    """Prose may use our labels as its own, and so may an answer."""
    return name not in _ASKED or (rest == "reply" and name not in found)


def read_facts(line: str) -> tuple[dict[str, str], str]:
    """The facts of a line, and whatever was typed beside them."""
    return dict(_FACT.findall(line)), _FACT.sub("", line).strip()


def key_fact(key: str) -> str:
    return quote(key, safe=":/")


def labelled(name: str, text: str, language: str) -> list[str]:
    return [f"**{LABELS[name][language]}**", *quote_lines(text)]


def quote_lines(text: str) -> list[str]:
    return quoted(text).split("\n")


def heading_of(item_id: str, text: str) -> str:
    title = title_of(one_line(text)).replace("<", "\\<")
    return f"### {item_id} · {title}" if title else f"### {item_id}"


def title_of(text: str) -> str:
    first = next((line for line in text.splitlines() if line.strip("# \t")), "")
    title = one_line(re.sub(r"^\s*(?:#+|[-*])\s", "", first))
    return clipped(title, TITLE_LENGTH)


def digest(text: str) -> str:
    """Of the words alone, since editors change spaces and line ends unasked."""
    return hashlib.sha256(" ".join(text.split()).encode()).hexdigest()[:6]


def trimmed(lines: list[str]) -> list[str]:
    filled = [number for number, line in enumerate(lines) if line.strip()]
    return lines[filled[0] : filled[-1] + 1] if filled else []
