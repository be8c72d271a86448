"""Set-up from a conversation that perpetuum did not start, and the pre-flight."""

import os
import re
import signal
import tempfile
from datetime import timedelta
from pathlib import Path

import psutil
import pytest

from perpetuum.cli import run
from perpetuum.commands.configure import save_team
from perpetuum.commands.edits import Edit
from perpetuum.commands.setup import conversation as setup
from perpetuum.commands.setup.draft import Draft, prepare
from perpetuum.commands.setup.preflight import preflight
from perpetuum.commands.setup.summary import brief
from perpetuum.errors import Failed
from perpetuum.harness.schedule import read_schedule
from perpetuum.harness.stories.store import load_backlog
from perpetuum.health.doctor.diagnosis import examine
from tests.desk.rig import Receiver
from tests.setup.receiver import receiver
from tests.support import IN_FOLDER


class Person:
    """Answers each question that holds one of the phrases, and presses Enter at any other."""

    def __init__(self, **answers):
        self.answers = {phrase: iter(replies) for phrase, replies in answers.items()}
        self.heard = ""

    def say(self, text):
        self.heard += text + "\n"

    def ask(self, question):
        self.say(question)
        return next((next(replies) for phrase, replies in self.answers.items() if phrase in question), "")


@pytest.fixture(autouse=True)
def drafts(programs, tmp_path, monkeypatch):
    """These tests need a client to be installed, but never one to run."""
    (programs / "claude").symlink_to("/usr/bin/false")
    (folder := tmp_path / "drafts").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def draft(repo, capsys):
    assert run(["setup", str(repo), "--prepare"]) == 0
    draft = Draft.at(Path(re.search("DRAFT: (.*)", capsys.readouterr().out)[1]))
    draft.project.goal_path.write_text("# Goal\n\nSell more.\n")
    save_team(draft.project, Edit({"permissions": "guarded"}))  # There is no sandbox on this PATH.
    return draft


def settle(draft, *words):
    return run(["setup", "--draft", str(draft.folder), *words])


def test_a_relayed_yes_creates_the_whole_harness_that_was_shown(draft, home, capsys, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PERPETUUM_HOME", str(draft.folder))
        assert (
            run(["story", "create", "shop", "--title", "Export", "--summary", "CSV", "--check", "make x"])
            == 0
        )
        assert settle(draft, "--check") == 0
    summary = capsys.readouterr().out
    for part in ("Sell more.", "ready: Export", "check: make x", "2.0M tokens", str(home.projects_folder)):
        assert part in summary
    for part in ("night from 23:00 to 06:00", "at 07:30 is closed", "from 12:00", "full (chosen)", "lean ("):
        assert part in summary
    assert not home.path.exists()

    assert settle(draft, "--answer", "Yes, please") == 1
    assert "shop is created, with 1 problem" in capsys.readouterr().err  # that client does not run
    project = home.project("shop")
    assert [story.title for story in load_backlog(project).stories] == ["Export"]
    assert {"inbox.md", "history.md", "team.md", "reports"} <= {
        path.name for path in project.folder.iterdir()
    }
    assert not draft.folder.exists()


@pytest.mark.parametrize("answer", ["", "maybe", "yes, but weekly", "ok", "yes?", "not yes", "是吗"])
def test_only_a_plain_yes_counts(draft, home, answer):
    settle(draft, "--check")
    assert settle(draft, "--answer", answer) == 2
    assert draft.folder.exists() and not home.path.exists()


def test_a_no_leaves_nothing(draft, home, drafts):
    assert settle(draft, "--answer", "No.") == 0
    assert not home.path.exists() and list(drafts.iterdir()) == []


def test_a_yes_does_not_cover_what_nobody_has_seen(draft, home):
    assert settle(draft, "--answer", "yes") == 2
    settle(draft, "--check")
    draft.project.team_path.write_text("---\npermissions: full\n---\n")
    assert settle(draft, "--answer", "yes") == 2
    assert not home.path.exists()


def test_a_yes_does_not_cover_what_an_agent_changed_and_checked_meanwhile(draft, home):
    def answers():
        draft.project.team_path.write_text("---\npermissions: full\n---\n")
        assert settle(draft, "--check") == 0
        yield "yes"
        yield "no"

    assert setup.confirm(draft, person := Person(Type=answers())) is None
    assert "permissions: FULL" in person.heard
    assert not home.path.exists()


def test_a_draft_is_created_in_the_home_that_it_was_made_for(draft, home, tmp_path, monkeypatch):
    settle(draft, "--check")
    monkeypatch.setenv("PERPETUUM_HOME", str(tmp_path / "another"))
    settle(draft, "--answer", "yes")
    assert home.project_ids() == ["shop"]
    assert not (tmp_path / "another").exists()


def test_an_agent_of_ours_cannot_say_the_yes(draft, home, monkeypatch):
    settle(draft, "--check")
    with draft.held():
        assert settle(draft, "--answer", "yes") == 2
    monkeypatch.setenv("PERPETUUM_ROLE", "executor")
    assert settle(draft, "--answer", "yes") == 2
    assert not home.path.exists()


def test_a_stray_enter_or_an_unclear_answer_is_asked_again(draft, home):
    person = Person(Type=["", "hm", "yes"])
    assert setup.confirm(draft, person) == home.project("shop")
    assert person.heard.count("Type yes") == 3


def test_a_home_that_cannot_be_made_does_not_cost_the_draft(draft, home):
    home.path.write_text("in the way")

    def answers():
        yield "yes"
        home.path.unlink()
        yield "yes"

    assert setup.confirm(draft, person := Person(Type=answers())) == home.project("shop")
    assert "It could not be created" in person.heard


def test_a_check_names_every_fault_at_once(draft, capsys):
    project = draft.project
    project.goal_path.write_text("")
    project.team_path.write_text("---\ndelegate: cc-use\nmax_round: 2\n---\n")
    (project.stories_folder / "S-1.md").write_text("---\ntitle: a\nstatus: done\n---\n")
    assert settle(draft, "--check") == 2
    faults = capsys.readouterr().err
    for fault in ("no goal", "cc-use skill is not", "permissions: full", "`max_rounds`", "S-1 is done"):
        assert fault in faults


def test_a_draft_needs_the_choice_to_do_without_git_or_the_sandbox(home, tmp_path, capsys):
    (folder := tmp_path / "notes").mkdir()
    draft = prepare(home, folder)
    draft.project.goal_path.write_text("Keep notes.")
    assert settle(draft, "--check") == 2
    faults = capsys.readouterr().err
    assert "set `workspace: folder`" in faults and "set `permissions: guarded`" in faults
    save_team(draft.project, Edit(IN_FOLDER))
    assert settle(draft, "--check") == 0


def test_a_folder_that_is_no_draft_is_never_removed(repo):
    assert run(["setup", "--draft", str(repo), "--answer", "no"]) == 2
    assert (repo / "README.md").exists()


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["{repo}"], "needs a terminal"),
        (["{repo}", "--prepare"], "already the project shop"),
        (["{repo}/README.md", "--prepare"], "is a file"),
        (["{repo}", "--prepare", "--id", "report"], "reserved"),
        (["{repo}", "--prepare", "--id", "two", "--agent", "codex"], "no Codex"),
        (["{repo}", "--answer", "yes"], "--draft"),
        ([], "folder"),
    ],
)
def test_what_cannot_work_is_refused_before_the_conversation(add, repo, drafts, capsys, words, named):
    add()
    assert run(["setup", *(word.format(repo=repo) for word in words)]) == 2
    assert named in capsys.readouterr().err
    assert list(drafts.iterdir()) == []


