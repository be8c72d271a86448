"""The command line: parse, call one function, present."""

import gc
import os
import sys
from collections.abc import Callable
from importlib import import_module
from io import TextIOWrapper

from perpetuum.cli.speech import LANGUAGE, spoken
from perpetuum.errors import PerpetuumError
from perpetuum.i18n import locale_language
from perpetuum.rights import agent_role


def main() -> None:
    _leave_ascii()
    gc.set_threshold(10_000)  # Most commands are brief, and spend a tenth of that collecting their imports.
    gc.disable()  # Until `dispatch` has loaded the command.
    _import_argh_alone()
    status = run(sys.argv[1:])
    gc.freeze()  # Or Python would walk every object once more, only to exit.
    sys.exit(status)


def run(argv: list[str]) -> int:
    from perpetuum.cli.parsing.parser import dispatch

    before = LANGUAGE.set("en" if agent_role() else locale_language())
    try:
        return status_of(lambda: dispatch(argv))
    finally:
        LANGUAGE.reset(before)


def status_of(command: Callable[[], None]) -> int:
    """Run it, and turn its errors into a message and an exit status."""
    try:
        command()
        sys.stdout.flush()
    except PerpetuumError as error:
        return _complain(str(error), error.exit_code)
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python flushes once more at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        return _complain(f"{error.filename}: {error.strerror}." if error.filename else str(error), 1)
    except UnicodeError:
        return _complain("The text that was given is not UTF-8. Convert it, and try again.", 2)
    except KeyboardInterrupt:
        if sys.stderr.isatty():
            print(file=sys.stderr)  # Or the shell's prompt would follow the ^C on its line.
        return 130
    return 0


def _complain(message: str, status: int) -> int:
    print(f"perpetuum: {spoken(message)}", file=sys.stderr)
    return status


def _leave_ascii() -> None:
    """An ASCII locale is one that nobody chose. In it, Python could not pass on a path or a text in UTF-8."""
    if sys.getfilesystemencoding() == "ascii":
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    # In another narrow encoding, a character that the terminal lacks is shown by its number.
    if isinstance(sys.stdout, TextIOWrapper) and sys.stdout.encoding != "utf-8":
        sys.stdout.reconfigure(errors="backslashreplace")


def _import_argh_alone() -> None:
    """argh would load argcomplete, and subprocess with it, at every tick and every agent's command."""
    sys.modules["argcomplete"] = None  # type: ignore[assignment]
    import_module("argh")
    del sys.modules["argcomplete"]
