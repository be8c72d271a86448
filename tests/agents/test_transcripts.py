import json
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from perpetuum.agents.clients.codex.reader import reset_time
from perpetuum.agents.clients.events import Ended, Stopping
from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.agents.signals import Cause

NOW = "2027-01-04T02:00:00Z"


def answer(client, key, output=20):
    """A reply that read 1000 tokens from the cache, wrote 30 to it, and took 100 besides."""
    if client == "codex":
        usage = {"input_tokens": 1130, "cached_input_tokens": 1000, "output_tokens": output}
        line = {"type": "token_usage_record", "payload": {"response_id": key, "usage": usage}}
    elif client == "opencode":
        used = {"input": 100, "cache": {"read": 1000, "write": 30}, "output": output, "reasoning": 0}
        line = {"type": "reply", "id": key, "model": "a/b", "tokens": used}
    else:
        usage = {"input_tokens": 100, "cache_creation_input_tokens": 30, "cache_read_input_tokens": 1000}
        message = {"id": key, "content": [], "usage": usage | {"output_tokens": output}}
        line = {"type": "assistant", "message": message}
    return json.dumps(line | {"timestamp": NOW}) + "\n"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "transcript.jsonl"


@pytest.fixture
def reader(client, path):
    reader = CLIENTS[client].reader({})
    reader.follow(path, own=True)
    return reader


def tokens_after(reader, path, text):
    with path.open("a") as file:
        file.write(text)
    reader.read([], thorough=True)
    return None if reader.counts is None else sum(each.tokens for each in reader.counts.values())


def test_the_advisor_counts_once_under_its_own_model(path):
    (reader := CLIENTS["claude"].reader({})).follow(path, own=True)
    line, used = json.loads(answer("claude", "a")), {"input_tokens": 900, "output_tokens": 100}
    parts = [{"type": "message", **used}, {"type": "advisor_message", "model": "wise", **used}]
    line["message"]["usage"]["iterations"] = parts
    assert tokens_after(reader, path, f"{json.dumps(line)}\n" * 2) == 1150
    assert reader.counts["wise"].tokens == 1000


def test_each_reply_counts_once_and_cache_reads_do_not(client, reader, path):
    assert tokens_after(reader, path, "") == 0
    assert tokens_after(reader, path, answer(client, "a", output=1) + answer(client, "a")) == 150
    assert tokens_after(reader, path, answer(client, "b")) == 300


def test_half_a_line_waits_for_its_other_half(client, reader, path):
    line = answer(client, "a")
    assert tokens_after(reader, path, line[:40]) == 0
    assert tokens_after(reader, path, line[40:]) == 150


def test_odd_and_huge_lines_hide_no_other(client, reader, path):
    lines = ["[1]", "null", '{"type": 1, "payload": 2}', "not json", "[" * 50_000, f'"{"x" * 3_000_000}"']
    odd = "".join(f"{line}\n" for line in lines)
    assert tokens_after(reader, path, odd + answer(client, "a")) == 150


def test_a_changed_usage_record_makes_the_count_unknown(client, reader, path):
    changed = answer(client, "b").replace("output", "produced")
    assert tokens_after(reader, path, answer(client, "a") + changed) is None


@pytest.mark.parametrize("client", ["claude", "codex"])  # OpenCode's transcript is our own.
def test_with_a_transcript_of_unknown_form_the_stop_hook_ends_the_turn(reader, path):
    path.write_text('{"kind": "reply", "cost": 5}\n')
    hooks = [(1.0, b"\xff"), (2.0, b'{"hook_event_name": "Stop", "last_assistant_message": "done"}')]
    assert reader.read(hooks, thorough=True) == [Stopping(2.0, "done"), Ended(2.0)]
    reader.note_answer()
    assert reader.counts is None


@pytest.mark.parametrize(
    ("client", "category", "words", "cause"),
    [
        ("claude", "rate_limit", "You've hit your weekly limit", Cause.LIMIT),
        ("claude", "rate_limit", "API Error: Request rejected (429) · try later", Cause.SERVER),
        (
            "claude",
            "rate_limit",
            "Server is temporarily limiting requests (not your usage limit)",
            Cause.SERVER,
        ),
        ("claude", "rate_limit", "API Error: Request rejected (429) · Rate limit reached", Cause.SERVER),
        ("claude", "rate_limit", "API Error: 429 over 50 requests per minute; resets in 9s", Cause.SERVER),
        ("claude", "rate_limit", "You've hit your monthly spend limit", Cause.ACCOUNT),
        ("claude", "verification_required", "", Cause.ACCOUNT),
        ("claude", "unknown", "API Error: 400 This organization has been disabled.", Cause.ACCOUNT),
        ("claude", "unknown", "API Error: 402 payment", Cause.ACCOUNT),
        ("claude", "invalid_request", "Prompt is too long", Cause.SERVER),
        ("claude", "a new one", "", Cause.SERVER),
        ("codex", "usage_limit_exceeded", "You’ve hit your usage limit. Try again later.", Cause.LIMIT),
        ("codex", "usage_limit_exceeded", "Your workspace is out of credits.", Cause.ACCOUNT),
        ("codex", "usage_limit_exceeded", "You hit your spend cap set in your workspace.", Cause.ACCOUNT),
        ("codex", "usage_limit_exceeded", "To use Codex with your ChatGPT plan, upgrade", Cause.ACCOUNT),
        ("codex", {"http_connection_failed": {"http_status_code": 403}}, "", Cause.LOGIN),
        ("codex", "cyber_policy", "This request has been flagged.", Cause.SERVER),
    ],
)
def test_each_kind_of_failure_has_its_cause(client, reader, path, category, words, cause):
    error = {"codex_error_info": category, "message": words}
    line = {"timestamp": NOW, "type": "event_msg", "payload": {"type": "task_complete", "error": error}}
    hook = {"hook_event_name": "StopFailure", "error": category, "last_assistant_message": words}
    if client == "codex":
        path.write_text(json.dumps(line) + "\n")
    assert [each.cause for each in reader.read([(1.0, json.dumps(hook))], thorough=True)] == [cause]


@pytest.mark.parametrize(
    ("words", "reset"),
    [
        ("or try again at 7:17 PM.", "2027-01-04T01:18"),
        ("Try again at Feb 1st, 2027 12:05 AM.", "2027-02-01T06:06"),
        ("try again at Jul 22nd, 2027 12:59 PM.", "2027-07-22T18:00"),
        ("try again later.", None),
    ],
)
def test_codexs_words_give_the_minute_after_the_reset(words, reset):
    at = datetime(2027, 1, 4, 1, tzinfo=UTC).timestamp()
    expected = reset and datetime.fromisoformat(reset).replace(tzinfo=UTC)
    assert reset_time(words, at, ZoneInfo("America/Chicago")) == expected
