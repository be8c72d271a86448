"""Presenting results: JSON for programs, tables for people, colour only on a terminal."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, is_dataclass
from datetime import date, timedelta

from perpetuum.cli.speech import spoken


def print_json(value: object) -> None:
    # Indenting costs Python's C encoder, so only a person's terminal gets it.
    indent, escaped = 2 if sys.stdout.isatty() else None, (sys.stdout.encoding or "utf-8").lower() != "utf-8"
    print(json.dumps(value, default=_plain, ensure_ascii=escaped, indent=indent))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, header_style="bold")
    for title in header:
        table.add_column(spoken(title), overflow="fold", no_wrap=title == header[0])
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def warn(*messages: str) -> None:
    for message in messages:
        print("perpetuum:", spoken("warning:"), spoken(message), file=sys.stderr)


@contextmanager
def progress(message: str) -> Iterator[None]:
    """Show a spinner during a long wait, when a person is watching."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(spoken(message))):
        yield


def _plain(value: object) -> object:
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    return value.isoformat() if isinstance(value, date) else str(value)
