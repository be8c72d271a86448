"""What a run has to itself beside other runs of its project: a temporary folder, and its stashes."""

import hashlib
import os
import shlex
import shutil
import tempfile
from pathlib import Path

from perpetuum.files import write_atomic

# All worktrees of a repository share one stash list, so `git stash pop` would take another Story's work.
# Each entry bears its committer's name, which ends in the Story's mark.
_GIT = r"""
[ "$1" = stash ] && [ -n "$GIT_COMMITTER_NAME" ] || exec "$git" "$@"
own() { "$git" stash list --format="%gd%x09%gn%x09$1" | grep -F -- "	$GIT_COMMITTER_NAME	" | cut -f "$2"; }
case $2 in
list)
    [ $# -gt 2 ] || { own '%gd: %gs' 3-; exit 0; } ;;
clear)
    while entry=$(own '' 1 | head -n 1) && [ -n "$entry" ]; do "$git" stash drop -q "$entry" || exit; done
    exit 0 ;;
pop | apply | drop | show | branch)
    entry= skip=2
    [ "$2" != branch ] || skip=3
    for word; do
        case $word in -*) continue ;; esac
        [ "$skip" -gt 0 ] && skip=$((skip - 1)) || entry=$word
    done
    if [ -z "$entry" ]; then
        entry=$(own '' 1 | head -n 1)
        [ -n "$entry" ] || { echo "No stash entries found." >&2; exit 1; }
        exec "$git" "$@" "$entry"
    fi
    case $entry in *[!0-9]*) ;; *) entry="stash@{$entry}" ;; esac
    case $entry in *stash@\{*)
        if ! own '' 1 | grep -qxF -- "${entry#refs/}"; then
            echo "$entry is no stash entry of this Story's. \`git stash list\` shows those." >&2
            exit 1
        fi ;;
    esac ;;
esac
exec "$git" "$@"
"""


def write_git_shim(folder: Path) -> None:
    """Put a `git` into that folder, whose `git stash` keeps to the caller's own entries."""
    if not (folder / "git").exists() and (git := shutil.which("git")):
        write_atomic(folder / "git", f"#!/bin/sh\ngit={shlex.quote(git)}{_GIT}", mode=0o755)


def make_temp_folder(run_folder: Path) -> Path:
    """Return a new one. It lies outside the home, since a socket's path has 107 bytes at most."""
    return Path(tempfile.mkdtemp(prefix=_prefix(run_folder)))


def remove_temp_folder(run_folder: Path) -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_prefix(run_folder)}*"):
        shutil.rmtree(folder, ignore_errors=True)


def _prefix(run_folder: Path) -> str:
    return f"perpetuum-{hashlib.sha256(os.fsencode(run_folder)).hexdigest()[:8]}-"
