"""Finished work that is left for the human to merge."""

from pathlib import Path

from perpetuum.git.program import ask
from perpetuum.git.repository import is_ancestor


def unmerged_branches(folder: Path) -> list[str]:
    names = ask(folder, "for-each-ref", "--format=%(refname:lstrip=3)", "refs/heads/perpetuum/") or ""
    return [f"perpetuum/{name}" for name in names.split() if not _is_merged(folder, name)]


def _is_merged(folder: Path, name: str) -> bool:
    targets = ("HEAD", ask(folder, "config", "--local", f"perpetuum.{name}.target"))
    return any(is_ancestor(folder, f"refs/heads/perpetuum/{name}", target) for target in targets if target)
