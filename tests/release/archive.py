"""A recorded machine as text, and back: the home, the repositories and the units of one release.

Each top folder is one file of entries, headed `==> MODE PATH`. Git's objects and refs are a fast-export
stream, which gives the same commit ids again. What depends on the machine is a placeholder.
"""

import hashlib
import os
import re
import shutil
import socket
import stat
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support import git

RELEASES = sorted(Path(__file__).parent.glob("format-*"))
REPOSITORIES = ("shop", "notes", "lab", "vault", "site")  # Format 1 has the first two.
UNITS = "user/.config/systemd/user"
_HEADER = re.compile(r"^==> (\d+) (.+)\n", re.MULTILINE)
_STREAM = ".git/fast-export"
_FROM_THE_STREAM = re.compile(
    r"\.git/(worktrees/[^/]+/)?(objects|refs|packed-refs|logs|hooks|index|\w+_(HEAD|EDITMSG))\b"
)
# For size: what any run makes again, and each agent's prompt and screen but those of the shop's Validator.
_BULK = re.compile(
    r"/runtime/reserve$|/walls/.*/compiled|/runs/.*/replies/"
    r"|/shop/runtime/.*/(prompts|agents)/(?!validator)|/projects/(?!shop/).*/(prompts|agents)/"
)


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
        for value, placeholder in ({sys.executable: "@PYTHON@"} | elsewhere | {str(root): "@ROOT@"}).items():
            text = text.replace(value, placeholder)
        (folder / f"{name}.txt").write_text(text, encoding="utf-8")


def unpack(release, root, forge):
    """`forge` is the address of the repository that the project `site` has cloned."""
    server, *name = forge.rsplit("/", 2)
    placeholders = {"@ROOT@": str(root), "@PYTHON@": sys.executable}
    placeholders |= {"@FORGE@": server, "@HOSTED@": "/".join(name)}
    for archive in (release / "stored").glob("*.txt"):
        text = archive.read_text(encoding="utf-8")
        for placeholder, value in placeholders.items():
            text = text.replace(placeholder, value)
        text = re.sub("@MARK (.+?)@", lambda found: _mark(root, found[1]), text)
        parts = _HEADER.split(text)[1:]
        for mode, name, content in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            _restore(root / name, int(mode, 8), content.removesuffix("\n"))
    for repository in (root / name for name in REPOSITORIES if (root / name).exists()):
        git(repository, "init", "-q")
        stream = repository / _STREAM
        subprocess.run(
            ["git", "fast-import", "--quiet"], cwd=repository, input=stream.read_bytes(), check=True
        )
        stream.unlink()
        for checkout in re.findall("(?m)^worktree (.+)", git(repository, "worktree", "list", "--porcelain")):
            git(checkout, "reset", "-q")


@contextmanager
def forge_that_is_down():
    """The address of a repository at a port that we hold, and where nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/owner/site"


def environment(root):
    """Variables for an unpacked machine. Its PATH reaches no client and no service manager."""
    (root / "bin").mkdir()
    for program in ("git", "sh", "bash"):
        (root / "bin" / program).symlink_to(shutil.which(program))
    folders = {"HOME": "user", "PERPETUUM_HOME": "home", "PATH": "bin"}
    return {name: str(root / folder) for name, folder in folders.items()} | {"no_proxy": "127.0.0.1"}


def _entry(root, path):
    mode = path.lstat().st_mode
    content = path.read_text("utf-8") if stat.S_ISREG(mode) else ""
    if stat.S_ISLNK(mode):
        content = str(path.readlink())
    assert not _HEADER.search(content), path
    return f"==> {mode:o} {path.relative_to(root)}\n" + (f"{content}\n" if content else "")


def _restore(path, mode, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if stat.S_ISLNK(mode):
        path.symlink_to(content)
        return
    if stat.S_ISDIR(mode):
        path.mkdir(exist_ok=True)
    elif stat.S_ISFIFO(mode):
        os.mkfifo(path)
    else:
        path.write_text(content, encoding="utf-8")
    path.chmod(stat.S_IMODE(mode))


def _mark(root, unit):
    """A release marks a unit as a home's own with this digest, which changes with the home's path."""
    return hashlib.sha256(os.fsencode(f"{root}/home/{unit}")).hexdigest()[:16]
