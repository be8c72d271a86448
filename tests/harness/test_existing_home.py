"""A home in the formats of the earlier, daemon-based perpetuum."""

import json
from datetime import time

import frontmatter
import pytest

from perpetuum.harness.draft import harness_problems
from tests.support import snapshot

ID = "my_app-1a2b3c4d"
BODY = "# 背景与价值\n\n订单导出。\n\n# 当前进展\n\n# 恢复上下文"
STORIES = {
    "S-z_done": "status: done\npriority: P0\ncreated_at: 2026-08-14 08:00:00+00:00",
    "S-default": "created_at: '2026-08-14T08:00:00.123456Z'",
    "S-urgent": "priority: P0\ncreated_at: &id001 2026-08-14T08:00:00Z\nupdated_at: *id001",
    "S-wait": "status: waiting\nwaiting_on: human\nquestion_ids:\n- Q-20260814-01",
    "S-now": "status: in_progress\npriority: P3\nwaiting_on: null\nlabels: []",
    "S-idea": "status: candidate",
}


@pytest.fixture
def earlier(home, tmp_path):
    stamp = "2026-08-14T08:00:00.123456Z"
    config = {"version": 1, "id": ID, "name": "my_app", "path": str(tmp_path), "agent": {"kind": "codex"}}
    settings = {
        "version": 1,
        "timezone": "Asia/Shanghai",
        "report": {"enabled": True, "time": "08:30", "force": False},
        "service": {"host": "127.0.0.1", "port": 8765, "poll_seconds": 5},
        "projects": {ID: {"registered_at": stamp}},
    }
    files = {
        "../../activation.yaml": json.dumps(settings, indent=2),
        "project.yaml": json.dumps(config | {"created_at": stamp, "updated_at": stamp}, indent=2),
        "schedule.yaml": "version: 1\ntimezone: Asia/Shanghai\nenabled: true\npaused: false\n"
        "force_run: false\ncron:\n- '*/5 0-5 * * *'\n",
        "goal.md": "# 目标\n\n卖东西。\n",
    } | {
        f"stories/{id}.md": f"---\nid: {id}\ntitle: 导出\nsummary: 导出订单\n{lines}\n---\n\n{BODY}\n"
        for id, lines in STORIES.items()
    }
    (home.projects_folder / ID / "stories").mkdir(parents=True)
    for name, text in files.items():
        (home.projects_folder / ID / name).write_text(text)
    return home.project(ID)


def test_it_opens_whole_and_reading_changes_nothing(home, earlier, command):
    before = snapshot(home.path)
    assert harness_problems(earlier) == []
    assert (home.settings().report.at, home.settings().warnings) == (time(8, 30), ())
    assert earlier.team().language == "zh"
    assert ID in command("project", "list").out
    listed = command("--home", home.path, "story", "list", ID, "--json").json()
    assert [story["id"] for story in listed] == [
        "S-now",
        "S-urgent",
        "S-default",
        "S-idea",
        "S-wait",
        "S-z_done",
    ]
    assert listed[2].items() >= {"status": "ready", "priority": "P1", "labels": []}.items()
    assert listed[2]["created_at"] == "2026-08-14T08:00:00.123456Z"
    assert snapshot(home.path) == before


def test_its_command_lines_work_and_lose_nothing(home, earlier, cli):
    settings = home.settings_path.read_text()
    cli("--home", home.path, "init")
    cli(
        "story",
        "create",
        ID,
        "--id",
        "S-new",
        "--title",
        "新",
        "--summary",
        "新的",
        "--label",
        "a",
        "--label",
        "b",
    )
    cli("story", "update", ID, "S-idea", "--status", "waiting", "--waiting-on", "external")
    cli("story", "archive", ID, "S-urgent")
    assert "# 验收标准" in cli.json("story", "show", ID, "S-new")["body"]
    archived = frontmatter.load(earlier.stories_folder / "S-urgent.md")
    assert (archived["status"], archived["created_at"].hour, archived.content) == ("cancelled", 8, BODY)
    assert home.settings_path.read_text() == settings
