import json

import pytest

from perpetuum.commands.importing.adding import import_backlog
from perpetuum.commands.importing.reading import read_backlog
from perpetuum.delivery.plan.reading import parse_plan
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


def imported(tmp_path, *texts):
    """Returns each Story's status, priority and dependencies by title, all bodies, and the warnings."""
    project, files = Shop(tmp_path).project, [tmp_path / f"list{number}" for number in range(len(texts))]
    for file, text in zip(files, texts, strict=True):
        file.write_text(text if isinstance(text, str) else json.dumps(text))
    warnings, stories = import_backlog(project, files).warnings, load_backlog(project).stories
    assert not import_backlog(project, files).added
    titles = {story.id: story.title for story in stories}
    found = {s.title: " ".join([s.status, s.priority, *map(titles.get, s.depends_on)]) for s in stories}
    return found, "\n".join(story.body for story in stories), "\n".join(warnings)


WASH = {"id": 1, "title": "Wash", "status": "done"}
DRY = {"id": 2, "title": "Dry", "description": "Use a towel.", "priority": "low", "dependencies": [1]}
FOLD = {"id": 1, "title": "Fold", "status": "done", "details": "In three."}
PARTS = [
    {"id": "k-1", "title": "Buy", "status": "deferred", "priority": 4, "defer_until": "May"},
    {"id": "k-2", "title": "All", "dependencies": [{"depends_on_id": "k-1", "type": "blocks"}]},
    {"id": "k-3", "title": "Dry", "dependencies": [{"depends_on_id": "k-2", "type": "parent-child"}]},
]
BACKLOGS = {
    "beads": (
        '{"id":"k-1","title":"Wash","status":"closed"}\n{"id":"k-2","title":"Dry","status":"open","priority":0}',
        {"Dry": "ready P0"},
        [],
        [],
    ),
    "beads with parts": (
        "\n".join(map(json.dumps, PARTS)),
        {"Buy": "candidate P3", "All": "ready P1 Buy Dry", "Dry": "ready P1 Buy"},
        ["Part of: All"],
        ["`deferred` became candidate", "`4` became P3", "`deferuntil`"],
    ),
    "list": ([WASH, DRY], {"Wash": "done P1", "Dry": "ready P3 Wash"}, ["Use a towel."], []),
    "Taskmaster": (
        {
            "master": {"tasks": [WASH, DRY | {"subtasks": [FOLD]}]},
            "v2": {"tasks": [{"id": 1, "title": "Iron"}]},
        },
        {"Wash": "done P1", "Dry": "ready P3 Wash", "Iron": "ready P1"},
        ["- [x] 1 Fold\n  In three."],
        [],
    ),
    "ralph": (
        {"userStories": [{"id": "A", "title": "Dry", "acceptanceCriteria": ["No drips"], "passes": False}]},
        {"Dry": "ready P1"},
        ["\n- No drips"],
        [],
    ),
    "issues": (
        [{"number": 1, "title": "Wash"}, {"number": 2, "title": "Dry", "body": "Depends on #1"}],
        {"Wash": "ready P1", "Dry": "ready P1 Wash"},
        [],
        ["`url`"],
    ),
    "checklist": (
        "- [ ] P0: Wash\n- [ ] Dry\n  Depends on: Wash",
        {"Wash": "ready P0", "Dry": "ready P1 Wash"},
        [],
        [],
    ),
    "headed checklist": (
        "## Low priority\n- [ ] Dry\n  Blocked by: Rain\n## Someday\n- [ ] Iron\n- [x] Wash\n  - [ ] Socks",
        {"Dry": "ready P3", "Iron": "candidate P1"},
        [],
        ["`rain`", "`Someday`", "left out with it: Wash"],
    ),
    "wordy checklist": (
        "- [ ] Add dependencies: soap\n  Keep it **low**.\n- [ ] Dry\n  Depends on:\n  - Add dependencies: "
        "soap",
        {"Add dependencies: soap": "ready P1", "Dry": "ready P1 Add dependencies: soap"},
        [],
        [],
    ),
    "nested boxes speak for themselves": (
        "- [ ] Wash\n  - [x] Sort\n    Status: done\n    Priority: low\n"
        "### Task 1: Dry\nStatus: blocked\n- [x] Hang",
        {"Wash": "ready P1", "Task 1: Dry": "candidate P1"},
        ["Status: done"],
        ["`blocked`"],
    ),
    "tagged titles": (
        "- [ ] Wash (P0)\n- [ ] LOW: Dry (after Wash)\n- [ ] Buy (done)\n- [ ] BLOCKED: Iron\n"
        "- [ ] ~~Fold~~\n- [ ] Mend - P2\n- [ ] Air ⏫\n"
        "## Completed tasks\n- [ ] Old\n## Future ideas\n- [ ] Dye",
        {
            "Wash (P0)": "ready P0",
            "Dry (after Wash)": "ready P3 Wash (P0)",
            "BLOCKED: Iron": "candidate P1",
            "~~Fold~~": "candidate P1",
            "Mend - P2": "ready P2",
            "Air ⏫": "ready P1",
            "Dye": "candidate P1",
        },
        [],
        ["`BLOCKED`", "`⏫`", "`Future`"],
    ),
    "keys of a section": (
        "---\nstatus: draft\n---\n## Wet\n**Priority:** P0\n- [ ] Wash\n## Other\n- [ ] Dry",
        {"Wash": "ready P1", "Dry": "ready P1"},
        [],
        ["`status:`", "`Priority:` above the items was not acted on"],
    ),
    "flags": (
        [
            {"id": 1, "title": "Wash", "passes": "true"},
            {"id": 2, "title": "Buy", "completedAt": "2025-01-01"},
            {"id": 3, "title": "Dry", "skipped": True, "requires": [2]},
            {"id": 4, "title": "Iron", "dependsOn": ["Dry"], "labels": ["P4", "blocked"]},
        ],
        {"Dry": "candidate P1", "Iron": "ready P3 Dry"},
        [],
        ["`skipped`", "`requires`", "`P4` became P3", "label `blocked`"],
    ),
    "tags beside a list": (
        {
            "tasks": [{"id": 1, "title": "Wash", "subtasks": [FOLD | {"dependencies": ["2.1"]}]}],
            "v2": {"tasks": [{"id": 1, "title": "Iron"}]},
        },
        {"Wash": "ready P1", "Iron": "ready P1"},
        [],
        ["part of task 2"],
    ),
    "beads with a dotted id and a template": (
        '{"id":"k-1","title":"All"}\n{"id":"k-1.1","title":"Wash"}\n{"id":"k-2","title":"Form","is_template":true}',
        {"All": "ready P1 Wash", "Wash": "ready P1", "Form": "candidate P1"},
        ["Part of: All"],
        ["became candidate"],
    ),
    "beads with a memory": (
        '{"id":"k-1","title":"Wash"}\n{"_type":"memory","key":"soap","value":"Mild"}',
        {"Wash": "ready P1"},
        [],
        [],
    ),
    "plan": (
        "### Task 1: Wash\n- [ ] Sort\n- [ ] Run tests\n### Task 2: Dry\n**Depends on:** Task 1\n",
        {"Task 1: Wash": "ready P1", "Task 2: Dry": "ready P1 Task 1: Wash"},
        ["- [ ] Sort\n- [ ] Run tests"],
        ["perpetuum deliver"],
    ),
}


