"""A recorded machine as text, and back: the home, the repositories and the units of one release.

Each top folder is one file of entries, headed `==> MODE PATH`. Git's objects and refs are a fast-export
stream, which gives the same commit ids again. What depends on the machine is a placeholder.
"""

import hashlib
import os
import re
import shutil
import stat
import subprocess
import sys
from pathlib import Path

from tests.support import git

RELEASES = sorted(Path(__file__).parent.glob("format-*"))
REPOSITORIES = ("shop", "notes")
UNITS = "user/.config/systemd/user"
_HEADER = re.compile(r"^==> (\d+) (.+)\n", re.MULTILINE)
_STREAM = ".git/fast-export"
_FROM_THE_STREAM = re.compile(
    r"\.git/(worktrees/[^/]+/)?(objects|refs|logs|hooks|index|\w+_(HEAD|EDITMSG))\b"
)
# For size: 256 KiB of zeros that any run makes again, and each agent's prompt and screen but the Validator's.
_BULK = re.compile(r"/runtime/reserve$|/runtime/.*/(prompts|agents)/(?!validator)")


def pack(root, folder, elsewhere):
    """`elsewhere` maps further paths of the recording machine to their placeholders."""
    for name in REPOSITORIES:
        (root / name / _STREAM).write_text(git(root / name, "fast-export", "--all") + "\n")
    folder.mkdir(parents=True, exist_ok=True)
    tops = {"home": "home", "units": UNITS} | {name: name for name in REPOSITORIES}
    for name, top in tops.items():
        paths = [root / top, *sorted((root / top).rglob("*"))]
        kept = (path for path in paths if not any(out.search(str(path)) for out in (_FROM_THE_STREAM, _BULK)))
        text = "".join(_entry(root, path) for path in kept)
        for unit in (root / UNITS).glob("perpetuum-*"):
            text = text.replace(_mark(root, unit.stem), f"@MARK {unit.stem}@")
        for value, placeholder in (elsewhere | {sys.executable: "@PYTHON@", str(root): "@ROOT@"}).items():
            text = text.replace(value, placeholder)
        (folder / f"{name}.txt").write_text(text, encoding="utf-8")


def unpack(release, root):
    for archive in (release / "stored").glob("*.txt"):
        text = archive.read_text(encoding="utf-8")
        text = text.replace("@ROOT@", str(root)).replace("@PYTHON@", sys.executable)
        text = re.sub("@MARK (.+?)@", lambda found: _mark(root, found[1]), text)
        parts = _HEADER.split(text)[1:]
        for mode, name, content in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            _restore(root / name, int(mode, 8), content.removesuffix("\n"))
    for repository in (root / name for name in REPOSITORIES):
        git(repository, "init", "-q")
        stream = repository / _STREAM
        subprocess.run(
            ["git", "fast-import", "--quiet"], cwd=repository, input=stream.read_bytes(), check=True
        )
        stream.unlink()
        for checkout in (repository, *repository.glob(".perpetuum-worktrees/[!.]*")):
            git(checkout, "reset", "-q")


def environment(root):
    """Variables for an unpacked machine. Its PATH reaches no client and no service manager."""
    (root / "bin").mkdir()
    for program in ("git", "sh", "bash"):
        (root / "bin" / program).symlink_to(shutil.which(program))
    return {"HOME": str(root / "user"), "PERPETUUM_HOME": str(root / "home"), "PATH": str(root / "bin")}


def _entry(root, path):
    mode = path.lstat().st_mode
    content = str(path.readlink()) if path.is_symlink() else "" if path.is_dir() else path.read_text("utf-8")
    assert not _HEADER.search(content), path
    return f"==> {mode:o} {path.relative_to(root)}\n" + (f"{content}\n" if content else "")


def _restore(path, mode, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if stat.S_ISLNK(mode):
        path.symlink_to(content)
        return
    if stat.S_ISDIR(mode):
        path.mkdir(exist_ok=True)
    else:
        path.write_text(content, encoding="utf-8")
    path.chmod(stat.S_IMODE(mode))


def _mark(root, unit):
    """Format 1 marks a unit as a home's own with this digest, which changes with the home's path."""
    return hashlib.sha256(os.fsencode(f"{root}/home/{unit}")).hexdigest()[:16]
