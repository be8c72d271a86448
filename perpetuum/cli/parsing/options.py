"""Declaring a command's arguments."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import argh

from perpetuum.errors import Refused
from perpetuum.files import MIB, read_text

Command = TypeVar("Command", bound=Callable[..., Any])


def arg(*names: str, **settings: Any) -> Callable[[Command], Command]:
    """argh's decorator, with types. Declare every argument, so that each has its help."""
    declare: Callable[[Command], Command] = argh.arg(*names, **settings)
    return declare


def switch(name: str, *, help: str) -> Callable[[Command], Command]:
    """Declare a flag with no value. argh sees that by itself only from a default, which `**flags` lacks."""
    return arg(name, action="store_true", help=help)


def text(name: str, *, help: str, required: bool = True) -> Callable[[Command], Command]:
    """Declare a text, as a flag or a positional argument, and its `--NAME-file` twin."""

    def declare(function: Command) -> Command:
        vars(function).setdefault("texts", {})[name] = required
        if name.startswith("--"):
            return arg(name, help=help, metavar="TEXT", required=False)(function)
        return arg(name, help=help, metavar=name.upper(), nargs="?")(function)

    return declare


def together(*declarations: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Several declarations as one decorator, for commands that share them."""

    def declare(function: Command) -> Command:
        for declaration in reversed(declarations):
            function = declaration(function)
        return function

    return declare


def given_flags(flags: dict[str, Any], **renamed: str) -> dict[str, Any]:
    """Return the flags that have a value."""
    return {renamed.get(name, name): value for name, value in flags.items() if value is not None}


def add_twins(parser: argparse.ArgumentParser, function: Callable[..., Any]) -> None:
    for name in reversed(getattr(function, "texts", {})):
        parser.add_argument(_twin(name), metavar="FILE", help=f"read {_label(name)} from FILE (- for stdin)")


def read_twins(arguments: dict[str, Any], function: Callable[..., Any]) -> None:
    """Put the content of each `--NAME-file` in the place of its text, and take the twins out."""
    for name, required in reversed(getattr(function, "texts", {}).items()):
        key = name.removeprefix("--").replace("-", "_")
        if (source := arguments.pop(f"{key}_file")) is not None:
            if arguments[key] is not None:
                raise Refused(f"Give {_label(name)} or {_twin(name)}, not both.")
            arguments[key] = _read(source)
        if required and not (arguments[key] or "").strip():
            raise Refused(f"{_label(name)} is missing or empty. Give it, or {_twin(name)} FILE.")


def _read(source: str) -> str:
    if source != "-":
        try:
            return read_text(Path(source))
        except FileNotFoundError:
            raise Refused(f"There is no file {source}.") from None
    content = sys.stdin.read(MIB + 1)
    if len(content) > MIB:
        raise Refused("Standard input is larger than 1 MiB. Put the bulk in a file, and name its path.")
    return content.removeprefix("\ufeff")


def _twin(name: str) -> str:
    return f"--{name.removeprefix('--')}-file"


def _label(name: str) -> str:
    return name if name.startswith("--") else name.upper()


json_flag = switch("--json", help="print JSON")
project_arg = arg("project", metavar="PROJECT", help="the project's id")
story_args = together(project_arg, arg("story", metavar="STORY", help="the Story's id"))
# The command gets the files' names and contents, and no path.
attach_flag = arg(
    "--attach",
    action="append",
    metavar="FILE",
    help="a picture or other file, of which the Story keeps a copy; repeats",
)
