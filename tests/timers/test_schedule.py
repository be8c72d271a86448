import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from perpetuum.errors import Unreadable
from perpetuum.harness.runtime.state import read_state, update_state
from perpetuum.harness.schedule import Schedule, parse_crons, read_schedule
from perpetuum.harness.ticks import Due, due
from tests.support import snapshot

at = datetime.fromisoformat


def schedule_of(*lines, **settings):
    return Schedule(ZoneInfo("UTC"), parse_crons(lines), **settings)


@pytest.mark.parametrize(
    ("handled", "now", "expected"),
    [
        ("04T01:00", "04T01:59:59", Due()),
        ("04T01:00", "04T02:00", Due(at("2027-01-04T02:00Z"))),
        ("04T01:00", "04T02:10", Due(at("2027-01-04T02:00Z"))),
        ("04T01:00", "04T02:11", Due(None, 1, at("2027-01-04T02:00Z"))),
        ("04T02:00", "04T02:01", Due()),
        ("01T01:00", "04T02:01", Due(at("2027-01-04T02:00Z"), 3, at("2027-01-03T02:00Z"))),
        (None, "04T02:01", Due(at("2027-01-04T02:00Z"))),
        (None, "04T03:00", Due()),
        ("04T02:30", "04T02:01", Due()),  # the clock was set back a little
        ("30T00:00", "04T02:01", Due(at("2027-01-04T02:00Z"))),  # the clock had been weeks ahead
    ],
)
def test_a_tick_is_due_once_and_only_within_catch_up(handled, now, expected):
    handled_until = handled and at(f"2027-01-{handled}Z")
    assert due(schedule_of("0 2 * * *"), handled_until, at(f"2027-01-{now}Z")) == expected


@pytest.mark.parametrize(
    ("catch_up", "late"), [(timedelta(), "02:00:05"), (timedelta(days=999_999), "23:00")]
)
def test_catch_up_may_be_nothing_or_endless(catch_up, late):
    found = due(schedule_of("0 2 * * *", catch_up=catch_up), None, at(f"2027-01-04T{late}Z"))
    assert found.tick == at("2027-01-04T02:00Z")


def test_months_of_missed_ticks_are_counted_once_each():
    found = due(schedule_of("* * * * *", "0 2 * * *"), at("2027-01-01T00:00Z"), at("2027-04-11T00:00Z"))
    assert found == Due(at("2027-04-11T00:00Z"), 100 * 1440 - 1, at("2027-04-10T23:59Z"))


