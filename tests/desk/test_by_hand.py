import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perpetuum.errors import Refused
from perpetuum.harness.desk import actions as desk
from perpetuum.harness.desk.items import ItemKind
from perpetuum.harness.desk.sheet import parse_sheet
from perpetuum.harness.desk.store import editing
from perpetuum.harness.desk.typed import interpret
from tests.desk.rig import ASK, append, find_item, type_after
from tests.support import snapshot


@pytest.fixture
def questions(project):
    return project.folder / "questions.md"


def replies(project):
    return {item.id: item.reply for item in desk.unabsorbed(project)}


@pytest.mark.parametrize(
    ("mark", "typed"),
    [
        ("**Your answer:**", " Euros"),
        ("**Your answer:**", "\nEuros"),
        ("**Your answer:**", "\n\n\nEuros\n"),
        ("**Your answer:**", "\n> Euros"),
        ("> Which currency?", "\nEuros"),
        ("· Which currency?", " Euros"),
        ("· Which currency?", "\nEuros"),
        ("**Recommendation**", " Euros"),
        (" UTC`", " Euros"),
    ],
)
def test_an_answer_counts_wherever_it_is_typed_in_its_item(project, questions, mark, typed):
    first, second = desk.ask(project, ASK), desk.ask(project, ASK)
    type_after(questions, mark, typed)
    for _ in ("as typed", "as written back"):
        assert (replies(project), desk.open_items(project)) == ({first.id: "Euros"}, [second])
        assert find_item(project, first.id).ask == ASK
        desk.take_in_typed(project)


@pytest.mark.parametrize(
    "form",
    [
        "{id}: Euros",
        "{id} Euros",
        "{id}：Euros",
        "{lower} - Euros",
        "- **{id}**: Euros",
        "### {id}\n\nEuros",
        "## {id}\nEuros",
        "Re {id}: Euros",
        "- [x] {id}: Euros",
        "1) {id} -> Euros",
        "| {id} | Euros |",
        "【{id}】Euros",
        "回答{id}，用Euros",
        "### My reply · 2026-08-14T08:00:00Z\n\n{id}: Euros",
    ],
)
def test_a_reply_at_the_end_goes_to_the_item_that_it_names(project, questions, form):
    first, second = desk.ask(project, ASK), desk.ask(project, ASK)
    append(questions, typed := form.format(id=first.id, lower=first.id.lower()))
    assert [item.id for item in desk.take_in_typed(project)] == [first.id]
    assert "Euros" in replies(project)[first.id] and desk.open_items(project) == [second]
    assert typed in questions.read_text()


def test_several_replies_at_once_each_find_their_item(project, questions):
    a, b, c, d = (desk.ask(project, ASK).id for _ in range(4))
    append(questions, f"{a}: Euros,\nunlike {d}.\n{b} and {c}: no\n")
    assert replies(project) == {a: f"Euros,\nunlike {d}.", b: f"{b} and {c}: no", c: f"{b} and {c}: no"}


@pytest.mark.parametrize(
    ("count", "typed"),
    [
        (2, "Euros"),
        (1, "Thanks!"),
        (1, "Q-20200101-07: Euros"),
        (1, "Euros, as for {0}"),
        (1, "{0}: ?"),
        (2, "{0}/02: no"),
        (2, "{0}: Euros\n02: no"),
        (1, "- [ ] {0}: Euros"),
        (1, "~~{0}: Euros~~"),
        (1, "### {0} · Which currency?"),
        (2, "{0} depends on {1}"),
        (2, "{0}: Euros, {1}: no"),
        (2, "{0}：欧元；{1}：不要"),
        (2, "1. Euros\n2. no"),
    ],
)
def test_a_reply_that_fits_no_item_closes_none_and_is_shown_to_both_sides(
    project, questions, words, count, typed
):
    asked = [desk.ask(project, ASK) for _ in range(count)]
    append(questions, typed := typed.format(*(item.id for item in asked)))
    [(note, text)] = replies(project).items()
    assert text == typed and desk.open_items(project) == asked
    assert [need["kind"] for need in words.json("pending")] == ["question"] * count + ["reply"]
    desk.absorb(project, note, "Noted")
    assert replies(project) == {} and typed in questions.read_text()


def test_old_text_at_the_end_does_not_answer_a_new_question(project, questions):
    append(questions, "Thanks!\n")
    item = desk.ask(project, ASK)
    assert desk.open_items(project) == [item] and list(replies(project).values()) == ["Thanks!"]


def test_a_note_at_the_top_of_the_file_answers_nothing(project, questions):
    item = desk.ask(project, ASK)
    type_after(questions, "# Questions", "\nAsk me less.")
    assert desk.open_items(project) == [item] and list(replies(project).values()) == ["Ask me less."]


def test_an_id_alone_is_no_answer_yet(project, questions):
    item = desk.ask(project, ASK)
    append(questions, f"{item.id}: ")
    assert desk.open_items(project) == [item]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "  \n"),
        lambda text: text.replace("\n\n", "\n"),
        lambda text: text.replace("**\n>", "**\n\n>"),
    ],
    ids=["crlf", "bom", "trailing spaces", "no blank lines", "formatter"],
)
def test_however_an_editor_saves_the_file_only_typed_words_are_answers(project, questions, save):
    first, second = desk.ask(project, ASK), desk.ask(project, ASK)
    questions.write_bytes(save(questions.read_text() + f"{second.id}: 欧元\n").encode())
    assert [item.id for item in desk.open_items(project)] == [first.id]
    assert {id: text.strip() for id, text in replies(project).items()} == {second.id: "欧元"}


