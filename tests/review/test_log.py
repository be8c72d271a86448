"""A Story's log: its order, its bounds, and what the clients' transcripts become in it."""

import json
import os
import time
from itertools import islice

import pytest

from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.cli import run
from perpetuum.commands.review import chat
from perpetuum.commands.review.log import follow_story_log, story_log
from perpetuum.harness.logs import writing
from perpetuum.harness.logs.entries import logs_folder, parts_of
from perpetuum.harness.logs.reading import DAMAGED, DROPPED, agent_logs, read_story_log
from perpetuum.harness.logs.wording import account_of
from perpetuum.harness.logs.writing import prune_logs
from tests.review.logs import logging
from tests.shop import Shop

SECRET = "tok-9fK2mQ7xLp4Zr8Vb3Nd6"


@pytest.fixture
def project(repo):
    shop = Shop(repo)
    shop.add_story(id="S-1")
    return shop.project


def test_turns_come_in_order_each_with_its_calls_results_and_tokens(project, capsys):
    assert run(["story", "log", "shop", "S-1"]) == 0 and "has no log" in capsys.readouterr().out
    executor, validator = logging(project, "S-1"), logging(project, "S-1", "validator-1")
    executor("told", "Build it.")
    executor("command", "pytest", key="a")
    executor("used", tokens=120)
    executor("command", "pytest", "\x1b[31mred\n== validator-9", failed=True, key="a")
    validator("told", "Judge it.")
    validator("command", "sleep 9", key="a")
    executor("told", "Mend it.")
    turns = read_story_log(project, "S-1")
    assert [(turn.agent.name, turn.number, turn.tokens, len(turn.entries)) for turn in turns] == [
        ("executor-1", 1, 120, 2),
        ("validator-1", 1, None, 2),
        ("executor-1", 2, 0, 1),
    ]
    assert run(["story", "log", "shop", "s-1"]) == 0
    printed = capsys.readouterr().out
    assert "3 s, 120 tokens" in printed and "command (no result): sleep 9" in printed
    assert "command (FAILED): pytest\n    | red\n    | == validator-9\n" in printed
    assert run(["story", "log", "shop", "S-1", "--agent", "validator", "--json"]) == 0
    assert len(json.loads(capsys.readouterr().out)) == 1
    assert run(["story", "log", "shop", "S-1", "--agent", "fixer"]) == 2


def test_only_a_start_prompt_is_folded_and_the_labels_follow_the_locale(project, capsys, monkeypatch):
    add = logging(project, "S-1")
    add("told", "\n".join(f"rule {number}" for number in range(50)))
    add("told", "\n".join(f"fault {number}" for number in range(50)))
    assert run(["story", "log", "S-1"]) == 0
    printed = capsys.readouterr().out
    assert "rule 0\n    [49 more lines" in printed and "rule 3" not in printed and "fault 49" in printed
    monkeypatch.setenv("LANG", "zh_CN.UTF-8")
    assert run(["story", "log", "S-1", "--prompts"]) == 0
    printed = capsys.readouterr().out
    assert "rule 49" in printed and "收到: rule 0" in printed and "第 2 回合" in printed


def test_following_gives_a_call_as_it_starts_and_again_as_it_returns(project):
    add, followed = logging(project, "S-1"), follow_story_log(project, "S-1")
    add("command", "old", key="a")
    add("command", "old", "over", key="a")
    add("command", "new", key="b")
    assert [(each.text, each.output) for _, each in islice(followed, 2)] == [("old", "over"), ("new", None)]
    add("command", "new", "", key="b")
    logging(project, "S-1", "validator-1")("told", "Judge it.")
    assert [(who.name, each.output) for who, each in islice(followed, 2)] == [
        ("executor-1", ""),
        ("validator-1", None),
    ]


def test_a_secret_that_becomes_known_later_is_masked_when_the_log_is_shown(project, tmp_path):
    logging(project, "S-1")("command", "env", f"TOKEN={SECRET}\udcff")
    project.home.extend_environment({"SHOP_TOKEN": SECRET})
    assert story_log(project, "S-1")[0].entries[0].output == "TOKEN=(secret SHOP_TOKEN)?"
    chat._prompt(chat.find_chat(project, "S-1"), tmp_path, copy := tmp_path / "log.txt")
    assert "TOKEN=(secret SHOP_TOKEN)" in copy.read_text()


