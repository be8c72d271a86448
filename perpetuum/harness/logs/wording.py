"""A Story's log as plain text: whole for a person, or its end for an agent that takes over."""

from collections.abc import Sequence
from dataclasses import replace
from textwrap import indent

from perpetuum.formats.durations import describe_duration
from perpetuum.formats.text import abridged
from perpetuum.harness.logs.entries import Kind, LogEntry, LoggedAgent
from perpetuum.harness.logs.reading import LoggedTurn
from perpetuum.harness.runtime.records import describe_tokens
from perpetuum.i18n import N_, passed_on, translate

_LEFT_OUT = "[Earlier entries are left out.]"
_KINDS = {
    Kind.TOLD: N_("told"),
    Kind.SAID: N_("said"),
    Kind.COMMAND: N_("command"),
    Kind.EDIT: N_("edit"),
    Kind.TOOL: N_("tool"),
    Kind.FAULT: N_("fault"),
    Kind.GAP: N_("gap"),
}


def describe_agent(agent: LoggedAgent, language: str = "en") -> str:
    name = f"{agent.name} ({agent.client})"
    return translate(language, "{agent} on {task}", agent=name, task=agent.task) if agent.task else name


def describe_turn(turn: LoggedTurn, language: str = "en") -> str:
    """Return its heading."""
    return "== " + translate(
        language,
        "{agent}, turn {number}, {time}, {length}, {count} tokens",
        agent=describe_agent(turn.agent, language),
        number=turn.number,
        time=f"{turn.started_at.astimezone():%Y-%m-%d %H:%M}",
        length=describe_duration(turn.ended_at - turn.started_at),
        count=describe_tokens(turn.tokens),
    )


def describe_entry(entry: LogEntry, language: str = "en", *, unfinished: str = N_("no result")) -> str:
    """One line with the time and the kind. All further lines are indented, so that none passes for ours."""
    marks = (
        [N_("subagent")] * entry.subagent + [N_("FAILED")] * entry.failed + [unfinished] * entry.unfinished
    )
    label = translate(language, _KINDS.get(entry.kind, entry.kind))
    label += f" ({', '.join(translate(language, mark) for mark in marks)})" if marks else ""
    text = passed_on(language, entry.text) if entry.kind in (Kind.FAULT, Kind.GAP) else entry.text
    first, *rest = text.strip().splitlines() or [""]
    lines = [*rest, *(f"| {line}" for line in (entry.output or "").splitlines())]
    return "\n".join(
        [f"{entry.at.astimezone():%H:%M:%S} {label}: {first}", *(indent(x, "    ") for x in lines)]
    )


def folded_prompt(entry: LogEntry, language: str = "en") -> LogEntry:
    """Return a start prompt with only its first line. The rest is mostly the same for every Story."""
    lines = entry.text.strip().splitlines()
    if entry.kind is not Kind.TOLD or (count := len(lines) - 1) < 3:
        return entry
    more = translate(language, "[{count} more lines, which --prompts shows]", count=count)
    return replace(entry, text=f"{lines[0]}\n{more}")


def account_of(turns: Sequence[LoggedTurn], size: int) -> str:
    """The newest entries that fit in `size` characters, each shortened, under their turns' headings."""
    longest, room = max(size // 10, 200), size - len(_LEFT_OUT)
    kept: list[str] = []
    for turn in reversed(turns):
        heading, lines = describe_turn(turn), list[str]()
        room -= len(heading) + 1
        for entry in reversed(turn.entries):
            output = entry.output and abridged(entry.output, longest)
            line = describe_entry(replace(entry, text=abridged(entry.text, longest), output=output))
            if (room := room - len(line) - 1) < 0:
                return "\n".join([_LEFT_OUT, *([heading] if lines else []), *lines, *kept])
            lines.insert(0, line)
        kept[:0] = [heading, *lines] if lines else []
    return "\n".join(kept)
