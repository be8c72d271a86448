"""An answer goes to its own question, or nowhere."""

import re
from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perpetuum.formats.markdown import stamp
from perpetuum.harness.desk import actions as desk
from perpetuum.harness.desk import store
from perpetuum.harness.desk.entry import Entry, digest, heading_of
from perpetuum.harness.desk.items import ItemKind, ItemState, Part
from perpetuum.harness.desk.sheet import parse_sheet
from perpetuum.harness.desk.typed import interpret
from perpetuum.harness.stories.store import add_story
from perpetuum.harness.waiting import answers_for, refresh
from perpetuum.health.pending import project_pending
from tests.desk.rig import ASK, append, find_item, new_project, now, type_after

LABEL, DECISION = "**Your answer:**", "> Which currency?"
DROP = replace(ASK, decision="Drop the table?", recommendation="Keep it.")


@pytest.fixture
def two(project):
    return desk.ask(project, ASK).id, desk.ask(project, DROP).id


@pytest.fixture
def questions(project):
    return project.folder / "questions.md"


def replies(project):
    return {item.id: item.reply for item in desk.unabsorbed(project)}


def doubts(words):
    return {need["id"]: need["title"] for need in words.json("pending") if need["kind"] == "reply"}


@pytest.mark.parametrize(
    "typed",
    [
        "{other} depends on this, so: euros",
        "Euros\n{other} can wait",
        "{other} 取决于这个，所以用欧元",
        "- [ ] dollars\n- [x] euros",
        "~~dollars~~ euros",
        "👍",
        "€",
        "2",
        "02:30",
        "Like this:\n```\n{other}: euros\n```",
    ],
)
def test_text_under_a_question_answers_that_one(project, questions, two, typed):
    type_after(questions, LABEL, "\n" + (typed := typed.format(other=two[1])) + "\n\n---")
    assert [item.id for item in desk.take_in_typed(project)] == [two[0]]
    assert replies(project) == {two[0]: typed}


def test_a_ticked_list_at_the_end_gives_one_answer_each(project, questions, two):
    append(questions, f"- [x] {two[0]}: euros\n- [x] {two[1]}: no\n")
    assert replies(project) == {two[0]: "euros", two[1]: "no"}


def test_a_sentence_that_starts_with_an_id_answers_nothing_beside_another_reply(project, questions, two):
    append(questions, f"{two[0]}: euros\n{two[1]} depends on this\n")
    assert replies(project)[two[0]] == "euros" and [item.id for item in desk.open_items(project)] == [two[1]]


@pytest.mark.parametrize("rule", ["---", "* * *", "___", "=====", "——", "<hr>", "- ", "- [ ]", ">", "\u200b"])
def test_decoration_is_neither_an_answer_nor_an_instruction(project, questions, two, words, rule):
    questions.write_text(questions.read_text().replace(LABEL, f"{LABEL}\n\n{rule}") + rule)
    append(project.folder / "inbox.md", rule)
    assert desk.take_in_typed(project) == [] and replies(project) == {}
    assert [need["id"] for need in words.json("pending")] == list(two)


@pytest.mark.parametrize(
    ("mark", "typed", "why"),
    [
        (DECISION, "\n> Euros", "part of the question"),
        ("> Euros.", " OK", "part of the question"),
        (LABEL, " {other}: no", "another item"),
        (LABEL, "\nEuros\n- **{other}**：不要", "another item"),
        (LABEL, "\n### {other}\nno", "another item"),
        (LABEL, " Euros\nQ2: no", "another item"),
        (LABEL, " Euros\n- Q20270101–02：no", "another item"),
        (LABEL, "\n\n## Later", "heading"),
        (LABEL, "\n\nLater\n-----", "heading"),
        (LABEL, " :wq", "editor's command"),
        (LABEL, "\n^X\n：q!", "editor's command"),
        (LABEL, " ???", "only punctuation"),
        (LABEL, " ……", "only punctuation"),
        (LABEL, "\n<!-- ask\nBob -->", "a comment"),
        (LABEL, "\n- [ ] euros\n- [ ] dollars", "unticked"),
        (LABEL, " ~~dollars~~", "struck out"),
        (LABEL, "\n<<<<<<< HEAD\neuros\n=======\ndollars\n>>>>>>> laptop", "merge conflict"),
    ],
)
@pytest.mark.parametrize("then", ["command", "at the end"])
def test_a_doubt_closes_nothing_is_named_and_stays_out_of_the_later_answer(
    project, questions, two, words, mark, typed, why, then
):
    type_after(questions, mark, typed := typed.format(other=two[1]))
    assert desk.take_in_typed(project) == [] and replies(project) == {}
    [(id, title)] = doubts(words).items()
    assert id == two[0] and "not taken as an answer" in title and why in title
    words("answer", "shop", id, "Yen") if then == "command" else append(questions, f"{id}: Yen")
    desk.take_in_typed(project)
    assert (replies(project), doubts(words)) == ({id: "Yen"}, {}) and typed in questions.read_text()


