"""What passes between the team and the human, and the words that its three files are written in."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class Kind(StrEnum):
    INSTRUCTION = "instruction"
    QUESTION = "question"
    ESCALATION = "escalation"

    @property
    def letter(self) -> str:
        return self[0].upper()

    @property
    def file(self) -> str:
        return "inbox.md" if self is Kind.INSTRUCTION else f"{self}s.md"


class ItemState(StrEnum):
    OPEN = "open"  # waits for the human
    ANSWERED = "answered"  # the human has spoken, and the Project Supervisor has yet to absorb it
    ABSORBED = "absorbed"
    RECOVERED = "recovered"  # the fault went away by itself


@dataclass(frozen=True)
class Ask:
    background: str
    impact: str
    evidence: str
    recommendation: str
    decision: str  # the smallest one needed


@dataclass(frozen=True)
class Item:
    id: str
    kind: Kind
    state: ItemState
    title: str
    story: str | None = None
    ask: Ask | None = None  # None for an instruction, and for an entry written as free prose
    prose: str = ""
    reply: str = ""  # the human's words: the instruction, the answer or the resolution
    note: str = ""  # what the team did about it
    stray: bool = False  # typed as a reply, but matched to no item, and so kept as an instruction
    key: str | None = None
    count: int = 1
    opened_at: datetime | None = None  # unknown for what was written by hand
    last_seen_at: datetime | None = None
    closed_at: datetime | None = None


class Part(StrEnum):
    """A section of a file."""

    TOP = "top"
    OPEN = "open"
    CLOSED = "closed"
    REPLIES = "replies"


@dataclass(frozen=True)
class Layout:
    """One file in one language. A hint is written as a comment, which marks it as not the human's."""

    title: str
    hint: str
    sections: Mapping[Part, str]
    replies_hint: str
    reply_label: str


LAYOUTS = {
    (Kind.INSTRUCTION, "en"): Layout(
        "Inbox",
        "Your instructions to the team. It notes under each one what it did.",
        {Part.CLOSED: "Handled", Part.REPLIES: "New"},
        "Type at the end of this file, or run: perpetuum tell PROJECT TEXT",
        "**You wrote:**",
    ),
    (Kind.QUESTION, "en"): Layout(
        "Questions",
        "Type your answer under a question and save, or run: perpetuum answer PROJECT ID TEXT",
        {Part.OPEN: "Open", Part.CLOSED: "Answered", Part.REPLIES: "Replies"},
        "You can also answer here. Start the line with the question's id.",
        "**Your answer:**",
    ),
    (Kind.ESCALATION, "en"): Layout(
        "Escalations",
        "Once a fault is fixed, type a word under it and save, or run: perpetuum resolve PROJECT ID",
        {Part.OPEN: "Open", Part.CLOSED: "Resolved", Part.REPLIES: "Replies"},
        "You can also reply here. Start the line with the escalation's id.",
        "**Your reply:**",
    ),
    (Kind.INSTRUCTION, "zh"): Layout(
        "收件箱",
        "你给团队的指示。团队处理后，会在每条下面写明做了什么。",
        {Part.CLOSED: "已处理", Part.REPLIES: "人类追加（待处理）"},
        "直接写在文件末尾，或运行：perpetuum tell PROJECT TEXT",
        "**你的指示：**",
    ),
    (Kind.QUESTION, "zh"): Layout(
        "问题",
        "在问题下方写下回答并保存，或运行：perpetuum answer PROJECT ID TEXT",
        {Part.OPEN: "待人类回答", Part.CLOSED: "已吸收", Part.REPLIES: "人类回复（追加区）"},
        "也可以在这里回答，以问题编号开头。",
        "**你的回答：**",
    ),
    (Kind.ESCALATION, "zh"): Layout(
        "故障上报",
        "故障排除后，在它下方写一句话并保存，或运行：perpetuum resolve PROJECT ID",
        {Part.OPEN: "待处理", Part.CLOSED: "已恢复", Part.REPLIES: "人类回复（追加区）"},
        "也可以在这里回复，以故障编号开头。",
        "**你的回复：**",
    ),
}

# What an entry quotes: the five parts of an Ask, in order, and then the two kinds of note.
LABELS = {
    "background": {"en": "Background", "zh": "背景"},
    "impact": {"en": "Impact", "zh": "影响"},
    "evidence": {"en": "Evidence", "zh": "证据"},
    "recommendation": {"en": "Recommendation", "zh": "建议"},
    "decision": {"en": "Decision needed", "zh": "需要你决定"},
    "absorbed": {"en": "What the team did", "zh": "团队的处理"},
    "recovered": {"en": "Recovered by itself", "zh": "已自行恢复"},
}
