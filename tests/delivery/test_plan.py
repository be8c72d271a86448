from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perpetuum.delivery.plan.cache import read_plan
from perpetuum.errors import Unreadable
from perpetuum.templates import SKILLS
from tests.delivery.driver import plan_text


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "plan.md").write_bytes(text.encode())
        return read_plan(tmp_path / "plan.md")

    return read


def shape(plan):
    return [[(task.id, *task.depends_on) for task in milestone.tasks] for milestone in plan.milestones]


def fault(read, text):
    with pytest.raises(Unreadable) as caught:
        read(text)
    return str(caught.value)


def after_four(line):
    return plan_text({1: "None", 2: "None"}, {3: "None", 4: "None"}) + f"\n### Task 5: Last\n\n{line}\n"


def test_the_template_has_no_tasks_until_its_example_leaves_the_fence(read):
    template = (SKILLS / "arianna/templates/plan.md").read_text()
    assert "no tasks" in fault(read, template)
    plan = read(template.replace("```markdown", "").replace("```", ""))
    assert (shape(plan), plan.warnings) == ([[("1",), ("2", "1")]], ())
    assert "notes add milk" in plan.tasks[0].text and "restart" not in plan.tasks[1].text


@pytest.mark.parametrize(
    "heading",
    [
        "## Phase {n}: {t}",
        "#### Phase {a}: {t}",
        "# Milestone {n} — {t}",
        "### 🚀 Phase {n}：{t}",
        "**Phase {n}: {t}**",
    ],
)
@pytest.mark.parametrize(
    "task",
    [
        "### Task {n}: {t}\n",
        "#### Task {n} — {t}\n",
        "## **Task {n}.** {t}\n",
        "### Task {n}：{t}\n",
        "- [ ] Task {n}: {t}\n  ",
        "- [ ] **Task {n}:** {t}\n  - ",
        "1. **Task {n}** - {t}\n\n   ",
        "**Task {n}: {t}**\n- ",
    ],
)
def test_milestones_and_tasks_are_found_in_every_form(read, heading, task):
    parts = [
        heading.format(n=0, a="A", t="基础"),
        task.format(n=1, t="저장 `a_b`") + "Depends on: None",
        heading.format(n=7, a="B", t="More"),
        task.format(n=2, t="Second") + "Depends on: Task 1",
    ]
    plan = read("\n\n".join(parts))
    assert shape(plan) == [[("1",)], [("2", "1")]]
    assert [(each.id, each.title) for each in plan.milestones] == [("1", "基础"), ("2", "More")]
    assert [task.title for task in plan.tasks] == ["저장 a_b", "Second"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("**Dependencies:** None", ""),
        ("Dependencies: none (can start at once).", ""),
        ("- Depends on: —", ""),
        ("**Dependencies：**无", ""),
        ("Dependencies: 없음", ""),
        ("Depends: Task 2", "2"),
        ("The limit (depends on the plan) is 3.\n\n#### Dependencies\n\nTask 2", "2"),
        ("**Depends on**: Tasks 1-3", "123"),
        ("*Depends on:* Tasks 1–2, 4", "124"),
        ("__Depends on:__ Task 2 through Task 4.", "234"),
        ("Depends on: Task 1, Task 4 (for the schema)", "14"),
        ("Depends on: Task 1 (needs 2 of its 3 tables)", "1"),
        ("Depends on: Tasks 1, 2, and 4", "124"),
        ("Depends on: #1 & T3", "13"),
        ("Depends on: Task 2 — it has the 3 models", "2"),
        ("Dependencies：Task 1、Task 3（需要数据库）", "13"),
        ("Depends on: Task 1,\nTask 3", "13"),
        ("Depends on: Task 1\nTask 3", "13"),
        ("**Dependencies:**\n- Task 1: the 2 tables\n- Task 3 (API)\n\n**Files:**\n- 4.py", "13"),
        ("**Size:** M | **Depends on:** 2 | **Files:** 4", "2"),
        ("Install these dependencies: flask 3\n\nDepends on: Task 02\n---", "2"),
    ],
)
def test_dependencies_are_read_without_doubt(read, line, expected):
    plan = read(after_four(line))
    assert (plan.tasks[-1].depends_on, plan.warnings) == (tuple(expected), ())


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Depends on: all previous tasks", "1234"),
        ("Depends on: Milestone 1", "12"),
        ("Depends on: Task 1 and a signed contract", "1"),
        ("Depends on: Task 1 and OAuth 2", "1"),
        ("Depends on: Task 1 or Task 2", "12"),
        ("External Dependencies: Stripe\nDepends on: Task 1", "1"),
        ("Depends on: None (but easier after Task 2)", ""),
        ("Depends on: Task 1 (and Task 3 for the icons)", "1"),
    ],
)
def test_a_doubtful_dependency_is_named_with_its_line_and_its_reading(read, line, expected):
    text = after_four(line)
    plan = read(text)
    assert plan.tasks[-1].depends_on == tuple(expected)
    (warning,) = plan.warnings
    assert warning.startswith(f"line {text.splitlines().index(line.splitlines()[0]) + 1}:")
    assert "was read as" in warning


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("Depends on: Task 9", "`Task 9`, which is not in the plan"),
        ("Depends on: 1, 9", "`9`, which is not in the plan"),
        ("Depends on: Tasks 1-99999", "not in the plan"),
        ("Depends on: Task 1, Tasks 4-2", "not in the plan"),
        ("Depends on: Phase 9", "not in the plan"),
        ("Depends on: the login work", "name no task"),
        ("Depends on: Python 3", "name no task"),
        ("Depends on: the install", "name no task"),
        ("Depends on: Task 5", "cycle: task 5 -> task 5"),
    ],
)
def test_a_dependency_that_cannot_be_read_is_an_error_with_its_line(read, line, cause):
    text = after_four(line)
    message = fault(read, text)
    assert f"line {text.splitlines().index(line) + 1}:" in message and cause in message