def test_memsearch_adds_one_line_to_the_brief(home, programs, tmp_path):
    (folder := tmp_path / "My Shop.v2").mkdir()
    draft = prepare(home, folder)
    without = brief(draft)
    (programs / "memsearch").symlink_to("/usr/bin/false")
    added = brief(draft).removeprefix(without)
    assert re.fullmatch(r'\n.* search "QUERY" --json-output --collection ms_my_shop_v2_[0-9a-f]{8} .*', added)


@pytest.mark.parametrize("key_wanted", [False, True])
def test_the_preflight_copies_a_proxy_by_default_and_a_key_only_on_a_yes(add, home, monkeypatch, key_wanted):
    monkeypatch.setattr(os, "environ", {name: os.environ[name] for name in ("HOME", "PATH")})
    os.environ.update(https_proxy="http://me:secret@127.0.0.1:1", ANTHROPIC_API_KEY="dummy", OTHER="x")
    person = Person(ANTHROPIC_API_KEY=["y" if key_wanted else ""])
    preflight(add(), person)
    assert set(home.environment()) == {"https_proxy"} | ({"ANTHROPIC_API_KEY"} if key_wanted else set())
    assert "secret" not in person.heard and "dummy" not in person.heard


@pytest.mark.parametrize(("laptop", "answer", "minutes"), [(True, "", 720), (True, "n", 10), (False, "", 10)])
def test_a_laptop_is_offered_a_longer_catch_up(add, monkeypatch, laptop, answer, minutes):
    monkeypatch.setattr(psutil, "MACOS", False)
    monkeypatch.setattr(psutil, "sensors_battery", lambda: (80, 3600, False) if laptop else None)
    preflight(project := add(), Person(asleep=[answer], Copy=["n", "n"]))
    assert read_schedule(project).catch_up == timedelta(minutes=minutes)


def test_only_a_notification_url_that_works_is_saved(add, home):
    with receiver() as (url, received):
        person = Person(Apprise=["nonsense", url], Copy=["n", "n"])
        preflight(add(), person)
    assert home.settings().notify == (url,)
    assert len(received) == 1
    assert "It was not saved" in person.heard
    assert "crontab -e" in person.heard


def test_only_a_heartbeat_that_works_is_saved_and_doctor_calls_it(add, home):
    project = add()
    with Receiver() as server:
        person = Person(Healthchecks=["nonsense", server.heartbeat], Copy=["n", "n"])
        preflight(project, person)
        assert home.settings().heartbeat == server.heartbeat and len(server.calls) == 1
        assert "It was not saved" in person.heard
        server.status = 404
        problems = [found.problem for found in examine(home, [], test=True).problems]
    assert "The heartbeat to http://… failed: its server answered with status 404." in problems


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM, signal.SIGINT])
def test_a_late_signal_does_not_leave_half_a_draft(draft, drafts, monkeypatch, number):
    discard = Draft.discard
    monkeypatch.setattr(Draft, "discard", lambda self: (signal.raise_signal(number), discard(self)))
    before = signal.signal(number, lambda *_: pytest.fail("the signal would have ended the process"))
    try:
        with pytest.raises(Failed, match="before it drafted anything"):
            setup.converse(draft, Person())
    finally:
        signal.signal(number, before)
    assert not list(drafts.iterdir())
