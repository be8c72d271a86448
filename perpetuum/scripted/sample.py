"""The demo's sample project, and what the scripted model does in it."""

import shlex
import sys
from pathlib import Path

from perpetuum.git.repository import Repository
from perpetuum.scripted.roles import PROJECT, AgentTurn, RoleScript, accept, reject, report

GOAL = "Make the shop's orders easy to take to the accountant."
TITLE = "Export orders as CSV"
SUMMARY = "`python3 export.py` prints every order as CSV that a spreadsheet opens."
CHECK = "python3 -m unittest -q"
BODY = """\
# Outcome

The accountant opens the export in a spreadsheet, and sees one row for each order.

# Acceptance criteria

- The first row names the columns.
- Every order has exactly two columns, whatever its customer is called.
"""

_ORDERS = 'ORDERS = [("Ada Stores", 120), ("Lin, Wei & Co", 80)]\n'
_TEST = """\
import unittest

from export import export


class ExportTest(unittest.TestCase):
    def test_header_and_row(self):
        self.assertEqual(export([("Ada Stores", 120)]), "customer,total\\nAda Stores,120\\n")
"""
_COMMA_TEST = """
    def test_comma_in_a_name(self):
        self.assertIn('"Lin, Wei",80', export([("Lin, Wei", 80)]))
"""
_MAIN = '\n\nif __name__ == "__main__":\n    print(export(ORDERS), end="")\n'
_HASTY = """\
from orders import ORDERS


def export(orders):
    return "customer,total\\n" + "".join(f"{name},{total}\\n" for name, total in orders)
"""
_SOUND = """\
import csv
import io

from orders import ORDERS


def export(orders):
    text = io.StringIO()
    csv.writer(text, lineterminator="\\n").writerows([("customer", "total"), *orders])
    return text.getvalue()
"""
_COUNT_COLUMNS = (
    "python3 export.py | python3 -c 'import csv, sys; print(list(map(len, csv.reader(sys.stdin))))'"
)


def create_sample(folder: Path, programs: Path) -> None:
    """`programs` is first on the demo's PATH, so the sample needs no Python but ours."""
    (programs / "python3").symlink_to(Path(sys.executable).resolve())
    folder.mkdir()
    (folder / "orders.py").write_text(_ORDERS)
    (folder / ".gitignore").write_text("__pycache__/\n")
    repository = Repository(folder)
    repository.git("init", "--quiet", "--initial-branch=main")
    settings = {"user.name": "Demo", "user.email": "demo@example.invalid", "commit.gpgSign": "no"}
    for key, value in settings.items():
        repository.git("config", key, value)
    repository.git("add", ".")
    repository.git("commit", "--no-verify", "-qm", "Keep the orders")


def sample_script() -> RoleScript:
    return RoleScript(executor=_executor, validator=_validator, explorer=_explorer)


def _executor(agent: AgentTurn) -> list[str]:
    first, second = (_HASTY, _TEST, "Export orders as CSV"), (_SOUND, _TEST + _COMMA_TEST, "Quote commas")
    code, test, subject = first if agent.opening else second
    return [
        f"printf %s {shlex.quote(code + _MAIN)} > export.py; printf %s {shlex.quote(test)} > test_export.py",
        f"{CHECK} && git add export.py test_export.py && git commit -qm '{subject}'",
        report(f"Committed “{subject}”, with a test."),
    ]


def _validator(agent: AgentTurn) -> list[str]:
    if agent.turn.results and "[2, 2, 2]" in agent.turn.results[0]:
        return [_COUNT_COLUMNS, accept("The export is sound CSV: a header, and two columns in both orders.")]
    return [_COUNT_COLUMNS, reject("The comma in “Lin, Wei & Co” splits that order into three columns.")]


def _explorer(agent: AgentTurn) -> list[str]:
    story = (
        "--title 'Export one month at a time' --summary 'The accountant works by month.' --status candidate"
    )
    return [f"perpetuum story create {PROJECT} {story}", report("Added a candidate: export by month.")]
