"""Two edits of one text or list: both are kept, and only a true overlap is asked about."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perpetuum.commands.edits import Edit, Keep, Overlapping
from perpetuum.formats.merge import Clash, merge_list, merge_text
from perpetuum.web.edit_forms import labels_line
from perpetuum.web.views.stories import StoryForm


def pieces(base, theirs, ours):
    return merge_text(*(text.replace(" ", "\n") for text in (base, theirs, ours)))


@pytest.mark.parametrize(
    ("base", "theirs", "ours", "merged"),
    [
        ("a b c", "a b c evidence", "a new b c", "a new b c evidence"),
        ("a b", "A b", "a B", "A B"),
        ("a b", "a", "a b c", "a c"),
        ("a", "a theirs", "a ours", "a ours theirs"),
        ("a", "a #Evidence proof", "a criterion", "a criterion #Evidence proof"),
        ("a", "a criterion", "a #Notes mine", "a criterion #Notes mine"),
        ("a", "a b", "a b c", "a b c"),
        ("a b c", "a X c d", "a X c", "a X c d"),
        ("", "theirs", "ours", "ours theirs"),
    ],
)
def test_changes_in_different_places_are_both_kept(base, theirs, ours, merged):
    assert "".join(pieces(base, theirs, ours)).split() == merged.split()


def test_only_the_stretch_that_both_changed_clashes():
    found = [piece for piece in pieces("a b c d e", "a T c d E", "a O c D e") if piece]
    assert found[1] == Clash("T\n", "O\n") and "".join(found[2:]) == "c\nD\nE\n"
    assert Clash("b\nnew\nc\n", "") in pieces("a b c d", "a b new c d", "a d")


def edited(tag):
    moves = st.lists(st.sampled_from(["keep", "keep", "drop", "change", "add"]), min_size=6, max_size=6)
    made = {"keep": "{0}", "drop": "", "change": "{1}{0}", "add": "{0} {1}{0}"}
    return moves.map(lambda each: " ".join(made[move].format(n, tag) for n, move in enumerate(each)).split())


@given(edited("t"), edited("o"))
def test_no_new_line_is_lost_or_doubled_and_none_that_both_kept_goes(theirs, ours):
    found = pieces("0 1 2 3 4 5", " ".join(theirs), " ".join(ours))
    lines = "".join(each if isinstance(each, str) else each.theirs + each.ours for each in found).split()
    assert all(lines.count(line) == 1 for line in theirs + ours if not line.isdigit())
    assert {*theirs} & {*ours} <= {*lines}


def test_lists_keep_what_either_added_and_lose_what_either_removed():
    assert merge_list("abc", "abcd", "cae") == list("caed")
    assert merge_list("ab", "ax", "ay") is None and merge_list("ab", "ax", "axy") == list("axy")


def test_a_choice_holds_only_for_the_words_that_were_shown():
    def saved_over(theirs, **choices):
        return Edit({"body": "mine"}, {"body": "old"}, choices).onto({"body": theirs})["body"]

    with pytest.raises(Overlapping) as asked:
        saved_over("theirs")
    [overlap] = asked.value.overlaps
    assert [saved_over("theirs", **{overlap.id: keep}) for keep in Keep] == [
        "mine\n",
        "theirs\n",
        "theirs\nmine\n",
    ]
    with pytest.raises(Overlapping):
        saved_over("newer still", **{overlap.id: Keep.MINE})


@given(st.lists(st.text('ab ,，、"').map(str.strip).filter(bool)))
def test_labels_come_back_from_their_field_as_they_went_in(labels):
    assert StoryForm(labels=labels_line(labels)).story_edit().values["labels"] == tuple(labels)
