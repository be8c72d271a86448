"""What a project's files suggest, and what `project add` makes of that by trying."""

import json
import os
import shutil
import sys
from dataclasses import replace

import pytest

from perpetuum.cli import run
from perpetuum.commands.setup.fitting import Fitter
from perpetuum.commands.setup.proposal import proposed_team, toolchains
from perpetuum.git.repository import Repository
from perpetuum.harness.schedule import read_schedule
from perpetuum.sandbox.dirs import current_dirs
from tests.support import git

UNITTEST = "import unittest\n\nclass T(unittest.TestCase):\n    def test_it(self):\n        assert {}\n"
PYTEST = "def test_it():\n    pass\n"
PACKAGE = json.dumps({"scripts": {"test": "vitest run", "build": "x"}, "devDependencies": {"vitest": "3"}})
VENV = "python3 -m venv .venv && .venv/bin/pip install -q"
NPM, NO_TEST = "npm install --no-package-lock", 'echo "Error: no test specified" && exit 1'


def package(scripts, *needs):
    return {"package.json": json.dumps({"scripts": scripts, "devDependencies": dict.fromkeys(needs, "1")})}


def commit(repo, files):
    for name, text in files.items():
        (repo / name).parent.mkdir(exist_ok=True)
        (repo / name).write_text(text)
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "More")


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        (
            {"uv.lock": 'name = "pytest"', "requirements.txt": "", "tests/test_a.py": PYTEST},
            ["uv sync --frozen", "uv run --frozen python -m pytest -q"],
        ),
        (
            {"requirements.txt": "six", "test_a.py": PYTEST},
            [f"{VENV} -r requirements.txt pytest", ".venv/bin/python -m pytest -q"],
        ),
        (
            {"pyproject.toml": '[project.optional-dependencies]\ndev = ["pytest"]', "test_a.py": PYTEST},
            [f"{VENV} -e '.[dev]'", ".venv/bin/python -m pytest -q"],
        ),
        ({"tests/test_a.py": UNITTEST}, ["python3 -m unittest discover -s tests"]),
        ({"package.json": PACKAGE, "package-lock.json": ""}, ["npm ci", "npm test"]),
        ({"package.json": PACKAGE, "pnpm-lock.yaml": ""}, ["pnpm install --frozen-lockfile", "pnpm test"]),
        ({"package.json": PACKAGE}, ["npm install --no-package-lock", "npm test"]),
        (package({"test": NO_TEST, "build": "x", "lint": "x"}), ["npm run lint", "npm run build"]),
        (package({}, "@playwright/test"), [NPM, "npx --no -- playwright test"]),
        (package({}, "typescript") | {"tsconfig.json": ""}, [NPM, "npx --no -- tsc --noEmit"]),
        (package({"typecheck": "x"}, "typescript") | {"tsconfig.json": ""}, [NPM, "npm run typecheck"]),
        (package({"test": "x"}) | {"bun.lock": ""}, ["bun install --frozen-lockfile", "bun run test"]),
        (
            {"uv.lock": "", "pyproject.toml": "[tool.ruff.lint]", "mypy.ini": "", "shop.py": ""},
            [
                "uv sync --frozen",
                "uv run --frozen python -m ruff check .",
                "uv run --frozen python -m mypy .",
                "uv run --frozen python -m compileall -q -x '/[.]|node_modules' .",
            ],
        ),
        ({"requirements.txt": "mkdocs"}, [f"{VENV} -r requirements.txt"]),
        ({"package.json": "[1", "pyproject.toml": "[["}, []),
        ({"Cargo.toml": "", "Cargo.lock": ""}, ["cargo test --locked"]),
        ({"go.mod": ""}, ["go test ./...", "go vet ./..."]),
        ({"pom.xml": ""}, ["mvn -B test"]),
        ({"Makefile": "test := 1\ncheck:\n\ttrue\n"}, ["make check"]),
    ],
)
def test_the_tracked_files_suggest_the_commands(repo, files, commands):
    commit(repo, files)
    assert [
        line for each in toolchains(Repository(repo)) for line in (*each.prepare, *each.checks)
    ] == commands


@pytest.mark.parametrize(
    ("file", "none", "some"),
    [
        (
            "Cargo.toml",
            "test result: ok. 0 passed; 0 failed",
            "ok. 10 passed; 0 failed\nok. 0 passed; 0 failed",
        ),
        ("go.mod", "?   \tshop\t[no test files]", "?   \tshop/a\t[no test files]\nok  \tshop\t0.002s"),
        ("pom.xml", "[INFO] No tests to run.\n[INFO] BUILD SUCCESS", "[INFO] Tests run: 2, Failures: 0"),
        ("package-lock.json", "# tests 0\n# pass 0", "# tests 10\n# pass 10"),
    ],
)
def test_a_green_check_that_ran_no_test_is_noticed(repo, file, none, some):
    commit(repo, {file: ""})
    [toolchain] = toolchains(Repository(repo))
    assert toolchain.found_no_tests(none) and not toolchain.found_no_tests(some)


