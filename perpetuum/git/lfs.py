"""Files in Git LFS, whose content travels beside the commits."""

import hashlib
import re
import shutil
from pathlib import Path

from perpetuum.errors import Refused
from perpetuum.git.repository import Repository


def bring_objects(repository: Repository, revisions: list[str], source: Path, store: Path) -> None:
    """Copy the content that these commits add from one git folder to another, if the first has it."""
    if not (source / "lfs/objects").is_dir():
        return
    options = ("-U0", "--format=", "-G^oid sha256:", "--no-textconv", "--diff-merges=first-parent")
    patches = repository.git("log", "-p", *options, *revisions, "--")
    for id in set(re.findall(r"(?m)^\+oid sha256:([0-9a-f]{64})$", patches)):
        name = Path("lfs/objects", id[:2], id[2:4], id)
        if (source / name).is_file() and not (store / name).exists():
            (store / name).parent.mkdir(parents=True, exist_ok=True)
            copy = Path(shutil.copyfile(source / name, (store / name).with_suffix(".tmp")))
            with copy.open("rb") as file:
                is_sound = hashlib.file_digest(file, "sha256").hexdigest() == id
            if not is_sound:
                copy.unlink()
                raise Refused(
                    f"The LFS object {source / name} is damaged. Delete it, and add its file again."
                )
            copy.rename(store / name)
