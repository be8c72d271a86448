"""Showing ranges of commits as one change: for a person's terminal, and file by file for a page."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import IO

from perpetuum.formats.markdown import printable
from perpetuum.git.changes import Span
from perpetuum.git.program import GitFailed, readable
from perpetuum.git.repository import Repository
from perpetuum.git.status import scratch_index, stage

LONGEST_LINE = 2000  # bytes, in `patches`
_DIFF = ("diff-tree", "-r", "-M")
_STATUS = {"A": "added", "D": "deleted", "R": "renamed"}
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")


@dataclass(frozen=True)
class DiffFile:
    name: str
    status: str  # added, changed, deleted or renamed
    insertions: int = 0
    deletions: int = 0
    binary: bool = False
    old_name: str | None = None
    modes: tuple[str, str] | None = None  # if they differ


@dataclass(frozen=True, slots=True)
class DiffLine:
    sign: str  # +, -, a space, @ for a hunk's heading, or a backslash for git's remark
    text: str
    number: int = 0  # in the new file; of a removed line, in the old one


@dataclass(frozen=True)
class CommitLine:
    id: str
    subject: str | None  # None: it no longer exists


def exists(repository: Repository, name: str) -> bool:
    return repository.resolve(f"{name}^{{tree}}") is not None


def commit_lines(repository: Repository, ids: Sequence[str]) -> list[CommitLine]:
    options = ("--no-walk=unsorted", "--ignore-missing", "--format=%H %s", "--stdin")
    lines = repository.git("rev-list", *options, stdin="\n".join(ids) + "\n") if ids else ""
    subjects = {
        id: subject for id, _, subject in (line.partition(" ") for line in readable(lines).split("\n"))
    }
    return [CommitLine(id, subjects.get(id)) for id in ids]


def joined(repository: Repository, spans: Sequence[Span]) -> tuple[Span, ...]:
    """The same change in the fewest ranges. One that builds on others' commits in between stays apart."""
    found: list[Span] = []
    for old, new in spans:
        if found and (end := new if found[-1][1] == old else _applied(repository, (old, new), found[-1][1])):
            found[-1] = (found[-1][0], end)
        else:
            found.append((old, new))
    return tuple(found)


def tree_with(checkout: Repository, base: str, names: Sequence[str], source: str = "") -> str:
    """The tree of `base`, with these files as `source` has them, or else as they are on disk."""
    with scratch_index(checkout, base) as variables:
        if not source:
            stage(checkout, names, variables)
        elif names:
            options = ("--quiet", "--pathspec-from-file=-", "--pathspec-file-nul")
            variables["GIT_LITERAL_PATHSPECS"] = "1"
            checkout.git("reset", *options, source, stdin="\0".join(names), variables=variables)
        return checkout.git("write-tree", variables=variables)


def diff_files(repository: Repository, span: Span) -> list[DiffFile]:
    fields = repository.git(*_DIFF, "-z", "--raw", "--numstat", *span).split("\0")[-2::-1]
    entries = []
    while fields and fields[-1].startswith(":"):
        old_mode, new_mode, _, _, kind = fields.pop()[1:].split()
        old_name = readable(fields.pop()) if kind[0] == "R" else None
        modes = (old_mode, new_mode) if old_mode != new_mode and kind[0] not in "AD" else None
        entries.append((readable(fields.pop()), _STATUS.get(kind[0], "changed"), old_name, modes))
    files = []
    for name, status, old_name, modes in entries:
        more, fewer, _ = fields.pop().split("\t", 2)
        if old_name:
            del fields[-2:]
        counts = (0, 0) if more == "-" else (int(more), int(fewer))
        files.append(DiffFile(name, status, *counts, more == "-", old_name, modes))
    return files


def patches(repository: Repository, span: Span) -> Iterator[Iterator[DiffLine]]:
    """The lines of each of `diff_files` in turn, read as they are asked for. Long lines are cut."""
    heading = b""

    def file_of(line: bytes) -> bytes:
        nonlocal heading
        heading = line if line.startswith(b"diff --git ") else heading
        return heading

    with _patch(repository, span) as path, path.open("rb") as file:
        for _, lines in groupby(_cut_lines(file), file_of):
            yield _numbered(lines)


def patch_text(repository: Repository, spans: Sequence[Span]) -> str:
    return "".join(readable(text) + "\n" for span in spans if (text := repository.git(*_DIFF, "-p", *span)))


def generated_names(repository: Repository, names: Sequence[str]) -> set[str]:
    """Those that .gitattributes calls generated or vendored."""
    words = ("check-attr", "-z", "--stdin", "linguist-generated", "linguist-vendored")
    fields = repository.git(*words, stdin="".join(f"{name}\0" for name in names)).split("\0")[:-1]
    return {name for name, value in zip(fields[::3], fields[2::3], strict=True) if value in ("set", "true")}


def page_diff(repository: Repository, spans: Sequence[Span], *, stat: bool) -> int:
    """Hand the terminal to git, with the user's own pager, colours and diff settings. Returns its status."""
    diffs = [["diff", "--no-relative", *["--stat"] * stat, *span, "--"] for span in spans]
    if repository.sandbox:  # The user's diff drivers would run outside the sandbox.
        sys.stdout.writelines(f"{printable(readable(repository.git(*words)))}\n" for words in diffs)
        return 0
    # Several ranges share one pager. They are object ids, so the shell reads nothing into them.
    script = " && ".join(" ".join(["git", *words]) for words in diffs if all(map(str.isalnum, words[-3:-1])))
    words = diffs[0] if len(diffs) == 1 else ["-p", "-c", f"alias.story-diff=!{script}", "story-diff"]
    environment = {
        name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")
    }
    return subprocess.run(["git", "-C", repository.path, *words], env=environment, check=False).returncode


@contextmanager
def _patch(repository: Repository, span: Span, *options: str) -> Iterator[Path]:
    with repository.scratch() as scratch:
        path = Path(scratch, "patch")
        repository.git(
            "-c", "diff.suppressBlankEmpty=false", *_DIFF, "-p", *options, f"--output={path}", *span
        )
        yield path


def _applied(repository: Repository, span: Span, onto: str) -> str | None:
    with (
        _patch(repository, span, "--binary", "--full-index") as patch,
        scratch_index(repository, onto) as variables,
    ):
        try:
            if patch.stat().st_size:
                repository.git(
                    "apply", "--cached", "--3way", "--whitespace=nowarn", patch, variables=variables
                )
            return repository.git("write-tree", variables=variables)
        except GitFailed:
            return None


def _cut_lines(file: IO[bytes]) -> Iterator[bytes]:
    while line := file.readline(LONGEST_LINE):
        rest = line
        while rest and not rest.endswith(b"\n"):
            rest = file.readline(64 * LONGEST_LINE)
        yield line[:-1] if line.endswith(b"\n") else line + " …".encode()


def _numbered(lines: Iterator[bytes]) -> Iterator[DiffLine]:
    old, new, in_hunk = 0, 0, False
    for line in (each.decode(errors="replace").removesuffix("\r") for each in lines):
        if hunk := _HUNK.match(line):
            old, new, in_hunk = int(hunk[1]), int(hunk[2]), True
            yield DiffLine("@", line)
        elif in_hunk := in_hunk and not line.startswith("diff "):
            sign = line[:1]
            yield DiffLine(sign, line[1:], {"-": old, "\\": 0}.get(sign, new))
            old, new = old + (sign in "- "), new + (sign in "+ ")
