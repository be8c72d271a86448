"""All that some commits add to a repository, also what a later one of them takes out again."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from perpetuum.files import MIB
from perpetuum.git.changes import Span
from perpetuum.git.program import readable
from perpetuum.git.repository import Repository

_BATCH = 32 * MIB
_FILE_MODES = ("100", "120")  # a submodule's commit is not here


@dataclass(frozen=True)
class AddedFile:
    """One version of a file, with the commit that brought it."""

    commit: str
    name: str
    blob: str
    size: int


@dataclass(frozen=True)
class Additions:
    repository: Repository
    spans: Sequence[Span]

    @cached_property
    def commits(self) -> list[str]:
        """Oldest first. A span may start at the empty tree, which hides nothing."""
        ranges = ([new, f"^{old}"] for old, new in self.spans)
        return [id for each in ranges for id in self.repository.commits(each, "--reverse", "--topo-order")]

    @cached_property
    def files(self) -> list[AddedFile]:
        """Of a merge, only those that it took from no parent."""
        options = ("--stdin", "-r", "-z", "-c", "--raw", "--root", "--no-renames", "--no-abbrev")
        rows = iter(self.repository.git("diff-tree", *options, stdin=_lines(self.commits)).split("\0")[:-1])
        found, commit = dict[tuple[str, str], str](), ""
        for row in rows:
            if not row.startswith(":"):
                commit = row
                continue
            facts, name = row.split(), next(rows)
            if facts[row.count(":")].startswith(_FILE_MODES):
                found.setdefault((name, facts[-2]), commit)
        blobs = _lines([blob for _, blob in found])
        sizes = self.repository.git("cat-file", "--batch-check=%(objectsize)", stdin=blobs).split()
        return [AddedFile(found[key], *key, int(size)) for key, size in zip(found, sizes, strict=True)]

    def texts(self) -> Iterator[tuple[str, bytes]]:
        """Yield each commit's message, each file's name and each file's content, after where it is."""
        for commit, content in zip(self.commits, self._read(self.commits), strict=True):
            yield f"the message of {commit[:8]}", content
        batches: list[list[AddedFile]] = [[]]
        room = _BATCH
        for file in self.files:
            if (room := room - file.size) < 0:
                batches.append([])
                room = _BATCH - file.size
            batches[-1].append(file)
        for batch in batches:
            for file, content in zip(batch, self._read([file.blob for file in batch]), strict=True):
                yield f"{readable(file.name)} of {file.commit[:8]}", os.fsencode(file.name) + b"\n:" + content

    def _read(self, ids: Sequence[str]) -> Iterator[bytes]:
        output = self.repository.git("cat-file", "--batch=%(objectsize)", stdin=_lines(ids)) if ids else ""
        data, end = os.fsencode(output), -1
        for _ in ids:
            start = data.index(b"\n", end + 1) + 1
            end = start + int(data[end + 1 : start])
            yield data[start:end]


def _lines(words: Sequence[str]) -> str:
    return "".join(f"{word}\n" for word in words)
