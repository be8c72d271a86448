"""The argument parser, built from the command table."""

import argparse
import gc
import inspect
import os
import re
import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from importlib import import_module
from typing import Any, NoReturn

import argh
from argh.assembling import NameMappingPolicy
from argh.constants import ATTR_ARGS

from perpetuum.cli.parsing.options import add_twins, read_twins
from perpetuum.cli.parsing.short_forms import missing_project, whole_story_ids
from perpetuum.cli.parsing.table import COMMANDS, DRIVEN_BY_AGENTS, GROUPS, NAMED_BY_TIMERS
from perpetuum.cli.speech import LANGUAGE, say, spoken
from perpetuum.errors import PerpetuumError, Refused
from perpetuum.harness.home import Home, Project
from perpetuum.rights import agent_role, require_right
from perpetuum.sandbox import is_inside

_ABOUT = """Keeps Claude Code, Codex or OpenCode working on your project overnight, for weeks.

Example:
  perpetuum demo              watch a whole run, with no login and at no cost
  perpetuum setup ~/shop      set up your own project, in a conversation
"""
_PROJECT = "the project's id (default: the one in whose folder you are, or the only one)"
_HOME = "the folder that holds all projects' files (default: $PERPETUUM_HOME, or ~/.perpetuum)"
_AGENTS_SETUP = ("prepare", "check", "answer", "answer_file")  # the flags of `setup` that an agent gives


class _Parser(argparse.ArgumentParser):
    short_flags: Collection[str] = ("-h",)
    group: str | None = None  # of the commands that it lists; empty for perpetuum itself
    implies_project = False

    def __init__(self, **settings: Any) -> None:
        self.declared: list[argparse.Action] = []
        self.commands: dict[str, _Parser] = {}
        # Each argument makes a formatter. One that measures the terminal loads shutil and three compressors.
        unmeasured = partial(argparse.RawDescriptionHelpFormatter, width=80)
        super().__init__(**settings, formatter_class=unmeasured, allow_abbrev=False)

    def format_help(self) -> str:
        self.description = spoken(self.description or "").replace("\nExample:", "\n" + spoken("Example:"))
        if self.implies_project:
            project = next(action for action in self.declared if action.dest == "project")
            project.nargs, project.help = "?", _PROJECT
        for action in self.declared:
            action.help = action.help and spoken(action.help)
        headings = r"(?m)^(usage|options|positional arguments):"
        return re.sub(headings, lambda heading: spoken(heading[0]), self._laid_out())

    def _laid_out(self) -> str:
        from shutil import get_terminal_size

        from perpetuum.cli.parsing.menus import menu

        self.formatter_class = argparse.RawDescriptionHelpFormatter
        if self.group is not None:
            listed = menu(self.group, _summary, max(get_terminal_size().columns - 2, 40))
            return "\n\n".join(
                [self.format_usage().strip(), str(self.description).strip(), listed, self._flags()]
            )
        return super().format_help()

    def _flags(self) -> str:
        formatter = argparse.HelpFormatter(self.prog)
        formatter.start_section("options")
        formatter.add_arguments(self.declared)
        formatter.end_section()
        return formatter.format_help()

    def add_argument(self, *names: str, **settings: Any) -> argparse.Action:
        # argh invents short flags, which would come and go as commands gain options.
        wanted = (name for name in names if not re.fullmatch("-[^-]", name) or name in self.short_flags)
        self.declared.append(super().add_argument(*wanted, **settings))
        return self.declared[-1]

    def parse_known_args(self, *given: Any, **named: Any) -> Any:
        # argparse takes an optional TEXT as absent once it meets the flag in `tell shop --always TEXT`.
        found, rest = super().parse_known_args(*given, **named)
        for action in (each for each in self.declared if not each.option_strings):
            while rest and not re.fullmatch(r"-\S*", rest[0]):
                if action.nargs in ("*", "+"):
                    setattr(found, action.dest, [*(getattr(found, action.dest) or ()), rest.pop(0)])
                elif action.nargs == "?" and getattr(found, action.dest, "") is None:
                    setattr(found, action.dest, rest.pop(0))
                else:
                    break
        return found, rest

    def error(self, message: str) -> NoReturn:
        if self.group is not None and (wrong := re.search("invalid choice: '(.*?)'", message)):
            from difflib import get_close_matches

            start = f"{self.group} ".lstrip()
            names = {name.removeprefix(start).split()[0] for name in COMMANDS if name.startswith(start)}
            if close := get_close_matches(wrong[1], names, 1, 0.75):
                raise Refused(f"There is no command {wrong[1]!r}. Did you mean `{self.prog} {close[0]}`?")
        raise Refused(f"{message}. See `{self.prog} --help`.")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"perpetuum {version('perpetuum')}")
        parser.exit()


