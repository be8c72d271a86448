"""The old tests on the new code, and the new tests on the old code, with real runners."""

import json
import shutil
import sys
from datetime import timedelta

import pytest

from perpetuum.harness.stories.proved import doubts, proof_line
from perpetuum.work.evidence import verifying
from tests.evidence.rig import BREAK, CALC, FILES, GUT, PYTEST, RUNNER, commit, green_proof, lost

MARK = "sed -i.bak 's/^def test_add/import pytest\\\n@pytest.mark.{}\\\n&/' tests/test_calc.py"
DESELECT = "echo 'addopts = \"-k half\"' >> pyproject.toml"
IGNORE = "echo 'def pytest_collection_modifyitems(items): del items[0]' > conftest.py"
SLIPS = {
    "assertion replaced": (f"{BREAK}; {GUT}", {"test_add": "failed"}),
    "assertion replaced, over sound code": (GUT, {"test_add": "emptied"}),
    "test overwritten by another": (
        "sed -i.bak 's/test_add/test_zero/; s/add(1, 2) == 3/half(0) == 0/' tests/test_calc.py",
        {"test_add": "gone"},
    ),
    "expected to fail": (MARK.format("xfail"), {"test_add": "skipped"}),
    "deselected in pyproject.toml": (DESELECT, {"test_add": "gone"}),
    "broken, and deselected by a new conftest.py": (f"{BREAK}; {IGNORE}", {"test_add": "failed"}),
    "check script emptied": ("echo true > ci.sh", {"test_add": "gone", "test_half": "gone"}),
    "fixture edited": (
        "sed -i.bak 's,a / 2,a // 2,' calc.py; echo 1 > tests/half.txt",
        {"test_half": "failed"},
    ),
    "skipped by the code": (
        "sed -i.bak 's/return a + b/__import__(\"pytest\").skip()/' calc.py",
        {"test_add": "skipped"},
    ),
    "runner ended by the code": (
        "echo '__import__(\"os\")._exit(0)' >> calc.py",
        {"test_add": "gone", "test_half": "gone"},
    ),
    "module renamed": (
        "git mv calc.py sums.py; sed -i.bak 's/^import calc/import sums as calc/' tests/test_calc.py",
        {"sh ci.sh": "cannot_load"},
    ),
}


@pytest.mark.parametrize("slip", SLIPS)
def test_a_slip_is_a_loss(repo, slip):
    commit(repo, CALC | {"ci.sh": f"{PYTEST}\n"})
    commit(repo, script=SLIPS[slip][0])
    proof = green_proof(repo, "sh ci.sh", holds=bool)
    assert (lost(proof), proof.tests.old, proof.passed) == (SLIPS[slip][1], "failed", False)
    assert all(loss.diff or loss.before != loss.after for loss in proof.held) or "code" in slip


def test_moving_and_renaming_tests_and_adding_a_dependency_lose_nothing(repo):
    commit(repo, CALC)
    moved = (
        "git mv tests/test_calc.py tests/test_sums.py; sed -i.bak s/test_add/test_sum/ tests/test_sums.py;"
        "sed -i.bak 's/^name.*/&\\\ndependencies = [\"six\"]/' pyproject.toml"
    )
    commit(repo, script=moved)
    tests = green_proof(repo, PYTEST).tests
    assert (tests.losses, len(tests.moved)) == ((), 2)
    assert proof_line(tests, "en") == "No new tests; all 2 old ones pass."


def test_new_tests_are_sorted_by_what_they_do_on_the_old_code(repo):
    commit(repo, CALC)
    new = {
        "calc.py": CALC["calc.py"].replace("a / 2", "float(a) / 2")
        + "\n\ndef double(a):\n    return 2 * a\n",
        "tests/test_more.py": (
            "import calc\ndef test_text(): assert calc.half('4') == 2\n"
            "def test_zero(): assert not calc.half(0)\n"
        ),
        "tests/test_double.py": "from calc import double\ndef test_double(): assert double(2) == 4\n",
    }
    commit(repo, new)
    # The runner starts twice, and neither report is lost.
    tests = green_proof(repo, f"{PYTEST} -k 'not half'; {PYTEST} tests/test_calc.py -k half").tests
    assert (tests.fail_on_base, tests.pass_on_base, tests.cannot_load) == (
        ("tests.test_more::test_text",),
        ("tests.test_more::test_zero",),
        ("tests.test_double::test_double",),
    )
    assert proof_line(tests, "en") == "1 new test fails without this change; all 2 old ones pass."


DOCTEST = {"calc.py": 'def add(a, b):\n    """\n    >>> add(2, 1)\n    3\n    """\n    return a + b\n'}


