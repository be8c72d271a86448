"""Finding the templates of `messages.po` in the source. They need no mark, so none can be forgotten."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from perpetuum.i18n.messages import HOLE, bare

# Every text of two words or more is for a person, but in these.
# Here only agents are told something, and they are told in English. Only a `Problem` reaches a person.
_FOR_AGENTS = (
    *("cli/agent", "cli/deliver", "cli/relay", "rights", "run/requests", "run/relay", "run/jobs/trying"),
    *("run/rules/notices", "run/rules/permits", "run/rules/tries", "run/keeper/prompts/"),
    *("run/keeper/losses", "run/keeper/tries", "run/keeper/stand_ins", "run/keeper/story_checks"),
    *("agents/clients/claude_", "agents/clients/codex_", "agents/launcher", "agents/message_sender"),
    *("work/metrics/", "delivery/"),
    *("scripted/model/", "scripted/roles", "scripted/sample", "scripted/client_settings"),
)
# Here most texts are scripts, markup, or what other programs print. Only a fault reaches a person.
_FOR_PROGRAMS = (
    *("i18n/", "web/", "client_names", "cron/description", "cron/plain_words", "formats/env_file"),
    *("agents/cc_use", "agents/chat", "agents/confinement", "agents/tmux", "agents/clients/codex/log"),
    *("git/", "jobs/local", "jobs/slurm", "sandbox/building", "sandbox/package_managers"),
    *("harness/schedule", "harness/settings", "harness/team/settings", "harness/logs/"),
    *("work/checks/junit", "work/checks/reports", "work/workspaces/folder/", "work/workspaces/delivery"),
    *("work/gates/", "work/collisions", "work/readiness", "work/checks/lines", "work/checks/shell"),
    "timers/installation",
)
_FAULTS = (
    *("Refused", "Failed", "Unreadable", "NeedsWork", "NeedsHuman", "GitFailed"),
    *("Problem", "Hold", "locked_or_refused"),
)
# What a person's own commands and the board call, beside what agents call.
_ALSO_FOR_PEOPLE = ("delivery/replies", "delivery/delivery", "delivery/unattended")
_EVEN_ONE_WORD = ("spoken", "_row", "print_table")  # by their first argument
# The functions whose message is in zh.po, and which of their arguments it is.
MESSAGE_AT = {"translate": 1, "gettext": 0, "_gettext": 0, "N_": 0, "NC_": 1}
_WORDS = re.compile(r"[A-Za-z]{2}[,:.`]? (?:\S+ )?[a-zA-Z]{2}|^[A-Z][a-z]+:? \{|\}`? [a-z]{2}")
_LABEL = re.compile(r"[A-Z][a-z]+:?")  # Elsewhere than in these, such a word is a type's or a tool's name.
_WITH_LABELS = ("cli/", "commands/setup/")
# In `agents/`, what a client is doing is told after its name.
_OF_A_CLIENT = re.compile(r"(asks|cannot|counts|does|exited|has|is|never|offers|shows|waits|was) ")
# What set-up's summary and a run's log put together from parts that are too short to be recognised.
_JOINED = (
    *("{0} run{1} and {2} tokens", "write to you in Chinese", "write to you in English", "A yes"),
    *("at most {0} tokens a day", "Trying the checks of {0} in a fresh checkout, confined"),
    *("{0}: starting {1}", "starting {0} ({1})", "{0}: preparing {1}", "warning: {0}", "deferred: {0}"),
    *(f"no Story yet: {phase}" for phase in ("choosing", "exploring", "finishing")),
)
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
        elif name == "harness/runtime/stages.py":
            yield from _run_log_lines(tree)
        calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
        for call in (each for each in calls if called_name(each) in _EVEN_ONE_WORD and each.args):
            yield from (text for text in _texts(call.args[0]) if re.search("[A-Za-z]", text))
        roots: list[ast.AST] = [tree]
        if name.startswith((*_FOR_AGENTS, *_FOR_PROGRAMS)):
            wanted = _FAULTS if name.startswith((*_FOR_PROGRAMS, *_ALSO_FOR_PEOPLE)) else ("Problem",)
            roots = _with_named_texts(tree, [call for call in calls if called_name(call) in wanted])
        for text in (text for root in roots for text in _texts(root) if "\\" not in text):
            if name.startswith("agents/") and _OF_A_CLIENT.match(text):
                yield _numbered("{0} " + text)
            elif _WORDS.search(text) or (name.startswith(_WITH_LABELS) and _LABEL.fullmatch(text)):
                yield text


def called_name(call: ast.Call) -> str:
    return str(getattr(call.func, "id", None) or getattr(call.func, "attr", ""))


def _command_help(tree: ast.Module) -> Iterator[str]:
    for function in (node for node in tree.body if isinstance(node, ast.FunctionDef)):
        about, example, _ = (ast.get_docstring(function) or "").partition("\n\nExample:")
        yield from map(bare, about.split("\n\n") if example else ())


def _run_log_lines(stages: ast.Module) -> Iterator[str]:
    """Yield the line of each `Phase` and `Outcome`. They are read, since this room may import no other."""
    values = {
        enum.name: [ast.literal_eval(member.value) for member in enum.body if isinstance(member, ast.Assign)]
        for enum in stages.body
        if isinstance(enum, ast.ClassDef)
    }
    yield from (f'{{0}} "{{1}}": {phase}' for phase in values["Phase"])
    yield from (f"run ended, {outcome}, after {{0}}, {{1}} tokens: {{2}}" for outcome in values["Outcome"])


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
        called_name(node) in MESSAGE_AT or ast.unparse(node.func).startswith("re.")
    ):
        return
    if isinstance(node, ast.Call) and called_name(node) == "Dialog":  # It begins with the client's own words.
        yield from (text for part in node.args[1:] for text in _texts(part))
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        if not re.fullmatch(r"(project|story|rule|note|agent|job|deliver|skill) [a-z]+", node.value):
            yield _numbered(re.sub(r"\{\w*\}", "{0}", node.value))
    elif isinstance(node, ast.JoinedStr):
        yield _numbered("".join(str(v.value) if isinstance(v, ast.Constant) else "{0}" for v in node.values))
        for value in (each for each in node.values if isinstance(each, ast.FormattedValue)):
            yield from _texts(value.value)
    else:
        types = (getattr(node, "annotation", None), getattr(node, "returns", None))
        for child in (each for each in ast.iter_child_nodes(node) if each not in types):
            yield from _texts(child)


def _numbered(text: str) -> str:
    """Return it with its values counted from 0. Two that touch cannot be told apart, and are one."""
    first, *rest = HOLE.split(re.sub(r"(\{0\})+", "{0}", text))
    return bare(first + "".join(f"{{{number}}}{part}" for number, part in enumerate(rest)))
