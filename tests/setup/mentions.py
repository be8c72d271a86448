"""Finding our commands in prose, and holding them against the real parser."""

import argparse
import re
import shlex

from perpetuum.cli.parsing.table import GROUPS

_FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
_SPAN = re.compile(r"`((?:[^`\n]|\n(?!\n))+)`")
_CALL = re.compile(r"(?:^|[;&|(]\s*|^\$ |\b(?:run|exec|-m) |(?:scripts|bin)/)perpetuum +(?=[a-z-])")
_SHORTHAND = re.compile(rf"(?:{'|'.join(GROUPS)}) [a-z]")
_SHELL = {";", "&", "&&", "|", "||", ")", ">", ">>", "<<", "#"}


def mentions(text):
    """The words after `perpetuum` in each code span, code block and indented line."""
    text = re.sub(r"\{\{.*?\}\}", "X", re.sub(r"\{%.*?%\}|\{#.*?#\}", "", text))
    text = re.sub(r"\s*\\\n\s*", " ", text)
    prose = _FENCE.sub("", text)
    spans = [" ".join(span.split()) for span in _SPAN.findall(prose)]
    lines = [line for _, block in _FENCE.findall(text) for line in block.splitlines()]
    lines += [line for line in prose.splitlines() if line.startswith(("  ", "\t"))]
    calls = [
        code[match.end() :] for code in [*spans, *map(str.strip, lines)] for match in _CALL.finditer(code)
    ]
    return [words(call) for call in calls + [span for span in spans if _SHORTHAND.match(span)]]


def words(call):
    call = re.split(r" {3,}", call)[0]  # a column of explanations
    call = call.replace("\\|", "|").replace(" | ", " ; ")
    if call.count('"') % 2:
        call = call.rpartition('"')[0].rstrip(")")
    try:
        found = shlex.split(call)
    except ValueError:
        found = call.split()
    return found[: next((i for i, word in enumerate(found) if word in _SHELL), None)]


def subcommands(parser):
    menus = [action for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    return menus[0].choices if menus else {}


def faults(parser, found):
    """The commands and flags among the words that the parser does not have. Arguments may be left out."""
    if not found:
        return []
    word, rest = found[0].strip("[]…"), found[1:]
    if flag := re.match(r"--[a-z][\w-]*|-[a-z]$", word):
        action = parser._option_string_actions.get(flag[0])
        if action is None:
            return [f"`{parser.prog}` has no {flag[0]}", *faults(parser, rest)]
        return faults(parser, rest[1:] if subcommands(parser) and action.nargs != 0 else rest)
    if not subcommands(parser):
        return faults(parser, rest)
    if not re.fullmatch(r"[a-z][a-z|-]*", word):
        return []  # a placeholder for any command
    return [
        fault
        for name in word.split("|")
        for fault in (
            faults(subcommands(parser)[name], rest)
            if name in subcommands(parser)
            else [f"`{parser.prog}` has no command {name}"]
        )
    ]