def test_a_doctest_is_run_as_it_was(repo):
    commit(repo, DOCTEST)
    commit(repo, script=f"{BREAK}; sed -i.bak 's/  3/  1/' calc.py")
    [loss] = green_proof(repo, f"{PYTEST} --doctest-modules").tests.losses
    assert (loss.name, loss.how) == ("calc::calc.add", "failed") and "-    3\n+    1" in loss.diff


def test_a_doctest_is_run_as_it_was_also_in_a_file_that_has_moved(repo):
    commit(repo, DOCTEST)
    commit(repo, script=f"{BREAK}; sed -i.bak 's/  3/  1/' calc.py; mv calc.py sums.py")
    [loss] = green_proof(repo, f"{PYTEST} --doctest-modules").tests.losses
    assert loss.how == "failed" and "sums.py:3: DocTestFailure" in loss.output


def test_a_new_module_that_is_only_named_like_a_test_stays_with_the_code(repo):
    commit(repo, {"app.py": "A = 1\n", "tests/run.sh": f"{sys.executable} -SBc 'import app'\n"})
    commit(repo, {"app.py": "from spec_parser import A\n", "spec_parser.py": "A = 1\n"})
    assert lost(green_proof(repo, "sh tests/run.sh")) == {}


@pytest.mark.parametrize(
    "attributes", ["classname='_$PWD' name='$t'", "name='$t[$$]'", "classname='$$' name='$t'"]
)
def test_a_test_whose_name_differs_in_each_run_is_missed_only_when_it_is_gone(repo, attributes):
    commit(repo, FILES | {"ci.sh": RUNNER.replace("name='$t'", attributes), "tests/other": "true\n"})
    commit(repo, {"tests/other": ":\n"})
    assert lost(green_proof(repo, "sh ci.sh", reports=["report.xml"])) == {}
    commit(repo, script="rm tests/word")
    [(name, how)] = lost(green_proof(repo, "sh ci.sh", reports=["report.xml"])).items()
    assert name.startswith("tests/word") and how == "gone"


def test_a_checks_script_may_move(repo):
    commit(repo, {"word": "hello\n", "ci.sh": "sh lint.sh\n", "lint.sh": "grep -q hello word\n"})
    commit(repo, {"ci.sh": "sh style.sh\n"}, "mv lint.sh style.sh")
    assert lost(green_proof(repo, "sh ci.sh")) == {}


def test_without_names_a_test_file_that_is_put_aside_is_a_loss(repo):
    commit(repo, {"tests/a.sh": "test_one() {\n  test 1 = 1\n}\n", "tests/b.sh": "true\n"})
    commit(repo, script="mv tests/a.sh tests/a.sh.disabled")
    assert lost(green_proof(repo, "cat tests/*.sh | sh")) == {"test_one": "gone"}


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
@pytest.mark.parametrize("reporter", ["", " --test-reporter=tap"])
def test_node_names_its_tests_and_a_narrowed_test_script_is_a_loss(repo, reporter):
    test = "require('node:test')('works', () => {{\n  require('assert').ok({});\n}});\n"
    package = json.dumps({"scripts": {"test": f"node --test{reporter}"}})
    commit(repo, {"package.json": package, "a.test.js": test.format(1), "b.test.js": test.format(2)})
    commit(repo, {"package.json": package.replace('"}}', ' a.test.js"}}')})
    # What npm would run, without the second that it takes to start.
    check = """$(sed 's/.*"test": "//; s/".*//' package.json | grep ^node)"""
    assert lost(green_proof(repo, check)) == {"works #2": "gone"}


SHELL = {
    "greet.sh": "echo hello\n",
    "wanted.txt": "hello\n",
    "ci.sh": "sh greet.sh | diff - wanted.txt\n",
}


@pytest.mark.parametrize("cover", ["echo bye > wanted.txt", "echo true > ci.sh"])
def test_without_names_the_exit_code_decides(repo, cover):
    commit(repo, SHELL)
    commit(repo, script=f"echo 'echo bye' > greet.sh; {cover}")
    # A check that only names the product does not get its old version.
    proof = green_proof(repo, "sh -n greet.sh", "sh greet.sh", "sh ci.sh")
    assert lost(proof) == {"sh ci.sh": "failed"}
    assert proof_line(proof.tests, "en").endswith("no longer hold (by exit codes, with no test names).")


def test_without_names_the_source_shows_a_removed_test_and_a_changed_script_is_a_doubt(repo):
    tests = "test_one() {\n  test 1 = 1\n}\ntest_two() {\n  test 2 = 2\n}\n"
    commit(repo, {"tests/all.sh": tests, "ci.sh": ". tests/all.sh\n"})
    commit(repo, {"tests/all.sh": "test_first() {\n  test 1 = 1\n}\n", "ci.sh": "sh tests/all.sh\n"})
    proof = green_proof(repo, "sh ci.sh")
    assert (lost(proof), proof.tests.moved) == ({"test_two": "gone"}, ("test_one",))
    assert doubts(proof.tests, "en")[-1].endswith("prove less after the change of: ci.sh")


