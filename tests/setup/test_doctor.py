import json
import os
import shutil
import subprocess
import time
from datetime import UTC, datetime, timedelta

import pytest

from perpetuum.cli import run
from perpetuum.errors import Failed
from perpetuum.formats.yaml_edit import dump_yaml, edit_yaml
from perpetuum.harness.runtime.usage import hold_client
from perpetuum.harness.team.settings import edited_team_text
from perpetuum.health.doctor import machine as doctor_machine
from perpetuum.health.survey import pending
from perpetuum.problem import Problem
from perpetuum.run.activation import activate
from perpetuum.run.alarms import raise_alarm
from perpetuum.scripted.client_settings import prepare_clients
from tests.setup.receiver import receiver
from tests.support import IN_FOLDER, git, snapshot


@pytest.fixture
def doctor(capsys):
    """Each problem with its fix, as one text."""

    def doctor(*words, part="problems"):
        capsys.readouterr()
        status = run(["doctor", *words, "--json"])
        found = json.loads(capsys.readouterr().out)
        assert status == bool(found["problems"])
        assert all(finding["fix"] for finding in found[part])
        return [f"{finding['problem']} {finding['fix']}" for finding in found[part]]

    return doctor


@pytest.fixture
def beyond_the_client(doctor, programs):
    return lambda *words: [text for text in doctor(*words) if "(`claude`) is not on PATH" not in text]


def set_team(project, **changes):
    project.team_path.write_text(edited_team_text(project.team_path, project.team_path.read_text(), changes))


def test_a_bare_machine_lacks_tmux_and_a_client_and_gets_no_home(doctor, programs, home):
    (programs / "tmux").unlink()
    tmux, client = doctor()
    assert "install tmux" in tmux
    assert "Neither Claude Code nor Codex" in client
    assert not home.path.exists()


def test_a_missing_client_is_named_once_for_all_projects(doctor, programs, add):
    add("one")
    set_team(add("two"), agents={"validator": "codex"})
    claude, codex = doctor()
    assert "Claude Code (`claude`) is not on PATH" in claude
    assert "Codex (`codex`) is not on PATH" in codex


@pytest.mark.parametrize(
    ("file", "content", "named"),
    [
        ("projects/shop/goal.md", "# Goal\n", "no goal"),
        ("projects/shop/schedule.yaml", "cron: '0 2 * * *'\npasued: true", "Did you mean `paused`"),
        ("projects/shop/schedule.yaml", "cron: '0 2 30 2 *'", "schedule.yaml"),
        ("projects/shop/team.md", f"---\ncheks: make\n{dump_yaml(IN_FOLDER)}---\n", "Did you mean `checks`"),
        ("projects/shop/team.md", "---\nchecks: [\n---\n", "team.md"),
        (
            "projects/shop/team.md",
            "---\ndelegate: cc-use\npermissions: full\n---\n",
            "cc-use skill is not",
        ),
        ("projects/shop/project.yaml", "path: /nowhere\nagent: claude", "/nowhere"),
        ("projects/shop/stories/S-1.md", "---\ntitle: a: b: [\n", "S-1.md"),
        ("projects/shop/stories/S-1.md", "---\ntitle: a\ndepends_on: S-9\n---\n", "S-9"),
        ("activation.yaml", "notfy: []", "Did you mean `notify`"),
        ("activation.yaml", "timezone: Mars", "activation.yaml"),
        ("env", "just some words", "line 1"),
    ],
)
def test_a_fault_in_a_file_is_one_problem_and_nothing_is_written(
    beyond_the_client, add, home, file, content, named, monkeypatch
):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)  # Root is refused `permissions: full` too.
    add()
    assert beyond_the_client() == []
    (home.path / file).write_text(content)
    before = snapshot(home.path)
    [problem] = beyond_the_client()
    assert named in problem
    assert snapshot(home.path) == before


@pytest.mark.parametrize(
    "file", ["projects/shop/schedule.yaml", "projects/shop/team.md", "projects/shop/project.yaml"]
)
def test_a_file_that_has_stopped_a_run_is_a_problem_until_it_is_mended(beyond_the_client, add, home, file):
    project, path = add(), home.path / file
    good = path.read_text()
    path.write_text("---\nchecks: [\n---\n")
    with pytest.raises(Failed):
        activate(project, force=True)
    [problem] = beyond_the_client()
    assert str(path) in problem
    path.write_text(good)
    assert beyond_the_client() == []


