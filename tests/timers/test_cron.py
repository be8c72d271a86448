import shutil
from datetime import datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

import pytest

from perpetuum.cron.description import describe
from perpetuum.cron.lines import parse_cron
from perpetuum.cron.plain_words import read_plain
from perpetuum.errors import Refused
from perpetuum.harness.schedule import Schedule, parse_crons
from tests.timers import judges

pytestmark = pytest.mark.slow


def ticks(line, after, zone="UTC", count=3):
    found = parse_cron(line).after(datetime.fromisoformat(after), ZoneInfo(zone))
    return [f"{tick:%m-%d %H:%M%z}".removesuffix("+0000") for tick in islice(found, count)]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("0 5-5 * * *", ["01-01 05:00", "01-02 05:00", "01-03 05:00"]),
        ("0 0 * * sun-sun", ["01-03 00:00", "01-10 00:00", "01-17 00:00"]),
        ("0 0 * * 5-7", ["01-02 00:00", "01-03 00:00", "01-08 00:00"]),
        ("0 0 5 * MON", ["01-04 00:00", "01-05 00:00", "01-11 00:00"]),
        ("0 0 */2 * 1", ["01-11 00:00", "01-25 00:00", "02-01 00:00"]),
        ("0 0 1-31 * 1", ["01-02 00:00", "01-03 00:00", "01-04 00:00"]),
        ("0 0 31 2 1", ["02-01 00:00", "02-08 00:00", "02-15 00:00"]),
        ("0 0 */10 * *", ["01-11 00:00", "01-21 00:00", "01-31 00:00"]),
        ("*/90 * * * *", ["01-01 01:00", "01-01 02:00", "01-01 03:00"]),
        (" 05\t03  * * * ", ["01-01 03:05", "01-02 03:05", "01-03 03:05"]),
        ("@Weekly", ["01-03 00:00", "01-10 00:00", "01-17 00:00"]),
        ("0 0 29 2 */7", ["02-29 00:00"] * 3),
    ],
)
def test_a_line_means_what_debian_means(line, expected):
    assert ticks(line, "2027-01-01T00:00Z") == expected


@pytest.mark.parametrize(
    ("line", "after", "expected"),
    [
        ("30 2 * * *", "2027-03-13T12:00Z", ["03-14 03:00-0500", "03-15 02:30-0500"]),
        ("0,30 2,3 * * *", "2027-03-13T12:00Z", ["03-14 03:00-0500", "03-14 03:30-0500"]),
        ("0 */2 * * *", "2027-03-14T05:30Z", ["03-14 00:00-0600", "03-14 04:00-0500"]),
        ("30 1 * * *", "2027-11-06T12:00Z", ["11-07 01:30-0500", "11-08 01:30-0600"]),
        ("30 1 * * *", "2027-11-07T07:10Z", ["11-08 01:30-0600", "11-09 01:30-0600"]),
        ("30 * * * *", "2027-11-07T06:10Z", ["11-07 01:30-0500", "11-07 01:30-0600"]),
    ],
)
def test_a_fixed_time_runs_once_when_the_clocks_change_and_a_wildcard_follows_the_clock(
    line, after, expected
):
    assert ticks(line, after, "America/Chicago", 2) == expected


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "has 0"),
        ("0 0 0 * * *", "has 6"),
        ("@reboot", "names no time"),
        ("60 * * * *", "no minute '60'"),
        ("0 0 0 * *", "no day of the month '0'"),
        ("0 0 * * monday", "sun to sat"),
        ("0 0 L * *", "'L' in the day of the month field is an extension"),
        ("0 0 15W * *", "extension"),
        ("0 0 * * 1#2", "extension"),
        ("0 0 ? * 1", "extension"),
        ("R H * * *", "extension"),
        ("5/10 * * * *", "Write 5-59/10"),
        ("0 22-2 * * *", "Write 22-23,0-2"),
        ("0 0 * * fri-sun", "Write 5-7,0"),
        ("*/0 * * * *", "step of 0"),
        ("1,,2 * * * *", "is not a number"),
        ("５ * * * *", "is not a number"),
        ("0 0 30 2 *", "can never fire"),
        ("0 0 31 apr,jun */2", "can never fire"),
        ("9" * 5000 + " * * * *", "at most 1000"),
    ],
    ids=lambda value: value[:20],
)
def test_anything_else_is_refused_by_name(line, cause):
    with pytest.raises(Refused) as refusal:
        parse_cron(line)
    assert cause in str(refusal.value)


@pytest.mark.parametrize("judge", [judges.against_cronsim, judges.against_activations])
def test_seeded_lines_agree_with_cronsim_and_each_tick_is_due_once(judge):
    assert [verdict for batch in judges.batches(650, seed=7) for verdict in judge(batch)] == []


