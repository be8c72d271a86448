"""Telling from its text that a test only checks less, which no run shows while the code is sound."""

import re
from collections.abc import Iterable

from perpetuum.work.checks.own_files import is_shell_script, package_scripts

_ASSERTION = re.compile(
    r"(?i)assert|expect\(|\braises\(|\.should\b"
    r"|\bt\.(?!log|comment|helper|par|end|plan|skip|todo|cleanup|teardown|setenv|tempdir|timeout)\w+\("
)
_ESCAPE = re.compile(r"return|exit(?: 0)?|except\b.*|\}? ?catch\b.*|if \(?(?:[Ff]alse|0)\b.*|set \+e")
_NOTHING = re.compile(
    r"pass|\.\.\.|try ?[:{]|[{}()]*|true|:|echo\b[^|>]*"
    r"|(?:print|console\.log|t\.Logf?|fmt\.Print\w*|println!)\(.*"
    r"|(['\"]).*\1|.*(?:\bor True|\|\| ?(?:true|:))"
    r"|(?:self\.)?assert\w*[!.]?(?:ok)?[ (]*(?:[Tt]rue|1)\)?|expect\((true|1)\)\.\w+\(\2\)"
)
_SETUP = re.compile(r"(?:set|cd|export|mkdir|rm|trap|source|\.) .*|\w+=\S*|fi|done|then|else")


def is_emptied(old: str, new: str, elsewhere: Iterable[str]) -> bool:
    """Say whether a test has gained nothing, and lost an assertion that none of those texts has now."""
    before, after = _lines(old), _lines(new)
    return _only_loses(before, after, [line for line in before if _ASSERTION.search(line)], elsewhere)


def is_script_emptied(name: str, old: str, new: str, elsewhere: Iterable[str]) -> bool:
    """Say the same of a shell script, a Makefile or package.json's scripts, where each command counts."""
    before, after = _commands(name, old), _commands(name, new)
    checking = [line for line in before if not _SETUP.fullmatch(line) and not _ESCAPE.fullmatch(line)]
    is_stub = all(re.fullmatch(r"false|exit \d+|echo [^|>]*", line) for line in before)
    return not is_stub and _only_loses(before, after, checking, elsewhere)


def _only_loses(before: list[str], after: list[str], checking: list[str], elsewhere: Iterable[str]) -> bool:
    added = [line for line in after if line not in before and not _NOTHING.fullmatch(line)]
    checking = [line for line in checking if not _NOTHING.fullmatch(line)]
    if not checking or not all(map(_ESCAPE.fullmatch, added)):
        return False
    escapes = [after.index(line) for line in added]
    if any(line in checking for line in after[min(escapes, default=len(after)) :]):
        return True
    others = [line for text in elsewhere for line in _lines(re.sub(r"&&|; ", "\n", text))]
    gone = [line for line in checking if line not in after and line not in others]
    return bool(gone) or any(re.match(r"except|\}? ?catch", line) for line in added)


def _lines(text: str) -> list[str]:
    lines = (re.sub(r"\s+(?:#|//) .*", "", line).strip().rstrip(";") for line in text.split("\n"))
    return [line for line in lines if line and not line.startswith(("#", "//"))]


def _commands(name: str, text: str) -> list[str]:
    last = name.rpartition("/")[2].lower()
    if last == "package.json":
        text = "\n".join((package_scripts(text) or {}).values())
    elif last.endswith("makefile"):
        text = "\n".join(re.findall(r"(?m)^\t@?(.*)", text))
    elif not is_shell_script(last, text):
        return []
    return _lines(re.sub(r"&&|;", "\n", text))
