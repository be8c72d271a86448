"""No commit may put anything where the user has what git ignores, which a merge or a switch would destroy."""

import os
from pathlib import Path, PurePosixPath

from perpetuum.errors import Refused
from perpetuum.git.branches import PREFIX
from perpetuum.git.status import name_some, read_status
from perpetuum.work.gates.candidate import Candidate

_LINK, _SUBMODULE = "120000", "160000"  # git's modes


def check(candidate: Candidate) -> None:
    if not (users := candidate.users) or not candidate.base or not (added := _added(candidate)):
        return
    others = (path for path, branch in users.checkouts().items() if not (branch or "").startswith(PREFIX))
    for path in dict.fromkeys([users.path, *others]):
        taken = {name: place for name in added if (place := _taken(path, name))}
        if not taken or not (path / ".git").exists():
            continue
        ignored = read_status(users.at(path)).ignored
        inside = tuple(name for name in ignored if name.endswith("/"))
        held = {*ignored, *(str(folder) for name in ignored for folder in PurePosixPath(name).parents)}
        held |= {at for at in taken.values() if os.path.lexists(path / at / ".git")}  # a submodule
        if named := [added[name] for name, at in taken.items() if at in held or f"{at}/".startswith(inside)]:
            raise Refused(
                f"The work commits {name_some(named)}, in the place of what git ignores in {path}. Take it "
                "out of the work with `git rm --cached`, remove it or list it in .gitignore with no slash at "
                "the end, and commit. If it must be committed, report that: the human can make room for it."
            )


def _added(candidate: Candidate) -> dict[str, str]:
    """Return the words for each new file or link, by its name.

    A pattern such as `node_modules/` does not match a link, so `git add -A` takes one.
    """
    options = ("-r", "-z", "--no-renames", "--diff-filter=ADT")
    raw = candidate.checkout.git("diff-tree", *options, candidate.base, candidate.commit).split("\0")
    rows = [(facts.split(), name) for facts, name in zip(raw[0::2], raw[1::2], strict=False)]
    # Where the work replaces a tracked folder, that is meant, and what is left in it is its owner's.
    replaced = {str(each) for facts, name in rows if facts[-1] == "D" for each in PurePosixPath(name).parents}
    return {
        name: f"the link {name}" if facts[1] == _LINK else f"the file {name}"
        for facts, name in rows
        if (facts[-1] == "A" and facts[1] != _SUBMODULE and name not in replaced)
        or (facts[-1] == "T" and facts[0] == f":{_SUBMODULE}")
    }


def _taken(checkout: Path, name: str) -> str | None:
    """Return what git would remove to write that file: a link or file on the way, or what has its name."""
    for folder in reversed(PurePosixPath(name).parents[:-1]):
        if (checkout / folder).is_symlink() or (checkout / folder).is_file():
            return str(folder)
    return name if os.path.lexists(checkout / name) else None
