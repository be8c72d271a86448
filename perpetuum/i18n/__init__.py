"""What code says to people, in English or Chinese.

English stands where it is said, and `zh.po` holds the Chinese. `python -m perpetuum.i18n` updates that file.
`passed_on` is for a text that had to be made in English, such as an error. `messages.po` holds its Chinese.
`headings` and `typed` hold the words that we read back, which no translation may change.
"""

import os
from functools import cache
from gettext import GNUTranslations
from io import BytesIO
from pathlib import Path

LANGUAGES = ("en", "zh")
CATALOGUE = Path(__file__).with_name("zh.po")
_AFTER_CONTEXT = "\x04"  # as gettext itself joins a context and its message


def translate(language: str, message: str, /, **values: object) -> str:
    """Return the message in that language, with its `{placeholders}` filled in."""
    return unfilled(language, message).format(**values)


def unfilled(language: str, message: str) -> str:
    """Return the message in that language, with its `{placeholders}` as they are."""
    return (_chinese().gettext(message) if language == "zh" else message).rpartition(_AFTER_CONTEXT)[2]


def passed_on(language: str, text: str) -> str:
    """Return a finished English text in that language, as far as it is made of our messages."""
    if language != "zh":
        return text
    from perpetuum.i18n.messages import in_chinese

    return text if (chinese := in_chinese(str(text))) == text else chinese


def locale_language() -> str:
    """Return the first language of ours that the locale names, read as Python's gettext reads it."""
    names = ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")
    for locale in next(filter(None, map(os.environ.get, names)), "").split(":"):
        if locale[:2] in LANGUAGES or locale.partition(".")[0] in ("C", "POSIX"):
            return "zh" if locale.startswith("zh") else "en"
    return "en"


def N_(message: str) -> str:
    """Mark a message for the catalogue, where it is translated later: in a table, or as an argument."""
    return message


def NC_(context: str, message: str) -> str:
    """Mark a message as `N_` does, where the same English has another translation elsewhere."""
    return f"{context}{_AFTER_CONTEXT}{message}"


@cache
def _chinese() -> GNUTranslations:
    """Compile the catalogue in memory, so that no compiled file can be stale. English never pays for it."""
    from babel.messages.mofile import write_mo
    from babel.messages.pofile import read_po

    compiled = BytesIO()
    with CATALOGUE.open("rb") as file:
        write_mo(compiled, read_po(file, abort_invalid=True))
    compiled.seek(0)
    return GNUTranslations(compiled)
