"""`python -m perpetuum.i18n` updates the catalogues from the source, and names what is left to translate."""

import ast
import re
import sys
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from string import Formatter

from babel.messages import Catalog
from babel.messages.extract import extract_from_file
from babel.messages.pofile import read_po, write_po

from perpetuum.i18n import CATALOGUE
from perpetuum.i18n.finding import MESSAGE_AT, called_name, templates_in
from perpetuum.i18n.messages import MESSAGES

# No dates and no line numbers, so that two branches which add messages merge.
_HEADER = b"""\
# Chinese for perpetuum. After a change, run: python -m perpetuum.i18n
msgid ""
msgstr "Content-Type: text/plain; charset=utf-8\\n"

"""
_JINJA = "jinja2.ext:babel_extract"


def _python_messages(path: Path) -> Iterator[tuple[str, str | None]]:
    """Yield each message and its context. Babel's own scanner misses calls in arguments and in f-strings."""
    for call in ast.walk(ast.parse(path.read_bytes())):
        if not isinstance(call, ast.Call):
            continue
        name = called_name(call)
        if len(call.args) <= MESSAGE_AT.get(name, sys.maxsize):
            continue
        message = call.args[MESSAGE_AT[name]]
        if isinstance(message, ast.Constant):
            yield str(message.value), ast.literal_eval(call.args[0]) if name == "NC_" else None
        elif isinstance(message, ast.JoinedStr | ast.BinOp | ast.IfExp):
            for part in [message.body, message.orelse] if isinstance(message, ast.IfExp) else [message]:
                if isinstance(part, ast.Constant | ast.JoinedStr | ast.BinOp):
                    sys.exit(f"{path}:{part.lineno}: give a plain string, or choose among N_(...) strings")


def source_messages(package: Path) -> Catalog:
    """Return an empty catalogue of all that the Python files and the templates in a folder say."""
    found = Catalog()
    for path in package.rglob("*.py"):
        for message, context in _python_messages(path):
            found.add(message, context=context)
    for path in (*package.rglob("*.html"), *package.rglob("*.j2")):
        for _, text, _, context in extract_from_file(_JINJA, path, options={"silent": "false"}):
            found.add(text, context=context)
    return found


def source_templates(package: Path) -> Catalog:
    """Return an empty catalogue of the templates that a folder's errors, problems and help are made from."""
    found = Catalog()
    for template in templates_in(package):
        found.add(template)
    return found


def updated(text: bytes, source: Catalog) -> bytes:
    """Return a catalogue's text with the source's messages and no others, sorted."""
    catalogue = read_po(BytesIO(text), abort_invalid=True)
    catalogue.update(source, no_fuzzy_matching=True)
    for message in catalogue:
        message.flags &= {"fuzzy"}
    written = BytesIO()
    write_po(written, catalogue, width=0, omit_header=True, sort_output=True, ignore_obsolete=True)
    return _HEADER + written.getvalue()


def faults(text: bytes) -> Iterator[str]:
    """Yield a line for each translation that is missing, is fuzzy, or has other placeholders."""
    for message in (each for each in read_po(BytesIO(text), abort_invalid=True) if each.id):
        if not message.string:
            yield f"not translated: {message.id!r}"
        elif message.fuzzy:
            yield f"fuzzy: {message.id!r}"
        elif not _has_same_placeholders(str(message.id), str(message.string)):
            yield f"other placeholders: {message.id!r}"


def _has_same_placeholders(english: str, chinese: str) -> bool:
    """A numbered one at the end of a word is a plural's s, which Chinese leaves out."""
    return _placeholders(chinese) in map(_placeholders, (english, re.sub(r"(?<=[a-z])\{\d+\}", "", english)))


def _placeholders(text: str) -> set[tuple[str | None, ...]]:
    return {field[1:] for field in Formatter().parse(text) if field[1] is not None}


if __name__ == "__main__":
    left = []
    for file, find in ((CATALOGUE, source_messages), (MESSAGES, source_templates)):
        file.write_bytes(updated(file.read_bytes(), find(file.parents[1])))
        left += [f"{file}: {fault}" for fault in faults(file.read_bytes())]
    sys.exit("\n".join(left) or None)
