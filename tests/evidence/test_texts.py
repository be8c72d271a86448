"""The parts of the test gates that only read text."""

import json
from pathlib import Path

import pytest

from perpetuum.harness.desk.approval import is_approval
from perpetuum.work.checks import result
from perpetuum.work.checks.junit import read_junit
from perpetuum.work.checks.own_files import FileKind, file_kind, own_scripts
from perpetuum.work.evidence.comparing import Comparison, sort_new_tests
from perpetuum.work.evidence.declared import Sources, declared_tests
from perpetuum.work.evidence.emptied import is_emptied, is_script_emptied
from perpetuum.work.evidence.grafts import loses_examples, with_settings_of, with_tests_of
from perpetuum.work.evidence.protected import protected_files

FORGE = "ann replied on https://forge.example/1. Quoted:\n\n> "


def test_only_a_plain_yes_approves():
    yes = [
        "yes",
        "Approve the change.",
        "OK, go ahead!",
        "Looks good to me. Ship it.",
        "Yes, the new test is right",
        "批准这项改动。",
        "好的，同意",
        f"{FORGE}Q-20270102-01: LGTM",
    ]
    no = [
        "",
        "no",
        "Yes, but keep it",
        "not approved",
        "OK as it was",
        "Yes, the test is right",
        "is this intended?",
        "不同意",
        "the test",
        f"{FORGE}No",
    ]
    assert [text for text in (*yes, *no) if is_approval(text)] == yes


def test_a_damaged_or_swelling_report_names_no_test():
    swelling = b'<!DOCTYPE a [<!ENTITY e "x">]><testsuite><testcase name="&e;"/></testsuite>'
    sound = (
        b'<?xml version="1.0"?><testsuite><testcase classname="a" name="b"><skipped/></testcase></testsuite>'
    )
    found = read_junit([swelling, b"<testsuite><testcase name='cut'/>", sound])
    assert {name: outcome.state for name, outcome in found.items()} == {"a::b": "skipped"}


def test_files_are_sorted_by_their_paths():
    kinds = {
        FileKind.TEST: "tests/a.py a_test.go src/a.test.ts __snapshots__/a.snap FooTest.java testdata/go.mod",
        FileKind.CHECK: "tests/conftest.py pytest.ini jest.config.js",
        FileKind.MANIFEST: "tests/requirements.txt package.json uv.lock Makefile pom.xml",
        FileKind.CODE: "src/spec.py latest.go src/expected.rs contest/a.py",
    }
    assert all(file_kind(name) is kind for kind, names in kinds.items() for name in names.split())


def test_a_checks_own_scripts_are_followed_and_the_product_is_not():
    files = {"Makefile": "test:\n\t./ci/all.sh", "ci/all.sh": "python lint.py checker.py; sh app.sh"}
    assert own_scripts(["make test"], lambda name: files.get(name, "x")) == ["ci/all.sh", "lint.py"]
    assert own_scripts(["make"], {"GNUmakefile": "all:\n\t./check.sh", "check.sh": "x"}.get) == ["check.sh"]


@pytest.mark.parametrize(
    ("file", "source", "reported"),
    [
        (
            "a.py",
            "@mark.parametrize(\n    'a', [1]\n)\ndef test_a(a):\n    b = '''\nx\n'''",
            "t.a::test_a[1]",
        ),
        ("a_test.go", "func TestA(t *testing.T) {\n\tif x {\n\t}\n}", "pkg::TestA/sub"),
        ("a.rs", "    #[test]\n    fn adds() {\n        assert!(true);\n    }", "calc::tests::adds"),
        ("A.java", "  @Test\n  public void adds() throws E {\n    a();\n  }", "a.ATest::adds()"),
        ("a.js", "  it('adds \\'a\\'', async () => {\n    a();\n  });", "sums adds 'a'"),
    ],
)
def test_a_reported_test_is_found_in_its_source(file, source, reported):
    assert Sources({file: f"\n{source}\n\nother = 1\n"}).find(reported).source == source