@pytest.mark.parametrize(
    ("line", "size"),
    [
        ("**Estimated scope:** Small (2 files)", "S"),
        ("Size: M", "M"),
        ("**Scope:** XS", "XS"),
        ("- Size：large", "L"),
        ("Size: Extra large", "XL"),
        ("Scope: make the list searchable", None),
    ],
)
def test_sizes(read, line, size):
    assert read(after_four(line)).tasks[-1].size == size


def test_a_task_listed_in_brief_and_in_full_is_one_task(read):
    plan = read(
        "## Task List\n### Phase 1: Base\n- [ ] Task 1.1: Store\n- [x] **Task 1.2:** Load\n"
        "### Checkpoint: After Tasks 1-3\n- [ ] Task 1.1: its tests pass\n"
        "### Phase 2: Top\n- [ ] Task 2.1: Show\n\n"
        "## Task 1.1: Store the notes\n**Dependencies:** None\n"
        "## Task 1.2 — Load\n**Dependencies:** 1.1\n### Notes\n**Scope:** M\n"
        "## Task 2.1: Show\n**Dependencies:** Tasks 1.1-1.2\n"
        "## Risks\n- Task 2.1: may be slow\n"
    )
    assert shape(plan) == [[("1.1",), ("1.2", "1.1")], [("2.1", "1.1", "1.2")]]
    assert [(task.title, task.size) for task in plan.tasks[:2]] == [("Store the notes", None), ("Load", "M")]
    assert [warning[:26] for warning in plan.warnings] == ["line 4: task 1.2 is ticked"]


def test_checkpoints_examples_comments_and_prose_are_no_tasks(read):
    plan = read(
        "- [ ] Task 1: One (depends on: none)\n- [ ] Checkpoint: After Tasks 1-3\n"
        "- [ ] Task 2: Two (depends on Task 1)\n\n"
        "```\n### Task 3: Fenced\nDepends on: Task 9\n```\n\n<!--\n### Task 4: Hidden\n-->\n\n"
        "Task 5: is prose here.\n\n- Task 6 comes another day\n"
    )
    assert (shape(plan), plan.warnings) == ([[("1",), ("2", "1")]], ())
    assert [task.title for task in plan.tasks] == ["One", "Two"]


def test_what_might_be_a_task_but_was_not_read_as_one_is_named(read):
    plan = read(
        "## Phase 1: A\n### Task 1: One\n- [ ] Task 7: nested\n### Task two: Words\n## Phase 2: Empty\n"
        "```\n### Task 3: Swallowed\n"
    )
    assert shape(plan) == [[("1",)]]
    expected = ["no `Depends on:` line", "Task 7: nested", "Task two", "has no tasks", "never closed"]
    for number, (warning, words) in enumerate(zip(plan.warnings, expected, strict=True), 2):
        assert warning.startswith(f"line {number}:") and words in warning


