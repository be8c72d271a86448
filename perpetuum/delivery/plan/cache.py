"""The last reading of each plan. Parsing a long one would be half of every command's own time."""

import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from perpetuum.delivery.plan.parts import Plan
from perpetuum.errors import Unreadable
from perpetuum.files import read_text
from perpetuum.stored import stored_or, write_stored


def read_plan(path: Path) -> Plan:
    try:
        text = read_text(path)
    except FileNotFoundError:
        raise Unreadable(path, "there is no such file. `perpetuum deliver init` writes a template.") from None
    # An upgrade may read the same text in another way.
    reader = max(module.stat().st_mtime_ns for module in Path(__file__).parent.glob("*.py"))
    key = sha256(f"{reader}\n{text}".encode()).hexdigest()
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "perpetuum", "plans")
    cache = folder / f"{sha256(bytes(path)).hexdigest()[:16]}.json"
    if (cached := stored_or(cache, dict[str, Plan], None)) and key in cached:
        return cached[key]
    from perpetuum.delivery.plan.reading import parse_plan

    plan = parse_plan(path, text)
    with suppress(OSError):  # An agent's sandbox may not write there.
        write_stored(cache, {key: plan}, mode=0o600)
    return plan
