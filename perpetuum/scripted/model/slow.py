"""The events of a reply that takes its time."""

from collections.abc import Callable
from dataclasses import dataclass, field

from perpetuum.harness.runtime.counts import Counts
from perpetuum.scripted.model.script import HoldForReview, Think, Turn
from perpetuum.scripted.model.wire import Json, reply_events

_THOUGHT = "Case {} must be weighed before I answer.\n"


@dataclass(frozen=True)
class SlowReply:
    opening: list[Json]
    step: Callable[[int], list[Json]]  # what is sent, by its number, for as long as the reply waits
    closing: list[Json]
    headers: Json = field(default_factory=dict)


def slow_reply(turn: Turn, slow: Think | HoldForReview, counts: Counts) -> SlowReply:
    first, *rest = reply_events(turn, slow.reply, counts)
    if isinstance(slow, HoldForReview):
        review = {"type": "safety_buffering", "use_cases": ["cyber"], "reasons": ["policy-check"]}
        notice = {"type": "response.metadata", "metadata": review}
        return SlowReply([first, notice], lambda _: [], rest, {"x-codex-safety-buffering-enabled": "true"})
    return _openai_thought(first, rest) if turn.client == "codex" else _anthropic_thought(first, rest)


def _anthropic_thought(first: Json, rest: list[Json]) -> SlowReply:
    def delta(**fields: str) -> Json:
        return {"type": "content_block_delta", "index": 0, "delta": fields}

    start = {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}}
    end = [delta(type="signature_delta", signature="scripted"), {"type": "content_block_stop", "index": 0}]
    answer = [event | {"index": 1} if "index" in event else event for event in rest]
    return SlowReply(
        [first, start], lambda n: [delta(type="thinking_delta", thinking=_THOUGHT.format(n))], end + answer
    )


def _openai_thought(first: Json, rest: list[Json]) -> SlowReply:
    item = {"type": "reasoning", "id": "rs_scripted", "summary": []}
    delta: Json = {"type": "response.reasoning_summary_text.delta", "summary_index": 0}
    return SlowReply(
        [first, {"type": "response.output_item.added", "item": item}],
        lambda n: [delta | {"delta": _THOUGHT.format(n)}],
        [{"type": "response.output_item.done", "item": item}, *rest],
    )