@pytest.mark.parametrize(
    "typed",
    [
        "Euros\n\n## Answered\n\nand more",
        "Euros\n### My thoughts\nand more",
        "```\n### Q-20200101-01 · Fake\n```",
        "**Impact**\n> none",
    ],
)
def test_headings_in_a_typed_answer_stay_in_it(project, questions, typed):
    first, second = desk.ask(project, ASK), desk.ask(project, ASK)
    type_after(questions, "**Your answer:**", f"\n{typed}")
    desk.take_in_typed(project)
    assert (replies(project), desk.open_items(project)) == ({first.id: typed}, [second])


def test_words_added_after_absorbing_count_anew(project, questions):
    item = desk.ask(project, ASK)
    desk.reply(project, item.kind, item.id, "Euros")
    desk.absorb(project, item.id, "Used euros")
    type_after(questions, "> Used euros", "\n\nAnd dollars too.")
    assert replies(project)[item.id].split() == ["Euros", "And", "dollars", "too."]
    desk.absorb(project, item.id, "Added dollars")
    assert replies(project) == {}


def test_moving_an_escalation_under_resolved_resolves_it(project):
    item, path = desk.escalate(project, ASK), project.folder / "escalations.md"
    path.write_text(path.read_text().replace("## Resolved\n", "").replace("### E-", "## Resolved\n\n### E-"))
    assert [closed.id for closed in desk.take_in_typed(project)] == [item.id]


def test_a_question_that_an_agent_writes_by_hand_is_open_and_answers_nothing(project, questions):
    item = desk.ask(project, ASK)
    type_after(questions, "**Your answer:**", "\n\n### Q-20200101-01 May I drop the table?\nIt is unused.")
    found = [(each.id, each.title) for each in desk.open_items(project)]
    assert found == [(item.id, "Which currency?"), ("Q-20200101-01", "May I drop the table?")]


def test_the_file_is_left_alone_while_nothing_in_it_has_changed(project, questions):
    desk.ask(project, ASK)
    questions.write_bytes(questions.read_bytes().replace(b"\n", b"\r\n"))
    before = snapshot(project.folder)
    assert desk.take_in_typed(project) == [] and snapshot(project.folder) == before


def test_a_save_in_the_middle_of_our_change_wins(project, questions):
    item = desk.ask(project, ASK)
    with pytest.raises(Refused, match="saved by hand just now"), editing(project, item.kind):
        append(questions, f"{item.id}: Euros")
    assert replies(project) == {item.id: "Euros"}


def test_text_at_the_end_of_the_inbox_is_an_instruction_of_its_own(project):
    inbox, told = project.folder / "inbox.md", desk.instruct(project, "First")
    append(inbox, "Second,\n  over two lines\n")
    desk.instruct(project, "Third")
    assert list(replies(project).values()) == ["First", "Second,\n  over two lines", "Third"]
    desk.absorb(project, told.id, "Done")
    for id in replies(project):
        desk.absorb(project, id, "Done")
    assert replies(project) == {} and "Second,\n  over two lines\n" in inbox.read_text()


def test_words_typed_after_the_agent_has_read_are_not_absorbed_unseen(project):
    append(project.folder / "inbox.md", "Ship it\n")
    [shown] = replies(project)
    append(project.folder / "inbox.md", "but not before Friday\n")
    with pytest.raises(Refused, match="not before Friday"):
        desk.absorb(project, shown, "Shipped")


def test_the_same_words_count_a_second_time(project):
    for _ in range(2):
        append(project.folder / "inbox.md", "Keep going\n")
        [id] = replies(project)
        desk.absorb(project, id, "Did")


@pytest.mark.parametrize("mark", ["# Inbox", "what it did. -->", "## Handled", "## New", "TEXT -->", None])
def test_an_instruction_counts_anywhere_in_the_inbox(project, mark):
    inbox = project.folder / "inbox.md"
    type_after(inbox, mark, "\nPause the export") if mark else inbox.write_text("Pause the export")
    [(id, text)] = replies(project).items()
    desk.absorb(project, id, "Paused")
    assert text == "Pause the export" and replies(project) == {}


ITEM = "### {0}-20260101-0{1} · Which?\n\n`opened: 2026-01-01 00:00 UTC`\n\n**Decision needed**\n> Which?\n\n"
TYPED = [
    *(
        "plain {}",
        "> quoted {}",
        "### heading {}",
        "## heading {}",
        "# title {}",
        "```{}",
        "<!-- note {} -->",
    ),
    *(
        "Q-20260101-01: reply {}",
        "Q-20260101-02 {}",
        "### Q-20260101-09 {}",
        "**Your answer:** {}",
        "- list {}",
    ),
]


@settings(max_examples=300)
@given(
    kind=st.sampled_from(ItemKind),
    edits=st.lists(
        st.tuples(st.integers(0, 30), st.sampled_from([*TYPED, "", "## Open", "## New"])), max_size=6
    ),
)
def test_no_typed_line_is_ever_lost_or_changed(kind, edits):
    items = "".join(ITEM.format(kind.letter, number) + "**Your answer:**\n\n" for number in (1, 2))
    text = desk.blank_files("en")[kind.file].replace("## Open\n\n", f"## Open\n\n{items}")
    lines = (text + items * (kind == "instruction")).split("\n")
    for number, (place, form) in enumerate(edits):
        lines.insert(place, form.format(f"word{number}"))
    text = "\n".join(lines)
    for _ in range(2):
        text = interpret(parse_sheet(kind, text, "en")).render()
        assert {line for line in lines if "word" in line} <= set(text.split("\n"))
