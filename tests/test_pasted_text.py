"""Text as a web page, a keyboard or a bare locale delivers it."""

import json
import os
from pathlib import Path

import pytest

from perpetuum.formats.yaml_edit import edit_yaml
from perpetuum.formats.yaml_read import load_mapping
from tests.desk.rig import new_project

FILE = Path("file.yaml")
CLEAN = "title: Export\nservice:\n  port: 80 \nnotify:\n  - json://a\nnote: |\n  a: b\nlast: 1\n"


@pytest.mark.parametrize("space", "\xa0\u2003\u202f\u3000")
def test_odd_spaces_in_the_layout_read_as_plain_ones(space):
    pasted = CLEAN.replace(" ", space).replace(f"{space * 2}a:{space}b", "  a: b")
    assert load_mapping(FILE, pasted) == load_mapping(FILE, CLEAN)
    assert load_mapping(FILE, edit_yaml(FILE, pasted, {"last": 2})) == load_mapping(FILE, CLEAN) | {"last": 2}


def test_a_value_keeps_its_odd_spaces():
    assert load_mapping(FILE, "a:\xa010\xa0kg\nb: |\n  c:\xa0d\n") == {"a": "10\xa0kg", "b": "c:\xa0d\n"}


@pytest.mark.slow
@pytest.mark.parametrize("narrow", [{"LC_ALL": "C", "PYTHONUTF8": "0"}, {"PYTHONIOENCODING": "latin-1"}])
def test_a_narrow_locale_loses_no_text(tmp_path, cli, narrow):
    new_project(tmp_path / "shop")
    options = {"env": os.environ | narrow, "errors": "replace"}
    cli("story", "create", "shop", "--title", "导出 é🙂", "--summary", "Work", **options)
    assert [
        story["title"] for story in json.loads(cli("story", "list", "shop", "--json", **options).stdout)
    ] == ["导出 é🙂"]
    assert "S-" in cli("story", "list", "shop", **options).stdout
