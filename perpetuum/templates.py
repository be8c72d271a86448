"""The shipped `units/` and `skill/` folders, and rendering that fails on a missing variable."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).parent
# A wheel holds both folders inside the package; a checkout holds them beside it.
_ROOT = _PACKAGE if (_PACKAGE / "skill").is_dir() else _PACKAGE.parent
UNITS = _ROOT / "units"
SKILLS = _ROOT / "skill"


def render(template: Path, values: Mapping[str, object], **filters: Callable[[Any], str]) -> str:
    """Render a plain-text template, which may include or extend its neighbours."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(template.parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(filters)
    return environment.get_template(template.name).render(values)