def test_a_renamed_test_is_the_same_and_a_weakened_one_is_not():
    old, renamed, weakened = declared_tests(
        "a.py",
        "def test_a():\n    x = f('a')\n    assert x\n"
        'class T:\n    def test_b(self):\n        x = f(\n            "a"\n        )\n        assert x\n'
        "    def test_c(self):\n        x = f('a')\n",
    )
    assert old.is_kept_in(renamed) and not old.is_kept_in(weakened)


PY = 'def test_a(tmp):\n    """Adds."""\n    x = f()\n    assert x == 1\n'
JS = "it('a', async () => {\n  const x = f();\n  expect(x).toBe(1);\n});\n"
GO = 'func TestA(t *testing.T) {\n\tif f() != 1 {\n\t\tt.Errorf("no")\n\t}\n}\n'
GO_SHORT = GO.replace("\tif", "\tif testing.Short() {\n\t\tt.Skip()\n\t}\n\tif")
RUST = "#[test]\nfn a() {\n    assert!(f().iter().skip(1).all(g));\n}\n"
EDITS = {
    "gutted, with its fixture": ("a.py", PY, "def test_a():\n    pass\n", "emptied"),
    "gutted to one line": ("a.js", JS, "it('a', () => {});\n", "emptied"),
    "renamed, and left early": (
        "a.py",
        PY,
        PY.replace("_a", "_b").replace("  x =", "  return\n    x ="),
        "emptied",
    ),
    "put in a string": (
        "a.py",
        PY,
        PY.replace("    assert x == 1", "    '''\n    assert x == 1\n    '''"),
        "emptied",
    ),
    "assertion in a comment": (
        "a.js",
        JS,
        JS.replace("expect(x).toBe(1);", "/*\n  expect(x).toBe(1);\n  */"),
        "emptied",
    ),
    "test in a comment": ("a.js", JS, f"/*\n{JS}*/\n", "gone"),
    "only logs": ("a.go", GO, GO.replace("Errorf", "Logf"), "emptied"),
    "deleted, with a skip of items": ("a.rs", RUST, "", "gone"),
    "deleted, with a skip on a condition": ("a.go", GO_SHORT, "", "gone"),
    "skipped for good": ("a.go", GO_SHORT, GO.replace("\tif", "\tt.Skip()\n\tif"), "skipped"),
    "skipped on a condition": ("a.go", GO, GO_SHORT, "skipped"),
    "skipped by name": ("a.js", JS, JS.replace("it(", "it.skip("), "skipped"),
    "beside a focused one": ("a.js", JS, JS + JS.replace("it('a", "it.only('b"), "skipped"),
    "no longer skipped": ("a.go", GO_SHORT, GO, ""),
    "deleted, and skipped before": ("a.js", JS.replace("it(", "xit("), "", ""),
    "renamed, with its docstring": ("a.py", PY, PY.replace("_a", "_b").replace("Adds", "Sums"), ""),
    "gains a skip of items": ("a.js", JS, JS.replace("f()", "f().skip(n)"), ""),
    "beside a fitted model": ("a.py", PY, PY + "def test_b():\n    assert model.fit(rows.only('a'))\n", ""),
    "after a glob": ("a.js", JS, f"const all = `\n/*.js\n`;\n{JS}/* The end. */\n", ""),
}


@pytest.mark.parametrize("edit", EDITS)
def test_the_source_alone_tells_a_weakened_test_from_an_honest_edit(edit):
    file, old, new, how = EDITS[edit]
    found = Comparison(Sources({file: old}), Sources({file: new}))
    found.add_unnamed([])
    assert [loss.how for loss in found.losses.values()] == [how] * bool(how)


def test_rust_code_gets_the_other_versions_test_modules():
    def file(code, tests):
        return f"fn a() {{ {code} }}\n\n#[cfg(test)]\nmod tests {{\n  fn t() {{\n    {tests}\n  }}\n}}\n"

    assert with_tests_of("a.rs", file("new", "new"), file("old", "old")) == file("new", "old")
    assert "mod more" not in with_tests_of("a.rs", "#[cfg(test)]\nmod more;\nfn a() {}\n", "")
    assert loses_examples("/// ```\n/// assert!(a());\n/// ```\n", "/// ```\n/// a();\n/// ```\n")


