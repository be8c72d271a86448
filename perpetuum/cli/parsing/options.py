"""Declaring a command's arguments."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import argh
from argh.constants import ATTR_ARGS

from perpetuum.errors import Refused
from perpetuum.files import MIB, read_text

Command = TypeVar("Command", bound=Callable[..., Any])


def arg(*names: str, **settings: Any) -> Callable[[Command], Command]:
    """argh's decorator, with types. Declare every argument, so that each has its help."""
    declare: Callable[[Command], Command] = argh.arg(*names, **settings)
    return declare


def text(name: str, *, help: str, required: bool = True) -> Callable[[Command], Command]:
    """Declare a text, as a flag or a positional argument, and its `--NAME-file` twin."""

    def declare(function: Command) -> Command:
        vars(function).setdefault("texts", {})[name] = required
        if name.startswith("--"):
            return arg(name, help=help, metavar="TEXT", required=False)(function)
        return arg(name, help=help, metavar=name.upper(), nargs="?")(function)

    return declare


def json_flag(function: Command) -> Command:
    return arg("--json", help="print JSON")(function)


def project_arg(function: Command) -> Command:
    return arg("project", metavar="PROJECT", help="the project's id")(function)


def attach_flag(function: Command) -> Command:
    """The command gets the files' names and contents, and no path."""
    about = "a picture or other file, of which the Story keeps a copy; repeats"
    return arg("--attach", action="append", metavar="FILE", help=about)(function)


def together(*declarations: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Several declarations as one decorator, for commands that share them."""

    def declare(function: Command) -> Command:
        for declaration in reversed(declarations):
            function = declaration(function)
        return function

    return declare


def given_flags(flags: dict[str, Any], **renamed: str) -> dict[str, Any]:
    """Return the flags that have a value. argh hands over `--home` and the `--…-file` twins too."""
    return {
        renamed.get(name, name): value
        for name, value in flags.items()
        if value is not None and name not in ("home", "function") and not name.endswith("_file")
    }


def declared_names(function: Callable[..., Any]) -> set[str]:
    return {name for spec in getattr(function, ATTR_ARGS, ()) for name in spec.cli_arg_names}


def add_twins(parser: argparse.ArgumentParser, function: Callable[..., Any]) -> None:
    for name in reversed(getattr(function, "texts", {})):
        parser.add_argument(_twin(name), metavar="FILE", help=f"read {_label(name)} from FILE (- for stdin)")


def read_twins(arguments: argparse.Namespace, function: Callable[..., Any]) -> None:
    for name, required in reversed(getattr(function, "texts", {}).items()):
        key = name.removeprefix("--").replace("-", "_")
        if (source := getattr(arguments, f"{key}_file")) is not None:
            if getattr(arguments, key) is not None:
                raise Refused(f"Give {_label(name)} or {_twin(name)}, not both.")
            setattr(arguments, key, _read(source))
        if required and not (getattr(arguments, key) or "").strip():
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


story_arg = arg("story", metavar="STORY", help="the Story's id")
