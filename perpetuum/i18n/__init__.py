"""What code says to people, in English or Chinese. A cause that we only pass on stays English.

English stands where it is said, and `zh.po` holds the Chinese. `python -m perpetuum.i18n` updates that file.
`headings` and `typed` hold the words that we read back, which no translation may change.
"""

from functools import cache
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gettext import GNUTranslations

LANGUAGES = ("en", "zh")
CATALOGUE = Path(__file__).with_name("zh.po")
_AFTER_CONTEXT = "\x04"  # as gettext itself joins a context and its message


def translate(language: str, message: str, /, **values: object) -> str:
    """Return the message in that language, with its `{placeholders}` filled in."""
    return unfilled(language, message).format(**values)


def unfilled(language: str, message: str) -> str:
    """Return the message in that language, with its `{placeholders}` as they are."""
    return (_chinese().gettext(message) if language == "zh" else message).rpartition(_AFTER_CONTEXT)[2]


def N_(message: str) -> str:
    """Mark a message for the catalogue, where it is translated later: in a table, or as an argument."""
    return message


def NC_(context: str, message: str) -> str:
    """Mark a message as `N_` does, where the same English has another translation elsewhere."""
    return f"{context}{_AFTER_CONTEXT}{message}"


@cache
def _chinese() -> "GNUTranslations":
    """Compile the catalogue in memory, so that no compiled file can be stale. English never pays for it."""
    from gettext import GNUTranslations

    from babel.messages.mofile import write_mo
    from babel.messages.pofile import read_po

    compiled = BytesIO()
    with CATALOGUE.open("rb") as file:
        write_mo(compiled, read_po(file, abort_invalid=True))
    compiled.seek(0)
    return GNUTranslations(compiled)
