"""The summary agrees with git, and hides no change of the plan."""

import json
import shutil

import pytest

from perpetuum.delivery.delivery import Delivery
from perpetuum.delivery.review.findings import read_findings
from tests.delivery.driver import DECISION, FINDING, SPEC, DeliveryDriver, commit
from tests.delivery.test_private import edit
from tests.done.rig import sh
from tests.support import git

CRITICAL = "- cart.txt:1 (critical) Orders are lost.\n"


def states(driver):
    return {task.id: str(task.state) for task in Delivery.at(driver.root).overview().tasks}


def merge_of(driver, task):
    return git(driver.root, "log", "-1", "--format=%H", f"--grep=^Merge task {task}:")


def test_a_task_with_only_an_empty_commit_is_no_change_and_the_reviewer_is_told(driver):
    driver.approved({1: "None", 2: "None"}).land(1)
    git(driver.start(2), "commit", "--allow-empty", "-qm", "Could not be done")
    assert "closed as no change" in driver("merge", 2, "--report", "Tried. I could not verify leap years.")
    brief = Delivery.at(driver.root).review_brief("1")
    assert "Task 2 made no change" in brief and "> Could not be done" in brief and "leap years" in brief
    driver.accept(1, "final")
    summary = driver("finish")
    assert "Finished: 1 of 2 tasks merged into main, 1 with no change." in summary
    assert "Task 2 made no change: Could not be done" in summary
    assert "The worker on task 2 said: I could not verify leap years." in summary


def test_a_merge_that_git_reverts_is_reverted_and_what_depends_on_it_waits(driver):
    driver.approved({1: "None", 2: "None", 3: "Task 1", 4: "Task 1"}).land(1, 2)
    driver.built(4)
    git(driver.root, "revert", "--no-edit", "-m", "1", merge_of(driver, 1))

    assert states(driver) == {"1": "reverted", "2": "merged", "3": "waiting", "4": "started"}
    assert "1 of 4 tasks merged into main, 1 reverted" in driver("next") and driver.moves == []
    assert "take it out of plan.md" in driver.overview["steps"][0]["text"]
    for words in (("start", 3), ("merge", 4)):
        assert "waits for the reverted task 1" in driver.refused(*words)
    assert "deliver reopen 1" in driver.refused("start", 1)

    git(driver.root, "revert", "--no-edit", "HEAD")
    assert states(driver)["1"] == "merged" and driver.moves == ["merge 4", "start 3"]


BOTH, NONE = {"1": "merged", "2": "merged"}, {"1": "reverted", "2": "reverted"}
REWRITES = {
    "git read-tree -um $BASE && git commit -qm Out": NONE,
    "git reset -q --hard $BASE": NONE,
    "git reset -q --hard HEAD^": {"1": "merged", "2": "reverted"},
    "git revert --no-edit HEAD^2": {"1": "merged", "2": "reverted"},
    "git reset -q --soft $BASE && git commit -qm Squash": BOTH,
    "git rebase -qf $BASE && git reflog expire --expire=now --all && git gc -q --prune=now": BOTH,
    "git mv price cost && git commit -qm Rename": BOTH,
    "echo 3 > price && git commit -qam Edit": BOTH,
}


def test_only_a_change_that_is_gone_counts_as_reverted(driver, tmp_path):
    commit(driver.root, {"price": "0\n"})
    base = git(driver.root, "rev-parse", "HEAD")
    driver.approved({1: "None", 2: "Task 1"})
    for task in (1, 2):
        driver.built(task, {"price": f"{task}\n"})
        driver("merge", task)
    for number, (script, expected) in enumerate(REWRITES.items()):
        copy = DeliveryDriver(shutil.copytree(driver.root, tmp_path / str(number)))
        sh(copy.root, f"git update-index -q --refresh; BASE={base}; {script}")
        assert states(copy) == expected, script


def test_a_task_that_a_later_one_takes_out_whole_is_reverted(driver):
    driver.approved({1: "None", 2: "None"}).land(1)
    git(driver.start(2), "revert", "--no-edit", "-m", "1", merge_of(driver, 1))
    driver("merge", 2)
    assert states(driver) == {"1": "reverted", "2": "merged"} and "Task 2 took it out" in driver.progress


def test_the_merges_of_an_earlier_release_are_found_in_git(driver):
    driver.approved({1: "None", 10: "None"}).land(10, 1)
    state = json.loads(driver.file("state.json").read_text())
    del state["merges"]
    driver.file("state.json").write_text(json.dumps(state))
    git(driver.root, "revert", "--no-edit", "-m", "1", merge_of(driver, 10))
    assert states(driver) == {"1": "merged", "10": "reverted"}


def test_a_critical_finding_is_not_approved_before_the_third_round_and_the_next_delivery_knows_it(driver):
    driver.approved({1: "None"}).land(1)
    approve = ("review", 1, "--verdict", "approve", f"--findings={CRITICAL}", "--architecture", "One cart.")
    for number in (1, 2):
        assert "not deferred before round 3" in driver.refused(*approve)
        driver.object_to(1)
        driver.land(f"fix-{number}")
    assert "1 deferred" in driver(*approve)
    driver("decide", *DECISION)
    driver.accept("final")
    driver("finish")

    assert "Still deferred: cart.txt:1 (critical) Orders are lost." in driver("init", "--check", "true")
    driver.approved({5: "None"}).land(5)
    assert all(
        text in driver.progress for text in ("Milestone 1: One cart.", "Files (Small)", "Finding 1: cart")
    )
    assert "1. cart.txt:1 (critical)" in Delivery.at(driver.root).review_brief("1")
    driver.accept(1, "final")
    assert "Deferred by an earlier delivery: cart.txt:1 (critical)" in driver("finish")
    assert "finding 2" in driver.refused("review", "final", "--verdict", "approve", "--mended", 2)
    driver("review", "final", "--verdict", "approve", "--mended", 1)
    assert "Orders are lost" not in driver("finish")


