from datetime import timedelta

import psutil
import pytest

from perpetuum.errors import Refused
from perpetuum.files import MIB, append_line, write_atomic
from perpetuum.formats.durations import describe_duration, parse_duration
from perpetuum.work.checks.shell import KEPT_BYTES, run_check
from tests.support import wait_for

MINUTE = timedelta(minutes=1)


@pytest.mark.parametrize(
    ("text", "minutes"), [("20m", 20), ("1h30m", 90), ("2 Days", 2880), (0, 0), ("1.5h", 90)]
)
def test_lengths_of_time_as_people_write_them(text, minutes):
    assert parse_duration(text) == minutes * MINUTE


@pytest.mark.parametrize("text", [30, "soon", "-5m", "", "5 months", "9" * 30 + "d"])
def test_an_ambiguous_length_is_refused(text):
    with pytest.raises(Refused, match="with a unit"):
        parse_duration(text)


def test_lengths_in_words():
    assert [describe_duration(n * MINUTE) for n in (1, 41, 120, 4320)] == ["60 s", "41 min", "2 h", "3 days"]


@pytest.mark.parametrize(("ending", "status"), [("true", 0), ("sleep 600", None)])
def test_a_check_leaves_no_process_whether_it_passes_or_times_out(tmp_path, ending, status):
    check = run_check(f"sleep 600 & echo $!; {ending}", tmp_path, MINUTE if status == 0 else MINUTE / 60)
    assert check.status == status
    pid = int(check.output)
    wait_for(
        lambda: pid not in {p.pid for p in psutil.process_iter(["status"]) if p.info["status"] != "zombie"}
    )


def test_a_loud_check_keeps_only_the_end_of_its_output(tmp_path):
    check = run_check("yes | head -c 5000000; printf '\\377end'; exit 3", tmp_path, MINUTE)
    assert check.summary.endswith("failed (exit 3)")
    assert check.output.endswith("end") and len(check.output) == KEPT_BYTES


def test_a_write_keeps_the_mode_and_a_link(tmp_path):
    write_atomic(real := tmp_path / "real", "old", mode=0o600)
    (link := tmp_path / "link").symlink_to(real)
    write_atomic(link, "new")
    assert link.is_symlink() and real.read_text() == "new" and real.stat().st_mode & 0o777 == 0o600


def test_a_log_keeps_two_files(tmp_path):
    for letter in "abc":
        append_line(tmp_path / "log", letter * MIB)
    assert {path.name: path.read_text()[0] for path in tmp_path.iterdir() if path.is_file()} == {
        "log": "c",
        "log.1": "b",
    }
