"""Finding secret values in a text or a file: as they are, encoded, cut short, or wrapped over lines."""

import base64
import html
import json
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from html.entities import codepoint2name
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar, cast
from urllib.parse import quote, quote_plus

from perpetuum.errors import Refused
from perpetuum.secrecy.values import is_random

T = TypeVar("T")
MASK = re.compile(r"\(secret ([\w.-]*)\)")  # It is plain text in YAML and in Markdown.

_SHORTEST_PIECE = 12
# Each piece holds one of the text's slices of this size whole, so the time does not grow with the secrets.
_SLICE = _SHORTEST_PIECE // 2
_SLICES = re.compile(rb".{%d}" % _SLICE, re.DOTALL)
_BLANKS = b" \t\r\n\0"  # NUL, for UTF-16
_SIGN = re.compile("[^A-Za-z0-9]")
_LONGEST_ESCAPED = 200
_WORD = re.compile(b"[^%s]+" % _BLANKS)
_DECORATION = re.compile(rb"\x1b\[[0-9;]*[mK]|\xe2\x94[\x82\x83\x94]|\xe2\x8e\xbf")  # colours and box lines


def refuse_masked(command: str) -> None:
    """Refuse a command that a secret was taken out of. It would be stored, and shown by `ps`."""
    if masked := MASK.search(command):
        raise Refused(
            f"That command holds the value of the secret {masked[1]}. Have it read the variable or the "
            "file when it runs, as in `sh -c 'tool --key \"$NAME\"'`, with single quotes."
        )


class Hit(NamedTuple):
    start: int
    end: int
    value: str


class Secrets:
    """Some secret values, each with the name that is shown in its place."""

    def __init__(self, names: Mapping[str, str]) -> None:
        self.names = dict(names)  # by value

    def __bool__(self) -> bool:
        return bool(self.names)

    def mask(self, text: str) -> str:
        data = text.encode(errors="surrogatepass")
        masked = self.mask_bytes(data) if self.names else data
        return text if masked == data else masked.decode(errors="replace")

    def mask_all(self, value: T) -> T:
        """Return a text, or a list or dictionary of any depth, with each text in it masked."""
        masked: Any = value
        if isinstance(value, str):
            masked = self.mask(value)
        elif isinstance(value, list | tuple):
            masked = type(value)(map(self.mask_all, value))
        elif isinstance(value, dict):
            masked = {key: self.mask_all(each) for key, each in value.items()}
        return cast("T", masked)

    def mask_bytes(self, data: bytes) -> bytes:
        parts, done = [], 0
        for hit in sorted(self.find(data, pieces=True), key=lambda hit: (hit.start, -hit.end)):
            if hit.start >= done:
                name = re.sub(r"[^\w.-]", "", self.names[hit.value])[:40]
                parts += [data[done : hit.start], f"(secret {name})".encode()]
            done = max(done, hit.end)
        return b"".join([*parts, data[done:]])

    def find(self, data: bytes, *, pieces: bool = False) -> list[Hit]:
        """Return where the values stand. With `pieces`, so does any part of one that is no mere word."""
        plain = _DECORATION.sub(lambda found: b" " * len(found[0]), data)
        if not (hits := set(self._find_dense(plain.translate(None, _BLANKS), pieces))):
            return []
        words = [word.span() for word in _WORD.finditer(plain)]
        starts = list(accumulate((end - start for start, end in words), initial=0))

        def place(dense: int) -> int:
            word = bisect_right(starts, dense) - 1
            return words[word][0] + dense - starts[word]

        placed = []
        for start, end, value in hits:
            hit = Hit(place(start), place(end - 1) + 1, value)
            # Two ordinary words may happen to spell a short password.
            is_chance = end - start < _SHORTEST_PIECE and " " not in value
            if not (is_chance and re.fullmatch(rb"[^\n\x1b]* [^\n\x1b]*", data[hit.start : hit.end])):
                placed.append(hit)
        return placed

    def _find_dense(self, text: bytes, pieces: bool) -> Iterator[Hit]:
        for form, value in self._forms.items():
            if len(form) < _SHORTEST_PIECE and form in text:
                yield from (Hit(*found.span(), value) for found in re.finditer(re.escape(form), text))
        for value, (word, pattern) in self._escapable.items():
            if word in text:
                yield from (Hit(*found.span(), value) for found in re.finditer(pattern, text))
        index, reached = self._index, dict[tuple[bytes, int], int]()
        size = _SLICE << 16
        for block in range(0, len(text), size):
            slices = _SLICES.findall(text, block, block + size)
            for number, part in enumerate(() if index.keys().isdisjoint(slices) else slices):
                at = block + number * _SLICE
                for form, offset in index.get(part, ()):
                    if reached.get((form, at - offset), 0) > at:
                        continue
                    start, end = _common_run(text, form, at, at - offset)
                    reached[form, at - offset] = end
                    if end - start == len(form) or (pieces and _is_telling(text[start:end])):
                        yield Hit(start, end, self._forms[form])

    @cached_property
    def _forms(self) -> dict[bytes, str]:
        return {form.translate(None, _BLANKS): value for value in self.names for form in _encodings(value)}

    @cached_property
    def _escapable(self) -> dict[str, tuple[bytes, bytes]]:
        """Each language escapes other signs. So a value with signs has a pattern, and its longest word."""
        return {
            value: (max(_SIGN.split(value), key=len).encode(), _SIGN.sub(_spellings, value).encode())
            for value in self.names
            if value.isprintable() and len(value) <= _LONGEST_ESCAPED and re.search(r"(?a)[^\w.-]", value)
        }

    @cached_property
    def _index(self) -> dict[bytes, list[tuple[bytes, int]]]:
        index = defaultdict(list)
        for form in (form for form in self._forms if len(form) >= _SHORTEST_PIECE):
            for offset in range(len(form) - _SLICE + 1):
                index[form[offset : offset + _SLICE]].append((form, offset))
        return dict(index)


