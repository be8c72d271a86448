"""team.md, project.yaml, activation.yaml, goal.md and env, edited by hand."""

from datetime import time, timedelta
from pathlib import Path

import pytest

from perpetuum.errors import Refused, Unreadable
from perpetuum.files import MIB
from perpetuum.formats.declared import keys_of
from perpetuum.formats.values import parse_clock, parse_number, parse_zone
from perpetuum.harness.draft import harness_problems
from perpetuum.harness.schedule import Schedule, read_schedule
from perpetuum.harness.team.models import RoleChoice
from perpetuum.harness.team.settings import Team, new_team_text

READERS = {
    "projects/shop/team.md": lambda project: project.team(),
    "projects/shop/project.yaml": lambda project: project.config(),
    "projects/shop/schedule.yaml": read_schedule,
    "activation.yaml": lambda project: project.home.settings(),
    "env": lambda project: project.home.environment(),
}


@pytest.mark.parametrize("name", READERS)
def test_each_file_reads_the_same_from_windows_and_names_other_encodings(home, project, name):
    home.extend_environment({"A": "b"})
    path, read = home.path / name, READERS[name]
    text, clean = path.read_text(), read(project)
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert read(project) == clean
    for saved, cause in [(text.encode("utf-16"), "UTF-8"), (b"#" * (MIB + 1), "1 MiB")]:
        path.write_bytes(saved)
        with pytest.raises(Unreadable, match=f"{path.name}: .*{cause}"):
            read(project)


def test_a_new_harness_has_no_problems_and_its_commented_defaults_are_true(home, project):
    home.create()
    assert harness_problems(project) == []
    assert home.settings().warnings == ()
    head, _, prose = new_team_text([], "en").rpartition("---")
    project.team_path.write_text(head.replace("\n# ", "\n") + "---" + prose)
    assert project.team() == Team(
        language="en", agents={"validator": RoleChoice("codex")}, prepare=("npm ci",), copy=(".env",)
    )


def test_team_settings_are_read_in_any_spelling(project):
    project.team_path.write_text(
        "---\nChecks: pytest -q\ncheck-timeout: 1h 30m\nLanguage: en-US\npermissions: FULL\n"
        "Workspace: Merge\nagents:\n  Story Supervisor: Codex\n  validator: Claude Code\n"
        "max rounds: '3'\ndelegate: cc_use\n---\n"
    )
    agents = {"story-supervisor": RoleChoice("codex"), "validator": RoleChoice("claude")}
    assert project.team() == Team(
        checks=("pytest -q",),
        check_timeout=timedelta(minutes=90),
        language="en",
        permissions="full",
        workspace="merge",
        agents=agents,
        max_rounds=3,
        delegate="cc-use",
    )


def test_the_earlier_perpetuums_team_of_prose_or_none_has_the_defaults(project):
    project.config_path.write_text(project.config_path.read_text() + "updated_at: 2026-08-14T08:00:00Z\n")
    project.team_path.write_text("# Team\n\nBe kind.\n\n---\n\nOur language: plain.\n")
    assert project.team() == Team()
    project.team_path.unlink()
    assert project.team().language == "zh"


def test_a_mistyped_key_is_named(home, project):
    project.team_path.write_text("---\ncheck: pytest\nagents: {validater: codex}\n---\n")
    home.settings_path.write_text("notifiy: x\nreport: {tme: '10:00'}\n")
    told = "\n".join(project.team().warnings + home.settings().warnings)
    for typed, meant in [("check", "checks"), ("agents.validater", "validator"), ("report.tme", "time")]:
        assert f"`{typed}` is not a setting, and has no effect. Did you mean `{meant}`?" in told
    assert "`notify`?" in told


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("---\nstall_after: 20\n---", "`stall_after`: .* with a unit"),
        ("---\ncheck_timeout: 0\n---", "longer than 0"),
        ("---\nmax_rounds: 0\n---", "at least 1"),
        ("---\npermissions: yolo\n---", "guarded, full"),
        ("---\nagents: {executor: gemini}\n---", "`agents.executor`: .* claude, codex"),
        ("---\nchecks:\n  - echo a: b\n---", "`checks`: .* quotes"),
        ("---\nchecks: [pytest]\n", "never closed"),
        ("checks: [pytest]\n", "outside the front matter"),
        ("# Team\n\n---\nchecks: [pytest]\n---\n", "outside the front matter"),
    ],
)
def test_a_team_setting_that_could_be_misread_is_refused_by_name(project, text, cause):
    project.team_path.write_text(text)
    with pytest.raises(Unreadable, match=cause):
        project.team()