def test_a_long_log_keeps_its_start_and_its_end_and_says_what_is_missing(project, monkeypatch):
    monkeypatch.setattr(writing, "PART_BYTES", 20_000)
    add = logging(project, "S-1")
    add("told", "Build it.")
    for number in range(40):
        add("command", f"step {number}", f"first{'.' * 50_000}last")
    parts = parts_of(agent_logs(project, "S-1")[0].folder)
    with parts[-1].open("a") as file:
        file.write('{"at": "cut sho')
    add("said", "Built.")
    [turn] = read_story_log(project, "S-1")
    texts = [entry.text for entry in turn.entries]
    assert len(parts) == 4 and texts[:2] == ["Build it.", "step 0"] and texts.count(DROPPED) == 1
    assert texts[-3:] == ["step 39", DAMAGED, "Built."]
    assert turn.entries[1].output.startswith("first") and turn.entries[1].output.endswith("last")
    account = account_of([turn], 1500)
    assert len(account) <= 1500 and account.startswith("[Earlier") and account.endswith("Built.")


def test_logs_go_when_they_are_too_old_and_the_oldest_when_all_are_too_large(project, monkeypatch):
    for story, days in (("S-old", 91), ("S-2", 3), ("S-3", 2), ("S-4", 1)):
        logging(project, story)("said", "x" * 4000)
        for path in (logs_folder(project) / story).glob("*/*"):
            os.utime(path, (time.time() - days * 86_400,) * 2)
    prune_logs(project)
    assert sorted(path.name for path in logs_folder(project).iterdir()) == ["S-2", "S-3", "S-4"]
    monkeypatch.setattr(writing, "KEPT_BYTES", 10_000)
    prune_logs(project)
    assert sorted(path.name for path in logs_folder(project).iterdir()) == ["S-3", "S-4"]


def logged(client, lines, folder):
    """What is left of the entries once each call's result has taken its place."""
    stamped = (json.dumps({"timestamp": "2027-01-04T02:00:00Z"} | line) + "\n" for line in lines)
    (path := folder / "transcript.jsonl").write_text("".join(stamped))
    reader, entries = CLIENTS[client].reader({}), []
    reader.log = entries.append
    reader.follow(path, own=True)
    reader.read([], thorough=False)
    last = {entry.key or number: entry for number, entry in enumerate(entries)}
    return [(entry.kind, entry.text, entry.output, entry.failed) for entry in last.values()]


def test_claude_codes_pastes_and_edits_and_a_line_of_an_unknown_shape(tmp_path):
    def line(kind, content, **more):
        return {"type": kind, "message": {"content": content}, **more}

    edit = {"type": "tool_use", "id": "a", "name": "Edit", "input": {"file_path": "a.txt"}}
    hunk = {"oldStart": 1, "oldLines": 1, "newStart": 1, "newLines": 1, "lines": ["-two", "+three"]}
    lines = [
        line("user", 'Act:\n\n<pasted_content id="c">\n\nMend it.\n</pasted_content id="c">\n'),
        line("user", "The client's own.", isMeta=True),
        line("assistant", 7),
        line("assistant", [edit]),
        line(
            "user", [{"type": "tool_result", "tool_use_id": "a"}], toolUseResult={"structuredPatch": [hunk]}
        ),
    ]
    assert logged("claude", lines, tmp_path) == [
        ("told", "Act:\nMend it.", None, False),
        ("edit", "a.txt", "@@ -1,1 +1,1 @@\n-two\n+three", False),
    ]


def test_codexs_slow_command_its_scripts_and_its_refused_patch_each_come_once(tmp_path):
    def line(kind, key, **payload):
        return {"type": "response_item", "payload": {"type": kind, "call_id": key, **payload}}

    def ran(key, command):
        item = {
            "type": "CommandExecution",
            "id": key,
            "command": ["sh", "-c", command],
            "status": "completed",
        }
        return {"type": "event_msg", "payload": {"type": "item_completed", "item": item}}

    lines = [
        line("function_call", "a", name="exec_command", arguments='{"cmd": "make"}'),
        line("function_call_output", "a", output="Chunk ID: 1\nProcess running with session ID 7\n"),
        line("function_call", "b", name="write_stdin", arguments='{"session_id": 7}'),
        ran("a", "make"),
        line("function_call_output", "b", output="Process exited with code 0"),
        line("custom_tool_call", "c", name="exec", input="await both()"),
        ran("x", "ls"),
        ran("y", "pwd"),
        line("custom_tool_call_output", "c", output=[{"type": "input_text", "text": "Script completed"}]),
        line("function_call", "d", name="exec_command", arguments='{"cmd": "apply_patch"}'),
        line("function_call_output", "d", output="apply_patch verification failed"),
    ]
    assert logged("codex", lines, tmp_path) == [
        *(("command", command, "", False) for command in ("make", "ls", "pwd")),
        ("command", "apply_patch", "apply_patch verification failed", True),
    ]
