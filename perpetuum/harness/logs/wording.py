"""A Story's log as plain text: whole for a person, or its end for an agent that takes over."""

from collections.abc import Sequence
from dataclasses import replace
from textwrap import indent

from perpetuum.formats.durations import describe_duration
from perpetuum.formats.text import abridged
from perpetuum.harness.logs.entries import LogEntry, LoggedAgent
from perpetuum.harness.logs.reading import LoggedTurn
from perpetuum.harness.runtime.records import describe_tokens

_LEFT_OUT = "[Earlier entries are left out.]"


def describe_agent(agent: LoggedAgent) -> str:
    return f"{agent.name} ({agent.client})" + (f" on {agent.task}" if agent.task else "")


def describe_turn(turn: LoggedTurn) -> str:
    """Its heading."""
    took, tokens = describe_duration(turn.ended_at - turn.started_at), describe_tokens(turn.tokens)
    when = f"{turn.started_at.astimezone():%Y-%m-%d %H:%M}"
    return f"== {describe_agent(turn.agent)}, turn {turn.number}, {when}, {took}, {tokens} tokens"


def describe_entry(entry: LogEntry, *, unfinished: str = "no result") -> str:
    """One line with the time and the kind. All further lines are indented, so that none passes for ours."""
    marks = ["subagent"] * entry.subagent + ["FAILED"] * entry.failed + [unfinished] * entry.unfinished
    label = f"{entry.kind} ({', '.join(marks)})" if marks else entry.kind
    first, *rest = entry.text.strip().splitlines() or [""]
    lines = [*rest, *(f"| {line}" for line in (entry.output or "").splitlines())]
    return "\n".join(
        [f"{entry.at.astimezone():%H:%M:%S} {label}: {first}", *(indent(x, "    ") for x in lines)]
    )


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
