"""Plans as other tools and other people write them."""

from pathlib import Path

import pytest

from perpetuum.delivery.plan.reading import parse_plan
from perpetuum.errors import Unreadable
from tests.delivery.driver import plan_text
from tests.delivery.test_plan import shape


def read(text):
    return parse_plan(Path("plan.md"), text)


def tasks(*ids):
    return "".join(f"### Task {id}: Job\nDepends on: None\n" for id in ids)


@pytest.mark.parametrize(
    ("heading", "words", "expected", "warned"),
    [
        ("### Checkpoint: After Tasks 1-2", "Checkpoint 1-2", "12", False),
        ("### Checkpoint: After Tasks 2 and 3", "Checkpoint", "23", False),
        ("### Checkpoint: After Tasks 2-3", "Checkpoint after Tasks 2-3", "23", False),
        ("### Checkpoint A (Task 2)", "Checkpoint A, Task 4", "24", False),
        ("### Checkpoint 7", "Checkpoint 7.", "123", True),
        ("**Checkpoint:** it runs", "Checkpoint 1", "123", True),
        ("### Checkpoint: Storage", "the Storage checkpoint", "123", True),
        ("### 检查点 B", "检查点 B", "123", True),
    ],
)
def test_a_checkpoint_stands_for_the_tasks_it_names_or_else_those_above(heading, words, expected, warned):
    plan = read(f"{tasks(1, 2, 3)}\n{heading}\n{tasks(4)}### Task 5: Page\nDependencies: {words}\n")
    assert (plan.tasks[-1].depends_on, bool(plan.warnings)) == (tuple(expected), warned)


def test_of_several_checkpoints_the_one_that_is_meant_counts():
    text = f"{tasks(1)}### Checkpoint: Base\n{tasks(2)}### Checkpoint: Top\n### Task 3: Page\nDepends on: "
    assert read(text + "Checkpoint").tasks[-1].depends_on == ("1", "2")
    assert read(text + "Checkpoint (Base)").tasks[-1].depends_on == ("1",)
    with pytest.raises(Unreadable, match="`Checkpoint C`, which is not in the plan"):
        read(text + "Checkpoint C")


SPEC_KIT = """# Tasks: Notes

## Phase 1: Setup

- [ ] T001 Make the folder
- [ ] T002 Install the tools. Dependencies: `ruff`, `pytest`

**Checkpoint**: It starts

## Phase 2: Notes

### Models

- [ ] T003 [P] [US1] Add the note model
- [ ] **T004** [P] [US1] Add the tag model
  - with a colour
- [ ] T005 [US1] Add the note list (depends on T003) in list.py
- [ ] T006 [US1] Add the page

## Final Phase: Polish

- [ ] T007 [P] Write the guide

## Dependencies & Execution Order

- T003 and T004 before T006
- Phase 1 → Phase 2

## Strategy

- [ ] T001 is done by noon
"""


def test_spec_kits_list_is_read_with_the_order_that_it_implies():
    plan = read(SPEC_KIT)
    assert shape(plan) == [
        [("T001",), ("T002", "T001")],
        [("T003",), ("T004",), ("T005", "T003"), ("T006", "T004", "T005")],
        [("T007",)],
    ]
    assert [task.title for task in plan.tasks[2:5]] == [
        "Add the note model",
        "Add the tag model",
        "Add the note list",
    ]
    assert "with a colour" in plan.tasks[3].text and "It starts" not in plan.tasks[1].text
    assert len(plan.warnings) == 2 and "waits for those listed above it" in "".join(plan.warnings)
    assert [each.tasks for each in plan.checkpoints] == [("T001", "T002")]


def test_a_listed_task_may_wait_for_a_later_one():
    plan = read("- [ ] T001 A, depends on T003\n- [ ] T002 B\n- [ ] T003 C\n- [ ] T004 D\n")
    assert shape(plan) == [[("T001", "T003"), ("T002",), ("T003", "T002"), ("T004", "T001")]]


KIRO = """# Implementation Plan

- [ ] 1. Make the project folder
  - _Requirements: 2.1, 2.2_
- [ ] 2. Notes
{indent}- [ ] 2.1 Add the note model
{indent}  - Keep the date
{indent}- [ ]* 2.2 Test the model
- [ ] 3. Checkpoint - all tests pass
- [ ] 4. Add the page
  - _Depends:_ 2

## Notes

- Checkpoints keep the work honest
"""