def test_a_quote_below_the_decision_is_named_in_a_question_of_an_earlier_release(project, questions, words):
    item = desk.ask(project, ASK)
    before, _, after = questions.read_text().partition(" `sum: ")
    questions.write_text(before + after[len("123abc`") :])
    assert doubts(words) == {}
    type_after(questions, DECISION, "\n> Euros")
    assert list(doubts(words)) == [item.id]


def test_a_quote_that_an_editor_has_wrapped_is_no_answer(project, questions, two):
    questions.write_text(questions.read_text().replace("have no currency", "have\nno currency"))
    assert replies(project) == {}
    type_after(questions, LABEL, " Euros")
    assert replies(project) == {two[0]: "Euros"}


@pytest.mark.parametrize("label", ["**Your answer**:", "Your answer:", r"\*\*Your answer:\*\*"])
def test_a_restyled_label_is_no_answer(project, questions, two, label):
    questions.write_text(questions.read_text().replace(LABEL, label))
    assert replies(project) == {}


@pytest.mark.parametrize("start", ["### ✅ ", "### [x] ", "#### "])
def test_a_marked_heading_still_starts_its_own_question(project, questions, two, start):
    text = questions.read_text().replace(f"### {two[1]}", start + two[1])
    questions.write_text(text.replace("\n\n## Answered", " No\n\n## Answered"))
    assert replies(project) == {two[1]: "No"}


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize(
    ("heading", "restyled"),
    [
        ("(#+ .*)", r"\1 {#a-name}"),
        ("(#+ .*)", r'\1 <a id="a-name"></a>'),
        ("(#+ .*)", r'<a name="a-name"></a>\n\1'),
        ("(#+) (.*)", r"\1 \2 \1"),
        ("##? (.*)", r"\1\n---"),
    ],
)
def test_restyled_headings_answer_nothing(tmp_path, language, heading, restyled):
    project = new_project(tmp_path / "shop", language=language)
    ids, path = [desk.ask(project, ask).id for ask in (ASK, DROP)], project.folder / "questions.md"
    path.write_text(re.sub(f"(?m)^{heading}$", restyled, path.read_text()))
    assert replies(project) == {} and [need.id for need in project_pending(project)] == ids
    append(path, f"{ids[1]}: no\n")
    assert replies(project) == {ids[1]: "no"}


def test_a_question_that_has_lost_its_heading_does_not_answer_the_one_above(project, questions, two, words):
    questions.write_text(questions.read_text().replace(f"### {two[1]} · Drop the table?", ""))
    assert replies(project) == {} and "a piece of an item" in doubts(words)[two[0]]


def test_a_question_under_answered_stays_open_without_words(project, questions, two):
    type_after(questions, LABEL, "\n\n## Answered")
    assert two[1] in [item.id for item in desk.open_items(project)] and replies(project) == {}


@pytest.mark.parametrize("file", ["inbox.md", "escalations.md"])
def test_an_answer_in_the_wrong_file_is_named(project, two, words, file):
    append(project.folder / file, f"{two[0]}: euros\n")
    [title] = doubts(words).values()
    assert "euros" in title and len(desk.open_items(project)) == 2


def test_a_doubt_under_an_escalation_is_named_in_chinese(tmp_path):
    project = new_project(tmp_path / "shop", language="zh")
    first, second = desk.escalate(project, ASK), desk.escalate(project, DROP)
    type_after(project.folder / "escalations.md", "**你的回复：**", f"{second.id}：已修好")
    [need] = [need for need in project_pending(project, "zh") if need.kind == "reply"]
    assert need.id == first.id and "未被当作回答" in need.title and len(desk.open_items(project)) == 2


