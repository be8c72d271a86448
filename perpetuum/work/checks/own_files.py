"""The files that decide what the checks prove: the tests, and the checks' own scripts and settings."""

import json
import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path, PurePosixPath

from perpetuum.errors import Unreadable
from perpetuum.files import read_text
from perpetuum.git.changes import ChangedFile

_TEST = re.compile(
    r"(?i:(^|/)(tests?|specs?|__tests__|_*snapshots_*|__mocks__|e2e|test[_-]?data|_*fixtures_*|cypress|golden)/"
    r"|(^|/)(tests?([_.-][^/]*)?|spec_[^/]*|expected([_.-](?!py$|[jt]s$|go$|rs$)[^/]*)?)$|[_.-](tests?|specs?)\.[^/]+$"
    r"|(^|/)([\w-]*[_-]tests?/|test[_-]?(utils?|helpers?|support|cases|suite)[/.])"
    r"|\.(snap|snapshot|ambr|feature|bats|golden|expected|t)$)"
    r"|[a-z](Tests?|Spec|IT)\.\w+$"
)
# Settings that a tool reads without being told, and that can switch a test or a rule off.
_SETTINGS = re.compile(
    r"conftest\.py|sitecustomize\.py|\.?(pytest|mypy)\.(ini|toml)|\.?ruff\.toml|\.flake8|\.coveragerc"
    r"|(jest|vitest|playwright|eslint|karma|ava)\.(conf|setup|workspace).*|\.(eslint|mocha|prettier).*|\.taprc"
    r"|biome\.jsonc?|\.rspec|\.rubocop\.yml|\.?clippy\.toml|nextest\.toml|\.golangci\..*|phpunit\.xml.*"
    r"|\.pre-commit-config\.yaml"
)
# These also say what the code needs, and how it is built.
_MANIFESTS = re.compile(
    r"pyproject\.toml|setup\.(cfg|py)|tox\.ini|noxfile\.py|.*requirements.*\.(txt|in)|.*\.lock|Pipfile|Gemfile"
    r"|package(-lock)?\.json|pnpm-(lock|workspace)\.yaml|tsconfig.*\.json|vite\.config.*|go\.(mod|sum)|Cargo\.toml"
    r"|(GNU)?[Mm]akefile|[Jj]ustfile|Taskfile\.ya?ml|Rakefile|pom\.xml|build\.gradle(\.kts)?|CMakeLists\.txt"
    r"|composer\.json|.*\.csproj"
)
_DATA = re.compile(r"(?i)(^|/)(test[_-]?data|_*fixtures_*|_*snapshots_*)/")
CHECK_LIKE = re.compile(r"(?i)(?<![a-z])(run|py|type)?(test|check|lint|verif|validat|smoke|ci(?![a-z]))")
_INTERPRETER = r"(?:\w*sh|python[\d.]*|node|ruby|perl|php|source)\s+(?:-[euxB]+\s+)*"
_PROGRAM = re.compile(
    rf"(?m)(?:^|&&|;)\s*(?:\w+=\S*\s+)*(?:(?:(?:uv|poetry) run )?(?:\S*/)?{_INTERPRETER})?"
    r"([\w./@+-]+)(?![^\n;&]*(?<!\|)\|(?!\|))"
)
_RUN = re.compile(rf"(?:\b{_INTERPRETER}|\./|(?<!\S)\. +)([\w./@+-]+)")
_RECIPES = {"make": ("Makefile", "makefile", "GNUmakefile"), "just": ("justfile", "Justfile")}
_RECIPES |= dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("package.json",))
_WORD = re.compile(r"[\w./@+-]+")
_MOST_SCRIPTS = 30


class FileKind(Enum):
    CODE = auto()
    TEST = auto()  # with its fixtures and snapshots
    CHECK = auto()  # a script or the settings of a check
    MANIFEST = auto()


def file_kind(name: str) -> FileKind:
    """Return what a file is for, going by its path."""
    last = PurePosixPath(name).name
    if _MANIFESTS.fullmatch(last) and not _DATA.search(name):
        return FileKind.MANIFEST
    if _SETTINGS.fullmatch(last):
        return FileKind.CHECK
    return FileKind.TEST if _TEST.search(name) else FileKind.CODE


def own_scripts(commands: Sequence[str], read: Callable[[str], str]) -> list[str]:
    """Return the scripts that these commands run, directly or not, and whose names say that they check.

    Any other file that they name may be the very thing that they test.
    """
    found: list[str] = []
    texts, seen = list(commands), set[str]()
    for text in texts:
        scripts = (str(PurePosixPath(name)) for name in (*_RUN.findall(text), *run_directly(text)))
        checking = [name for name in scripts if CHECK_LIKE.search(name) and not name.startswith(("/", ".."))]
        recipes = recipes_of(text)
        for name in (*checking, *recipes):
            if name not in seen and len(seen) < _MOST_SCRIPTS:
                seen.add(name)
                if script := read(name):
                    found += [name] * (name in checking)
                    texts += [script] if name in recipes or is_shell_script(name, script) else []
    return found


def recipes_of(command: str) -> list[str]:
    """Return the files from which make, npm and the like take what a command has them run."""
    return [name for word in _WORD.findall(command) for name in _RECIPES.get(word, ())]


def is_recipe_file(name: str) -> bool:
    return any(posixpath.basename(name) in names for names in _RECIPES.values())


def package_scripts(text: str) -> dict[str, str] | None:
    """Return the scripts of a package.json by name, or None if the text is no such file."""
    with suppress(ValueError, AttributeError):
        return {name: str(script) for name, script in json.loads(text).get("scripts", {}).items()}
    return None


def is_shell_script(name: str, text: str) -> bool:
    return name.endswith(".sh") or bool(re.match(r"#!.*sh\b", text))


def run_directly(command: str) -> list[str]:
    """Return what a command starts, unless it reads that program's output."""
    return [name for name in _PROGRAM.findall(command) if "." in name or "/" in name]


def scripts_of(commands: Sequence[str], folder: Path) -> dict[str, str]:
    """The scripts and recipes in a folder that these commands run, directly or not, each with its text."""
    found: dict[str, str] = {}
    texts = list(commands)
    for text in texts:
        for name in (name for name in _named([text]) if ".." not in name.split("/")):
            if name not in found and len(found) < _MOST_SCRIPTS and (folder / name).is_file():
                with suppress(Unreadable):
                    script = read_text(folder / name)
                    if is_recipe_file(name) or is_shell_script(name, script):
                        found[name] = re.sub(r"(?m)^\s*#.*", "", script)
                        texts.append(found[name])
    return found


def touched_checks(
    files: Iterable[ChangedFile], commands: Sequence[str], checkout: Path, subfolder: Path
) -> list[ChangedFile]:
    """The tests that a change alters or deletes, and what it does to the checks' own files."""
    named = _named([*commands, *scripts_of(commands, checkout / subfolder).values()])
    own = {posixpath.normpath(subfolder / name) for name in named}

    def matters(file: ChangedFile) -> bool:
        kind = file_kind(file.name)
        if kind in (FileKind.CHECK, FileKind.MANIFEST):
            return not re.search(r"[.-]lock\b|\.sum$", file.name)
        return file.status != "added" and (file.name in own or kind is FileKind.TEST)

    return list(filter(matters, files))


def _named(texts: Iterable[str]) -> list[str]:
    words = (word for text in texts for word in (*recipes_of(text), *_WORD.findall(text)))
    names = (PurePosixPath(word) for word in words if len(word) < 200)
    return list(dict.fromkeys(str(name) for name in names if not name.is_absolute()))
