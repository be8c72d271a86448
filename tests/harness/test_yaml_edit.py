import json
from itertools import product
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from perpetuum.formats import yaml_events, yaml_read
from perpetuum.formats.yaml_edit import edit_yaml
from perpetuum.formats.yaml_read import load_mapping

PATH = Path("file.yaml")


@pytest.mark.parametrize(
    ("before", "changes", "after"),
    [
        ("", {"a": 1}, "a: 1\n"),
        ("# only", {"a": 1}, "# only\na: 1\n"),
        ("# 中文😀\nA: no  # why\nb:   010\n", {"a": True}, "# 中文😀\nA: true  # why\nb:   010\n"),
        ("a:\nb: 2\n", {"a": "x"}, "a: x\nb: 2\n"),
        ("a:  # unset\nb: 2\n", {"a": "x"}, "a: x  # unset\nb: 2\n"),
        ("a: 1  # why\nb: 2\n", {"a": None}, "# why\nb: 2\n"),
        ("a: '# no comment'\n", {"a": "x"}, "a: x\n"),
        ("a: |  # why\n  # text\n  more\nb: 2\n", {"a": "x"}, "a: x  # why\nb: 2\n"),
        ("a: 1\n", {"a": 1, "b": None}, "a: 1\n"),
        ("---\na: 1\n", {"a": 2}, "---\na: 2\n"),
        (
            "cron: # when\n- 'x' # kept\n# between\n- y # gone\n\n# next\nb: 2\n",
            {"cron": ["x", "* z"]},
            "cron: # when\n- 'x' # kept\n# between\n- '* z' # gone\n\n# next\nb: 2\n",
        ),
        ("a:\n - x # 1\n # 2\n - y\n", {"a": ["m", "y", "x"]}, "a:\n - m\n # 2\n - y\n - x # 1\n"),
        ("a:\n - x # 1\n - yy # 2\n - z\n", {"a": ["yyy", "z"]}, "a:\n # 1\n - yyy # 2\n - z\n"),
        ("a:\n- | # 1\n   x\n   y\n\n- z\n", {"a": ["x\nw", "z"]}, "a:\n- |- # 1\n   x\n   w\n\n- z\n"),
        ("a: ['x',  y] # 1\n", {"a": ["x", "p, q", "r"]}, "a: ['x',  \"p, q\", r] # 1\n"),
        ("a: ['x', y, z] # 1\n", {"a": ["x", "z"]}, "a: ['x', z] # 1\n"),
        ("a:\n  B: {m: x} # 1\n  c:\n", {"a": {"b": {"m": "y"}, "c": 1}}, "a:\n  B: {m: y} # 1\n  c: 1\n"),
        ("a:\n b:\n   m: x # 1\n", {"a": {"b": {"m": "x", "e": 1}}}, "a:\n b:\n   m: x # 1\n   e: 1\n"),
        ("a: &t [x]\nb: *t\n", {"b": ["y"]}, "a: &t [x]\nb:\n  - y\n"),
        ("a: [x,  # one\n  y]  # two\nb: 2\n", {"a": []}, "# two\na: []  # one\nb: 2\n"),
        ("# c\n{a: 1, b: [x]}  # d\n", {"a": 2}, "# c\n# d\na: 2\nb:\n  - x\n"),
        ("a: &t x  # why\nb: *t\n", {"a": "y"}, "# why\na: y\nb: x\n"),
        ("a: &t x\nb: *t\n", {"b": "y"}, "a: &t x\nb: y\n"),
        ("  a: 1  # why\n  b: 2\n", {"c": 3}, "# why\na: 1\nb: 2\nc: 3\n"),
    ],
)
def test_an_edit_keeps_comments_and_every_other_key(before, changes, after):
    assert edit_yaml(PATH, before, changes) == after


def test_json_stays_json():
    edited = edit_yaml(PATH, '{\n\t"a": 1.50, "名": {"b": null}}', {"paused": True})
    assert json.loads(edited) == {"a": 1.5, "名": {"b": None}, "paused": True}


def test_json_with_an_escaped_emoji_is_read():
    assert load_mapping(PATH, json.dumps({"name": "店 😀"})) == {"name": "店 😀"}


def test_anchors_and_merge_keys_within_the_limit_are_read():
    assert load_mapping(PATH, "a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}")["b"] == {"x": 1, "y": 3}


TRICKY = st.text() | st.text("-:#'\"\\ \n\t[]{},&*!|>%@`~.01eno\x85\u2028\ufeff")


@given(old=TRICKY, new=TRICKY | st.lists(TRICKY, max_size=3))
@pytest.mark.slow
def test_any_text_stays_text_for_us_and_for_plain_pyyaml(old, new):
    text = edit_yaml(PATH, "# top\na: x  # why\nb:   2  # kept\n", {"a": old})
    text = edit_yaml(PATH, text, {"a": new})
    assert load_mapping(PATH, text) == yaml.safe_load(text) == {"a": new, "b": 2}
    assert text.endswith("b:   2  # kept\n")
    assert "# why" in text
    assert "\n---" not in text


@given(old=st.lists(TRICKY, max_size=4), new=st.lists(TRICKY | st.just("x"), max_size=4))
@pytest.mark.slow
def test_an_edit_inside_a_list_reads_back_and_loses_no_comment(old, new):
    text = "a:\n  # above\n  - x  # beside\nb: [x]  # flow\n"
    for items in (["x", *old], new):
        text = edit_yaml(PATH, text, {"a": items, "b": items})
        assert load_mapping(PATH, text) == yaml.safe_load(text) == {"a": items, "b": items}
    assert all(comment in text for comment in ("# above", "# beside", "# flow"))


def test_the_quick_reader_agrees_with_the_full_one_wherever_it_answers():
    values = [
        "",
        " a b",
        " 12",
        " 1.10",
        " null",
        " true",
        " []",
        " ''",
        " 'a: #b'",
        " 'it''s'",
        " a ",
        " a, [b]",
    ]
    values += [" a #b", " a: b", " 中文", " a\u3000", " a\u2028b", " *a", "x", " - a"]
    lines = [start + value for start in ("a:", "b:", "-", "  -") for value in values]
    answered = 0
    for chosen in product(["a:", "c: null", "c: d"], lines, lines):
        text = "\n".join(chosen) + "\n"
        quick = yaml_read._simple_mapping(text)
        if quick is not None:
            answered += 1
            assert quick == yaml_events._Reader(text, yaml_read._plain).document(), text
    assert answered > 1000
