"""The checks, `prepare` and `copy` that a project's files suggest, before anything has been tried."""

import json
import re
import shlex
import shutil
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from perpetuum.errors import Unreadable
from perpetuum.files import MIB, read_text
from perpetuum.git.checkouts import ignored_matches
from perpetuum.git.repository import Repository
from perpetuum.sandbox.checkouts import repository_of

# The first lock file that git tracks decides. Its command begins with the program that it needs.
_PYTHON_LOCKS = {
    "uv.lock": "uv sync --frozen",
    "poetry.lock": "poetry install",
    "pdm.lock": "pdm sync",
    "pixi.lock": "pixi install --frozen",
    "Pipfile.lock": "pipenv sync --dev",
}
_NODE_LOCKS = {
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
    "bun.lock": "bun install --frozen-lockfile",
    "bun.lockb": "bun install --frozen-lockfile",
    ".yarnrc.yml": "yarn install --immutable",
    "yarn.lock": "yarn install --frozen-lockfile",
    "package-lock.json": "npm ci",
    "npm-shrinkwrap.json": "npm ci",
}
_REQUIREMENTS = ("requirements.txt", "requirements-dev.txt", "requirements-test.txt")
_PYTHON_LINTERS = {"ruff": "ruff check .", "mypy": "mypy ."}
_NODE_RUNNERS = {"npm": "npx --no --", "pnpm": "pnpm exec", "yarn": "yarn", "bun": "bun run"}
_PYTHON_TEST = re.compile(r"test_.*\.py|.*_test\.py")
_NO_TESTS = re.compile(
    r"^Ran 0 tests|no tests ran|^(#|ℹ) tests 0$|^No tests? (files )?found|^ *0 passing|Nothing to be done",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Toolchain:
    """What one of a project's build tools would be given to do."""

    file: str  # the one that suggests it
    program: str
    prepare: tuple[str, ...] = ()
    test: str = ""
    lint: tuple[str, ...] = ()  # checks that run no test
    # For a compiled language: a pattern that `test` prints only if there was one. With none, it still builds.
    ran: str = ""
    fallback: bool = False  # it is likely to call the others, so it counts only where they run no test

    @property
    def checks(self) -> tuple[str, ...]:
        return (self.test, *self.lint) if self.test else self.lint

    def found_no_tests(self, output: str) -> bool:
        return not re.search(self.ran, output, re.MULTILINE) if self.ran else bool(_NO_TESTS.search(output))

    def is_installed(self, path: str) -> bool:
        return bool(shutil.which(self.program, path=path))


@dataclass(frozen=True)
class _Files:
    """The files that git tracks in the project's folder. A fresh checkout has no others."""

    folder: Path
    names: frozenset[str]

    def text(self, name: str) -> str:
        with suppress(OSError, Unreadable):  # It then suggests nothing.
            return read_text(self.folder / name, limit=16 * MIB) if name in self.names else ""
        return ""


def in_git(here: Repository) -> bool:
    """Say so without git itself, which a project outside it does not need."""
    return bool(repository_of(here.path)[1])


def toolchains(here: Repository) -> list[Toolchain]:
    """Return those of the project in that folder, installed or not. Outside git there are none."""
    if not in_git(here) or not here.head():
        return []
    files = _Files(here.path, frozenset(here.git("ls-files", "-z").split("\0")))
    return [*_python(files), *_node(files), *_others(files)]


def proposed_team(here: Repository, path: str) -> dict[str, list[str]]:
    """Return `prepare` and `copy` for team.md, with only the programs on that PATH."""
    prepare = [command for each in toolchains(here) if each.is_installed(path) for command in each.prepare]
    ignored = map(str, ignored_matches(here, ".env")) if in_git(here) else ()
    copy = [name for name in ignored if (here / name).is_file()]  # A folder is a virtualenv.
    return {key: value for key, value in {"prepare": prepare, "copy": copy}.items() if value}


def _python(files: _Files) -> Iterator[Toolchain]:
    tests = sorted(name for name in files.names if _PYTHON_TEST.fullmatch(PurePosixPath(name).name))
    lists = [name for name in _REQUIREMENTS if name in files.names]
    lock = next((name for name in _PYTHON_LOCKS if name in files.names), "")
    declared = "pytest" in "".join(map(files.text, (lock, "pyproject.toml", "setup.cfg", *lists)))
    pytest = declared or not all("unittest" in files.text(name) for name in tests[:20])
    runner = "pytest -q" if pytest else _unittest(files, tests)
    is_package, extra = _package(files)

    def checks(python: str) -> tuple[str, tuple[str, ...]]:
        if tests:
            return f"{python} -m {runner}", ()
        return "", tuple(f"{python} -m {linter}" for linter in _python_linters(files))

    if lock:
        install = _PYTHON_LOCKS[lock]
        program = install.split()[0]
        install += f" --extra {shlex.quote(extra)}" if extra and program == "uv" else ""
        options = " --frozen" + " --with pytest" * (pytest and not declared) if program == "uv" else ""
        inside = "PIPENV_VENV_IN_PROJECT=1 " * (program == "pipenv")
        yield Toolchain(lock, program, (inside + install,), *checks(f"{program} run{options} python"))
    elif lists or is_package or (tests and pytest):
        words = [word for name in lists for word in ("-r", name)]
        words += ["-e", f".[{extra}]" if extra else "."] if is_package else []
        words += ["pytest"] if tests and pytest and not (extra or (declared and lists)) else []
        install = f"python3 -m venv .venv && .venv/bin/pip install -q {shlex.join(words)}"
        file = lists[0] if lists else "pyproject.toml" if is_package else tests[0]
        yield Toolchain(file, "python3", (install,), *checks(".venv/bin/python"))
    elif tests:
        yield Toolchain(tests[0], "python3", (), *checks("python3"))


def _python_linters(files: _Files) -> list[str]:
    """Return those that the project has settings for, and a check of the syntax, which needs no package."""
    if not any(name.endswith(".py") for name in files.names):
        return []
    about = files.text("pyproject.toml")
    own = [
        command
        for tool, command in _PYTHON_LINTERS.items()
        if f"[tool.{tool}" in about or files.names & {f"{tool}.toml", f".{tool}.toml", f"{tool}.ini"}
    ]
    return [*own, "compileall -q -x '/[.]|node_modules' ."]


def _unittest(files: _Files, tests: list[str]) -> str:
    """Discovery enters no folder that is not a package, unless it starts there."""
    folder = PurePosixPath(tests[0] if tests else "").parent
    hidden = folder.parts and f"{folder}/__init__.py" not in files.names
    return f"unittest discover -s {shlex.quote(str(folder))}" if hidden else "unittest"


def _package(files: _Files) -> tuple[bool, str]:
    """Return whether pip can install the project, and the extra that brings pytest."""
    with suppress(ValueError, AttributeError, KeyError):
        extras = tomllib.loads(files.text("pyproject.toml"))["project"].get("optional-dependencies", {})
        return True, next((name for name, needs in extras.items() if "pytest" in str(needs)), "")
    return "setup.py" in files.names, ""


def _node(files: _Files) -> Iterator[Toolchain]:
    lock = next((name for name in _NODE_LOCKS if name in files.names), "")
    scripts, needs = dict[str, str](), set[str]()
    with suppress(ValueError, AttributeError, TypeError):
        package = json.loads(files.text("package.json"))
        needs = {*package.get("dependencies", ()), *package.get("devDependencies", ())}
        scripts = {name: str(line) for name, line in package.get("scripts", {}).items()}
    install = _NODE_LOCKS[lock] if lock else "npm install --no-package-lock"
    program = install.split()[0]
    runs = {name: f"{program} run {name}".replace("npm run test", "npm test") for name in scripts}
    test, lint = "", [runs[name] for name in ("lint", "typecheck") if name in runs]
    if "test" in runs and "no test specified" not in scripts["test"]:  # `npm init` writes one that fails.
        test = runs["test"]
    elif "@playwright/test" in needs:  # Its own set-up writes no script.
        test = f"{_NODE_RUNNERS[program]} playwright test"
    elif "build" in runs:
        lint.append(runs["build"])
    elif "typescript" in needs and "tsconfig.json" in files.names and "typecheck" not in runs:
        lint.append(f"{_NODE_RUNNERS[program]} tsc --noEmit")
    if lock or needs or test or lint:
        yield Toolchain(lock or "package.json", program, (install,) if lock or needs else (), test, (*lint,))


def _others(files: _Files) -> Iterator[Toolchain]:
    """Go, Cargo, Maven and Gradle fetch as they build, and need no `prepare`."""
    locked = " --locked" * ("Cargo.lock" in files.names)
    known = (
        Toolchain("Cargo.toml", "cargo", test=f"cargo test{locked}", ran=r"\b[1-9]\d* passed"),
        Toolchain("go.mod", "go", (), "go test ./...", ("go vet ./...",), ran=r"^ok\s(?!.*no tests to run)"),
        Toolchain("pom.xml", "mvn", test="mvn -B test", ran=r"Tests run: [1-9]"),
        Toolchain("gradlew", "java", test="./gradlew --no-daemon test", ran=r":test( FROM-CACHE)?$"),
        Toolchain("Gemfile.lock", "bundle", ("bundle install",)),
        Toolchain("composer.lock", "composer", ("composer install --no-interaction",)),
        Toolchain("mix.lock", "mix", ("mix deps.get",), "mix test", ran=r"\b[1-9]\d* (doc)?tests?,"),
    )
    yield from (each for each in known if each.file in files.names)
    for name in ("GNUmakefile", "Makefile", "makefile"):
        if targets := re.findall(r"^(test|check) *:(?!=)", files.text(name), re.MULTILINE):
            yield Toolchain(name, "make", test=f"make {max(targets)}", fallback=True)
            return
