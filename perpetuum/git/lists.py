"""Resolving the conflict of two sides that have only added lines to a list, such as a changelog."""

import re
from pathlib import PurePosixPath

from perpetuum.git.repository import Repository
from perpetuum.git.status import read_status

_LIST = re.compile(
    r"(?i)(change_?log|changes|history|news|release[-_]?notes)(\.(md|rst|txt|adoc))?|go\.(work\.)?sum"
)


def join_lists(checkout: Repository) -> bool:
    """Keep both sides' lines in each such file of a merge. Return whether that has ended every conflict."""
    conflicted = read_status(checkout).conflicted
    lists = {name: added for name in conflicted if (added := _additions(checkout, name))}
    for name, (ours, theirs) in lists.items():
        # `merge` writes the lines that both begin and end with only once, which suits a shared heading. Two
        # entries of their own would lose a line that way, so `diff3` keeps each whole.
        style = "merge" if ours[:1] == theirs[:1] or name.endswith(".sum") else "diff3"
        path = f":(top,literal){name}"
        checkout.git("-c", "merge.default=union", "checkout", f"--conflict={style}", "--", path)
        checkout.git("add", "--", path)
    return bool(lists) and len(lists) == len(conflicted)


def _additions(checkout: Repository, name: str) -> list[list[str]] | None:
    """Return the lines with text that each side has added, if this is a list and that is all they did."""
    if not _LIST.fullmatch(PurePosixPath(name).name):
        return None
    if not checkout.git("check-attr", "merge", "--", name).endswith(": unspecified"):
        return None  # The project has its own way.
    stages = checkout.git("ls-files", "--unmerged", "-z", "--", f":(top,literal){name}").split("\0")[:-1]
    blobs = [stage.split()[1] for stage in stages if stage.startswith("100")]
    if len(blobs) != 3:  # It is new on both sides, gone on one, or a link.
        return None
    base, *sides = blobs
    if any(checkout.git("diff", "--numstat", base, side).split()[1:2] != ["0"] for side in sides):
        return None
    options = ("--no-ext-diff", "--no-textconv", "--no-color", "--unified=0")
    hunks = (checkout.git("diff", *options, base, side).partition("\n@@")[2] for side in sides)
    return [re.findall(r"(?m)^\+(.*\S)", text) for text in hunks]
