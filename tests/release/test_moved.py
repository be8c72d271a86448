"""Old names give the very objects that the new ones do, by each way of importing."""

import subprocess
import sys
from importlib import import_module

import pytest

from perpetuum.moved import MODULES, NAMES


def found(dotted):
    module, _, name = dotted.rpartition(".")
    return getattr(import_module(f"perpetuum.{module}"), name)


def test_every_old_name_is_its_new_one():
    assert [old for old, new in NAMES.items() if found(old) is not found(new)] == []
    for old, new in MODULES.items():
        before, after = (import_module(f"perpetuum.{name}") for name in (old, new))
        assert before is after or hasattr(before, "__path__")


@pytest.mark.parametrize(
    "program",
    [
        "from perpetuum.harness.stories import Board, load_board; assert callable(load_board)",
        "from perpetuum.harness import desk; assert desk.Kind.QUESTION and callable(desk.ask)",
        "import perpetuum.harness.board; assert perpetuum.harness.board.Board(()).runnable == []",
        "from perpetuum.harness.desk import *; assert Kind.QUESTION and callable(open_items)",
        "from perpetuum.harness.board import *; assert Board(()).runnable == []",
        "from perpetuum.run.rules import decide; assert callable(decide)",
    ],
)
def test_an_old_import_works_as_a_programs_first(program):
    subprocess.run([sys.executable, "-c", program], check=True)