def test_set_up_proposes_only_what_is_installed(repo, programs, tmp_path):
    (programs / "npm").symlink_to("/usr/bin/false")
    assert proposed_team(Repository(tmp_path / "user"), str(programs)) == {}
    commit(repo, {"uv.lock": "", "package-lock.json": "", ".env": "", ".gitignore": ".env"})
    assert proposed_team(Repository(repo), str(programs)) == {"prepare": ["npm ci"], "copy": [".env"]}


@pytest.fixture
def added(repo, home, programs, capsys):
    """Adds the repository without a sandbox, on a PATH with Python and make, and returns what was printed."""
    (programs / "claude").symlink_to("/usr/bin/false")
    (programs / "python3").symlink_to(os.path.realpath(sys.executable))
    (programs / "make").symlink_to(shutil.which("make", path=os.defpath) or pytest.skip("needs make"))

    def added(*words):
        assert run(["project", "add", str(repo), "--cron", "@daily", "--permissions", "guarded", *words]) == 0
        return capsys.readouterr().out

    return added


def test_add_records_a_green_check_a_budget_and_the_target_and_says_so(repo, home, added):
    commit(repo, {"test_a.py": UNITTEST.format(True), "go.mod": "", "Makefile": "test:\n\t@exit 0\n"})
    git(repo, "switch", "-qc", "develop")
    said, project = added(), home.project("shop")
    team = project.team()
    assert (team.checks, team.workspace, team.target) == (("python3 -m unittest",), "merge", "develop")
    assert read_schedule(project).max_tokens_per_day == 2_000_000
    for words in ("Checks: python3 -m unittest", "Target: develop", "2.0M tokens", "`go` is not on the PATH"):
        assert words in said
    assert "perpetuum project upgrade shop" in said and said.splitlines()[-1] == "shop"
    assert not git(repo, "status", "--short", "--ignored")


@pytest.mark.parametrize(
    ("files", "why"),
    [
        ({"test_a.py": UNITTEST.format(False)}, "`python3 -m unittest` failed (exit 1)"),
        ({"Makefile": "test:\n"}, "`make test` found no tests"),
    ],
)
def test_a_proposed_check_that_is_red_or_finds_no_test_is_named_and_left_out(repo, home, added, files, why):
    commit(repo, files)
    said = added()
    assert f"Left out: {why}" in said and "With no checks" in said
    assert home.project("shop").team().checks == ()


@pytest.mark.parametrize(
    ("printed", "more", "checks", "warns"),
    [
        ("ok shop", {"Makefile": "test:\n\t@exit 0\n"}, (), False),
        ("? shop [no test files]", {}, (), True),
        ("? shop [no test files]", {"Makefile": "test:\n\t@exit 0\n"}, ("make test",), False),
    ],
)
def test_a_compiler_is_a_check_without_tests(repo, home, added, programs, printed, more, checks, warns):
    (programs / "go").write_text(f"#!/bin/sh\necho '{printed}'\n")
    (programs / "go").chmod(0o755)
    commit(repo, {"go.mod": ""} | more)
    assert ("No check has run a test" in added()) == warns
    assert home.project("shop").team().checks == ("go test ./...", "go vet ./...", *checks)


def test_earlier_downloads_hide_no_host_and_the_agents_keep_theirs(repo, home, added):
    commit(repo, {"test_a.py": UNITTEST.format(True)})
    added("--no-try")
    dirs = current_dirs(project := home.project("shop"))
    agents, checks = dirs.cache, replace(dirs, for_checks=True).cache
    for cache in (agents, checks):
        (cache / "module").mkdir(parents=True)
        (cache / "module/link").symlink_to(agents)
        (cache / "module").chmod(0o555)
    Fitter(project, os.environ, print).propose(project.team())
    assert not checks.exists() and (agents / "module").stat().st_mode & 0o777 == 0o555


def test_a_check_that_was_given_stays_although_it_is_red(repo, home, added):
    commit(repo, {"test_a.py": UNITTEST.format(True)})
    assert "`exit 3` failed (exit 3) in a fresh checkout" in added("--check", "exit 3")
    assert home.project("shop").team().checks == ("exit 3",)


@pytest.mark.parametrize("words", [("--no-try",), ("--check", "")])
def test_nothing_is_proposed_to_one_who_wants_nothing(repo, home, added, words):
    commit(repo, {"test_a.py": UNITTEST.format(True)})
    assert "Trying" not in added(*words) and home.project("shop").team().checks == ()


def test_checks_are_proposed_again_once_they_are_mended(repo, home, added, cli):
    commit(repo, {"test_a.py": UNITTEST.format(False)})
    assert "perpetuum project upgrade shop --propose" in added()
    commit(repo, {"test_a.py": UNITTEST.format(True)})
    assert "checks: python3 -m unittest" in cli("project", "upgrade", "shop", "--propose", status=1).stdout
    assert home.project("shop").team().checks == ("python3 -m unittest",)
    assert "has checks" in cli.refused("project", "upgrade", "shop", "--propose")


def test_the_target_of_pull_requests_is_the_forges_base(repo, home, added):
    added("--workspace", "pr", "--target", "main")
    team = home.project("shop").team()
    assert (team.target, team.forge.base) == (None, "main")