def test_a_cycle_is_spelled_out(read):
    assert "task 1 -> task 3 -> task 2 -> task 1" in fault(read, plan_text({1: 3, 2: 1, 3: 2}))


def test_a_dependency_on_a_later_milestone_could_never_be_met(read):
    assert "task 1 depends on task 2, of a later milestone" in fault(read, plan_text({1: 2}, {2: "None"}))


@pytest.mark.parametrize("lead", ["###", "- [ ]"])
def test_numbering_that_restarts_in_each_milestone_is_refused(read, lead):
    text = f"## Phase 1: A\n{lead} Task 1: Store\n## Phase 2: B\n{lead} Task 1: Show\n"
    assert "line 4: task 1 is also at line 2" in fault(read, text)


def test_a_byte_order_mark_crlf_and_no_break_spaces_change_nothing(read):
    text = after_four("Depends on: Task 2")
    assert read("\ufeff" + text.replace("\n", "\r\n").replace(" ", "\u00a0")) == read(text)


def test_a_heading_that_is_nearly_a_milestone_is_named(read):
    plan = read("## Milestone one: A\n### Task 1: a\nDepends on: None\n## Sprint 2\n")
    assert [warning.split("`")[:2] for warning in plan.warnings] == [
        ["line 1: ", "Milestone one: A"],
        ["line 4: ", "Sprint 2"],
    ]


def test_a_plan_past_the_limits_is_refused(read):
    assert "more than 1000 tasks" in fault(read, "".join(f"- Task {n}: x\n" for n in range(1001)))
    assert "line 2 is longer" in fault(read, "### Task 1: x\n" + "(" * 20_000)


PIECES = [
    "### ",
    "## ",
    "- ",
    "  ",
    "Task ",
    "Phase ",
    "1",
    "2",
    "-",
    ": ",
    "\n",
    "\n\n",
    "Depends on",
    "```",
    "**",
    "|",
    "all",
]


@settings(max_examples=150)
@given(text=st.lists(st.sampled_from([*PIECES, "\n### Task 1: a\n"]), max_size=30).map("".join))
def test_any_text_gives_a_plan_or_a_named_error(tmp_path_factory, text):
    (path := tmp_path_factory.getbasetemp() / "any-plan.md").write_text(text)
    try:
        tasks = read_plan(path).tasks
    except Unreadable:
        return
    assert tasks and {needed for task in tasks for needed in task.depends_on} <= {task.id for task in tasks}


def test_an_empty_dependency_line_is_none_with_a_warning(read):
    plan = read(after_four("Depends on:"))
    assert plan.tasks[-1].depends_on == () and "empty `Depends on:` was read as: none" in plan.warnings[0]


def test_a_list_of_tasks_goes_on_below_a_checkpoint(read):
    plan = read(
        "## Phase 1: A\n- [ ] Task 1: Add\n### Checkpoint: After Task 1\n- [ ] Task 1: works\n"
        "- [ ] Task 2: List\n  Depends: Task 1\n### Checkpoint\n- [ ] Task 2: works\n"
        "### Parallel work\n- [ ] Task 3: Find\n## Open questions\n- Task 9: needed?\n"
    )
    assert shape(plan) == [[("1",), ("2", "1"), ("3",)]]
    assert "`Task 9: needed?` was read as no task" in plan.warnings[-1]


@pytest.mark.parametrize("title", ["Cache (size bounded)", "Tidy up - dependencies and docs"])
def test_a_title_keeps_words_that_are_no_field(read, title):
    assert read(f"### Task 1: {title}\nDepends on: None\n").tasks[0].title == title


def test_a_cached_reading_equals_a_fresh_one_and_yields_to_an_edit_or_damage(read):
    text = after_four("Depends on: Task 1 or Task 2")
    fresh = read(text)
    [cache] = Path.home().glob(".cache/perpetuum/plans/*.json")
    assert read(text) == fresh and fresh.warnings
    assert read(text.replace("Task 1 or Task 2", "Task 3")).tasks[-1].depends_on == ("3",)
    cache.write_text("{")
    assert read(text) == fresh
