"""A Story's own change, which in the user's folder may lie between commits of theirs."""

from collections.abc import Sequence
from dataclasses import dataclass

from perpetuum.git.repository import Repository

Span = tuple[str, str]  # from one commit or tree to another


@dataclass(frozen=True)
class ChangedFile:
    name: str
    status: str  # added, changed or deleted
    insertions: int = 0
    deletions: int = 0


def spans_of(repository: Repository, commits: Sequence[str]) -> tuple[Span, ...]:
    """These commits, oldest first, as the fewest ranges that hold no others."""
    spans: list[Span] = []
    lines = (
        repository.git(
            "rev-list", "--no-walk=unsorted", "--parents", "--stdin", stdin="\n".join(commits) + "\n"
        )
        if commits
        else ""
    )
    for commit, *parents in map(str.split, lines.splitlines()):
        parent = parents[0] if parents else repository.empty_tree()
        spans.append((spans.pop()[0] if spans and spans[-1][1] == parent else parent, commit))
    return tuple(spans)


def files_changed(repository: Repository, spans: Sequence[Span]) -> list[ChangedFile]:
    """Over all the ranges. A renamed file is one deleted and one added."""
    found: dict[str, ChangedFile] = {}
    for old, new in spans:
        rows = repository.git("diff-tree", "-r", "-z", "--no-renames", "--raw", "--numstat", old, new).split(
            "\0"
        )[:-1]
        count = len(rows) // 3
        for facts, name, numbers in zip(
            rows[: 2 * count : 2], rows[1 : 2 * count : 2], rows[2 * count :], strict=True
        ):
            more, fewer = (int(number.replace("-", "0")) for number in numbers.split("\t")[:2])
            status = {"A": "added", "D": "deleted"}.get(facts[-1], "changed")
            if not (before := found.pop(name, None)):
                found[name] = ChangedFile(name, status, more, fewer)
            elif (before.status, status) != ("added", "deleted"):
                status = (
                    "added" if before.status == "added" else "deleted" if status == "deleted" else "changed"
                )
                found[name] = ChangedFile(name, status, before.insertions + more, before.deletions + fewer)
    return sorted(found.values(), key=lambda file: file.name)
