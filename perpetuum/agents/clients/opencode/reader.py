"""What the transcript of our OpenCode plugin says."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from perpetuum.agents.clients.events import Ended, Event, Failure, Progress, Prompted, Returned, Stopping
from perpetuum.agents.clients.failures import failure_of
from perpetuum.agents.clients.opencode.log import log_entries
from perpetuum.agents.clients.transcripts import Json, Metered, Reader, Transcript
from perpetuum.agents.signals import Cause
from perpetuum.harness.runtime.counts import Counts

# In seconds. OpenCode obeys any `retry-after` in silence, and its own pauses are shorter than this.
_LONGEST_PAUSE = 120
_CAUSES = {401: Cause.LOGIN, 402: Cause.ACCOUNT, 403: Cause.LOGIN, 404: Cause.MODEL, 429: Cause.LIMIT}
_SIGNS = {
    r"ProviderAuthError": Cause.LOGIN,
    r"model.?not.?found": Cause.MODEL,
    r"insufficient_quota": Cause.ACCOUNT,
}


class OpenCodeReader(Reader):
    def __init__(self) -> None:
        super().__init__(log_entries)
        self._finished = False  # whether the last reply of this turn called no tool
        self._last_words = ""

    def on_hook(self, payload: Json, at: float) -> Iterator[Event]:
        self.follow(Path(payload["transcript_path"]), own=True)
        return iter(())

    def on_line(self, line: Json, transcript: Transcript) -> Iterator[Event]:
        at, own = float(line["at"]), transcript.own and bool(line["own"])
        match line["type"]:
            case "tool" if line["status"] == "running":
                transcript.tools[line["id"]] = line["tool"]
                yield Progress(at, own)
            case "tool":
                transcript.tools.pop(line["id"], None)
                call = line["input"].get("command") or f"{line['tool']} {json.dumps(line['input'])}"
                yield Returned(at, str(call), line["status"] == "error" or bool(line.get("exit")))
                yield Progress(at, own=False)  # An interrupted call returns after its turn has ended.
            case "reply":
                self._finished = line["finish"] != "tool-calls" if own else self._finished
                yield Progress(at, own=False)  # It is repeated, also after the turn.
            case "streaming":
                yield Progress(at, own=False)
            case "words" if own:
                self._last_words = str(line["text"])
            case "prompt" if own:
                self._finished, self._last_words = False, ""
                yield Prompted(at, str(line["text"]))
            case "idle" if own:
                transcript.tools.clear()
                yield from [Stopping(at, self._last_words)] * self._finished
                yield Ended(at)
            case "retry" if transcript.own and line["next"] / 1000 - at > _LONGEST_PAUSE:
                reset = datetime.fromtimestamp(line["next"] / 1000, UTC)
                yield Failure(at, Cause.LIMIT, str(line["text"]), reset)
            case "unsafe" if own:
                yield Failure(at, Cause.DIED, str(line["text"]))
            case "error" if own and line["name"] not in {"MessageAbortedError", "ContextOverflowError"}:
                yield _failure(line, at)

    def usage(self, line: Json, transcript: Transcript) -> Iterator[Metered]:
        if line.get("type") == "reply":
            used = line["tokens"]
            cache, output = used["cache"], int(used["output"]) + int(used["reasoning"])
            counts = Counts(int(used["input"]), int(cache["read"]), int(cache["write"]), output)
            yield Metered(line["id"], line["model"], counts)


def _failure(line: Json, at: float) -> Failure:
    message = str(line.get("text") or line["name"])
    said = f"{line['name']} {message} {line.get('body')}"
    signed = (cause for sign, cause in _SIGNS.items() if re.search(sign, said, re.IGNORECASE))
    return failure_of(at, next(signed, _CAUSES.get(line.get("status", 0), Cause.SERVER)), message)
