import json

import pytest

from perpetuum.commands.importing.adding import import_backlog
from perpetuum.commands.importing.reading import read_backlog
from perpetuum.errors import Refused
from perpetuum.forge.address import parse_remote
from perpetuum.harness.stories.store import load_backlog
from tests.shop import Shop
from tests.support import snapshot

CHECKLIST = (
    "\ufeff# Soon\r\n- [ ] CSV: all\r\n  - [ ] quote\r\n* [x] Old\r\n\r\n"
    "```\r\n- [ ] code\r\n```\r\n1. [ ] Tax\r\n"
)
TASK = "---\nid: {}\ntitle: {}\nstatus: {}\nassignee: @me\npriority: low\ndependencies: [{}]\n---\nText\n"


def test_three_kinds_of_backlog_are_imported_once(tmp_path):
    project = Shop(tmp_path).project
    (todo := tmp_path / "TODO.md").write_text(CHECKLIST)
    issue = {
        "title": "Login",
        "url": "https://x.example/o/r/issues/1",
        "body": "# Hi",
        "labels": [{"name": "p0"}],
    }
    (issues := tmp_path / "issues.json").write_text(json.dumps([issue, {"title": "No", "state": "CLOSED"}]))
    (tasks := tmp_path / "tasks").mkdir()
    (tasks / "task-1 - A.md").write_text(TASK.format("task-1", "A", "To Do", "TASK-002, task-9"))
    (tasks / "task-2 - B.md").write_text(TASK.format("task-2", "B", "Done", ""))
    files, before = [todo, issues, tasks], snapshot(project.folder)
    assert len(import_backlog(project, files, dry_run=True).added) == 5 and snapshot(project.folder) == before
    report = import_backlog(project, files, "candidate")
    found = {story.title: story for story in load_backlog(project).stories}
    assert set(found) == {"CSV: all", "Tax", "Login", "A", "B"} and report.finished == 2
    assert found["CSV: all"].body == "- [ ] quote" and found["Tax"].status == "candidate"
    assert found["Login"].priority == "P0" and "> # Hi" in found["Login"].body
    assert (found["A"].depends_on, found["A"].priority, found["B"].status) == ((found["B"].id,), "P3", "done")
    assert "task-9" in report.warnings[0]
    again = import_backlog(project, files)
    assert (again.added, again.known) == ([], 5)


@pytest.mark.parametrize(
    "box",
    ["-[ ] ", "- [ ]", "[ ] ", "[] ", "-\xa0[\xa0]\xa0", "• [  ] ", "☐ ", "- [/] ", "    - [ ] ", "1) [ ] "],
)
def test_boxes_are_read_as_people_type_them(tmp_path, box):
    text = f"# Plan\n\n{box}CSV \n{box}Tax\n\nOld:\n\n-[ x] Cart\n☑ Login\n- [x](https://x.example)\n"
    (todo := tmp_path / "TODO.md").write_text(text)
    found = [(each.title, each.is_history) for each in read_backlog(todo, "en")]
    assert found == [("CSV", False), ("Tax", False), ("Cart", True), ("Login", True)]


def test_standard_input_is_read_as_a_file_is(tmp_path, cli):
    Shop(tmp_path)
    added = cli.json("story", "import", "shop", "-", input="\ufeff- [ ] CSV\r\n- [ ] Tax\r\n")["added"]
    assert [(each["title"], each["id"][-3:]) for each in added] == [("CSV", "001"), ("Tax", "002")]
    assert "20,000" in cli.refused("story", "import", "shop", "-", input="- [ ] More\n" * 300_000)


def test_an_agent_imports_nothing_as_done(tmp_path, monkeypatch):
    (task := tmp_path / "task-1.md").write_text(TASK.format("task-1", "A", "Done", ""))
    project = Shop(tmp_path).project
    monkeypatch.setenv("PERPETUUM_ROLE", "executor")
    with pytest.raises(Refused, match="Only the human"):
        import_backlog(project, [task])


def test_issues_without_their_url_are_warned_of(tmp_path):
    (issues := tmp_path / "issues.json").write_text('[{"number": 1, "title": "CSV", "state": null}]')
    report = import_backlog(Shop(tmp_path).project, [issues])
    assert len(report.added) == 1 and "`url`" in report.warnings[0]


@pytest.mark.parametrize("text", ["Just prose.", '[{"title": ', '[{"number": 1}]'])
def test_a_bad_file_adds_nothing(tmp_path, text):
    project = Shop(tmp_path).project
    (good := tmp_path / "TODO.md").write_text("- [ ] CSV\n")
    (bad := tmp_path / "bad").write_text(text)
    with pytest.raises(Refused, match="bad"):
        import_backlog(project, [good, bad])
    assert not load_backlog(project).stories


@pytest.mark.parametrize(
    ("remote", "url"),
    [
        ("git@github.com:o/r.git", "https://github.com"),
        ("ssh://git@git.example.com:2222/o/r", "https://git.example.com"),
        ("https://me:secret@example.com:3000/git/o/r.git/", "https://example.com:3000/git"),
        ("/srv/o/r.git", ""),
    ],
)
def test_a_remote_names_its_forge(remote, url):
    assert parse_remote(remote) == (url, url and "o/r")
