"""The shipped `units/` and `skill/` folders, and rendering that fails on a missing variable."""

import sys
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jinja2 import Environment

_PACKAGE = Path(__file__).parent
# A wheel holds both folders inside the package; a checkout holds them beside it.
_ROOT = _PACKAGE if (_PACKAGE / "skill").is_dir() else _PACKAGE.parent
UNITS = _ROOT / "units"
SKILLS = _ROOT / "skill"


def render(template: Path, values: Mapping[str, object], **filters: Callable[[Any], str]) -> str:
    """Render a plain-text template, which may include or extend its neighbours."""
    return _environment(template.parent, tuple(filters.items())).get_template(template.name).render(values)


@cache
def _environment(folder: Path, filters: tuple[tuple[str, Callable[[Any], str]], ...]) -> "Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folder),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(filters)
    environment.globals["platform"] = sys.platform
    return environment