@pytest.mark.parametrize(
    ("text", "critical"),
    [
        *((text, True) for text in (CRITICAL, "- **Critical**: a.py:1 Lost.", "- [CRITICAL] Lost.")),
        *(
            (text, True)
            for text in ("- a.py:1 critical: Lost.", "File: a.py\nSeverity: critical\nWhy: Lost.")
        ),
        *((text, True) for text in ("## Critical issues\n\n- a.py:1 Lost.", "- a.py:1（严重）丢数据")),
        ('[{"file": "a.py", "severity": "critical"}]', True),
        ("| File | Severity |\n|---|---|\n| a.py:1 | critical |", True),
        *((text, False) for text in (FINDING, "- a.py:1 (minor, not critical) A name.")),
        ("- a.py:1 (minor) The critical section is long.", False),
        ("## Critical\n\nNone.\n\n## Minor\n\n- a.py:1 A name.", False),
    ],
)
def test_a_finding_is_critical_by_its_label(text, critical):
    assert any(finding.critical for finding in read_findings(text)) == critical


def test_a_target_that_fails_by_itself_is_not_blamed_on_the_task(driver):
    driver.approved({1: "None", 2: "None"}).built(1)
    driver.built(2, {"broken": ""})
    assert "Mend it there" in driver("merge", 2, status=1)
    commit(driver.root, {"broken": ""})
    message = driver("merge", 1, status=1)
    assert "main fails by itself" in message and "Mend it there" not in message


def test_the_next_command_brings_back_what_git_clean_took(driver):
    driver.approved({1: "None", 2: "None"}).land(1)
    worktree = driver.built(2)
    before = {path.name: path.read_text() for path in driver.file("").iterdir()}
    for folder in (driver.root, worktree):
        git(driver.root, "clean", "-fdxq")
        assert not driver.file("spec.md").exists()
        assert "1 of 2 tasks merged" in driver("next", cwd=folder)
        assert {path.name: path.read_text() for path in driver.file("").iterdir()} == before
    driver("abandon")
    shutil.rmtree(driver.file(""))
    assert "There is no delivery" in driver("next")


def test_changes_of_the_spec_and_of_approved_tasks_are_shown_and_answered(driver):
    driver.drafted({1: "None", 2: "None", 3: "None"})
    edit(driver.file("plan.md"), "Job 3\n", "Job 3\nAcceptance:\n- [ ] Leap years work.\n\n")
    for stage in ("intent", "spec", "plan"):
        assert "Changed since" not in driver("approve", stage, "--answer", "yes")
    driver.land(1, 2)
    edit(driver.file("plan.md"), "[ ]", "[x]")
    assert driver.overview["changes"] == []

    driver.file("spec.md").write_text(SPEC.replace("Shell.", "Awk."))
    assert "-Shell.\n+Awk." in driver("approve", "spec", "--answer", "yes")
    assert "Next: read in progress.md what the human has changed" in driver(
        "approve", "plan", "--answer", "yes"
    )
    assert "Name only merged tasks" in driver.refused("touches", 2, 3, "--reason", "In awk.")
    driver("touches", 2, "--reason", "In awk.")
    assert driver.overview["steps"] == [] and "> +Awk." in driver("start", 2)

    edit(driver.file("plan.md"), "Job 3", "Job 3 (stub only)")
    edit(driver.file("plan.md"), "Leap years work.", "It starts.")
    driver.built(2, {"2.txt": "awk\n"})
    driver("merge", 2)
    driver.land(3)
    driver.accept(1, "final")
    for text in (driver("finish"), driver.progress):
        assert "+Awk." in text and "Sent back for it: task 2." in text
        assert "Task 3 was approved as “Job 3”, and is now “Job 3 (stub only)”." in text
        assert "approved as “Leap years work.”, and is now “It starts.”" in text


def test_plan_shows_checkpoints_and_warns_of_weak_tasks(driver):
    driver.drafted({1: "None", 2: "None"})
    edit(
        driver.file("plan.md"),
        "Job 1\n",
        "Job 1\n**Acceptance criteria:**\n- It adds.\n\nVerification: `sh t`\n",
    )
    edit(driver.file("plan.md"), "Job 2\nSize: S", "Job 2\nSize: XL")
    driver.file("plan.md").write_text(
        driver.file("plan.md").read_text() + "\n### Checkpoint A\n\n- It starts.\n"
    )
    assert "Checkpoint A - It starts." in driver("plan")
    warnings = [line.partition("plan.md: ")[2].partition(",")[0] for line in driver.stderr.splitlines()]
    assert warnings == ["task 2: XL", "task 2: no `Acceptance:`", "task 2: no `Verification:`"]
    assert json.loads(driver("plan", "--json"))["checkpoints"][0]["after"] == ["1", "2"]


def test_unattended_no_milestone_closes_without_its_architecture(driver, monkeypatch):
    driver.approved({1: "None"}).land(1)
    monkeypatch.setenv("PERPETUUM_ROLE", "reviewer")
    assert "without its architecture summary" in driver.refused("review", 1, "--verdict", "approve")
    driver("review", 1, "--verdict", "approve", "--architecture", "Flat.")
    driver.accept("final")