def test_what_held_back_the_last_run_or_will_hold_back_the_next_is_noted(doctor, programs, add, home):
    project, now = add(), datetime.now(UTC)
    usual = doctor(part="advice")
    hold_client(home, "claude", now + timedelta(days=3), now)
    raise_alarm(project, Problem("The server answers 401.", "Sign in.", key="login"))
    project.schedule_path.write_text("cron: '0 2 * * *'\ncatch_up: 12h\nmax_tokens_per_day: 0")
    notes = " ".join(note for note in doctor(part="advice") if note not in usual)
    for part in ("usage limit", "answers 401", "Sign in.", "perpetuum resolve shop", "budget of 0"):
        assert part in notes


def test_a_worktree_needs_a_repository(beyond_the_client, add, repo):
    set_team(add(), workspace="merge")
    assert beyond_the_client() == []
    shutil.rmtree(repo / ".git")
    assert "needs a git repository" in beyond_the_client()[0]


def test_a_repository_in_which_no_story_could_start_is_named(beyond_the_client, add, repo, monkeypatch):
    project = add()
    git(repo, "checkout", "--detach")
    assert "detached HEAD" in beyond_the_client()[0]
    with monkeypatch.context() as patch:
        patch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
        assert "safe.directory" in beyond_the_client()[0]
    set_team(project, workspace="merge")
    [problem] = beyond_the_client("--checks")
    assert "detached HEAD" in problem
    set_team(project, workspace="merge", target="release")
    assert "no branch release" in beyond_the_client()[0]
    git(repo, "commit", "--allow-empty", "-m", "On no branch")
    set_team(project, workspace="merge", target="main", checks=["true"])
    assert beyond_the_client("--checks") == []


def test_checks_run_where_a_story_would_run_them(beyond_the_client, add, repo):
    (repo / "api").mkdir()
    (repo / "api/committed").touch()
    git(repo, "add", "api")
    git(repo, "commit", "-m", "Add the API")
    (repo / "api/.venv").mkdir()
    project = add(folder=repo / "api", checks=["test -f committed", "test -d .venv"])
    assert beyond_the_client("--checks") == []
    set_team(project, workspace="merge")
    [problem] = beyond_the_client("--checks")
    assert "`test -d .venv` failed" in problem and "fresh worktree" in problem
    assert len(git(repo, "worktree", "list").splitlines()) == 1


def test_a_path_in_the_env_file_that_hides_programs_is_the_one_problem(doctor, programs, add, home):
    add()
    usual = doctor()
    home.env_path.write_text("PATH=$PATH:/opt/tools")
    [problem] = set(doctor()) - set(usual)
    assert f"PATH in {home.env_path}" in problem and "git" in problem


def test_tmux_is_looked_for_where_the_keeper_looks(beyond_the_client, programs, add, home, tmp_path):
    add()
    agents = shutil.copytree(programs, tmp_path / "for-agents", symlinks=True)
    home.extend_environment({"PATH": str(agents)})
    (agents / "tmux").rename(tmp_path / "tmux")
    assert beyond_the_client() == []
    (programs / "tmux").rename(agents / "tmux")
    assert "install tmux" in beyond_the_client()[0]


def test_a_harness_without_its_project_file_is_not_passed_over(beyond_the_client, add, home):
    add("one")
    add("two").config_path.unlink()
    (home.projects_folder / "notes").mkdir()
    [problem] = beyond_the_client()
    assert "two/project.yaml" in problem


@pytest.mark.sandbox
@pytest.mark.parametrize("mode", [0, 0o500])
def test_a_harness_that_cannot_be_written_is_named(beyond_the_client, add, mode):
    folder = add().folder
    folder.chmod(mode)
    try:
        assert f"You cannot write to {folder}." in beyond_the_client()[0]
    finally:
        folder.chmod(0o700)


@pytest.mark.manager
def test_a_broken_home_is_diagnosed_under_a_manager_too(beyond_the_client, programs, add, home):
    (programs / "systemctl").symlink_to(shutil.which("systemctl", path=os.defpath))
    home.path.write_text("in the way")
    assert any("is a file" in problem for problem in beyond_the_client())
    home.path.unlink()
    add()
    (home.path / "units.json").touch(mode=0)
    assert any("units.json" in problem for problem in beyond_the_client())


