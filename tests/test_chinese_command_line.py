"""The command line speaks Chinese by the locale, to people only, and loses no value on the way."""

import ast
import json
import re
from datetime import UTC, datetime
from io import BytesIO
from zoneinfo import ZoneInfo

import pytest
from babel.messages.pofile import read_po

from perpetuum import cli
from perpetuum.cli.parsing.table import COMMANDS
from perpetuum.cli.speech import columns
from perpetuum.harness.desk.actions import open_items
from perpetuum.harness.runtime.log import note
from perpetuum.harness.runtime.stages import Outcome, Phase
from perpetuum.health.survey import survey_machine
from perpetuum.i18n import locale_language, passed_on
from perpetuum.i18n.__main__ import faults, source_templates, updated
from perpetuum.i18n.finding import templates_in
from perpetuum.i18n.messages import HOLE, MESSAGES, entries
from perpetuum.problem import Problem
from perpetuum.report.page import Reading
from perpetuum.report.writing import begin
from perpetuum.run.alarms import raise_alarm
from perpetuum.run.announce.wording import Wording
from perpetuum.web.access import board_token
from perpetuum.web.app import create_app
from perpetuum.work.checks.result import Check
from tests.test_short_forms import add, do  # noqa: F401

# ruff: noqa: F811


@pytest.fixture
def chinese(monkeypatch):
    monkeypatch.setenv("LANG", "zh_CN.UTF-8")


def test_the_catalogue_is_up_to_date_and_translated():
    text = MESSAGES.read_bytes()
    is_current = updated(text, source_templates(MESSAGES.parents[1])) == text
    assert is_current, "Run: python -m perpetuum.i18n"
    assert list(faults(text)) == []
    assert dict(entries(text.decode())) == {
        each.id: each.string for each in read_po(BytesIO(text)) if each.id
    }


def test_a_text_is_found_with_no_mark_unless_its_module_speaks_to_agents(tmp_path):
    source = 'def f(x: "Some type"):\n    log("It was {}")\n    raise Refused(f"{x!r} is gone. {x}")'
    (tmp_path / "new.py").write_text(source)
    (tmp_path / "rights.py").write_text('raise Refused("Only agents hear this")')
    found = set(templates_in(tmp_path))
    assert {"{0} is gone. {1}", "It was {0}"} <= found and not {"Only agents hear this", "Some type"} & found


def test_no_command_prints_a_sentence_past_the_translation():
    package, bare = MESSAGES.parents[1], []
    for path in (*package.glob("cli/**/*.py"), package / "web" / "opening.py"):
        calls = (node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Call))
        for call in calls if path.stem not in ("agent", "deliver", "relay") else ():
            if ast.unparse(call.func) in ("print", "console.print"):
                bare += [(path.name, text) for each in call.args for text in untranslated(each)]
    assert bare == []


def untranslated(node):
    if isinstance(node, ast.Constant):
        return re.findall(r"[A-Za-z]{2,} [a-z]{2,}", str(node.value))
    if isinstance(node, ast.Call) and ast.unparse(node.func) in ("spoken", "translate", "N_"):
        return []
    return [text for child in ast.iter_child_nodes(node) for text in untranslated(child)]


def test_a_runs_log_is_chinese_in_every_phase_and_ending(chinese, do, add):
    shop = add("shop")
    lines = [f'[2] S-1 "导出": {phase}' for phase in Phase]
    lines += [f"run ended, {outcome}, after 3 s, 9 tokens: Claude Code has exited" for outcome in Outcome]
    for line in [*lines, f"S-1: rejected, round 1: {Check('make', 2, '', 1).summary}"]:
        note(shop, line)
    shown = do("logs")
    assert set(re.findall("[A-Za-z]{2,}", shown)) == {"Claude", "Code", "make", "token"}, shown


def test_an_escalation_is_chinese_wherever_it_is_shown(chinese, do, add, capsys):
    shop = add("shop")
    do("project", "set", "language", "zh")
    raise_alarm(shop, Problem("Claude Code has exited.", "Free some space on it.", key="launch"))
    capsys.readouterr()  # The journal's line.
    [item] = open_items(shop)
    headers = {"Accept-Language": "zh", "Authorization": f"Bearer {board_token(shop.home)}"}
    page = create_app(shop.home).test_client().get("/projects/shop/inbox", headers=headers).text
    draft = begin(shop, survey_machine(shop.home), ZoneInfo("UTC"), datetime.now(UTC))
    report = draft.page.render(Reading(missing="Claude Code has exited."))
    for shown in (do("pending"), page, report, Wording(shop, "zh", None).item(item).body):
        assert "Claude Code 已退出" in shown and not re.search("has exited|Free some", shown), shown
    assert item.ask.background == "Claude Code has exited."


