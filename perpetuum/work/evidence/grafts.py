"""Files that are partly code and partly tests or check settings: one version with the other's such parts."""

import ast
import json
import re
from collections.abc import Iterable, Sequence
from itertools import accumulate

from perpetuum.work.checks.own_files import CHECK_LIKE, is_recipe_file
from perpetuum.work.evidence.declared import python_definitions, python_module

Parts = dict[str, tuple[int, int]]  # where each begins and ends

_RUST = re.compile(
    r"(?ms)^([ \t]*)#\[cfg\((?:all\()?test\b[^\n]*?\]\s*(?:#\[[^\n]*\]\s*)*(?:pub\S* )?mod (?P<key>\w+)\s*"
    r"(?:;|\{[^\n]*\}$|\{.*?^\1\}$(?=\s*(?:\Z|^\s*(?:[#/}]|pub|mod|fn|use|impl|struct|enum|const))))\n?"
    r"|^#\[test\]\s*(?:#\[[^\n]*\]\s*)*fn (?P<other>\w+)(?:[^\n]*\}$|.*?^\}$)\n?"
)
_VITEST = re.compile(r"(?ms)^if \((?P<key>import\.meta\.vitest)\) \{.*?^\}\n?")
_TOOLS = "pytest|mypy|pyright|ruff|flake8|pylint|coverage"
_SECTION = re.compile(
    rf"(?m)^\[+(?P<key>(?:tool[.:])?(?:{_TOOLS})\b[^\]\n]*)\].*\n?(?:(?!\[+[\w\"].*\]\s*(?:#.*)?$).*(?:\n|\Z))*"
)
_RULE = re.compile(r"(?m)^(?P<key>[\w-]+) *(?::|[?+]?=)(?:.*\\\n)*.*\n?(?:[\t ].*\n?)*")
_NODE_SETTINGS = ("jest", "mocha", "ava", "tap", "c8", "nyc", "eslintConfig")
_DOC_EXAMPLE = re.compile(r"(?ms)^\s*//[/!] ```\w*$.*?^\s*//[/!] ```$|^\s*iex> .*?(?=^\s*$)|^test \".*?^\}")


def may_hold_tests(name: str) -> bool:
    return name.endswith((".rs", ".py", ".ts", ".js", ".tsx", ".jsx", ".mts", ".mjs", ".ex", ".zig"))


def with_tests_of(name: str, text: str, other: str) -> str:
    """Return a source file with the other version's tests: Rust's, Vitest's, and Python's doctests."""
    if name.endswith(".py"):
        if ">>>" not in other:
            return text
        mine, theirs = _docstrings(text), _docstrings(other)
        shared = [key for key in theirs if key in mine and ">>>" in other[slice(*theirs[key])]]
        return _graft(text, {key: mine[key] for key in shared}, other, {key: theirs[key] for key in shared})
    pattern = _RUST if name.endswith(".rs") else _VITEST
    return _graft(text, _found(pattern, text), other, _found(pattern, other))


def loses_examples(old: str, new: str) -> bool:
    """Say whether a test in a source file has changed that `with_tests_of` cannot carry over."""
    return any(example.strip() not in new for example in _DOC_EXAMPLE.findall(old))


def with_settings_of(name: str, text: str, other: str, commands: Sequence[str]) -> str:
    """Return a manifest or a Makefile with what the other version says about tests and linters."""
    words, name = {*re.findall(r"[\w:-]+", " ".join(commands))}, name.rpartition("/")[2]
    if name == "package.json":
        return _with_scripts_of(text, other, words)
    if name in ("pyproject.toml", "setup.cfg", "tox.ini"):
        return _graft(text, _found(_SECTION, text), other, _found(_SECTION, other))
    if is_recipe_file(name):
        mine, theirs = _found(_RULE, text), _found(_RULE, other)
        keys = _reached({key: other[slice(*part)] for key, part in theirs.items()}, words)
        mine, theirs = ({key: parts[key] for key in parts if key in keys} for parts in (mine, theirs))
        return _graft(text, mine, other, theirs)
    return text


def _with_scripts_of(text: str, other: str, words: set[str]) -> str:
    try:
        mine, theirs = json.loads(text), json.loads(other)
        old, new = dict(theirs.get("scripts", {})), dict(mine.get("scripts", {}))
    except (ValueError, TypeError, AttributeError):
        return text
    keys = {hook + key for key in _reached(old, words) for hook in ("", "pre", "post")}
    scripts = {key: new[key] for key in new if key not in keys}
    scripts |= {key: old[key] for key in old if key in keys}
    grafted = {key: mine[key] for key in mine if key not in _NODE_SETTINGS}
    grafted |= {key: theirs[key] for key in _NODE_SETTINGS if key in theirs}
    grafted |= {"scripts": scripts} if scripts != new else {}
    return text if grafted == mine else json.dumps(grafted, indent=2) + "\n"


def _reached(recipes: dict[str, str], words: Iterable[str]) -> list[str]:
    """Return the recipes that check, with those that they call. What builds the code belongs to the code."""
    keys = [key for key in recipes if CHECK_LIKE.search(key) or key in words]
    for key in keys:
        called = re.findall(r"(?:\brun|\byarn|\bpnpm|\bjust|\bmake|MAKE\)) +([\w:-]+)", str(recipes[key]))
        keys += [each for each in dict.fromkeys(called) if each in recipes and each not in keys]
    return [key for key in keys if not re.match(r"(?i)build|compile|all$|install|prepare", key)]


def _found(pattern: re.Pattern[str], text: str) -> Parts:
    parts: Parts = {}
    for match in pattern.finditer(text):
        key = match["key"] or match["other"]
        while key in parts:
            key += "+"
        parts[key] = match.span()
    return parts


def _docstrings(text: str) -> Parts:
    lines = text.split("\n")
    starts = [0, *accumulate(len(line) + 1 for line in lines)]

    def offset(line: int | None, column: int | None) -> int:
        assert line
        return starts[line - 1] + len(lines[line - 1].encode()[:column].decode(errors="ignore"))

    if re.search(r"\r(?!\n)", text) or not (module := python_module(text)):
        return {}
    owners = {"": module} | {f"{group}.{node.name}": node for group, node in python_definitions(text)}
    firsts = {key: node.body[0] for key, node in owners.items() if ast.get_docstring(node) is not None}
    return {
        key: (offset(first.lineno, first.col_offset), offset(first.end_lineno, first.end_col_offset))
        for key, first in firsts.items()
    }


def _graft(text: str, mine: Parts, other: str, theirs: Parts) -> str:
    """Replace the parts that both have, drop those that only this text has, and add the rest at its end."""
    wanted = {key: other[start:end] for key, (start, end) in theirs.items()}
    present = {key: text[start:end].strip() for key, (start, end) in mine.items()}
    if present == {key: part.strip() for key, part in wanted.items()}:
        return text
    for key, (start, end) in sorted(mine.items(), key=lambda item: item[1], reverse=True):
        part = wanted.pop(key, "")
        text = text[:start] + part + "\n" * (text[end - 1] == "\n" != part[-1:]) + text[end:]
    return "\n".join([text, *wanted.values()])