def test_a_manifest_keeps_its_dependencies_and_gets_the_other_versions_checks():
    def package(unit, **more):
        return json.dumps({"scripts": {"test": "npm run unit", "unit": unit}, **more})

    new = package("true", dependencies={"a": "1"}, jest={"testMatch": []})
    grafted = with_settings_of("package.json", new, package("jest"), ["npm test"])
    assert json.loads(grafted) == json.loads(package("jest", dependencies={"a": "1"}))
    toml = '[project]\ndependencies = ["a"]\n[tool.mypy]\nignore_errors = true\n[tool.b]\nc = 1\n'
    assert (
        with_settings_of("pyproject.toml", toml, "", [])
        == '[project]\ndependencies = ["a"]\n\n[tool.b]\nc = 1\n'
    )
    make = "app: {}\n\tcc *.c\ntest: app\n\t{}\n"
    grafted = with_settings_of("Makefile", make.format("b.c", "true"), make.format("", "./t"), ["make test"])
    assert grafted == make.format("b.c", "./t")


def test_a_test_that_only_checks_less_is_told_from_one_that_was_reworked():
    old = "a = f()\nassert a == 1\nassert g(a)"
    less = [
        "pass",
        "a = f()\nassert True",
        f"return\n{old}",
        f"{old} or True",
        f"try:\n{old}\nexcept E:\npass",
    ]
    less += [old.replace("assert g", "# assert g")]
    reworked = [f"{old}\nassert h()", "check(f())", old.replace("== 1", "== ONE"), f"# Why.\n{old}\nreturn"]
    assert [new for new in (*less, *reworked) if is_emptied(old, new, [])] == less
    assert not is_emptied(old, "a = f()\nassert a == 1", ["a = f()\nassert g(a)"])


def test_a_script_that_only_checks_less_is_told_from_one_that_was_reworked():
    def emptied(script):
        old, new = (
            json.dumps({"scripts": {"test": each}}) for each in ("echo Go && eslint . && jest", script)
        )
        return is_script_emptied("package.json", old, new, [])

    less = ["jest", "exit 0", "eslint . && jest || true", "exit 0; eslint . && jest"]
    assert [each for each in (*less, "eslint . && jest", "eslint . && jest --ci") if emptied(each)] == less


def test_new_tests_cannot_load_if_a_failed_build_is_reported_in_their_place():
    def check(status, **tests):
        return result.Check("go", status, "", 0, tests={n: result.TestOutcome(s) for n, s in tests.items()})

    base, own = check(0, old="passed"), check(0, old="passed", new="passed")
    assert sort_new_tests(base, check(1, TestMain="failed"), own, ())["cannot_load"] == ["new"]
    assert sort_new_tests(base, check(1, old="failed"), own, ())["cannot_load"] == []


@pytest.mark.parametrize(
    ("patterns", "protected"),
    [
        (["db"], "db/1.sql db/old/2.sql app/db/3.sql lib/db/4.sql"),
        (["/db/"], "db/1.sql db/old/2.sql app/db/3.sql"),
        (["./db/*.sql"], "db/1.sql app/db/3.sql"),
        (["db/*", "!old/"], "db/1.sql app/db/3.sql"),
        (["db/**/[^1].sql"], "db/old/2.sql app/db/3.sql"),
        (["lib/**.sql"], "lib/db/4.sql"),
        (["[id].*", "[z-a", "d"], "web/[id].ts"),
    ],
)
def test_protected_files_are_named_as_in_gitignore_from_the_top_or_the_projects_folder(patterns, protected):
    names = ["db/1.sql", "db/old/2.sql", "app/db/3.sql", "lib/db/4.sql", "web/[id].ts", "dbx"]
    assert protected_files(names, patterns, Path("app")) == protected.split()


def test_the_folder_in_which_a_check_ran_is_no_part_of_a_name():
    report = b"<testcase classname='_/test' name='a'></testcase><testcase name='/test/b /tests'/>"
    assert [*read_junit([report], ["/test"])] == ["_::a", "b /tests"]
