"""`init`, and adding, listing and removing projects."""

import re

import pytest

from perpetuum.harness.schedule import read_schedule
from tests.support import IN_FOLDER_FLAGS, snapshot


@pytest.fixture
def shop(tmp_path, on_path):
    on_path("codex")
    (folder := tmp_path / "shop").mkdir()
    return folder


@pytest.fixture
def add(command):
    return lambda path, *words, **options: command(
        "project", "add", path, "--cron", "30 2 * * *", *IN_FOLDER_FLAGS, *words, **options
    )


def test_init_keeps_what_is_there(home, command):
    command("init")
    home.settings_path.write_text("timezone: Asia/Tokyo\n")
    assert command("init").out.strip() == str(home.path)
    assert home.settings().timezone.key == "Asia/Tokyo"


def test_add_writes_a_whole_harness(home, shop, add, command):
    flags = ("--cron", "@weekly", "--timezone", "europe/berlin", "--goal", "Sell.", "--check", "echo a: b #c")
    assert add(shop, *flags, "--name", "no").out.splitlines()[-1] == "shop"
    project = home.project("shop")
    assert {path.name for path in project.folder.iterdir()} == {
        *("project.yaml", "schedule.yaml", "goal.md", "team.md", "history.md"),
        *("inbox.md", "questions.md", "escalations.md", "stories", "reports", "runtime"),
    }
    assert (project.team().checks, project.team().language) == (("echo a: b #c",), "en")
    assert "Sell." in project.goal()
    [listed] = command("project", "list", "--json").json()
    expected = {
        "name": "no",
        "path": str(shop),
        "agent": "codex",
        "timezone": "Europe/Berlin",
        "problems": [],
    }
    assert listed.items() >= expected.items()
    assert len(listed["cron"]) == 2


def test_the_language_comes_from_the_locale_and_a_missing_goal_is_pointed_out(home, shop, add, monkeypatch):
    monkeypatch.setenv("LANGUAGE", "zh_CN:en")
    assert "没有目标就不会运行" in add(shop).out
    assert (home.project("shop").team().language, home.project("shop").goal()) == ("zh", "")


@pytest.mark.parametrize(
    ("name", "id"),
    [
        ("My Café 100%", "my-cafe-100"),
        ("商店", "project-[0-9a-f]{8}"),
        ("web", "web-[0-9a-f]{8}"),
        ("x" * 99, "x{39}"),
    ],
)
def test_any_folder_gets_a_usable_id(home, shop, add, name, id):
    (folder := shop / name).mkdir()
    add(folder)
    [project] = home.projects()
    assert re.fullmatch(id, project.id)
    assert project.config().path == folder


def test_two_folders_of_one_name_get_two_ids_and_one_folder_is_not_added_twice(home, shop, add):
    (other := shop / "shop").mkdir()
    add(shop)
    add(other)
    assert "already the project shop" in add(f"{shop}/../shop/", status=2).err
    assert len(home.projects()) == 2


@pytest.mark.parametrize(
    ("path", "words", "cause"),
    [
        ("gone", (), "There is no folder"),
        (".", ("--cron", "61 * * * *"), "61"),
        (".", ("--cron", "0 0 30 2 *"), "never"),
        (".", ("--timezone", "Mars/Base"), "not a time zone"),
        (".", ("--agent", "claude"), "no Claude Code (`claude`) on PATH"),
        (".", ("--agent", "gemini"), "claude, codex"),
        (".", ("--language", "fr"), "zh, en"),
        (".", ("--id", "report"), "reserved"),
        (".", ("--id", "../x"), "cannot be a project id"),
    ],
)
def test_a_refused_project_gets_one_message_and_leaves_no_home(home, shop, add, path, words, cause):
    [message] = add(shop / path, *words, status=2).err.splitlines()
    assert cause in message
    assert not home.path.exists()


def test_a_broken_project_is_listed_with_its_cause_beside_the_others(home, shop, add, command):
    add(shop)
    add(shop, "--id", "second")
    home.project("second").schedule_path.write_text("cron: [@daily\n")
    result = command("project", "list", "--json")
    assert [project["state"] for project in result.json()] == ["broken", "enabled"]
    assert "schedule.yaml: line 1" in result.err


def test_remove_keeps_the_harness_and_add_brings_it_back(home, shop, add, command):
    add(shop, "--goal", "Sell.")
    command("story", "create", "shop", "--title", "T", "--summary", "S")
    project = home.project("shop")
    before = snapshot(project.folder)
    command("project", "remove", "shop")
    assert snapshot(project.folder).items() >= before.items()
    assert command("project", "list", "--json").json() == []
    assert "was removed" in command("story", "list", "shop", status=2).err
    assert "another goal" in add(shop, "--goal", "Buy.", status=2).err
    add(shop, "--cron", "0 9 * * 1", "--check", "make")
    assert len(command("story", "list", "shop", "--json").json()) == 1
    assert (len(read_schedule(project).crons), project.team().checks) == (2, ("make",))


def test_an_agent_cannot_remove_a_project(project, command, monkeypatch):
    monkeypatch.setenv("PERPETUUM_ROLE", "explorer")
    assert "Only the human" in command("project", "remove", "shop", status=2).err


def test_add_takes_the_plain_words_that_schedule_takes(home, shop, add):
    add(shop, "--cron", "weekdays at 9am")
    assert [cron.text for cron in read_schedule(home.project("shop")).crons] == ["30 2 * * *", "0 9 * * 1-5"]


def test_a_project_that_comes_back_paused_says_so(shop, add, command):
    add(shop)
    command("project", "pause", "shop")
    command("project", "remove", "shop")
    assert "perpetuum project resume shop" in add(shop).out