def test_deciding_what_is_due_loads_no_heavy_library(shop):
    script = """
import datetime, sys
from perpetuum.harness import home, schedule, ticks
ticks.due(schedule.read_schedule(home.Home.current().project("shop")), None, datetime.datetime.now())
print(*{"croniter", "cron_descriptor", "jinja2", "ruamel"} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


@pytest.mark.parametrize(
    "text",
    [
        "timezone: Asia/Kolkata\ncron: 30 2 * * *\npaused: true\n",
        "\ufeffTimezone: asia/kolkata\r\nCron:\r\n- '30  2 * * *'\r\nPaused: Yes\r\n",
        '{"version": 1, "timezone": "Asia/Kolkata", "paused": true, "cron": ["30 2 * * *", "30 2 * * *"]}',
    ],
)
def test_a_schedule_reads_the_same_however_it_was_saved(shop, text):
    shop.schedule_path.write_bytes(text.encode())
    assert read_schedule(shop) == Schedule(ZoneInfo("Asia/Kolkata"), parse_crons(["30 2 * * *"]), paused=True)


def test_lines_typed_as_in_a_crontab_need_no_quotes(shop, perpetuum):
    shop.schedule_path.write_text("cron:\n  - */5 9-17 * * mon  # office\n  - @daily\n")
    perpetuum("project", "pause", "shop")
    assert [cron.text for cron in read_schedule(shop).crons] == ["*/5 9-17 * * mon", "@daily"]
    assert "# office" in shop.schedule_path.read_text()


def test_a_schedule_without_a_zone_takes_the_machines(shop):
    shop.schedule_path.write_text("cron: '@daily'\n")
    assert read_schedule(shop).timezone.key == "Europe/Berlin"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "needs a cron line"),
        ("crons: ['@daily']", "Did you mean `cron`?"),
        ("cron: [0 9,13 * * *]", "in quotes"),
        ("cron: 0 0 30 2 *", "can never fire"),
        ("cron: '@daily'\ntimezone: Berlin", "Did you mean Europe/Berlin?"),
        ("cron: '@daily'\ncatch_up: 10", "with a unit"),
    ],
)
def test_a_broken_schedule_is_named_with_its_cause_and_never_rewritten(shop, perpetuum, text, cause):
    shop.schedule_path.write_text(text)
    with pytest.raises(Unreadable, match=r"schedule\.yaml") as error:
        read_schedule(shop)
    assert cause in str(error.value)
    perpetuum("project", "pause", "shop", status=2)
    assert shop.schedule_path.read_text() == text


def test_next_lists_times_with_offsets_and_merges_lines(shop, perpetuum):
    perpetuum("project", "schedule", "shop", "30 2 * * *", "0 3 * * 0", "--timezone", "europe/berlin")
    words = ["project", "next", "shop", "--count", 3, "--after", "2027-03-27"]
    assert json.loads(perpetuum(*words, "--json").out) == [
        "2027-03-27T02:30:00+01:00",
        "2027-03-28T03:00:00+02:00",
        "2027-03-29T02:30:00+02:00",
    ]
    assert perpetuum(*words).out.startswith(
        "Every night at 02:30; and at 03:00, only on Sunday (Europe/Berlin)"
    )


def test_a_nightly_tick_is_told_as_one_in_json_too(shop, perpetuum):
    assert "Every night at 02:00" in perpetuum("project", "schedule", "shop", "nightly").out
    for words in (["status"], ["project", "list"]):
        assert "Every night at 02:00" in perpetuum(*words).out
        assert '"Every night at 02:00 (' in perpetuum(*words, "--json").out


def test_next_names_a_mistyped_key_and_a_pause(shop, perpetuum):
    shop.schedule_path.write_text("cron: '@daily'\npaused: true\ncatchup: 1h\n")
    warnings = perpetuum("project", "next", "shop").err
    assert "Did you mean `catch_up`?" in warnings and "project resume shop" in warnings
    assert len(json.loads(perpetuum("project", "next", "shop", "--json").out)) == 5


@pytest.mark.parametrize(
    "words",
    [
        ["next", "shop", "--count", "0"],
        ["next", "shop", "--after", "tomorrow"],
        ["next", "shop", "--after", "9999-12-31"],
        ["next", "shop", "--after", "0001-01-01"],
        ["schedule", "shop", "0 2 * * *", "61 * * * *"],
        ["schedule", "shop", "0 2 * * *", "--timezone", "+09:00"],
        ["schedule", "nobody", "0 2 * * *"],
    ],
)
def test_bad_input_changes_nothing(shop, perpetuum, words):
    before = snapshot(shop.home.path)
    assert perpetuum("project", *words, status=2).err.count("\n") == 1
    assert snapshot(shop.home.path) == before


def test_changes_keep_comments_and_unknown_keys(shop, perpetuum):
    shop.schedule_path.write_text("# mine\ncron: 0 0 30 2 *  # oops\nowner: me\npaused: false  # for now\n")
    perpetuum("project", "schedule", "shop", "weekdays at 9am")
    perpetuum("project", "pause", "shop")
    expected = "# mine\ncron:  # oops\n  - 0 9 * * 1-5\nowner: me\npaused: true  # for now\n"
    assert shop.schedule_path.read_text() == expected


def test_a_fault_of_another_file_is_not_put_down_to_the_edit(shop, perpetuum):
    shop.schedule_path.unlink()
    shop.home.settings_path.write_text("timezone: Nowhere\n")
    said = perpetuum("project", "schedule", "shop", "@hourly", status=2).err
    assert str(shop.home.settings_path) in said and "was not saved" not in said


def test_a_missing_schedule_can_be_written_anew(shop, perpetuum):
    shop.schedule_path.unlink()
    assert "project schedule shop" in perpetuum("project", "next", "shop", status=2).err
    assert "Every hour (Europe/Berlin)" in perpetuum("project", "schedule", "shop", "@hourly").out


@pytest.mark.parametrize("change", [["resume", "shop"], ["schedule", "shop", "*/1 * * * *"]])
def test_resuming_or_rescheduling_drops_the_ticks_before_it(shop, perpetuum, change):
    shop.schedule_path.write_text("cron: '* * * * *'\npaused: true\n")
    before = datetime.now(UTC)
    update_state(shop, handled_until=before - timedelta(hours=1))
    perpetuum("project", *change)
    assert due(read_schedule(shop), read_state(shop).handled_until, before) == Due()


def test_resuming_a_project_that_is_not_paused_loses_no_tick(shop, perpetuum):
    update_state(shop, handled_until=at("2027-01-01T00:00Z"))
    perpetuum("project", "resume", "shop")
    assert read_state(shop).handled_until == at("2027-01-01T00:00Z")