@pytest.mark.parametrize("indent", ["  ", ""])
def test_kiros_list_is_read_and_an_item_that_only_heads_others_is_no_task(indent):
    plan = read(text := KIRO.format(indent=indent))
    assert shape(plan) == [[("1",), ("2.1", "1"), ("2.2", "2.1"), ("4", "2.1", "2.2")]]
    assert plan.tasks[1].text == "Part of 2. Notes\n\n- [ ] 2.1 Add the note model\n  - Keep the date"
    assert [each.tasks for each in plan.checkpoints] == [("1", "2.1", "2.2")]
    assert [task.id for task in read(text + tasks(5)).tasks] == ["1", "2.1", "2.2", "4", "5"]


def test_an_item_with_work_of_its_own_comes_before_its_subtasks():
    assert shape(read("- [ ] 1. Grid\n  - Draw it\n- [ ] 1.1 Test it\n")) == [[("1",), ("1.1", "1")]]
    assert shape(read("1. [ ] Grid\n2. [ ] Page\n")) == [[("1",), ("2", "1")]]


def test_a_numbered_checklist_beside_named_tasks_is_no_task_list():
    checklist = "- [ ] 1. Look\n- [ ] 2. Listen\n- [ ] 3. Leave\n"
    plan = read(f"## Before\n{checklist}## Work\n{tasks(1)}{checklist}## Done when\n{checklist}")
    assert (shape(plan), plan.warnings) == ([[("1",)]], ())


@pytest.mark.parametrize(
    ("outer", "inner", "warned"), [("markdown", "sh", False), ("markdown", "", True), ("text", "sh", True)]
)
def test_a_fence_inside_a_fence_cuts_no_task_short(outer, inner, warned):
    plan = read(
        f"## Task 1: Guide\nDepends on: None\n```{outer}\n# Guide\n```{inner}\n# build\nmake\n```\n"
        f"## Cleaning up\n```{inner}\nmake clean\n```\n```\nStep 2. LAST-STEP\n"
    )
    assert "LAST-STEP" in plan.tasks[0].text
    assert any("part of an example" in warning for warning in plan.warnings) == warned


def test_a_task_that_an_unclosed_fence_swallows_is_named():
    plan = read(f"{tasks(1)}```sh\nmake\n{tasks(2)}```sh\nmake\n```\n{tasks(3)}")
    assert plan.warnings == ("line 5: task 2 is inside the code fence of line 3, so it was not read.",)


@pytest.mark.parametrize(
    "line",
    [
        "Leave it empty (`dependencies: {}`).",
        "- `dependencies: {}` stays, as does `size: 10`",
        "Write `{ name: x, Dependencies: [a] }`",
        "This does not depend on Task 1.",
        "It is like Task 1, and runs after 1 second.",
    ],
)
def test_code_and_harmless_prose_give_no_warning(line):
    plan = read(f"{tasks(1, 2)}\n{line}\n")
    assert (shape(plan), plan.warnings) == ([[("1",), ("2",)]], ())


def test_a_field_in_backticks_still_counts():
    for line in ("`Depends on: Task 1`", "`Depends on`: `Task 1`"):
        assert shape(read(f"{tasks(1)}### Task 2: B\n{line}\n")) == [[("1",), ("2", "1")]]


def test_warnings_of_one_kind_are_summed_up():
    (warning,) = read("".join(f"### Task {n}: Job\n" for n in range(1, 60))).warnings
    assert "task 1 has no `Depends on:` line" in warning and "Likewise 58 more, at lines 2, 3" in warning


@pytest.mark.parametrize(
    "words",
    [
        "Do this after Task 1 is merged.",
        "Requires: Task 1",
        "Do not start until Task 1 is done.",
        "Task 1 must be merged first.",
        "任务 1 完成后再开始",
        "先完成任务 1 再做。",
        "## Notes\nTask 1 blocks Task 2.",
        "## Notes\nDo the tasks in order.",
        "## Dependencies\n- Task 2 depends on Task 1",
        "## Order\n1 → 2",
        "## Execution order\n1. Task 1\n2. Task 2",
        "## Overview\n| Task | Depends on |\n|---|---|\n| 2 | 1 |",
        "## Overview\n```mermaid\ngraph TD\n  T1[Table] --> T2[Page]\n```",
        "## Dependency graph\n```\nTask 1\n  └── Task 2\n```",
        '## Dependency graph\n```json\n{"waves": [\n{"id": 0, "tasks": ["1"]},\n'
        '{"id": 1, "tasks": ["2"]}]}\n```',
    ],
)
def test_an_order_that_is_stated_and_not_kept_is_named(words):
    (warning,) = read(f"{tasks(1, 2)}\n{words}\n").warnings
    assert "task 2 does not wait for task 1" in warning
    for kept in (plan_text({1: "None", 2: 1}), plan_text({1: "None"}, {2: "None"})):
        assert read(f"{kept}\n{words}\n").warnings == ()
