"""The files that decide what the checks prove: the tests, and the checks' own scripts and settings."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from perpetuum.errors import Unreadable
from perpetuum.files import read_text
from perpetuum.git.changes import ChangedFile

_TEST = re.compile(
    r"(?i:(^|/)(tests?|specs?|__tests__|__snapshots__|__mocks__|e2e|testdata|fixtures|cypress)/"
    r"|(^|/)(tests?|spec)([_.-][^/]*)?$|[_.-](tests?|specs?)\.[^/]+$|\.(snap|feature|bats)$)"
    r"|[a-z](Tests?|Spec|IT)\.\w+$"
)
# Settings that a tool reads without being told, and that can switch a test or a rule off.
_SETTINGS = re.compile(
    r"conftest\.py|(pytest|tox|mypy)\.ini|setup\.cfg|pyproject\.toml|\.?ruff\.toml|\.flake8|\.coveragerc|noxfile\.py"
    r"|package\.json|tsconfig.*\.json|(jest|vitest|vite|playwright|eslint|karma)\.conf.*|\.(eslint|mocha|prettier).*"
    r"|biome\.jsonc?|(GNU)?[Mm]akefile|[Jj]ustfile|Taskfile\.ya?ml|Rakefile|\.rspec|\.rubocop\.yml|Cargo\.toml"
    r"|\.?clippy\.toml|\.golangci\..*|pom\.xml|build\.gradle(\.kts)?|CMakeLists\.txt|phpunit\.xml.*"
    r"|\.pre-commit-config\.yaml"
)
_RECIPES = {"make": "Makefile", "just": "justfile"} | dict.fromkeys(
    ("npm", "pnpm", "yarn", "bun"), "package.json"
)
_WORD = re.compile(r"[\w./@+-]+")
_MOST_SCRIPTS = 30


def scripts_of(commands: Sequence[str], folder: Path) -> dict[str, str]:
    """The scripts and recipes in a folder that these commands run, directly or not, each with its text."""
    found: dict[str, str] = {}
    texts = list(commands)
    for text in texts:
        for name in (name for name in _named([text]) if ".." not in name.split("/")):
            if name not in found and len(found) < _MOST_SCRIPTS and (folder / name).is_file():
                with suppress(Unreadable):
                    script = read_text(folder / name)
                    if name in _RECIPES.values() or name.endswith(".sh") or re.match(r"#!.*sh\b", script):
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
        if _SETTINGS.fullmatch(PurePosixPath(file.name).name):
            return True
        return file.status != "added" and (file.name in own or bool(_TEST.search(file.name)))

    return list(filter(matters, files))


def _named(texts: Iterable[str]) -> list[str]:
    words = (_RECIPES.get(word, word) for text in texts for word in _WORD.findall(text))
    names = (PurePosixPath(word) for word in words if len(word) < 200)
    return list(dict.fromkeys(str(name) for name in names if not name.is_absolute()))
