"""A Story's change as its page shows it: file by file, within bounds, and read only as it is written out."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from hashlib import sha256
from itertools import islice

from markupsafe import Markup

from perpetuum.commands.review.change import StoryChange
from perpetuum.git.diffs import DiffFile, DiffLine, commit_lines, diff_files, generated_names, patches
from perpetuum.secrecy.masking import Secrets
from perpetuum.web.highlight import lines_html, visible
from perpetuum.web.prose import lang
from perpetuum.web.wording import gettext

MOST_FILES, MOST_LINES, MOST_CHARACTERS = 300, 30_000, 3_000_000
_MOST_COMMITS = 100
_COLOURED_AT_ONCE = 30_000  # characters; the page asks for the other files' colours as they come into view
_GENERATED = (
    *("*.lock", "*.lockb", "*.lockfile", "*-lock.json", "*-lock.yaml", "*.lock.json"),
    *("*/npm-shrinkwrap.json", "*/go.sum", "*/Package.resolved"),
    *("*.min.js", "*.min.css", "*.js.map", "*.css.map", "*.snap"),
    *("*_pb2.py", "*.pb.go", "*.generated.*", "*/node_modules/*", "/vendor/*", "/dist/*"),
)

# As static/review.js writes it: the file and the line's number, then the line, quoted.
_ON_A_LINE = re.compile(r"(?:\A|\n\n)([^\n]+):(\d{1,9})(?: \([^\n]*\))?\n> ?([^\n]*)\n")


@dataclass(frozen=True)
class LineComment:
    file: str
    number: int
    quoted: str
    text: str


def split_comment(comment: str) -> tuple[str, list[LineComment]]:
    """Return what a comment says on the whole, and what on single lines."""
    whole, *parts = _ON_A_LINE.split(comment)
    fours = zip(*[iter(parts)] * 4, strict=True)
    return whole, [LineComment(file, int(number), quoted, text) for file, number, quoted, text in fours]


@dataclass(frozen=True)
class ShownFile:
    file: DiffFile
    html: Markup
    folded: bool = False  # its lines come when it is opened
    plain: bool = False  # its colours come when it is seen
    cut: bool = False
    mangled: bool = False  # it is not UTF-8

    @property
    def name(self) -> str:
        return visible(self.file.name)


@dataclass
class _Budget:
    lines: int = MOST_LINES
    characters: int = MOST_CHARACTERS

    def take(self, lines: Iterator[DiffLine]) -> tuple[list[DiffLine], bool]:
        """As many as fit, and whether there were more."""
        taken: list[DiffLine] = []
        for line in lines:
            if self.lines <= 0 or self.characters <= 0:
                return taken, True
            self.lines, self.characters = self.lines - 1, self.characters - len(line.text)
            taken.append(line)
        return taken, False


class ShownChange:
    def __init__(self, change: StoryChange, secrets: Secrets, comments: Sequence[LineComment] = ()) -> None:
        """`comments` are those that this change answers."""
        self._comments = comments
        self._secrets = secrets  # Work that was rejected or is not yet judged may hold some.
        self.gaps, self._change, self._checkout = change.gaps, change, change.checkout
        self.files = [file for span in change.spans for file in diff_files(self._checkout, span)]
        self.digest = sha256(repr(change.spans).encode()).hexdigest()[:12]
        commits = commit_lines(self._checkout, change.commits[-_MOST_COMMITS:])
        self.commits = [replace(each, subject=secrets.mask_all(each.subject)) for each in commits]
        self.more_commits = len(change.commits) - len(self.commits)
        self.more_files = len(self.files)  # those that `shown` has left out

    @property
    def unanswered(self) -> list[LineComment]:
        """The comments on files that it leaves as they were."""
        return [each for each in self._comments if not any(_is_on(each, file) for file in self.files)]

    def shown(self) -> Iterator[ShownFile]:
        budget = _Budget()
        for file, lines in islice(zip(self.files, self._patches(), strict=False), MOST_FILES):
            self.more_files -= 1
            if self._is_generated(file.name) and not any(_is_on(each, file) for each in self._comments):
                yield ShownFile(file, Markup(), folded=True)
                continue
            taken, cut = budget.take(lines)
            coloured = MOST_CHARACTERS - budget.characters <= _COLOURED_AT_ONCE
            mangled = any("\ufffd" in line.text for line in taken)
            html = self._html(file, taken, coloured=coloured)
            yield ShownFile(file, html, plain=not coloured, cut=cut, mangled=mangled)

    def one(self, digest: str | None, number: int) -> ShownFile | None:
        """None if there is no such file, or if the page that asks was made from another change."""
        if digest != self.digest or not 0 <= number < len(self.files):
            return None
        for file, lines in islice(zip(self.files, self._patches(), strict=False), number, None):
            taken, cut = _Budget().take(lines)
            return ShownFile(file, self._html(file, taken, coloured=True), cut=cut)
        return None

    def _html(self, file: DiffFile, lines: list[DiffLine], *, coloured: bool) -> Markup:
        after: dict[int, Markup] = {}
        for comment in (each for each in self._comments if _is_on(each, file)):
            place = _place_of(comment, lines)
            label = gettext("You, on line {number}", number=comment.number)
            quoted = Markup(" <code>{}</code>").format(comment.quoted) if place < 0 else ""
            aside = Markup('<aside><span class="soft small">{}</span>{}<p class="verbatim"{}>{}</p></aside>')
            after[place] = after.get(place, Markup()) + aside.format(
                label, quoted, lang(comment.text), comment.text
            )
        return lines_html(file.name, lines, coloured=coloured, after=after)

    def _patches(self) -> Iterator[Iterator[DiffLine]]:
        for lines in (each for span in self._change.spans for each in patches(self._checkout, span)):
            yield (replace(line, text=self._secrets.mask(line.text)) for line in lines)

    def _is_generated(self, name: str) -> bool:
        return name in self._marked or any(fnmatchcase(f"/{name}", pattern) for pattern in _GENERATED)

    @cached_property
    def _marked(self) -> set[str]:
        return generated_names(self._checkout, [file.name for file in self.files[:MOST_FILES]])


def _is_on(comment: LineComment, file: DiffFile) -> bool:
    return comment.file in (visible(file.name), visible(file.old_name or ""))


def _place_of(comment: LineComment, lines: list[DiffLine]) -> int:
    """Return the place of its line, or of the last that replaced it. -1 if it is not among them."""
    same = [n for n, line in enumerate(lines) if visible(line.text).strip()[:200] == comment.quoted]
    place = min(same, key=lambda n: abs(lines[n].number - comment.number), default=-1)
    while 0 <= place < len(lines) - 1 and lines[place].sign in "+-" and lines[place + 1].sign in "+-":
        place += 1
    return place