def test_the_fixes_for_open_modes_work(beyond_the_client, add, home):
    add()
    home.path.chmod(0o755)
    home.env_path.chmod(0o644)
    problems = beyond_the_client()
    assert len(problems) == 2
    for problem in problems:
        subprocess.run(problem.split("`")[1], shell=True, check=True, env={"PATH": os.defpath})
    assert beyond_the_client() == []


def test_a_disk_with_too_little_room_is_named(beyond_the_client, add, home, monkeypatch):
    add()
    monkeypatch.setattr(doctor_machine, "LEAST_FREE", shutil.disk_usage(home.path).total + 1)
    assert f"The disk of {home.path} has only" in beyond_the_client()[0]


def test_the_earlier_runner_counts_only_while_that_very_process_lives(beyond_the_client, add, home):
    add()
    state = home.path / "runner/state.json"
    state.parent.mkdir()
    with subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE) as runner:
        state.write_text(json.dumps({"service": {"pid": runner.pid}}))
        assert f"kill {runner.pid}" in beyond_the_client()[0]
        os.utime(state, (0, time.time() - 3600))
        assert beyond_the_client() == []
    state.touch()
    assert beyond_the_client() == []


def test_checks_run_only_when_asked_and_without_the_shells_variables(
    beyond_the_client, add, home, monkeypatch
):
    add(checks=['echo no database; test -n "$DATABASE_URL"'])
    monkeypatch.setenv("DATABASE_URL", "sqlite://")
    assert beyond_the_client() == []
    assert "in the timer's environment.\nno database" in beyond_the_client("--checks")[0]
    home.extend_environment({"DATABASE_URL": "sqlite://"})
    assert beyond_the_client("--checks") == []


def test_a_test_notification_arrives_or_is_a_problem(beyond_the_client, add, home):
    add()
    assert "nowhere to send" in beyond_the_client("--notify")[0]
    with receiver() as (url, received):
        home.settings_path.write_text(edit_yaml(home.settings_path, "", {"notify": [url]}))
        assert beyond_the_client("--notify") == []
    assert "This is a test" in received[0]["message"]


def test_advice_names_a_proxy_but_never_its_value(doctor, programs, add, monkeypatch):
    add(checks=[])
    monkeypatch.setenv("https_proxy", "http://me:secret@127.0.0.1:1")
    advice = " ".join(doctor(part="advice"))
    assert "https_proxy" in advice and "no checks" in advice
    assert "secret" not in advice


@pytest.mark.sandbox
@pytest.mark.parametrize("client", ["claude", "codex"])
def test_a_real_client_must_be_signed_in_and_trusting_without_this_shells_help(
    doctor, clients, add, home, repo, tmp_path, monkeypatch, client
):
    add(client=client)
    variables = prepare_clients(tmp_path / "settings", "http://127.0.0.1:1", [repo])
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    login, trust = doctor()
    assert "not signed in" in login
    assert f"does not trust {repo}" in trust
    home.extend_environment(variables)
    assert doctor() == []
    other = shutil.copytree(repo, tmp_path / "other")
    add("other", client, other)
    [trust] = doctor()
    assert f"does not trust {other}" in trust
    assert doctor("shop") == []


@pytest.mark.manager
def test_missing_stale_and_moved_units_are_found_and_the_fix_works(
    doctor, clients, add, home, repo, tmp_path
):
    add()
    home.extend_environment(prepare_clients(tmp_path / "settings", "http://127.0.0.1:1", [repo]))
    assert "timers are not installed" in doctor()[0]
    try:
        assert run(["install-units"]) == 0
        assert doctor() == []
        record = home.path / "units.json"
        moved = json.loads(record.read_text()) | {"python": "/moved/bin/python", "path": "/usr/bin:/bin"}
        record.write_text(json.dumps(moved))
        problems = " ".join(doctor())
        assert "/moved/bin/python, which is gone. Run `perpetuum install-units`" in problems
        assert "claude is on your PATH, but not" in problems
        assert any("which is gone" in need.title and "install-units" in need.fix for need in pending(home))
        assert run(["install-units"]) == 0
        assert doctor() == []
    finally:
        run(["uninstall-units"])