def build_parser(commands: Iterable[str] = COMMANDS) -> _Parser:
    root = _Parser(prog="perpetuum", description=_ABOUT)
    root.group = ""
    root.add_argument("--home", metavar="DIR", help=_HOME)
    root.add_argument(
        "--version", action=_Version, nargs=0, default=argparse.SUPPRESS, help="print the version"
    )
    menus = {"": root.add_subparsers(metavar="COMMAND", required=True)}
    for command in commands:
        group, _, verb = command.rpartition(" ")
        if group not in menus:
            parent = menus[""].add_parser(group, help=GROUPS[group], description=GROUPS[group])
            parent.group = group
            menus[group] = parent.add_subparsers(metavar="COMMAND", required=True)
        function = _function_of(command)
        parser = menus[group].add_parser(verb, help=_summary(command), description=inspect.getdoc(function))
        parser.short_flags = {
            name for spec in getattr(function, ATTR_ARGS, ()) for name in spec.cli_arg_names
        }
        argh.set_default_command(parser, function, name_mapping_policy=NameMappingPolicy.BY_NAME_IF_KWONLY)
        add_twins(parser, function)
        parser.set_defaults(command=command)
        parser.add_argument("--home", metavar="DIR", default=argparse.SUPPRESS, help=_HOME)
        first = next((action for action in parser.declared if not action.option_strings), None)
        needs_project = first is not None and first.dest == "project" and first.required
        parser.implies_project = needs_project and command not in NAMED_BY_TIMERS
        root.commands[command] = parser
    return root


def dispatch(argv: Sequence[str]) -> None:
    arguments = _parse(argv)
    command, function, home = arguments.pop("command"), arguments.pop("function"), arguments.pop("home")
    is_agents_setup = command == "setup" and any(map(arguments.get, _AGENTS_SETUP))
    if command in DRIVEN_BY_AGENTS or is_agents_setup:
        LANGUAGE.set("en")
    require_right(command)
    if home:
        os.environ["PERPETUUM_HOME"] = home
    read_twins(arguments, function)
    if agent_role() or command.startswith("deliver "):  # An agent of the user's own may drive a delivery.
        from perpetuum.cli.parsing.masking import masked_arguments

        arguments |= masked_arguments(arguments)
    if arguments.get("attach"):
        from perpetuum.commands.attachments import read_uploads

        arguments["attach"] = read_uploads(arguments["attach"])
    if is_inside():
        from perpetuum.cli.relay import relayed

        if relayed(command, arguments):
            return
    else:
        _finish_landings()
    call_command(command, arguments)


def call_command(command: str, arguments: dict[str, Any]) -> None:
    """Call its function with whole Story ids. One that takes a `Project` gets that in the place of its id."""
    function, arguments = _function_of(command), arguments | whole_story_ids(arguments)
    if function.__annotations__.get("project") is Project:
        arguments["project"] = Home.current().project(arguments["project"])
    argh.run_endpoint_function(function, argparse.Namespace(**arguments))


def _parse(argv: Sequence[str]) -> dict[str, Any]:
    """Load only the command that the words name, or else all that may be meant, for help and for typos."""
    home, words = _after_home(argv)
    named = [name for name in COMMANDS if name.split() == words[: name.count(" ") + 1]]
    parser = build_parser(named or [name for name in COMMANDS if name.split()[:1] == words[:1]] or COMMANDS)
    if not gc.isenabled():
        gc.freeze()  # What has been imported stays, so no collection need walk it.
        gc.enable()
    if "_ARGCOMPLETE" in os.environ:
        import argcomplete

        argcomplete.autocomplete(parser)
    if named and parser.commands[named[0]].implies_project:
        rest = words[len(named[0].split()) :]
        if project := missing_project(rest, parser.commands[named[0]].declared, home):
            argv = [*argv[: len(argv) - len(rest)], project, *rest]
    return vars(parser.parse_args(argv or ["--help"]))


def _finish_landings() -> None:
    """A merge that was cut short has left the user's checkout half way, so any command finishes it."""
    home = Home.current()
    if home.landings.is_dir() and any(home.landings.iterdir()):
        from perpetuum.work.landing import finish_landings

        try:
            finish_landings(home)
        except PerpetuumError as error:
            say("warning:", error, file=sys.stderr)


def _after_home(argv: Sequence[str]) -> tuple[str | None, list[str]]:
    """Return the `--home` that stands before the command, and the other words."""
    name, equals, value = (argv[0] if argv else "").partition("=")
    if name != "--home":
        return None, [*argv]
    return (value, [*argv[1:]]) if equals else ("".join(argv[1:2]), [*argv[2:]])


def _summary(command: str) -> str:
    return (inspect.getdoc(_function_of(command)) or "").partition("\n")[0]


def _function_of(command: str) -> Callable[..., Any]:
    module, _, name = COMMANDS[command].partition(":")
    function: Callable[..., Any] = getattr(import_module(f"perpetuum.cli.{module}"), name)
    return function
