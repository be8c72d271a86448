"""A morning in few words: what may be left out, and the settings and schedules in plain words."""

import json
from datetime import UTC, datetime

import pytest

from perpetuum import cli
from perpetuum.cli.parsing.short_forms import ids_ending_in
from perpetuum.cli.parsing.table import COMMANDS, FOR_PROGRAMS, GROUPS, SECTIONS
from perpetuum.formats.yes import is_explicit_yes
from perpetuum.harness.home import Home
from perpetuum.harness.schedule import new_schedule_text, read_schedule, report_zone
from perpetuum.harness.stories.record import StoryResult
from perpetuum.harness.stories.reviewing import add_result, unseen_stories
from perpetuum.harness.stories.store import load_story
from perpetuum.health.survey import survey_machine
from perpetuum.report.page import Page
from perpetuum.report.writing import begin

TEAM = """---
language: en
workspace: folder
permissions: guarded
checks:
  - "true"  # the fast one
agents:
  # cheap
  executor: {model: haiku}  # for now
  validator: codex
---
Be brief.
"""


@pytest.fixture
def do(capsys):
    def do(*words, status=0):
        assert cli.run([*map(str, words)]) == status, capsys.readouterr()
        return "".join(capsys.readouterr())

    return do


@pytest.fixture
def add(tmp_path):
    def add(id, cron="0 2 * * *", zone="Asia/Shanghai"):
        (home := Home.current()).create()
        (tmp_path / id / "src").mkdir(parents=True)
        (folder := home.projects_folder / id).mkdir()
        (folder / "project.yaml").write_text(f"path: {tmp_path / id}\nagent: claude\n")
        (folder / "schedule.yaml").write_text(new_schedule_text([cron], zone))
        (folder / "team.md").write_text(TEAM)
        (folder / "goal.md").write_text("Sell things.\n")
        return home.project(id)

    return add


def test_with_no_project_a_command_says_how_to_add_one(do):
    assert "perpetuum project add PATH" in do("story", "create", "--title", "Export", status=2)


def test_the_only_project_may_be_left_out(do, add):
    shop = add("shop")
    id = do("story", "create", "--title", "shop").strip()
    for words in (["1"], ["--json", "1"], ["shop", "--json", "001"], ["SHOP", id]):
        assert id in do("story", "show", *words)
    do("tell", "--always", "Keep it small")
    assert "Keep it small" in do("rule", "list")
    assert "no project 'shpo'" in do("story", "show", "shpo", "1", status=2)
    assert "no project 'shpo'" in do("tell", "shpo", "--text-file", shop.goal_path, status=2)
    assert "required: STORY" in do("story", "show", "shop", status=2)
    assert "required: PROJECT" in do("activate", status=2)


def test_of_several_the_folder_decides(do, add, tmp_path, monkeypatch):
    add("shop"), add("api")
    do("story", "create", "api", "--title", "Count orders")
    assert "The projects are: api, shop." in do("story", "list", status=2)
    monkeypatch.chdir(tmp_path / "api/src")
    assert "Count orders" in do("story", "list")
    assert "Count orders" not in do("story", "list", "shop")
    home = Home.current().path
    monkeypatch.setenv("PERPETUUM_HOME", str(tmp_path / "elsewhere"))
    assert "Count orders" in do(f"--home={home}", "story", "show", "1")


def test_an_ambiguous_ending_lists_the_matches_and_changes_nothing(do, add):
    shop = add("shop")
    for id in ("S-0104-002", "S-0105-002"):
        do("story", "create", "--id", id, "--title", f"Of {id[2:6]}")
    said = do("story", "cancel", "2", status=2)
    assert "S-0104-002  ready  Of 0104" in said and "S-0105-002  ready  Of 0105" in said
    do("story", "update", "5-002", "--depends-on", "4-002")
    assert load_story(shop, "S-0105-002").depends_on == ("S-0104-002",)
    assert "no Story 'S-002'" in do("story", "show", "S-002", status=2)


@pytest.mark.parametrize(
    ("ending", "found"),
    [("2", ["S-1-002"]), ("12", ["S-1-012"]), ("3", ["S-1-013"]), ("CSV", ["S-to-csv"]), ("9", [])],
)
def test_a_whole_number_comes_before_a_mere_ending(ending, found):
    assert ids_ending_in(ending, ["S-1-002", "S-1-012", "S-1-013", "S-to-csv"]) == found


def test_several_are_approved_together_or_not_at_all(do, add):
    shop = add("shop")
    for id in ("S-1", "S-2", "S-3"):
        do("story", "create", "--id", id, "--title", id)
        path = shop.stories_folder / f"{id}.md"
        path.write_text(path.read_text().replace("status: ready", "status: done\nverdict: accepted"))
        add_result(shop, id, StoryResult("accepted"))
    do("story", "approve", "1", "9", status=2)
    assert len([*unseen_stories(shop)]) == 3
    assert do("story", "approve", "1", "3", "S-1") == "S-1 is approved.\nS-3 is approved.\n"
    assert [story.id for story in unseen_stories(shop)] == ["S-2"]