def test_machine_settings_are_read_as_people_type_them(home):
    home.create()
    home.settings_path.write_text(
        "Timezone: asia/shanghai\nreport:\n  Enabled: No\n  time: 21:30\nservice: {port: '9000'}\nnotify: json://x\n"
    )
    settings = home.settings()
    assert (settings.timezone.key, settings.report.enabled) == ("Asia/Shanghai", False)
    assert (settings.report.at, settings.service.port, settings.notify) == (time(21, 30), 9000, ("json://x",))


def test_a_project_names_a_client_and_never_a_command_line(project, tmp_path):
    project.config_path.write_text("Path: ~/shop\nagent: Codex\n")
    assert (project.config().path, project.config().client) == (tmp_path / "user/shop", "codex")
    project.config_path.write_text("path: /x\nagent: {kind: codex --yolo}\n")
    with pytest.raises(Unreadable, match="not one of claude, codex"):
        project.config()
    project.config_path.write_text("path: shop\nagent: codex\n")
    with pytest.raises(Unreadable, match="full path"):
        project.config()


@pytest.mark.parametrize(
    "text", ["500000", "500,000", "500_000", "500 000", "500k", "0.5M", "5e5", "500000.0"]
)
def test_numbers(text):
    assert parse_number(text) == 500_000


@pytest.mark.parametrize("text", ["500.000", "1,5", "-1", "many", "1.5"])
def test_ambiguous_numbers_are_refused(text):
    with pytest.raises(Refused, match="not a whole number"):
        parse_number(text)


def test_times_of_day():
    assert [parse_clock(text) for text in ("9:05", "9am", "12 AM", "9:30 p.m.")] == [
        time(9, 5),
        time(9),
        time(0),
        time(21, 30),
    ]
    with pytest.raises(Refused):
        parse_clock("24:00")


def test_a_wrong_zone_gets_a_guess():
    assert parse_zone("america/new york").key == "America/New_York"
    with pytest.raises(Refused, match="Did you mean Europe/Berlin"):
        parse_zone("Berlin")
    with pytest.raises(Refused, match="IANA"):
        parse_zone("../../etc/passwd")


@pytest.mark.parametrize(
    ("text", "stated"), [("", False), ("# Goal\n<!-- hint -->\n", False), ("# Ship it", True)]
)
def test_a_blank_goal_is_no_goal(project, text, stated):
    project.goal_path.write_text(text)
    assert bool(project.goal()) == stated


def test_the_env_file_keeps_its_comments_and_stays_private(home):
    home.create()
    home.env_path.write_text("# proxy\n\nexport A=1  # why\nB = 'x $HOME'")
    odd = "a \"b\" \\n #c $D\n'e' 中"
    home.extend_environment({"A": "2", "C": odd})
    assert home.environment() == {"A": "2", "B": "x $HOME", "C": odd}
    assert home.env_path.read_text().startswith("# proxy\n\nA=2  # why\nB = 'x $HOME'\n")
    assert (home.path.stat().st_mode & 0o777, home.env_path.stat().st_mode & 0o777) == (0o700, 0o600)


def test_a_bad_env_line_is_named_without_showing_it(home):
    home.create()
    home.env_path.write_text("A=1\n\nsk-secret\n")
    with pytest.raises(Unreadable, match="line 3") as raised:
        home.environment()
    assert "sk-secret" not in str(raised.value)


@pytest.mark.parametrize("declared", [Team, Schedule])
def test_the_manual_names_every_setting(declared):
    manual = "".join(page.read_text() for page in (Path(__file__).parents[2] / "docs").glob("*.md"))
    assert [key for key in keys_of(declared) if f"`{key}`" not in manual] == []
