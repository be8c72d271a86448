"""The hook that answers Claude Code's permission questions under `guarded`, so that none waits for a person.

Claude Code asks even inside the working folder, before it writes a file that tools execute, such as .npmrc.
This permits those, and refuses all else. It runs as `python -I -S claude_permit.py FOLDER...`.
It guards against slips only: a script that Bash runs may write anywhere.
"""

import json
import os
import re
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

_KEPT = {".claude", ".claude.json", ".mcp.json", ".codex", ".git"}
_PRINTERS = {"cat", "echo", "printf"}
_WRITERS = {"chmod", "cp", "mkdir", "mv", "tee", "touch"}
# Another option could name a place, as `--target-directory=` does, or make a link.
_PLAIN_OPTION = re.compile(r"-[afnprRvwx]+")
_SEPARATOR = re.compile(r"(&&|;|\|)?\n*")
_HERE_DOCUMENT = re.compile(r"""<<-? *(['"]?)(\w+)\1([^\n]*)\n(.*?)^\t*\2$""", re.DOTALL | re.MULTILINE)
_NO_PLAIN_PATH = re.compile(r"^[~-]|[$*?{[]")
_MOST_PLACES = 64
_REFUSAL = (
    "Nobody is here to approve this, so it is refused. Use the Write or Edit tool, and only in: {}. "
    "The clients' own settings and .git stay as they are. Give rm literal paths, with no cd or variable."
)


def permits(request: Mapping[str, Any], folders: Sequence[Path]) -> bool:
    # What one of the user's own `ask` rules has stopped comes without suggestions.
    if "permission_suggestions" not in request:
        return False
    tool, arguments, working = request["tool_name"], request["tool_input"], Path(request["cwd"])
    if tool in {"Write", "Edit", "NotebookEdit"}:
        paths = [working / (arguments.get("file_path") or arguments["notebook_path"])]
    else:
        paths = []
        with suppress(ValueError):
            paths = list(_written(arguments["command"], working)) if tool == "Bash" else []
    return bool(paths) and all(_is_ordinary(path, folders) for path in paths)


def _written(line: str, working: Path) -> Iterator[Path]:
    """What a command line writes. Raises ValueError unless writing files is plainly all that it does.

    The request does not say why Claude Code asks, and a yes would cover every reason at once.
    """
    places = {working}  # A `cd` may fail, and the line go on where it was.
    for program, *words in _commands(line):
        paths = [word for before, word in pairwise(["", *words]) if before in {">", ">>"}]
        if program not in _PRINTERS:
            paths = [word for word in words if word not in {">", ">>"} and not _PLAIN_OPTION.fullmatch(word)]
        if program not in {"cd", *_PRINTERS, *_WRITERS} or any(map(_NO_PLAIN_PATH.search, paths)):
            raise ValueError(program)
        if program == "cd":
            [folder] = words
            places |= {place / folder for place in places}
            if len(places) > _MOST_PLACES:
                raise ValueError(line)
        else:
            yield from (place / path for place in places for path in paths if path != os.devnull)


def _commands(line: str) -> Iterator[list[str]]:
    expanded = "".join(found[4] for found in _HERE_DOCUMENT.finditer(line) if not found[1])
    line = _HERE_DOCUMENT.sub(r"\3", line).replace("\\\n", "")
    if "`" in line + expanded or "$(" in line + expanded:
        raise ValueError(line)
    lexer = shlex.shlex(line, posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t", True, ""
    for separates, group in groupby(lexer, lambda word: bool(word and _SEPARATOR.fullmatch(word))):
        if not separates:
            words = list(group)
            if any(word and not word.strip(lexer.punctuation_chars) for word in {*words} - {">", ">>"}):
                raise ValueError(line)
            yield words


def _is_ordinary(path: Path, folders: Sequence[Path]) -> bool:
    """Either end of a symbolic link counts: `.vscode` may lead to `.claude`, and `.claude` to `config`."""
    real = path.resolve()
    settings = [Path(place) for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME") if (place := os.getenv(name))]
    settings += [folder / name for folder in (*folders, Path.home()) for name in _KEPT]
    names = {
        name.casefold()
        for each in (path, real)
        for folder in folders
        if each.is_relative_to(folder)
        for name in each.relative_to(folder.parent).parts
    }
    return (
        any(map(real.is_relative_to, folders))
        and not names & _KEPT
        and not any(real.is_relative_to(place.resolve()) for place in settings)
    )


def main() -> None:
    decision = {"behavior": "deny", "message": _REFUSAL.format(", ".join(sys.argv[1:]))}
    # Without an answer, Claude Code would put the question on the screen.
    with suppress(AttributeError, LookupError, TypeError, ValueError, OSError, RuntimeError):
        if permits(json.load(sys.stdin.buffer), [Path(folder) for folder in sys.argv[1:]]):
            decision = {"behavior": "allow"}
    answer = {"hookEventName": "PermissionRequest", "decision": decision}
    sys.stdout.write(json.dumps({"hookSpecificOutput": answer}))


if __name__ == "__main__":
    main()