def _common_run(text: bytes, form: bytes, at: int, origin: int) -> tuple[int, int]:
    """Return how far the two agree around that place, with the form laid at `origin` of the text."""
    start = end = at
    while start > max(origin, 0) and text[start - 1] == form[start - 1 - origin]:
        start -= 1
    while end < min(len(text), origin + len(form)) and text[end] == form[end - origin]:
        end += 1
    return start, end


def _is_telling(piece: bytes) -> bool:
    return len(piece) >= (_SHORTEST_PIECE if is_random(piece.decode("latin-1")) else 2 * _SHORTEST_PIECE)


def _spellings(sign: re.Match[str]) -> str:
    """Return a pattern for a sign as it is, and as a URL, a shell, a string literal or markup has it."""
    code, octets = ord(sign[0]), [f"{octet:02x}" for octet in sign[0].encode()]
    ways = [
        r"\\?" if sign[0] == " " else r"\\{0,7}" + re.escape(sign[0]),
        "".join(rf"(?:%|%25|\\{{1,4}}x){octet}" for octet in octets),
        rf"\\{{1,4}}u{code:04x}|&#0*{code};|&#x0*{code:x};|&{codepoint2name.get(code, 'apos')};",
    ]
    return f"(?i:{'|'.join(ways)})"


def _encodings(value: str) -> Iterator[bytes]:
    raw = value.encode(errors="surrogateescape")
    yield raw
    if value.replace("\n", "").isprintable():
        escaped = json.dumps(value)[1:-1]
        texts = {escaped, escaped.replace("/", r"\/"), json.dumps(value, ensure_ascii=False)[1:-1]}
        texts |= {quote(value), quote(value, safe=""), quote_plus(value), html.escape(value)}
        texts |= {repr(value)[1:-1], value.replace("'", r"'\''")}
        yield from (text.encode() for text in texts)
    # Inside a longer text it may start at any of three places, and its ends mix with what stands beside it.
    for shift in range(3):
        inner = base64.b64encode(bytes(shift) + raw)[(0, 2, 3)[shift] : (shift + len(raw)) * 4 // 3]
        yield from (inner, inner.translate(bytes.maketrans(b"+/", b"-_")))