@pytest.mark.parametrize(
    ("words", "stored"),
    [
        ("every monday at 9:00", "0 9 * * 1"),
        ("every night from 23:00 to 06:00", "0 23 * * *"),
        ("0 9 * * 1; every friday at 17:30", "0 9 * * 1; 30 17 * * 5"),
    ],
)
def test_a_repeat_takes_plain_words(do, add, words, stored):
    shop = add("shop")
    assert do("story", "create", "--id", "S-1", "--title", "Tidy", "--repeat", words) == "S-1\n"
    assert load_story(shop, "S-1").repeat == stored
    assert "warning" not in do("story", "show", "1")


def test_a_setting_changes_only_its_value(do, add):
    shop = add("shop")
    do("project", "set", "agents.executor.model", "opus")
    assert shop.team_path.read_text() == TEAM.replace("haiku", "opus")
    do("project", "set", "shop", "checks", "true", "test -d src")
    do("project", "set", "jobs.max", "3")
    do("project", "set", "max_runs_per_day", "4")
    assert (shop.team().checks, shop.team().jobs.max) == (("true", "test -d src"), 3)
    assert "# the fast one" in shop.team_path.read_text()
    assert read_schedule(shop).max_runs_per_day == 4
    do("project", "set", "max_runs_per_day", "")
    do("project", "set", "jobs.max", "")
    assert read_schedule(shop).max_runs_per_day is None and "jobs" not in shop.team_path.read_text()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("max_rounds many", "team.md was not saved"),
        ("max_rounds=2", "`perpetuum project set shop max_rounds 2`"),
        ("checks = true", "`perpetuum project set shop checks true`"),
        ("checks", "`perpetuum project set shop checks VALUE`"),
        ("max_rounds 2 3", "takes one value"),
        ("max_round 2", "Did you mean `max_rounds`?"),
        ("agents.executer.model opus", "Did you mean `agents.executor.model`?"),
        ("jobs.most 2", "is no setting"),
        ("forge.lable night", "is no setting"),
        ("checks.first true", "is no setting"),
        ("timezone Mars", "schedule.yaml was not saved"),
    ],
)
def test_a_wrong_setting_changes_nothing(do, add, words, cause):
    shop = add("shop")
    before = shop.schedule_path.read_text()
    assert cause in do("project", "set", *words.split(), status=2)
    assert (shop.team_path.read_text(), shop.schedule_path.read_text()) == (TEAM, before)


def test_an_agent_changes_no_setting(do, add, monkeypatch):
    add("shop")
    monkeypatch.setenv("PERPETUUM_ROLE", "executor")
    assert "Only the human" in do("project", "set", "shop", "checks", "", status=2)


def test_a_window_is_listed_by_nights_and_its_json_by_ticks(do, add):
    add("shop", "* 0-5,23 * * *")
    words = ("project", "next", "--count", 2, "--after", "2031-03-03T01:00")
    assert do(*words).splitlines()[1:] == [
        "  2031-03-03T01:01:00+08:00  Mon to Mon 06:00",
        "  2031-03-03T23:00:00+08:00  Mon to Tue 06:00",
    ]
    assert json.loads(do(*words, "--json"))[1] == "2031-03-03T01:02:00+08:00"


def test_the_report_goes_by_the_projects_zone_unless_one_is_stated(add):
    shop = add("shop")
    assert report_zone(shop.home).key == "Asia/Shanghai"
    shop.home.settings_path.write_text("timezone: UTC\n")
    zone = report_zone(shop.home)
    assert zone.key == "UTC"
    page: Page = begin(shop, survey_machine(shop.home), zone, datetime.now(UTC)).page
    assert " 02:00 (Asia/Shanghai)." in page.render(None)


def test_help_leads_with_the_morning_and_names_every_command(capsys):
    with pytest.raises(SystemExit):
        cli.run(["--help"])
    day, _, rest = capsys.readouterr().out.partition("For agents and timers:")
    assert day.index("  status ") < day.index("  setup ") < day.index("  logs ")
    assert "activate" in rest and "  activate" not in day
    assert {command.split()[0] for command in COMMANDS} <= {*(day + rest).replace(",", " ").split()}
    assert {*FOR_PROGRAMS, *(name for names in SECTIONS.values() for name in names)} <= {*COMMANDS, *GROUPS}
    with pytest.raises(SystemExit):
        cli.run(["story", "--help"])
    assert "archive" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("answer", "is_yes"), [("好的", True), ("可以，谢谢", True), ("不行", False), ("好吗", False)]
)
def test_yes_in_chinese(answer, is_yes):
    assert is_explicit_yes(answer) == is_yes
