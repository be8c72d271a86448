import json

import pytest
from markdown_it import MarkdownIt

from perpetuum.delivery.delivery import Delivery, Session
from perpetuum.delivery.progress import NOTES
from tests.delivery.driver import DECISION, FINDING, commit, plan_text
from tests.support import git

pytestmark = pytest.mark.slow

ONE = {1: "None"}


def test_no_review_can_be_skipped_or_given_early(driver, monkeypatch):
    driver.approved(ONE, {2: "None"})
    assert "Merge task 1 first" in driver.refused("review", 1, "--verdict", "approve")
    driver.land(1)
    for scope in (2, "final"):
        assert "milestone 1 reviewed first" in driver.refused("review", scope, "--verdict", "approve")
    assert "needs findings" in driver.refused("review", 1, "--verdict", "request-changes")
    with monkeypatch.context() as unattended:
        unattended.setenv("PERPETUUM_ROLE", "reviewer")
        driver("review", 1, "--verdict", "approve", "--architecture", "Flat.")
    driver.land(2)
    driver.accept(2)
    assert "only after the final review" in driver.refused("finish")
    driver.accept("final")
    assert driver.moves == ["finish"]
    assert driver("finish") == driver("finish") and driver.moves == []


def test_tidying_merged_tasks_out_of_the_plan_does_not_skip_their_review(driver):
    driver.approved(ONE, {2: "None"}).land(1)
    whole, tidied = driver.file("plan.md").read_text(), plan_text({2: "None"})
    driver.file("plan.md").write_text(tidied)
    for words in (("start", 2), ("plan",)):
        assert "Put back `### Task 1: Job 1`" in driver.refused(*words)
    driver.file("plan.md").write_text(whole)
    driver.accept(1)
    driver.file("plan.md").write_text(tidied)
    driver.land(2)
    assert driver.moves == ["review 1"]


def test_findings_become_fix_tasks_and_the_third_round_defers_them(driver, tmp_path):
    driver.approved(ONE, {2: "None"}).land(1)
    (tmp_path / "findings.md").write_text(FINDING + "- cart.txt:9 (minor) A misleading name.\n")
    for _ in range(2):
        driver("review", 1, "--verdict", "request-changes", "--findings-file", tmp_path / "findings.md")
    assert driver.moves == ["start fix-1", "start fix-2"]
    assert [task["id"] for task in json.loads(driver("plan", "--json"))["milestones"][0]["tasks"]][1:] == [
        "fix-1",
        "fix-2",
    ]
    assert "add the tax" in driver("start", "fix-1") and "fixer.md" in driver("start", "fix-1")
    assert "Merge task fix-1, fix-2 first" in driver.refused("review", 1, "--verdict", "approve")
    driver.land("fix-1", "fix-2")
    assert "round 2" in driver.object_to(1)
    driver.land("fix-3")
    assert "review of milestone 1" in driver.refused("start", 2)
    for _ in range(2):
        assert "round 3: changes requested, 1 deferred" in driver.object_to(1)
    assert "is over" in driver.object_to(1, "- something else", status=2)
    driver.land(2)
    driver.accept(2, "final")
    assert "Deferred: cart.txt:1 (major) The total is wrong. Fix: add the tax." in driver("finish")


def test_a_task_added_to_a_reviewed_milestone_reopens_its_review(driver):
    driver.approved(ONE, {2: "None"}).land(1)
    driver.accept(1)
    driver.add_task(3, before="## Milestone 2")
    assert "Merge task 3 first" in driver.refused("review", 1, "--verdict", "approve")
    driver.land(3)
    assert "review of milestone 1" in driver.refused("start", 2)
    assert "round 1" in driver.object_to(1)
    assert "Added to the plan since its approval: task 3" in driver.progress


def test_a_verdict_on_a_commit_that_the_target_has_left_is_refused(driver):
    driver.approved(ONE).land(1)
    read = git(driver.root, "rev-parse", "main")[:12]
    assert f"--commit {read}" in Delivery.at(driver.root).review_brief("1")
    driver.add_task(2)
    driver.land(2)
    assert f"git diff {read}" in driver.refused("review", 1, "--verdict", "approve", "--commit", read)
    driver("review", 1, "--verdict", "approve", "--commit", git(driver.root, "rev-parse", "main"))


def test_a_commit_that_lands_while_a_verdict_is_recorded_does_not_count_as_reviewed(driver, monkeypatch):
    driver.approved(ONE).land(1)
    driver.accept(1)
    read, due = git(driver.root, "rev-parse", "main"), Session.due

    def due_after_a_commit(session, name):
        commit(driver.root, {"unread.txt": ""})
        return due(session, name)

    monkeypatch.setattr(Session, "due", due_after_a_commit)
    driver("review", "final", "--verdict", "approve", "--commit", read)
    assert "main has moved" in driver.refused("finish")


def test_any_later_commit_voids_the_final_review_and_a_red_target_does_not_finish(driver):
    driver.approved(ONE).land(1)
    driver.accept(1, "final")
    commit(driver.root, {"broken": ""})
    assert "main has moved" in driver.refused("finish")
    driver.accept("final")
    assert "main is red" in driver("finish", status=1)
    assert not Delivery.at(driver.root).overview().finished


def test_a_finished_delivery_stays_so_until_the_plan_gains_a_task(driver):
    driver.approved(ONE).land(1)
    driver.accept(1, "final")
    driver("finish")
    commit(driver.root, {"later.txt": ""})
    assert Delivery.at(driver.root).overview().finished and "is finished" in driver.refused("start", 1)
    driver.add_task(2)
    assert "not complete" in driver.refused("finish")
    driver.land(2)
    driver.accept(1, "final")
    assert "2 of 2" in driver("finish")


def test_each_milestone_ends_with_an_architecture_summary(driver):
    driver.approved(ONE).built(1, {"src/cart/a.py": "", "src/cart/b.py": "", "setup.cfg": ""})
    driver("merge", 1)
    driver("review", 1, "--verdict", "approve", "--findings", FINDING)
    driver("review", 1, "--verdict", "approve", "--architecture", "The cart calls the store.")
    summary = driver.progress.partition("### Architecture summary")[2]
    assert "src/cart/ (2 files), top level (1 file)" in summary
    assert "> The cart calls the store." in summary and "The total is wrong" in summary
    assert len(driver.overview["milestones"][0]["reviews"]) == 1


def test_a_repeated_decision_is_logged_once(driver):
    driver.approved(ONE)
    other = ("--option", "A", "--choice", "A", "--reason", "B", "--trade-off", "C")
    assert [driver("decide", *words)[-3] for words in (DECISION, other, DECISION)] == ["1", "2", "1"]
    assert driver.progress.count("Trade-off: Slow") == 1 and "Files (Small)" in driver("next")


def test_text_stays_text_in_progress_md_and_the_notes_stay(driver):
    nasty = f"a | b\n## Decisions\n<script>x</script> {NOTES} ```"
    driver.approved(ONE).land(1)
    driver.file("progress.md").write_text(driver.progress + "\nMy own note.\n")
    driver("decide", "--option", nasty, "--choice", nasty, "--reason", nasty, "--trade-off", nasty)
    driver("review", 1, "--verdict", "approve", "--architecture", nasty, "--findings", nasty)
    page = driver.progress
    driver("next")
    assert driver.progress == page and page.endswith(f"{NOTES}\n\nMy own note.\n")
    html = MarkdownIt().render(page)
    assert html.count("<h2>Decisions</h2>") == 1 and "<script>" not in html
