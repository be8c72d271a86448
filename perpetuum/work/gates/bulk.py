"""No commit may bring installed packages or a huge file, which every clone would carry for good."""

import re

from perpetuum.errors import Refused
from perpetuum.files import MIB
from perpetuum.git.status import name_some
from perpetuum.work.gates.candidate import Candidate

_LARGEST_FILE = 50 * MIB  # from which GitHub warns
_LARGEST_TOTAL = 200 * MIB
_FEW = 20  # Tests of build tools keep a few files under such a name.
_INSTALLED = re.compile(
    r"(?:.*?/)??(node_modules|bower_components|site-packages|__pycache__|\.pnpm-store|\.tox|\.terraform"
    r"|\.gradle|\.next|target/(?:debug|release))/"
)
_MARKS = ("pyvenv.cfg", "CACHEDIR.TAG")


def check(candidate: Candidate) -> None:
    files = candidate.additions.files
    marked = {f"{folder}/" for folder, _, name in (f.name.rpartition("/") for f in files) if name in _MARKS}
    folders: dict[str, set[str]] = {}
    for file in files:
        named = _INSTALLED.match(file.name)
        if folder := next((each for each in marked if file.name.startswith(each)), named and named[0]):
            folders.setdefault(folder, set()).add(file.name)
    bulk = [
        folder
        for folder, names in folders.items()
        if len(names) > _FEW or not re.search(r"(?i)test|fixture|spec|example", folder)
        if _size_in_base(candidate, folder) is None
    ]
    # What the user keeps in git already may change.
    new = [
        f for f in files if f.size <= _LARGEST_FILE or (_size_in_base(candidate, f.name) or 0) < f.size / 2
    ]
    bulk += [f"{file.name} ({file.size // MIB} MiB)" for file in new if file.size > _LARGEST_FILE]
    if not bulk and (total := sum(file.size for file in new)) > _LARGEST_TOTAL:
        largest = max(new, key=lambda file: file.size)
        bulk = [f"{total // MIB} MiB in {len(new)} files, such as {largest.name}"]
    if bulk:
        raise Refused(
            f"The commits hold bulk that does not belong in git: {name_some(bulk)}. Add it to .gitignore. "
            f"If it must be committed, report that: the human can commit it. {candidate.how_to_rewrite()}"
        )


def _size_in_base(candidate: Candidate, name: str) -> int | None:
    checkout, base = candidate.checkout, candidate.base
    entry = base and checkout.resolve(f"{base}:{name.rstrip('/')}")
    return int(checkout.git("cat-file", "-s", entry)) if entry else None