def test_what_an_earlier_release_has_absorbed_stays_absorbed(project, questions):
    item = desk.ask(project, ASK)
    type_after(questions, LABEL, "\n" + (typed := f"- [x] {item.id}: euros\n\n---"))
    type_after(questions, " UTC`", f" `closed: 2027-01-01 00:00 UTC` `absorbed: {digest(typed)}`")
    assert find_item(project, item.id).state is ItemState.ABSORBED


STARTS = ["", " ", "- ", "- [x] ", "- [ ] ", "1. ", "> ", "## ", "### ", "**", "| ", "Re ", "回答", "<!-- "]
SAYINGS = [
    *("{id}", "{id}: no", "{id}：不要", "{id} depends on this", "{lower} - yes", "{id}, too", "as {id}: no"),
    *("{own} and {id}: no", "{own}: euros", "{id} · Which currency?"),
    *("euros", "欧元", "", "---", "```", "~~~", "-->", "Open", "Answered", "Resolved", "Replies", "已吸收"),
    *("已恢复", "人类回复（追加区）", "暂无。", "Your answer:** no", "你的回答：**不要", "Decision needed**"),
]
LINES = st.one_of(
    st.tuples(st.sampled_from(STARTS), st.sampled_from(SAYINGS)).map("".join), st.just("## Replies")
)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(
    kind=st.sampled_from([ItemKind.QUESTION, ItemKind.ESCALATION]),
    language=st.sampled_from(["en", "zh"]),
    own=st.integers(0, 2),
    place=st.integers(0, 18),
    lines=st.lists(st.tuples(LINES, st.integers(0, 2)), min_size=1, max_size=5),
)
def test_no_text_typed_under_one_item_answers_another(kind, language, own, place, lines):
    sheet, ids = parse_sheet(kind, "", language), [f"{kind.letter}-20270101-0{n}" for n in (1, 2, 3)]
    for id in ids:
        entry = Entry(id, facts={"opened": "2027-01-01 00:00 UTC"})
        entry.write_ask(ASK, language)
        sheet.sections[Part.OPEN].entries.append(entry)
    typed = [line.format(id=ids[n], lower=ids[n].lower(), own=ids[own]) for line, n in lines]
    sheet.sections[Part.OPEN].entries[own].lines[place:place] = typed
    text = sheet.render()
    for _ in ("as typed", "as written back"):
        read = interpret(parse_sheet(kind, text, language))
        items = {entry.id: entry.item() for entry in read.entries()}
        assert [items[id].state for id in ids if id != ids[own]] == [ItemState.OPEN] * 2
        text = read.render()


def fill(project, count, *, story):
    with store.editing(project, ItemKind.QUESTION) as sheet:
        for number in range(count):
            when = stamp(now() - timedelta(days=3, hours=count - number))
            facts = {"opened": when, "closed": when, "absorbed": digest("Yes")}
            entry = Entry(id := f"Q-20260101-{number:03}", heading_of(id, ""), facts, [LABEL, "> Yes"])
            entry.name_stories([story] * (number == 0))
            sheet.sections[Part.CLOSED].entries.append(entry)
        text = sheet.render()
        sheet.sections[Part.CLOSED].entries.clear()
    (project.folder / "questions.md").write_text(text)


def test_a_tick_moves_old_questions_out_of_the_way_but_not_an_open_storys(project):
    story = add_story(project, title="Export", summary="Orders as CSV")
    fill(project, 660, story=story.id)
    refresh(project, now())
    [archive] = (project.folder / "archive").iterdir()
    assert len(store.read_items(project)[0]) == store.KEPT_FINISHED + 1
    assert archive.read_text().count("### Q-") == 660 - store.KEPT_FINISHED - 1
    assert [item.id for item in answers_for(project, story)] == ["Q-20260101-000"]


def test_a_text_is_parsed_once_however_often_it_is_read(project, two, monkeypatch):
    desk.open_items(project)
    monkeypatch.setattr(store, "parse_sheet", None)
    assert refresh(project, now()) == [] and [item.id for item in desk.open_items(project)] == list(two)
