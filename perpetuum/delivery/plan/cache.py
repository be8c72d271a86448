"""The last reading of each plan. Parsing a long one would be half of every command's own time."""

import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import msgspec

from perpetuum.delivery.plan.reading import Plan, parse_plan, plan_text
from perpetuum.files import write_atomic


def read_plan(path: Path) -> Plan:
    text = plan_text(path)
    # An upgrade may read the same text in another way.
    reader = max(module.stat().st_mtime_ns for module in Path(__file__).parent.glob("*.py"))
    key = sha256(f"{reader}\n{text}".encode()).hexdigest()
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "perpetuum", "plans")
    cache = folder / f"{sha256(bytes(path)).hexdigest()[:16]}.json"
    with suppress(OSError, KeyError, msgspec.DecodeError):
        return msgspec.json.decode(cache.read_bytes(), type=dict[str, Plan])[key]
    plan = parse_plan(path, text)
    with suppress(OSError):  # An agent's sandbox may not write there.
        write_atomic(cache, msgspec.json.encode({key: plan}).decode(), mode=0o600)
    return plan
