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
from perpetuum.harness.desk.items import LABELS, LAYOUTS, OPTIONS, UNASKED, Ask, Item, ItemKind, ItemState

ID = r"(?<![A-Za-z0-9])[QEI]-(?:\d{8}-\d{1,9}|[0-9a-f]{6}|\d{2,9})(?![A-Za-z0-9])"
FACTS = re.compile(r"`(?:opened|form): ")
REPLY_LABELS = tuple(layout.reply_label for layout in LAYOUTS.values())
TITLE_LENGTH = 80

_FACT = re.compile(r"`([a-z]+): ([^`]*)`")
_TIME = "%Y-%m-%d %H:%M UTC"
_PARTS = [part.name for part in fields(Ask)]
_LABELLED = {f"**{label}**": name for name, labels in LABELS.items() for label in labels.values()}
_LABELLED |= dict.fromkeys(REPLY_LABELS, "reply")
_LABEL = re.compile("|".join(map(re.escape, _LABELLED)))


@dataclass
class Entry:
    """Lines of a file. Without an id they are not an item, and without a heading we have not claimed them."""

    id: str = ""
    heading: str = ""
    facts: dict[str, str] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)

    @property
    def kind(self) -> ItemKind:
        return next(kind for kind in ItemKind if kind.letter == self.id[0])

    @property
    def stories(self) -> tuple[str, ...]:
        return tuple(filter(None, map(str.strip, re.split("[,，]", self.facts.get("story", "")))))

    def name_stories(self, stories: Sequence[str]) -> None:
        if stories:
            self.facts["story"] = ", ".join(dict.fromkeys([*self.stories, *stories]))

    def close_unasked(self, state: ItemState, note: str, language: str) -> None:
        """With no words of the human's, there is nothing to absorb."""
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
        texts = self.texts()
        ask = Ask(*(texts[part] for part in _PARTS)) if any(texts[part] for part in _PARTS) else None
        reply, topic = texts["reply"], _without_address(texts["prose"], self.id, gap=r"\s")
        count = self.facts.get("seen", "")
        return Item(
            id=self.id,
            kind=self.kind,
            state=self._state(texts),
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
        )

    def texts(self) -> defaultdict[str, str]:
        """The text under each label. `reply` also gathers what was typed anywhere else."""
        found: defaultdict[str, list[str]] = defaultdict(list)
        rest = "prose" if self.facts.get("form") == "prose" else "reply"
        owner, quoting = "", False
        for line in self.lines:
            if (label := _LABEL.match(line)) and _may_open(_LABELLED[label[0]], found, rest):
                owner, quoting, rest = _LABELLED[label[0]], False, "reply"
                found[owner].append("")
                found[rest].append(line[label.end() :].strip())
            elif owner and line.startswith(">"):
                found[owner].append(line[1:].removeprefix(" "))
                quoting = True
            elif quoting or not owner or line.strip():
                found[rest].append(_without_address(line, self.id) if rest == "reply" else line)
                owner = ""
        if self.kind is not ItemKind.INSTRUCTION and found["decision"]:
            heading = heading_of(self.id, " ".join(found["decision"]))
            if self.heading.startswith(heading):
                found["reply"].insert(0, self.heading.removeprefix(heading).strip())
        return defaultdict(str, {name: "\n".join(trimmed(lines)) for name, lines in found.items()})

    def _state(self, texts: defaultdict[str, str]) -> ItemState:
        reply = texts["reply"]
        if self.facts.get("absorbed") == digest(reply):
            unasked = (state for state in UNASKED if texts[state])
            return ItemState.ABSORBED if reply else next(unasked, ItemState.ABSORBED)
        return ItemState.ANSWERED if reply or "closed" in self.facts else ItemState.OPEN

    def _time(self, name: str) -> datetime | None:
        try:
            return datetime.strptime(self.facts.get(name, ""), _TIME).replace(tzinfo=UTC)
        except ValueError:
            return None


def _may_open(name: str, found: dict[str, list[str]], rest: str) -> bool:
    """Prose may use our labels as its own, and so may an answer."""
    return name not in (*_PARTS, *OPTIONS) or (rest == "reply" and name not in found)


def _without_address(line: str, item_id: str, *, gap: str = "$") -> str:
    """`Q-20270104-01: euros` says `euros`. The file keeps the line whole."""
    address = rf"[#*_`\[(\s-]{{0,12}}{item_id}[*_`\])]*\s*(?:[:：,，·—]|- |{gap})\**\s*"
    found = re.match(address, line, re.IGNORECASE)
    return line[found.end() :] if found else line


def read_facts(line: str) -> tuple[dict[str, str], str]:
    """The facts of a line, and whatever was typed beside them."""
    return dict(_FACT.findall(line)), _FACT.sub("", line).strip()


def key_fact(key: str) -> str:
    return quote(key, safe=":/")


def ask_lines(ask: Ask, language: str, options: Sequence[str] = ()) -> list[str]:
    *parts, decision = asdict(ask).items()
    texts = [*parts, *zip(OPTIONS, options, strict=False), decision]
    return [line for name, text in texts for line in (*labelled(name, text, language), "")]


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