def test_every_message_is_recognised_and_keeps_its_values():
    for english, chinese in entries(MESSAGES.read_text("utf-8")):
        if english != chinese:
            kept = HOLE.findall(chinese)
            text = HOLE.sub(lambda hole, kept=kept: f"<{hole[0][1:-1]}>" if hole[0] in kept else "s", english)
            shown = passed_on("zh", text)
            assert shown != text and all(f"<{hole[1:-1]}>" in shown for hole in kept), english


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("shop has no Story 'Nothing to review'. See `perpetuum story list shop`.", "'Nothing to review'"),
        (
            "team.md was not saved: 'x' is neither true nor false.",
            "team.md 未保存：'x' 既不是 true 也不是 false。",
        ),
        (
            "It is paused. Run `perpetuum project resume a`.",
            "它已暂停。请运行 `perpetuum project resume a`。",
        ),
        ("Next run: Sat 2027-01-02 23:00 UTC", "下次运行：周六 2027-01-02 23:00 UTC"),
        ("Sun 03 Jan at 06:00", "周日 01-03 06:00"),
        ("Run `cd /a && claude`, answer what it asks, and quit.", "请运行 `cd /a && claude`"),
        ("merge: agents work in the folder itself", "直接在该文件夹中"),
        ("它未被信任。 Free some space on it.", "它未被信任。请腾出一些空间。"),
        ("fatal: bad object. tmux is not on PATH.", "fatal: bad object. PATH 中没有 tmux。"),
    ],
)
def test_causes_inside_are_translated_and_other_words_stay(text, shown):
    assert shown in passed_on("zh", text)
    assert passed_on("en", text) == text


@pytest.mark.parametrize(
    ("variables", "language"),
    [
        ({"LANG": "zh_TW.UTF-8"}, "zh"),
        ({"LANG": "zh_CN.UTF-8", "LC_ALL": "C"}, "en"),
        ({"LC_MESSAGES": "zh_CN", "LC_ALL": ""}, "zh"),
        ({"LANGUAGE": "de:zh_CN:en"}, "zh"),
        ({"LANGUAGE": "en_GB:zh", "LANG": "zh_CN"}, "en"),
    ],
)
def test_the_locale_is_read_as_gettext_reads_it(monkeypatch, variables, language):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert locale_language() == language


def test_every_command_has_chinese_help(chinese, capsys):
    for command in COMMANDS:
        with pytest.raises(SystemExit):
            cli.run([*command.split(), "--help"])
        usage, about, *_ = capsys.readouterr().out.split("\n\n")
        assert usage.startswith("用法：") and re.search("[一-鿿]", about), command


def test_people_get_chinese_and_programs_and_agents_do_not(chinese, do, add, monkeypatch):
    shop = add("shop")
    do("project", "pause")
    status, listed = do("status"), json.loads(do("status", "--json"))
    assert "shop: 已暂停" in status and "0 次运行" in status
    assert not re.search("schedule|ends the pause|timers", status)
    assert listed["projects"][0]["state"] == "paused" and not re.search("[一-鿿]", str(listed))
    assert "shop 没有 Story 'S-9'" in do("story", "show", "S-9", status=2)
    headers = {"Accept-Language": "zh", "Authorization": f"Bearer {board_token(shop.home)}"}
    page = create_app(shop.home).test_client().get("/projects/shop/stories/S-9", headers=headers)
    assert "shop 没有 Story" in page.text
    monkeypatch.setenv("PERPETUUM_ROLE", "executor")
    assert "shop has no Story 'S-9'" in do("story", "show", "shop", "S-9", status=2)


def test_the_chinese_menu_fills_its_lines_and_splits_no_command(chinese, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    with pytest.raises(SystemExit):
        cli.run(["--help"])
    lines = capsys.readouterr().out.split("选项：")[0].splitlines()
    assert max(map(columns, lines)) in range(76, 79)
    assert not [line for line in lines if line.count("`") % 2 or re.match(r" *[，。；：]", line)]


def test_a_first_day_shows_no_english_sentence(chinese, do, add):
    add("shop")
    do("story", "create", "--title", "导出")
    for command in ("project list", "project next", "story diff 1", "story log 1", "usage"):
        shown = do(*command.split())
        assert not re.search(r"[a-z]{2} [a-z]{2}|enabled|\b(Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b", shown), shown
