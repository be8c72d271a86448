"""The events of a reply that takes its time."""

from collections.abc import Iterable, Iterator

from perpetuum.harness.runtime.counts import Counts
from perpetuum.scripted.model.script import HoldForReview, Think, Turn
from perpetuum.scripted.model.wire import Json, reply_events

_THOUGHT = "Case {} must be weighed before I answer.\n"


def slow_events(
    turn: Turn, slow: Think | HoldForReview, counts: Counts, ticks: Iterable[int]
) -> Iterator[Json]:
    """Yield each event when it is due. The reply itself waits until `ticks` have run out."""
    first, *rest = reply_events(turn, slow.reply, counts)
    thoughts = map(_THOUGHT.format, ticks)
    yield first
    if isinstance(slow, HoldForReview):
        review = {"type": "safety_buffering", "use_cases": ["cyber"], "reasons": ["policy-check"]}
        yield {"type": "response.metadata", "metadata": review}
        for _ in ticks:
            pass
    elif turn.client == "codex":
        item = {"type": "reasoning", "id": "rs_scripted", "summary": []}
        yield {"type": "response.output_item.added", "item": item}
        for thought in thoughts:
            yield {"type": "response.reasoning_summary_text.delta", "summary_index": 0, "delta": thought}
        yield {"type": "response.output_item.done", "item": item}
    else:
        delta = {"type": "content_block_delta", "index": 0}
        yield {
            "type": "content_block_start",
            "index": 0,
            "content_block": {"type": "thinking", "thinking": ""},
        }
        for thought in thoughts:
            yield delta | {"delta": {"type": "thinking_delta", "thinking": thought}}
        yield delta | {"delta": {"type": "signature_delta", "signature": "scripted"}}
        yield {"type": "content_block_stop", "index": 0}
        rest = [event | {"index": 1} if "index" in event else event for event in rest]
    yield from rest
