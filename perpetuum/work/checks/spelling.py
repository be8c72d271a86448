"""Recognising the user's checkout in a path, however that is spelled."""

import os
from pathlib import Path

from perpetuum.files import same_file


def respelled(path: Path, checkout: Path) -> Path | None:
    """The same place, spelled from `checkout`. None if the path does not lead through it.

    Links are followed only as far as the checkout: a virtual environment's `python` is a link out of it.
    """
    if not path.is_absolute():
        return None
    path = Path(os.path.normpath(path))
    for start in (*reversed(path.parents), path):
        real = Path(os.path.realpath(start))
        if top := next((above for above in (real, *real.parents) if same_file(above, checkout)), None):
            return checkout / real.relative_to(top) / path.relative_to(start)
        if not os.path.lexists(start):
            break
    return None
