"""The Chinese catalogue says all that the source says, and no more."""

import pytest

from perpetuum.i18n import CATALOGUE, NC_, translate
from perpetuum.i18n.__main__ import faults, source_messages, updated


def test_the_catalogue_is_up_to_date_and_translated():
    text = CATALOGUE.read_bytes()
    is_current = updated(text, source_messages(CATALOGUE.parents[1])) == text
    assert is_current, "Run: python -m perpetuum.i18n"
    assert list(faults(text)) == []


def test_an_update_adds_what_is_new_and_drops_what_is_obsolete(tmp_path):
    (tmp_path / "a.py").write_text(
        """translate(p.language(), "Kept {x}", x=f"{str(gettext('Nested'))}"), NC_("verb", "Open")"""
    )
    (tmp_path / "a.html").write_text("""{{ _("Page {n}", n=1) }}""")
    old = 'msgid "Gone"\nmsgstr "无"\n\nmsgid "Kept {x}"\nmsgstr "留 {x}"\n'
    text = updated(old.encode(), source_messages(tmp_path))
    assert text.decode().split("\n\n")[1:-1] == [
        'msgid "Kept {x}"\nmsgstr "留 {x}"',
        'msgid "Nested"\nmsgstr ""',
        'msgctxt "verb"\nmsgid "Open"\nmsgstr ""',
        'msgid "Page {n}"\nmsgstr ""',
    ]


@pytest.mark.parametrize("message", ['f"{x} files"', '"One" if x else "Two"', '"One" + x'])
def test_a_message_that_is_put_together_is_refused(tmp_path, message):
    (tmp_path / "a.py").write_text(f"translate(language, {message})")
    with pytest.raises(SystemExit, match=r"a\.py:1"):
        source_messages(tmp_path)


@pytest.mark.parametrize(
    ("entry", "fault"),
    [
        ('msgid "A {x}"\nmsgstr ""', "not translated"),
        ('#, fuzzy\nmsgid "A {x}"\nmsgstr "甲 {x}"', "fuzzy"),
        ('msgid "A {x}"\nmsgstr "甲 {y}"', "other placeholders"),
    ],
)
def test_a_bad_translation_is_named(entry, fault):
    assert list(faults(entry.encode())) == [f"{fault}: 'A {{x}}'"]


def test_a_context_chooses_the_translation_and_never_shows():
    messages = ("Deferred", NC_("finding", "Deferred"))
    assert [translate("zh", each) for each in messages] == ["排队中", "已延后"]
    assert [translate("en", each) for each in messages] == ["Deferred", "Deferred"]
