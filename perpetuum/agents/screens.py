"""Reading a screen, which we do only to name a dialog and to know that keys are safe to send."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from perpetuum.agents.signals import Cause
from perpetuum.i18n import N_

_STYLE = re.compile(r"\x1b\[([\d;:]*)m|\x1b\].*?(?:\x1b\\|\x07)")
_COLOUR = re.compile(r"\b[345]8;(?:5;\d+|2;\d+;\d+;\d+)")
_CHOOSING = re.compile(r"\benter\b.{0,12}\b(confirm|continue|select)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Dialog:
    phrase: str
    asks: str  # follows the client's title; may hold {folder}
    cause: Cause | None = Cause.DIALOG  # None for one that goes away by itself


def name_dialog(screen: str, dialogs: Iterable[Dialog]) -> Dialog | None:
    text = " ".join(plain(screen).split())
    return next((dialog for dialog in dialogs if dialog.phrase in text), None)


def open_by_hand(program: str, folder: Path) -> str:
    advice = N_("Run `{command}`, answer what it asks, and quit.")
    return advice.format(command=f"cd {shlex.quote(str(folder))} && {program}")


def plain(styled: str) -> str:
    return _STYLE.sub("", styled).replace("\xa0", " ")


def without_hints(styled: str) -> str:
    """The text with its dim parts blanked: that is how both clients draw a placeholder."""
    parts = _STYLE.split(styled)
    kept, dim = [parts[0]], False
    for codes, text in zip(parts[1::2], parts[2::2], strict=True):
        for code in [] if codes is None else _COLOUR.sub("39", codes).split(";"):
            dim = code == "2" or (dim and code not in {"", "0", "22"})
        kept.append(re.sub(r".", " ", text) if dim else text)
    return "".join(kept).replace("\xa0", " ")


def offers_choice(lines: Iterable[str]) -> bool:
    return any(_CHOOSING.search(line) for line in lines)
