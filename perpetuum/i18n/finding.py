"""Finding the templates of `messages.po` in the source. They need no mark, so none can be forgotten."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from perpetuum.i18n.messages import HOLE, bare

# Every text of two words or more in these is for a person.
_ALL_TEXT = (
    "cli/",
    "health/",
    "commands/setup/",
    "commands/runs",
    "commands/schedule",
    "formats/fields",
    "formats/values",
    "cron/fields",
    "cron/lines",
)
# Elsewhere, the texts that are given to one of these.
_FAULTS = ("Refused", "Failed", "Unreadable", "Problem", "Hold", "locked_or_refused")
# Only agents are told these, and they are told in English.
_FOR_AGENTS = (
    *(
        "run/rules/",
        "run/keeper/",
        "run/requests",
        "run/jobs/",
        "rights",
        "scripted/",
        "delivery/",
        "work/metrics/",
    ),
    *("cli/agent", "cli/deliver", "cli/relay", "commands/deliver"),
)
_EVEN_ONE_WORD = ("spoken", "_row", "print_table")  # by their first argument
_TRANSLATED = ("translate", "gettext", "_gettext", "N_", "NC_")  # zh.po has those
_WORDS = re.compile(r"[A-Za-z]{2}[,:.`]? (?:\S+ )?[a-zA-Z]{2}|^[A-Z][a-z]+( \{|:?$|: \{)|\} [a-z]{2}")
# What set-up's summary puts together from parts that are too short to be recognised.
_JOINED = ("{0} run{1} and {2} tokens", "write to you in Chinese", "write to you in English", "A yes")
# What Python says for us.
_FOREIGN = (
    *("usage:", "options:", "positional arguments:", "show this help message and exit"),
    *("the following arguments are required: {0}", "unrecognized arguments: {0}"),
    *("argument {0}: invalid choice: {1} (choose from {2})", "argument {0}: expected one argument"),
    *("argument {0}: invalid int value: {1}", "{0}. See `{1} --help`"),
    *("No such file or directory", "Permission denied", "No space left on device"),
)


def templates_in(package: Path) -> Iterator[str]:
    yield from (*_FOREIGN, *_JOINED)
    for path in sorted(package.rglob("*.py")):
        name, tree = path.relative_to(package).as_posix(), ast.parse(path.read_bytes())
        if name.startswith("cli/"):
            yield from _command_help(tree)
        calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
        for call in (each for each in calls if _name(each) in _EVEN_ONE_WORD and each.args):
            yield from (text for text in _texts(call.args[0]) if re.search("[A-Za-z]", text))
        if name.startswith(_ALL_TEXT) and not name.startswith(_FOR_AGENTS):
            roots: list[ast.AST] = [tree]
        else:
            wanted = ("Problem",) if name.startswith(_FOR_AGENTS) else _FAULTS
            roots = _with_named_texts(tree, [call for call in calls if _name(call) in wanted])
        texts = (text for root in roots for text in _texts(root))
        yield from (text for text in texts if _WORDS.search(text) and "\\" not in text)


def _name(call: ast.Call) -> str:
    return str(getattr(call.func, "id", None) or getattr(call.func, "attr", ""))


def _command_help(tree: ast.Module) -> Iterator[str]:
    for function in (node for node in tree.body if isinstance(node, ast.FunctionDef)):
        about, example, _ = (ast.get_docstring(function) or "").partition("\n\nExample:")
        yield from map(bare, about.split("\n\n") if example else ())


def _with_named_texts(tree: ast.Module, calls: list[ast.Call]) -> list[ast.AST]:
    """Return the calls, and the texts that the module assigns to the names in them."""
    names = {node.id for call in calls for node in ast.walk(call) if isinstance(node, ast.Name)}
    assigned = (
        node.value
        for node in (ast.walk(tree) if calls else ())
        if isinstance(node, ast.Assign)
        and not isinstance(node.value, ast.Call)
        and any(getattr(each, "id", None) in names for target in node.targets for each in ast.walk(target))
    )
    return [*calls, *assigned]


def _texts(node: ast.AST) -> Iterator[str]:
    """Yield each string under the node as a template, but no docstring, pattern or name of a command."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return
    if isinstance(node, ast.Call) and (
        _name(node) in _TRANSLATED or ast.unparse(node.func).startswith("re.")
    ):
        return
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        if not re.fullmatch(r"(project|story|rule|note|agent|job|deliver|skill) [a-z]+", node.value):
            yield _numbered(re.sub(r"\{\w*\}", "{0}", node.value))
    elif isinstance(node, ast.JoinedStr):
        yield _numbered("".join(str(v.value) if isinstance(v, ast.Constant) else "{0}" for v in node.values))
        for value in (each for each in node.values if isinstance(each, ast.FormattedValue)):
            yield from _texts(value.value)
    else:
        for child in ast.iter_child_nodes(node):
            yield from _texts(child)


def _numbered(text: str) -> str:
    """Return it with its values counted from 0. Two that touch cannot be told apart, and are one."""
    first, *rest = HOLE.split(re.sub(r"(\{0\})+", "{0}", text))
    return bare(first + "".join(f"{{{number}}}{part}" for number, part in enumerate(rest)))
