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
    lists = [name for name in conflicted if _is_extended_list(checkout, name)]
    for path in (f":(top,literal){name}" for name in lists):
        checkout.git("-c", "merge.default=union", "checkout", "--merge", "--", path)
        checkout.git("add", "--", path)
    return bool(lists) and len(lists) == len(conflicted)


def _is_extended_list(checkout: Repository, name: str) -> bool:
    if not _LIST.fullmatch(PurePosixPath(name).name):
        return False
    if not checkout.git("check-attr", "merge", "--", name).endswith(": unspecified"):
        return False  # The project has its own way.
    stages = checkout.git("ls-files", "--unmerged", "-z", "--", f":(top,literal){name}").split("\0")[:-1]
    blobs = [stage.split()[1] for stage in stages if stage.startswith("100")]
    if len(blobs) != 3:  # It is new on both sides, gone on one, or a link.
        return False
    base, *sides = blobs
    return all(checkout.git("diff", "--numstat", base, side).split()[1:2] == ["0"] for side in sides)