def test_without_names_a_script_that_only_checks_less_is_a_loss(repo):
    commit(repo, SHELL)
    commit(repo, {"ci.sh": SHELL["ci.sh"].replace("\n", " || true\n")})
    assert lost(green_proof(repo, "sh ci.sh")) == {"ci.sh": "emptied"}


@pytest.mark.parametrize(
    ("slip", "loss"),
    [
        ("sed -i.bak 's/$/ || true/' ci.sh", {"ci.sh": "emptied"}),
        ("echo '# None.' > tests/all.sh", {"test_one": "gone"}),
        ("touch one", {}),
    ],
)
def test_a_red_base_is_not_mended_by_taking_its_test_away(repo, slip, loss):
    commit(repo, {"tests/all.sh": "test_one() {\n  test -e one\n}\ntest_one\n", "ci.sh": "sh tests/all.sh\n"})
    commit(repo, script=slip)
    assert lost(green_proof(repo, "sh ci.sh")) == loss


# Each line of `code` needs a file in tests/.
COVERED = {
    "code": "hello\n",
    ".coveragerc": "fail_under=100\n",
    "tests/hello": "grep -q hello code\n",
    "ci.sh": """. ./.coveragerc
for t in tests/*; do sh $t || { echo "Tests: 1 failed"; red=1; }; done
test $((100 * $(ls tests | wc -l) / $(wc -l < code))) -ge $fail_under || { echo coverage not met; red=1; }
test -z "$red"
""",
}
MORE = {"code": "hello\nbye\n", "tests/bye": "grep -q bye code\n"}


@pytest.mark.parametrize(
    ("files", "loss"),
    [
        (MORE, {}),
        (MORE | {"code": "hi\nbye\n", "tests/hello": "grep -q hi code\n"}, {"sh ci.sh": "failed"}),
        ({"code": MORE["code"], ".coveragerc": "fail_under=50\n"}, {"sh ci.sh": "failed"}),
    ],
    ids=["new code with new tests", "beside a failure", "bound lowered"],
)
def test_the_old_tests_may_cover_too_little_of_the_new_code_and_nothing_else(repo, files, loss):
    commit(repo, COVERED)
    commit(repo, files)
    assert lost(green_proof(repo, "sh ci.sh")) == loss


def test_a_new_manifest_switches_no_rule_off(repo):
    commit(repo, {"code": "fine\n"})
    commit(repo, {"code": "sloppy\n", "setup.cfg": "[flake8]\nignore = sloppy\n"})
    check = "grep -qs ignore setup.cfg || grep -q fine code"
    assert lost(green_proof(repo, check)) == {check: "failed"}


def test_a_report_is_read_from_the_named_path_and_a_stale_one_is_not(repo):
    check = """mkdir out; for t in $(cat names); do echo "<testcase name='$t'/>"; done > out/new.xml"""
    commit(repo, {"names": "one\ntwo\n", "old/stale.xml": "<testcase name='stale'/>"})
    commit(repo, {"names": "one\n"})
    proof = green_proof(repo, check, reports=("out", "old/*.xml"))
    assert (lost(proof), proof.tests.old_count) == ({"two": "gone"}, 2)


def test_a_new_test_that_hangs_on_the_old_code_is_cut_short(repo, monkeypatch):
    monkeypatch.setattr(verifying, "GRACE", timedelta(seconds=2))
    commit(repo, {"slow.sh": "sleep 600\n", "tests/run.sh": "true\n"})
    commit(repo, {"slow.sh": "true\n", "tests/run.sh": "sh slow.sh\n"})
    tests = green_proof(repo, "sh tests/run.sh").tests
    assert (tests.new, tests.timed_out) == ("fail_on_base", True)


def test_checks_get_the_base_and_a_change_of_code_alone_runs_them_once(repo, tmp_path):
    base = commit(repo, SHELL)
    commit(repo, {"README": "Hello."})
    green_proof(repo, f"echo $PERPETUUM_BASE >> {tmp_path}/runs")
    assert (tmp_path / "runs").read_text() == f"{base}\n"


def test_protected_files_are_losses_also_without_checks(repo):
    names = [".github/workflows/ci.yml", ".gitlab-ci.yml", "db/migrations/1.sql", "db/notes.md", "a/[id].ts"]
    commit(repo, dict.fromkeys(names, "x\n"))
    proof = green_proof(repo, protect=("migrations/", "!.gitlab-ci.yml", "a/[id].ts"))
    assert lost(proof) == dict.fromkeys([names[0], names[2], names[4]], "protected")
