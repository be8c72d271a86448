"""The throw-away clone in which checks run, where no uncommitted or ignored file can make one pass."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from perpetuum.errors import Refused
from perpetuum.files import is_within, locked
from perpetuum.git import clones
from perpetuum.git.checkouts import arranging, check_out
from perpetuum.git.private import PrivateRepository
from perpetuum.git.repository import Repository, ref_name
from perpetuum.sandbox.git_files import config_text

_PREFIX = "perpetuum-trial-"
_MADE_FOR = "perpetuum.checkout"
# What tools look for in every folder above their own.
_FOUND_FROM_BELOW = (
    *("package.json", "tsconfig.json", ".env", ".venv", "go.mod", "go.work", "Cargo.toml", "Gemfile"),
    *("pyproject.toml", "pytest.ini", "tox.ini", "setup.cfg", "conftest.py", "ruff.toml", "justfile"),
)


@contextmanager
def trial(
    checkout: Repository,
    commit: str,
    label: str = "",
    sources: Sequence[Repository] = (),
    private: PrivateRepository | None = None,
) -> Iterator[Repository]:
    """Give a clone of the user's checkout or of the private repository, at that commit.

    `sources` are further checkouts whose submodules may be copied.
    """
    source, beside = (private.keeper, private.agents) if private else (checkout, checkout)
    above, mark = _neutral_folder(beside, checkout), sha256(bytes(source.path)).hexdigest()[:6]
    with ExitStack() as stack:
        with arranging(source):
            _discard_abandoned(above, mark)
            name = f"{_PREFIX}{ref_name(label)[:70]}-{mark}-"
            top = stack.enter_context(
                tempfile.TemporaryDirectory(None, name, above, ignore_cleanup_errors=True)
            )
            stack.enter_context(locked(Path(top, ".in-use")))
        path = Path(top).resolve() / checkout.path.name  # Some tools name things after the folder.
        clones.create_clone(path, source)
        clones.carry_over(checkout, clones.users_settings(checkout), path / ".git")
        with (path / ".git/config").open("ab") as config:
            config.write(os.fsencode(config_text([(_MADE_FOR, str(beside))])))
        (path / ".git/HEAD").write_text(source.git("rev-parse", f"{commit}^{{commit}}") + "\n")
        clone = beside.at(path)
        check_out(clone, [checkout, *sources])
        yield clone


def made_for(top: Repository) -> Path | None:
    """Return the checkout that a trial was made for. None if this is no trial."""
    found = top.path.parent.name.startswith(_PREFIX) and top.query("config", "--local", _MADE_FOR)
    return Path(found) if found else None


def _discard_abandoned(above: Path, mark: str) -> None:
    """Remove the trials of a process that was killed."""
    for top in above.glob(f"{_PREFIX}*-{mark}-*"):
        with suppress(OSError), locked(top / ".in-use", wait=False):
            shutil.rmtree(top, ignore_errors=True)


def _neutral_folder(beside: Repository, checkout: Repository) -> Path:
    """Return a place for temporary files from which no tool finds packages or settings by walking up."""
    if beside.sandbox:
        return beside.sandbox.scratch  # Nothing above it can be seen.

    def finds(folder: Path, *names: str) -> int:
        return sum((each / name).exists() for each in (folder, *folder.parents) for name in names)

    folders = [Path(folder).resolve() for folder in (tempfile.gettempdir(), "/tmp", "/var/tmp")]
    outside = (each for each in folders if not is_within(each, checkout.path) and os.access(each, os.W_OK))
    if usable := [each for each in outside if not finds(each, "node_modules")]:
        return min(usable, key=lambda each: finds(each, *_FOUND_FROM_BELOW))
    raise Refused(
        f"{folders[0]} lies in {checkout} or below a node_modules folder, which could help a check to pass. "
        "Remove that folder, or point TMPDIR elsewhere."
    )
