"""A small project with real tests, and the gates on one commit of it."""

import os
import sys

from perpetuum.git.repository import Repository
from perpetuum.work.checks.checker import Checker
from perpetuum.work.checks.proving import Prover
from perpetuum.work.checks.runner import CheckRunner
from perpetuum.work.gates import Candidate
from perpetuum.work.merging import prove
from tests.done.rig import sh, shop_with

PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q -p no:cacheprovider --assert=plain"
CALC = {
    ".gitignore": "__pycache__\n",
    "calc.py": "def add(a, b):\n    return a + b\n\n\ndef half(a):\n    return a / 2\n",
    "pyproject.toml": '[project]\nname = "calc"\n\n[tool.pytest.ini_options]\ntestpaths = ["tests"]\n',
    "tests/half.txt": "1.5\n",
    "tests/test_calc.py": (
        "import calc\n\n\ndef test_add():\n    assert calc.add(1, 2) == 3\n\n\n"
        "def test_half():\n    assert calc.half(3) == float(open('tests/half.txt').read())\n"
    ),
}
BREAK = "sed -i.bak 's/a + b/a - b/' calc.py"
GUT = "sed -i.bak 's/assert calc.add.*/pass/' tests/test_calc.py"
SAVE = "find . -name '*.bak' -delete; git add -A; git commit -qm Work"
# A runner that takes no time: each file of tests/ is one test.
RUNNER = """\
for t in tests/*; do
  echo "<testcase name='$t'>"; sh $t || { echo "<failure/>"; red=1; }; echo "</testcase>"
done > report.xml
test -z "$red"
"""
FILES = {
    ".gitignore": "report.xml\ntool\n",
    "ci.sh": RUNNER,
    "word": "hello\n",
    "tests/word": "grep -q hello word\n",
}
BYE = f"echo bye > word; echo 'grep -q bye word' > tests/word; {SAVE}"


def commit(repo, files=None, script=":"):
    for name, text in (files or {}).items():
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / name).write_text(text)
    return sh(repo, f"{script}\n{SAVE}; git rev-parse HEAD")


def green_proof(
    repo, *checks, base="HEAD^", tip="HEAD", reports=(), prepare=(), environment=os.environ, **terms
):
    """The proof of the repository's last commit, whose checks must be green."""
    checkout = Repository(repo)
    base, tip = checkout.commit_of(base), checkout.commit_of(tip)
    runner = CheckRunner(environment, reports=reports)
    checker = Checker(Prover(runner, checkout, prepare=prepare), checks, **terms)
    proof = prove(Candidate(checkout, checkout, base, tip, ((base, tip),)), checker)
    assert not proof.red, proof.red[0].output
    return proof


def lost(proof):
    return {loss.name.rpartition("::")[2]: loss.how for loss in proof.tests.losses}


def shop_for(repo, workspace="merge", check="sh ci.sh", **team):
    commit(repo, FILES)
    team = {"supervision": "lean", "max_rounds": 5, "test_report": "report.xml"} | team
    return shop_with(repo, workspace, check, **team)
