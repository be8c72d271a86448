"""What the commands say to do next, and what the end tells of the way there."""

import re
from pathlib import Path

import pytest

from perpetuum.delivery.architecture import debt
from perpetuum.delivery.delivery import Delivery
from perpetuum.delivery.progress import headline, known_limits
from tests.delivery.driver import DECISION, SPEC, DeliveryDriver, commit, plan_text

pytestmark = pytest.mark.slow

YES = ("--answer", "yes")


def step(output):
    """The first `Next:` line, and the name of the page that the output says to read."""
    guide = Path(re.search(r"(?:# read|Read:) (.*)", output)[1])
    assert guide.is_file()
    return re.search(r"Next: (.*?)  #", output)[1], guide.stem


def test_from_an_empty_folder_each_command_names_the_true_next_step(tmp_path):
    (driver := DeliveryDriver(tmp_path / "new")).root.mkdir()
    assert step(driver("next")) == ("begin the interview", "interview") and not any(driver.root.iterdir())
    said = driver("init", "--check", "sh test.sh", "--prepare", "cat test.sh")
    assert "six lines" in step(said)[0] and "known issue" not in (driver.stderr + driver.progress).lower()
    driver.file("spec.md").write_text(SPEC.partition("## Tech")[0])
    assert step(driver("approve", "intent", *YES)) == (f"write the rest of {driver.file('spec.md')}", "spec")
    driver.file("spec.md").write_text(SPEC)
    assert step(driver("approve", "spec", *YES)) == (f"write {driver.file('plan.md')}", "plan")
    checkpoint = "### Checkpoint: after Task 1\n- It greets.\n\n### Task 2"
    driver.file("plan.md").write_text(plan_text({1: "None", 2: 1}).replace("### Task 2", checkpoint))
    assert "here or unattended" in driver("plan")
    said = driver("approve", "plan", *YES)
    assert step(said)[1] == step(driver("next"))[1] == "context" and "start 1" not in said
    driver.file("standards.md").write_text("Be brief.")
    assert "rules file, and implement.md in" in driver("next")
    driver.file("implement.md").write_text("Run make.")
    assert "deliver start 1" in driver("next") and "orchestrator.md" in driver("next")

    (driver.start(1) / "test.sh").write_text("true\n")
    said = driver("verify", 1) + driver.stderr
    assert "test.sh" in said and "Next: commit" in said and "try again" not in said
    commit(driver.start(1), {"test.sh": "true\n"})
    assert "Next: perpetuum deliver merge 1" in driver("verify", 1)
    said = driver("merge", 1)
    assert "It greets" in step(said)[0] and "Then: perpetuum deliver start 2" in said
    driver.built(2)
    assert step(driver("merge", 2))[0].startswith("perpetuum deliver review 1")


def test_an_architecture_summary_stands_and_its_debt_reaches_the_end(driver):
    driver.approved({1: "None"}).land(1)
    assert "no architecture summary yet" in Delivery.at(driver.root).review_brief("1")
    summary = "Components: cart. Debt: prices are floats. Patterns: none."
    driver("review", 1, "--verdict", "request-changes", "--findings", "Wrong", "--architecture", summary)
    driver.land("fix-1")
    assert f"only to correct it:\n> {summary}" in Delivery.at(driver.root).review_brief("1")
    driver("review", 1, "--verdict", "approve", "--architecture", "Components: cart and tax.")
    driver.accept("final")
    assert "Debt in milestone 1: prices are floats.\n" in driver("finish")


@pytest.mark.parametrize(
    ("summary", "expected"),
    [
        ("**Debt:** no index\n**Patterns:** one file each", "no index"),
        ("## Debt\n- no index\n", "- no index"),
        ("Components: a. Debt: none.", ""),
        ("One module, whose debt is the cache.", "One module, whose debt is the cache."),
        ("技术债：没有索引", "没有索引"),
    ],
)
def test_debt(summary, expected):
    assert debt(summary) == expected


def test_dropped_tasks_changed_checks_and_red_tasks_are_data(driver):
    driver.approved({1: "None", 2: "None"}).built(1, {"broken": ""})
    driver("merge", 1, status=1)
    assert [task["red"] for task in driver.overview["milestones"][0]["tasks"]] == [True, False]
    driver("decide", *DECISION, "--check", "true")
    driver.file("plan.md").write_text(plan_text({1: "None"}))
    driver("merge", 1)
    driver.accept(1, "final")
    assert "1 of 1 tasks merged into main, 1 taken out of the plan, with changed checks." in driver("finish")
    overview = Delivery.at(driver.root).overview()
    assert (overview.dropped_titles, overview.approved_checks) == ({"2": "Job 2"}, ("test ! -e broken",))
    assert not overview.tasks[0].red and "检查已被修改" in headline(overview, "zh")
    assert "已移出计划且未合并：任务 2 (Job 2)。" in known_limits(overview, "zh")
