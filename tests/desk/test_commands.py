import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from perpetuum.harness.desk import actions as desk
from perpetuum.harness.desk.items import Ask
from perpetuum.harness.desk.store import read_items
from perpetuum.harness.runtime.state import read_state, update_state
from perpetuum.harness.stories.lifecycle import claim_story
from perpetuum.harness.stories.store import add_story, load_story
from tests.desk.rig import ASK, find_item, flags, new_project, now, type_after
from tests.support import snapshot

pytestmark = pytest.mark.slow


def test_a_question_is_asked_answered_and_absorbed_and_the_words_stay(project, words):
    question = words("ask", "shop", *flags()).split()[-1]
    assert re.fullmatch(r"Q-\d{8}-01", question)
    assert find_item(project, question).ask == ASK

    words("answer", "shop", question.lower(), "Euros,\n  and only euros.")
    assert desk.open_items(project) == []
    assert [item.reply for item in desk.unabsorbed(project)] == ["Euros,\n  and only euros."]

    assert "and only euros." in words("absorb", "shop", question, "Told the Executor.")
    item = find_item(project, question)
    assert (item.state, item.reply, item.note) == (
        "absorbed",
        "Euros,\n  and only euros.",
        "Told the Executor.",
    )
    assert desk.unabsorbed(project) == []


def test_an_instruction_moves_to_handled_once_it_is_absorbed(project, words):
    words("tell", "shop", "Do the export first")
    [item] = desk.unabsorbed(project)
    words("absorb", "shop", item.id, "Raised it to P0")
    handled, new = (project.folder / "inbox.md").read_text().split("## New")
    assert "> Do the export first" in handled and "> Raised it to P0" in handled and "export" not in new


def test_the_files_are_in_the_projects_language(tmp_path):
    project = new_project(tmp_path / "shop", language="zh")
    desk.ask(project, Ask("背", "影", "证", "议", "用哪种货币？"))
    text = (project.folder / "questions.md").read_text()
    assert "## 待人类回答" in text and "**你的回答：**" in text and "Background" not in text


def test_items_survive_a_change_of_language(project):
    item = desk.ask(project, ASK)
    project.team_path.write_text("---\nlanguage: zh\n---\n")
    assert desk.reply(project, item.kind, item.id, "欧元").reply == "欧元"
    assert find_item(project, item.id).ask == ASK


@pytest.mark.parametrize("command", ["ask", "escalate"])
@pytest.mark.parametrize("part", range(5))
def test_a_missing_or_empty_part_is_named_and_changes_nothing(project, words, command, part):
    given = flags()
    flag = given[2 * part]
    assert flag in words.refused(command, "shop", *given[: 2 * part], *given[2 * part + 2 :])
    assert flag in words.refused(command, "shop", *given, flag, "  ")


def test_wrong_ids_are_refused_with_the_way_out(project, words):
    closed, question, fault = desk.ask(project, ASK), desk.ask(project, ASK), desk.escalate(project, ASK)
    words("answer", "shop", closed.id, "Euros")
    assert question.id in words.refused("answer", "shop", "Q-20200101-01", "Euros")
    assert "perpetuum tell shop" in words.refused("answer", "shop", closed.id, "Dollars")
    assert f"perpetuum resolve shop {fault.id}" in words.refused("answer", "shop", fault.id, "Fixed")
    assert f"perpetuum answer shop {question.id}" in words.refused("resolve", "shop", question.id)
    assert "still open" in words.refused("absorb", "shop", question.id, "Chose euros myself")
    assert closed.id in words.refused("absorb", "shop", "I-000000", "Did it")
    assert "no Story" in words.refused("ask", "shop", "--story", "S-none", *flags())
    assert "empty" in words.refused("answer", "shop", question.id, " ")
    assert "characters" in words.refused("tell", "shop", "x" * 100_001)


def test_agents_cannot_speak_for_the_human(project, words, monkeypatch):
    question, fault, told = desk.ask(project, ASK), desk.escalate(project, ASK), desk.instruct(project, "Go")
    monkeypatch.setenv("PERPETUUM_ROLE", "executor")
    for command in (["tell", "shop"], ["answer", "shop", question.id], ["resolve", "shop", fault.id]):
        assert "Only the human" in words.refused(*command, "Yes")
    assert "cannot start the Reporter" in words.refused("report")
    assert "Project Supervisor" in words.refused("absorb", "shop", told.id, "Went")
    monkeypatch.setenv("PERPETUUM_PROJECT", "another")
    assert "You work on the project another" in words.refused("ask", "shop", *flags())


def test_an_agents_question_is_about_the_story_that_it_serves(project, words, monkeypatch):
    story = add_story(project, title="Export", summary="As CSV")
    claim_story(project, story.id, "R-1")
    monkeypatch.setenv("PERPETUUM_ROLE", "executor")
    monkeypatch.setenv("PERPETUUM_STORY", story.id)
    question = words("ask", "shop", *flags()).strip()
    assert find_item(project, question).story == story.id
    assert load_story(project, story.id).question_ids == (question,)


def test_a_repeated_fault_updates_its_escalation(project, words):
    first = words("escalate", "shop", *flags())
    assert words("escalate", "shop", *flags(replace(ASK, evidence="Again at 03:00."))) == first
    [item] = desk.open_items(project)
    assert (item.count, item.ask.evidence) == (2, "Again at 03:00.")
    words("resolve", "shop", item.id)
    assert words("escalate", "shop", *flags()) != first


def test_a_repeat_keeps_what_the_human_has_edited_in_the_evidence(project):
    desk.escalate(project, ASK, key="login `x`\ny")
    type_after(project.folder / "escalations.md", "> See orders.py.", " (I think it is the proxy)")
    item = desk.escalate(project, replace(ASK, evidence="New."), key="login `x`\ny")
    assert item.count == 2 and "the proxy" in item.ask.evidence


