"""Finding tests in source text, to show one before and after, and to know it under another name."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

_HEADER = re.compile(
    r"""\s*(?:
      (?:(?:public|async)\ )*(?:def|function|func)\ (?P<named>(?:test|Test(?!Main\b)|Example|Fuzz)\w*)
    | (?P<shell>test_\w+)\(\)\s*\{
    | (?:await\ )?(?:t\.)?[xf@]?(?:it|test)(?:\.\w+)*(?:\(\[.*\]\))?[\s(]+
      (?P<quote>['"`])(?P<titled>(?:\\.|.)+?)(?P=quote)
    | (?:(?:@\w+|\#\[[\w:]+\]|[a-z]+)\ )*(?:fn|void|fun|Task)\ (?P<marked>\w+)\(
    )""",
    re.VERBOSE,
)
_ATTRIBUTES = ("@", "#[", "[")
_MARK = re.compile(r"#\[[\w:]*test\b|@\w*Test\b|\[(?:Fact|Theory|Test\w*)\b")
# An iterator and a query have a `skip(n)` too.
SKIPS = re.compile(
    r"(?:(?<![\w.])|\b(?:it|test|describe|suite|context|ctx|t|tb|T\(\)|pytest|unittest)(?:\.\w+)*\.)"
    r"(?:[Ss]kip|xfail)(?:\((?!\d)|\.each\b)"
    r"""|\.[Ss]kip\(\s*['"`)]|\b(?:skip(?:[Ii]f|Unless|Test)|Skip(?:f|Now))\(|mark\.(?:skip|xfail)\w*"""
    r"""|expectedFailure|#\[ignore|@(?:Disabled|Ignore)\b|\bx(?:it|test|describe)(?:\(|\.each| ['"])"""
    r"|\.(?:todo|fails|failing)\(|\b(?:skip|todo): *true|//go:build ignore"
)
_CONDITION = re.compile(r"(?m)^\s*(?:if|unless)\b|skip(?:[Ii]f|Unless)")
# Strings and line comments are matched only so that nothing in them is taken for the start of a block.
_BLOCKS = re.compile(
    r"(?m)^[ \t]*(?:(?P<comment>/\*(?![)|])(?s:.*?)\*/)|(?P<text>(\"{3}|'{3})(?s:.*?)\3))"
    r"""|("{3}|'{3})(?s:.*?)\4|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`]*`|(?://|#).*"""
)
_SIGNATURE = re.compile(r".*[{:(,]$|.* do$|.*?(?:\)[^:{=]*:|\{|=>(?!\s*\{)|$)")
_CASE = re.compile(r"(?s)(?<=\w)(?:\([^()]*\))?\[.*\]$|(?<=\w)\([\w, .\[\]]*\)$")
_SUBTEST = re.compile(r"(?s)((?:^|::)(?:Test|Fuzz)\w*)/.*")


@dataclass(frozen=True)
class Declared:
    """One test, as a file declares it."""

    name: str
    file: str
    source: str
    group: str = ""  # its class

    @cached_property
    def body(self) -> str:
        """What it does: its source without its name, its parameters and its blocks of comment."""
        lines = _without_blocks(self.source).split("\n")
        if (at := next((n for n, line in enumerate(lines) if self._is_header(line)), None)) is not None:
            lines[at] = _SIGNATURE.sub("", lines[at].rstrip().split(self.name, 1)[-1], count=1)
        return "\n".join(lines)

    @property
    def is_off(self) -> bool:
        """Whether it is skipped, on no condition."""
        skip = SKIPS.search(self.source)
        return bool(skip and not _CONDITION.search(self.source[: skip.end()]))

    def is_kept_in(self, other: "Declared") -> bool:
        """Say whether the other does all that this does, under whatever name and layout."""
        mine, theirs = self._squeezed, other._squeezed
        return "".join(mine) == "".join(theirs) or (bool(mine) and {*mine} <= {*theirs})

    @cached_property
    def _squeezed(self) -> list[str]:
        lines = (re.sub(r"""[\s'";,]""", "", line) for line in self.body.split("\n"))
        return [line for line in lines if line and not re.match(r"//|#(?!\[)", line)]

    def _is_header(self, line: str) -> bool:
        names_it = self.name in line and not line.lstrip().startswith(_ATTRIBUTES)
        return self.name != "\0" and (names_it or bool(_HEADER.match(line[:1000])))


class Sources:
    """The tests that some files declare, to be looked up by the names in a report."""

    def __init__(self, texts: dict[str, str]) -> None:
        self.texts = texts
        self.tests = [test for file, text in texts.items() for test in declared_tests(file, text)]
        self._by_name: dict[str, list[Declared]] = {}
        for test in self.tests:
            self._by_name.setdefault(test.name, []).append(test)

    def find(self, name: str) -> Declared | None:
        if name in self.texts:  # A file that declares no tests counts as one.
            return Declared("\0", name, self.texts[name])
        for title in titles(name):
            if found := self._by_name.get(title):
                return max(found, key=lambda test: (_stem(test.file) in name, test.group in name, test.group))
        return None


def family(name: str) -> str:
    """Return a test's name without what tells its cases apart."""
    return _SUBTEST.sub(r"\1", _CASE.sub("", re.sub(r" #\d+$", "", name)))


def titles(name: str) -> Iterator[str]:
    """Yield the ends of a reported name, the longest first. One is what its source calls the test."""
    for whole in dict.fromkeys([re.sub(r" #\d+$", "", name), family(name)]):
        yield from (whole[gap.end() :] for gap in re.finditer(r"^|::| ", whole))


def declared_tests(file: str, text: str) -> list[Declared]:
    lines = text.split("\n")
    if file.endswith(".py"):
        return [
            Declared(node.name, file, "\n".join(lines[_first_line(node) - 1 : node.end_lineno]), group)
            for group, node in python_definitions(text)
            if not isinstance(node, ast.ClassDef) and node.name.startswith("test")
        ]
    found, live = [], _without_blocks(text).split("\n")
    for number, line in enumerate(live):
        if len(line) < 1000 and (header := _HEADER.match(line)):
            start = number
            while start and lines[start - 1].lstrip().startswith(_ATTRIBUTES):
                start -= 1
            if not header["marked"] or _MARK.search("\n".join(lines[start : number + 1])):
                name = header["named"] or header["shell"] or header["marked"] or header["titled"]
                source = "\n".join(lines[start : _last_line(live, number) + 1])
                found.append(Declared(re.sub(r"\\(.)", r"\1", name), file, source))
    return found


def python_definitions(
    text: str,
) -> Iterator[tuple[str, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef]]:
    """Yield each function and class that is in no function, after the name of the class that it is in."""
    pending: list[tuple[str, ast.AST]] = [("", module)] if (module := python_module(text)) else []
    for group, parent in pending:
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                yield group, node
            if isinstance(node, ast.ClassDef | ast.If | ast.Try):
                pending.append((node.name if isinstance(node, ast.ClassDef) else group, node))


def python_module(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _without_blocks(text: str) -> str:
    """Return it with blank lines for its block comments and docstrings, where a test may be put to rest."""

    def blanked(token: re.Match[str]) -> str:
        is_value = text[max(0, token.start() - 200) : token.start()].rstrip().endswith(tuple("([,=+\\"))
        is_block = token["comment"] or (token["text"] and not is_value)
        return "\n" * token[0].count("\n") if is_block else token[0]

    return _BLOCKS.sub(blanked, text)


def _first_line(node: ast.FunctionDef | ast.AsyncFunctionDef) -> int:
    return min(each.lineno for each in (node, *node.decorator_list))


def _last_line(lines: list[str], header: int) -> int:
    line = lines[header].rstrip()
    is_whole = line.endswith(("}", ")", ";")) and all(line.count(a) == line.count(b) for a, b in ("{}", "()"))
    if is_whole and "".join(lines[header + 1 : header + 2]).strip() != "{":
        return header
    indent = line[: len(line) - len(line.lstrip())]
    for number in range(header + 1, len(lines)):
        if re.match(indent + r"(?:[})][^{]*$|end\b)", lines[number]):
            return number
        if re.match(rf"{indent}\S", lines[number]) and _HEADER.match(lines[number][:1000]):
            return number - 1
    return len(lines) - 1


def _stem(file: str) -> str:
    return file.rpartition("/")[2].partition(".")[0]
