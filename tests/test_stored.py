import json
import os
from dataclasses import dataclass
from datetime import UTC, datetime

import pytest

from perpetuum.agents.traces import read_hooks
from perpetuum.errors import Unreadable
from perpetuum.files import is_within, read_tail, same_file
from perpetuum.stored import convert_stored, read_stored, stored_or, write_stored

NOON = datetime(2027, 1, 4, 12, tzinfo=UTC)


@dataclass(frozen=True)
class Record:
    times: dict[str, tuple[datetime, ...]]


def huge(path):
    path.touch()
    os.truncate(path, 2 * 1024**3)


def holding(data):
    return lambda path: path.write_bytes(data)


DAMAGE = {
    "empty": holding(b""),
    "torn": holding(b'{"times": {"a'),
    "zeroed": holding(bytes(4096)),
    "another shape": holding(b"[1]"),
    "not UTF-8": holding(b'{"times": {"\xff": []}}'),
    "nested": holding(b'{"other": ' + b"[" * 200_000),
    "the end of time": holding(b'{"times": {"a": ["9999-12-31T23:59:59Z"]}}'),
    "huge": huge,
    "a folder": os.mkdir,
    "a pipe": os.mkfifo,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_named_or_passed_over(tmp_path, damage):
    DAMAGE[damage](path := tmp_path / "record.json")
    assert stored_or(path, Record, "default") == "default"
    with pytest.raises(Unreadable, match=r"record\.json"):
        read_stored(path, Record)


def test_a_time_without_a_zone_is_this_machines_however_deep_it_lies(tmp_path):
    write_stored(path := tmp_path / "record.json", Record({"a": (NOON.astimezone().replace(tzinfo=None),)}))
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes())
    assert read_stored(path, Record) == Record({"a": (NOON,)})
    assert convert_stored(json.loads(path.read_bytes()), Record) == Record({"a": (NOON,)})


@pytest.mark.parametrize("damage", ["huge", "a folder", "a pipe"])
def test_a_hook_payload_that_cannot_be_read_costs_no_other(tmp_path, damage):
    (hooks := tmp_path / "hooks").mkdir()
    DAMAGE[damage](hooks / "1000000000-7.json")
    (hooks / "2000000000-7.json").write_text("{}")
    (hooks / "notes.json").write_text("{}")
    assert read_hooks(tmp_path, remove=True) == [(2, b"{}")]
    assert read_hooks(tmp_path, remove=True) == []


def test_only_the_end_of_a_log_is_read(tmp_path):
    huge(path := tmp_path / "log")
    assert read_tail(path, limit=3) == bytes(3) and read_tail(tmp_path / "missing") == b""


def test_paths_are_compared_by_identity(tmp_path):
    (tmp_path / "a").touch()
    os.link(tmp_path / "a", tmp_path / "A2")
    (tmp_path / "link").symlink_to(tmp_path)
    assert same_file(tmp_path / "a", tmp_path / "A2") and not same_file(tmp_path / "a", tmp_path / "b")
    assert is_within(tmp_path / "link/new/file", tmp_path) and not is_within(tmp_path, tmp_path / "new")