@pytest.mark.parametrize("kind", BACKLOGS)
def test_what_a_file_says_arrives_or_is_warned_of(tmp_path, kind):
    text, stories, kept, warned = BACKLOGS[kind]
    found, bodies, warnings = imported(tmp_path, text)
    assert found == stories and all(each in bodies for each in kept)
    assert all(each in warnings for each in warned) and bool(warnings) == bool(warned)


def test_a_parent_waits_for_its_parts_unless_they_wait_for_it(tmp_path):
    part = TASK.replace("priority", "parent_task_id: task-1\nordinal: 1000\npriority")
    files = (
        TASK.format("task-1", "A", "", ""),
        part.format("task-2", "B", "", ""),
        part.format("task-3", "C", "", 1),
    )
    found, _, warnings = imported(tmp_path, *files)
    assert found == {"A": "ready P3 B", "B": "ready P3", "C": "ready P3 A"}
    assert warnings.endswith("003 is part of Backlog.md task-1, which does not wait for it.")


def test_a_task_is_found_by_the_prefix_that_it_once_had(tmp_path):
    found, _, _ = imported(
        tmp_path, TASK.format("BACK-1", "A", "", ""), TASK.format("BACK-2", "B", "", "task-1")
    )
    assert found["B"] == "ready P3 A"


def test_ralphs_priorities_are_an_order(tmp_path):
    stories = [{"id": n, "title": f"T{n}", "priority": n, "passes": n == 1} for n in (9, 1, 2)]
    found, _, warnings = imported(tmp_path, {"userStories": stories})
    assert list(found.items()) == [("T2", "ready P1"), ("T9", "ready P1")] and "order" in warnings


def test_a_story_with_no_place_in_ralphs_order_comes_last(tmp_path):
    stories = [{"id": 1, "title": "C"}, *({"id": n, "title": f"T{n}", "priority": n} for n in (3, 1.5))]
    found, _, _ = imported(tmp_path, {"userStories": stories})
    assert list(found.items()) == [("T1.5", "ready P1"), ("T3", "ready P1"), ("C", "ready P1")]


def test_a_second_import_names_what_it_does_not_change(tmp_path):
    project = Shop(tmp_path).project
    (todo := tmp_path / "TODO.md").write_text("- [ ] Wash\n- [ ] Dry\n")
    import_backlog(project, [todo])
    assert not import_backlog(project, [todo]).warnings
    todo.write_text("- [ ] Wash\n- [ ] Dry\n  Priority: P0\n  Status: blocked\n  Depends on: Wash\n")
    warnings = "\n".join(import_backlog(project, [todo]).warnings)
    assert all(each in warnings for each in ("is P0", "held back", "depends on TODO.md: Wash"))


def test_an_issues_milestone_is_a_label(tmp_path):
    (issues := tmp_path / "issues.json").write_text('[{"number":1,"title":"A","milestone":{"title":"v1"}}]')
    assert read_backlog(issues, "en")[0].labels == ("v1",)


def test_bare_headings_are_tasks_only_in_a_plan_that_has_no_others(tmp_path):
    def titles(text):
        return [[task.title for task in each.tasks] for each in parse_plan(tmp_path, text).milestones]

    bare = "## Phase 1: Wash\n### Sort\n- [ ] Split by colour\n"
    assert titles(bare) == [["Sort"]] and titles(f"{bare}### Task 1: Rinse\n") == [["Rinse"]]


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