needs_analyze = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")


@needs_analyze
def test_systemd_fires_at_every_tick_of_seeded_lines():
    assert [
        verdict for batch in judges.batches(260, seed=7) for verdict in judges.against_systemd(batch)
    ] == []


@needs_analyze
@pytest.mark.parametrize("zone", ["America/Chicago", "Europe/Dublin", "Pacific/Chatham", "America/Santiago"])
def test_systemd_fires_at_every_tick_on_both_days_of_change(zone):
    lines = ["30 0,1,2,3 * * *", "*/25 1,22 * * *", "50 * * * *"]
    for change in judges.clock_changes(ZoneInfo(zone), datetime.now(ZoneInfo(zone)).year + 1)[:2]:
        batch = judges.Batch(ZoneInfo(zone), change - timedelta(hours=3), lines)
        assert list(judges.against_systemd(batch)) == []


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (["30 2 * * *"], "Every night at 02:30"),
        (["30 2,14 * * *"], "Every day at 02:30 and 14:30"),
        (["*/15 9-17 * * 1-5"], "Every 15 minutes, between 09:00 and 17:59, Monday through Friday"),
        (["*/45 * * * *"], "At 0 and 45 minutes past the hour"),
        (["0 0 1 * 1"], "At 00:00, on day 1 of the month; and at 00:00, only on Monday"),
        (["0 0 1-7 * */7"], "At 00:00, between day 1 and 7 of the month, only on Sunday"),
        (["0 6 * 3-6 0,6"], "At 06:00, only on Sunday and Saturday, March through June"),
        (["0 6 * 1-3,6,12 *"], "At 06:00, only in January through March, June, and December"),
        (["@hourly", "0 * * * *"], "Every hour"),
    ],
)
def test_the_words_say_what_the_line_does(lines, words):
    assert Schedule(ZoneInfo("UTC"), parse_crons(lines)).in_words() == f"{words} (UTC)"


def test_chinese_says_no_or_where_a_day_must_match_both_fields():
    assert describe(parse_crons(["0 0 1-7 * */7"]), "zh").endswith("号之间, 仅在周日")


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("every day at 2:30", ["30 2 * * *"]),
        ("Weekdays at 9AM", ["0 9 * * 1-5"]),
        ("at 9am, 1 pm and 17:30 on weekends", ["0 9,13 * * 0,6", "30 17 * * 0,6"]),
        ("every 15 minutes", ["*/15 * * * *"]),
        ("every 2 hours on Mondays and Thursdays", ["0 */2 * * 1,4"]),
        ("fri-mon at midnight", ["0 0 * * 0,1,5,6"]),
        ("At 09:00, Monday through Friday", ["0 9 * * 1,2,3,4,5"]),
        ("monthly on the 1st at noon", ["0 12 1 * *"]),
        ("hourly\n 30  2 * * * ; @daily", ["0 * * * *", "30 2 * * *", "@daily"]),
    ],
)
def test_plain_words_become_cron_lines(text, lines):
    assert read_plain(text) == lines


@pytest.mark.parametrize(
    ("text", "lines", "words"),
    [
        ("every night from 23:00 to 06:00", ["* 0-5,23 * * *"], "Every night from 23:00 to 06:00"),
        ("nightly", ["0 2 * * *"], "Every night at 02:00"),
        ("every night at 2am", ["0 2 * * *"], "Every night at 02:00"),
        ("every 2 hours from 10pm to 6am", ["0 0,2,4,6,22 * * *"], "Every 2 hours from 22:00 to 06:00"),
        (
            "Between 9am and 5pm on weekdays",
            ["* 9-16 * * 1-5"],
            "From 09:00 to 17:00 on Monday through Friday",
        ),
        (
            "saturday nights 23:30-00:45",
            ["30-59 23 * * 6", "0-44 0 * * 0"],
            "Every night from 23:30 to 00:45 on Saturday",
        ),
    ],
)
def test_a_window_is_stored_as_cron_and_described_in_words_that_read_the_same(text, lines, words):
    assert read_plain(text) == read_plain(words) == lines and describe(parse_crons(lines)) == words


@pytest.mark.parametrize(
    "text",
    [
        "",
        "every day",
        "at 9",
        "at 25:00",
        "every 45 minutes",
        "every 0 hours",
        "at 9am except sundays",
        "0 2 *",
        "every night at 11:30",
        "every 2 hours at night",
        "from 23:00 to 11pm",
        "every 0 minutes from 23:00 to 06:00",
        "at 2am from 23:00 to 06:00",
        "monthly on the 1st from 23:00 to 06:00",
    ],
)
def test_words_that_would_need_a_guess_are_refused(text):
    with pytest.raises(Refused):
        read_plain(text)