def test_a_fault_that_goes_away_needs_neither_the_human_nor_absorbing(project):
    before = snapshot(project.folder)
    assert desk.recover(project, "login", "Gone") is None and snapshot(project.folder) == before
    item = desk.escalate(project, ASK, key="login")
    desk.recover(project, "login", "The login works again.")
    assert find_item(project, item.id).state == "recovered"
    assert desk.open_items(project) == desk.unabsorbed(project) == []


@pytest.mark.parametrize("by_hand", [False, True])
def test_resolving_ends_the_back_off(project, words, by_hand):
    item = desk.escalate(project, ASK)
    update_state(project, failures=3, backoff_until=now() + timedelta(hours=1))
    if by_hand:
        type_after(project.folder / "escalations.md", "**Your reply:**", " fixed")
        desk.take_in_typed(project)
    else:
        words("resolve", "shop", item.id)
    assert (read_state(project).failures, read_state(project).backoff_until) == (0, None)
    assert [each.id for each in desk.unabsorbed(project)] == [item.id]


IMITATIONS = [
    *(
        "## Open",
        "## Answered",
        "## Replies",
        "## New",
        "## 已吸收",
        "### Q-20260101-01 · Fake",
        "### I-abcdef",
    ),
    *("`opened: 2026-01-01 00:00 UTC`", "`closed: now`", "**Your answer:**", "**Evidence**", "> quoted"),
    *(
        "**What the team did**",
        "Q-20260101-01: yes",
        "```",
        "<!--",
        "-->",
        "<script>",
        "暂无。",
        "",
        "    code",
    ),
]
TEXTS = st.lists(st.sampled_from(IMITATIONS), min_size=1, max_size=6).map("\n".join).filter(str.strip)


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(text=TEXTS)
def test_text_that_imitates_our_headings_or_ids_stays_text(project, text):
    for name, blank in desk.blank_files("en").items():
        (project.folder / name).write_text(blank)
    kept = text.strip("\n")
    first, second = (desk.ask(project, Ask(*[text] * 5)) for _ in range(2))
    told = desk.instruct(project, text)
    desk.reply(project, first.kind, first.id, text)
    desk.absorb(project, first.id, text)
    assert [(item.id, item.state, item.reply, item.note) for item in read_items(project)[0]] == [
        (told.id, "answered", kept, ""),
        (second.id, "open", "", ""),
        (first.id, "absorbed", kept, kept),
    ]
    assert find_item(project, second.id).ask == Ask(*[kept] * 5)


def test_an_answer_may_be_any_id(project):
    first, second = desk.ask(project, ASK), desk.ask(project, ASK)
    desk.reply(project, first.kind, first.id, f"{second.id}: yes")
    assert desk.open_items(project) == [second]
    assert desk.reply(project, second.kind, second.id, second.id).reply == second.id


def test_writers_at_once_lose_nothing_and_share_no_id(project):
    with ThreadPoolExecutor(6) as pool:
        items = list(pool.map(lambda n: desk.ask(project, replace(ASK, decision=f"{n}?")), range(18)))
    assert sorted(desk.open_items(project), key=str) == sorted(items, key=str)
    assert len({item.id for item in items}) == 18


def test_an_unreadable_file_is_named_never_rewritten_and_hides_no_other(project, words):
    fault = desk.escalate(project, ASK)
    (project.folder / "questions.md").write_bytes("问题".encode("gbk"))
    assert "questions.md: it is not UTF-8" in words.refused("ask", "shop", *flags())
    assert desk.open_items(project) == [fault]


def test_finished_items_move_to_the_archive_before_a_file_fills(project):
    path = project.folder / "questions.md"
    old = desk.ask(project, Ask("b", "i" * 90_000, "e" * 90_000, "r" * 90_000, "Old?"))
    desk.reply(project, old.kind, old.id, "My old words")
    desk.absorb(project, old.id, "Done")
    path.write_text(path.read_text().replace(f"`closed: {now():%Y}", "`closed: 2020"))
    new = desk.ask(project, ASK)
    [archive] = (project.folder / "archive").iterdir()
    assert "My old words" in archive.read_text()
    assert read_items(project)[0] == [new]


def test_an_id_is_not_reused_after_its_entry_was_deleted_nor_skipped_for_text_that_names_one(project):
    first = desk.ask(project, ASK)
    (project.folder / "questions.md").unlink()
    assert desk.ask(project, replace(ASK, decision=f"Is {first.id}99 right?")).id.endswith("-02")
    assert desk.ask(project, ASK).id.endswith("-03")


def test_every_text_can_come_from_a_file(project, words, tmp_path):
    (file := tmp_path / "text").write_bytes("\ufeff欧元\r\n`only`\r\n".encode())
    twins = [word for flag in flags()[::2] for word in (f"{flag}-file", file)]
    question, fault = (words(command, "shop", *twins).strip() for command in ("ask", "escalate"))
    for command in (["answer", "shop", question], ["resolve", "shop", fault], ["tell", "shop"]):
        words(*command, "--text-file", file)
    assert [item.reply for item in desk.unabsorbed(project)] == ["欧元\n`only`"] * 3
    words("absorb", "shop", question, "--text-file", file)
    item = find_item(project, question)
    assert item.note == item.ask.impact == "欧元\n`only`"


def test_a_file_with_too_many_headings_is_refused(project, words):
    (project.folder / "inbox.md").write_text("### x\n" * 100_000)
    assert "more than 5,000 headings" in words.refused("tell", "shop", "Hello")
