"""Work that is taken out by a worker, in part, long ago or on a branch, and what workers left unverified."""

from datetime import UTC, datetime

import pytest

from perpetuum.delivery.delivery import Delivery
from perpetuum.delivery.replies import hear
from perpetuum.delivery.unverified import doubts_in, is_silent
from perpetuum.harness.stories.record import SentBack, StoryRecord
from tests.delivery.driver import commit, plan_text
from tests.delivery.test_private import Nights, edit, finish
from tests.delivery.test_truth import merge_of, states
from tests.done.rig import sh
from tests.support import git
from tests.web.rig import serving, words


def test_a_task_that_its_own_worker_takes_out_is_reverted(driver):
    driver.approved({1: "None", 2: "None", 3: "Task 1"}).land(1, 2)
    commit(driver.root, {"1.txt": "done\nmine\n"})
    assert "deliver revert 1 --by-worker" in driver("revert", 1, status=1)
    for _ in range(2):
        driver("revert", 1, "--by-worker", "--reason", "Not wanted.")
    assert "Take all of this task's work out" in driver("start", 1)
    driver.built(1, {"1.txt": "mine\n"})
    driver("merge", 1)
    driver("reopen", 2, "--comment", "Drop this.")
    sh(driver.start(2), "git rm -q 2.txt; git commit -qm Drop")
    driver("merge", 2)
    assert states(driver) == {"1": "reverted", "2": "reverted", "3": "waiting"}
    assert "Not wanted." in driver("next") and "Drop this." in driver("next")
    assert "only a merged one" in driver.refused("revert", 1, "--by-worker")

    driver("reopen", 1, "--comment", "Wanted after all.")
    assert "Take all" not in driver("start", 1)
    driver.built(1, {"new.txt": ""})
    driver("merge", 1)
    assert states(driver) == {"1": "merged", "2": "reverted", "3": "ready"}


def test_a_started_task_waits_until_a_reverted_one_is_built_again(driver):
    driver.approved({1: "None", 2: "Task 1"}).land(1)
    driver.built(2)
    driver("revert", 1)
    driver("reopen", 1, "--comment", "Again.")
    assert driver.moves == ["start 1"] and driver.overview["steps"] == []
    assert "waits for the reverted task 1" in driver.refused("merge", 2)
    driver.land(1)
    driver("merge", 2)


def test_taking_a_task_out_of_the_plan_hides_neither_its_work_nor_its_revert(driver):
    driver.approved({1: "None", 2: "None"}).land(1, 2)
    driver.accept(1)
    driver("reopen", 2, "--comment", "Again.")
    driver.file("plan.md").write_text(plan_text({1: "None"}))
    assert "Put back `### Task 2: Job 2`" in driver.refused("finish")
    driver.file("plan.md").write_text(plan_text({1: "None", 2: "None"}))
    driver("revert", 2)
    driver.accept(1)
    driver.file("plan.md").write_text(plan_text({1: "None"}))
    driver.accept("final")
    summary = driver("finish")
    assert "1 taken out of the plan" in summary and "stays in" not in summary


def test_a_revert_of_only_the_last_attempt_says_what_is_left(driver):
    driver.approved({1: "None"}).land(1)
    driver("reopen", 1, "--comment", "More.")
    driver.built(1, {"more.txt": ""})
    driver("merge", 1)
    git(driver.root, "revert", "--no-edit", "-m", "1", merge_of(driver, 1))
    assert "An earlier attempt at it is still on the target." in driver("next")
    driver("revert", 1)
    assert "earlier attempt" not in driver("next") and not (driver.root / "1.txt").exists()


def test_a_revert_is_seen_under_many_later_edits_of_its_lines(driver):
    commit(driver.root, {"price": "0\n"})
    driver.approved({1: "None"}).built(1, {"price": "1\n"})
    driver("merge", 1)
    driver("revert", 1)
    sh(driver.root, "for price in $(seq 2 13); do echo $price > price; git commit -qam Edit; done")
    assert states(driver) == {"1": "reverted"}


def test_a_finding_whose_fix_was_reverted_is_inherited(driver):
    driver.approved({1: "None"}).land(1)
    driver.object_to(1)
    driver.land("fix-1")
    driver("revert", "fix-1")
    driver("abandon")
    assert "Still deferred: cart.txt:1 (major)" in driver("init", "--check", "true")


def test_with_branch_it_is_published_and_a_task_is_reverted_there_until_the_user_has_squashed_it(driver):
    nights, main = Nights(driver, "branch"), git(driver.root, "rev-parse", "main")
    story = nights.last_night(1, 2, 3)
    branch = story.branch
    assert story.status == "done" and driver.overview["target"] == branch
    assert git(driver.root, "show", f"{branch}:3.txt") == "done"
    assert f"on {branch}, checked" in driver("revert", 2)
    assert git(driver.root, "ls-tree", "--name-only", branch, "1.txt", "2.txt") == "1.txt"
    assert git(driver.root, "rev-parse", "main") == main

    driver("reopen", 3, "--comment", "More.")

    def again(there):
        there.built(3, {"3.txt": "more\n"})
        there("merge", 3)
        finish(there)

    story = nights.night(again, judged=True)
    assert story.status == "done", nights.shop.explain()
    assert git(driver.root, "ls-tree", "--name-only", story.branch, "1.txt", "2.txt") == "1.txt"
    tip = git(driver.root, "rev-parse", story.branch)
    git(driver.root, "branch", "-D", story.branch)
    assert "a branch that no longer exists" in driver("next")
    sh(driver.root, f"git merge -q --squash {tip}; git commit -qm Squash")
    assert "2 of 3 tasks merged into main, 1 reverted" in driver("next")
    driver("revert", 1)
    assert not (driver.root / "1.txt").exists() and states(driver)["1"] == "reverted"


def test_each_comment_of_a_pull_request_becomes_one_task_also_after_one_was_withdrawn(driver):
    driver.approved({1: "None"}).land(1)
    delivery = Delivery.at(driver.root)
    for text in ("Rename it.", "Rename it.", "CI is red."):
        sent = SentBack(text, datetime.now(UTC), 0, by_forge=True)
        hear(delivery, "S-1", StoryRecord(sent_back=(sent,)))
    assert [task.title for task in delivery.overview().final.tasks] == ["Rename it.", "CI is red."]


def test_a_protected_file_asks_the_human_before_it_lands_and_the_pages_keep_text_as_text(driver):
    nights, markup = Nights(driver, tasks=1), "<img src=x onerror=alert(1)>"

    def work(there):
        there.built(1, {".github/workflows/ci.yml": "on: push\n"})
        there("merge", 1, "--report", f"Not verified:\n- {markup}")
        edit(there.file("plan.md"), "Job 1", markup)
        finish(there)

    assert nights.night(work, judged=True).status == "waiting", nights.shop.explain()
    assert "+on: push" in nights.shop.open_items[0].ask.evidence and not (driver.root / "1.txt").exists()
    driver("reopen", 1, "--comment", markup)
    with serving(nights.shop.home) as board:
        for page in ("", "/plan", "/tasks/1"):
            path = f"/projects/shop/delivery{page}"
            assert "<img src=x" not in board.request(path).text
            said = words(board, path, Accept_Language="zh")
            assert markup in said and not any(
                text in said for text in ("Sent back", "Known limits", "worker")
            )


@pytest.mark.parametrize(
    ("report", "doubts"),
    [
        ("Built. I couldn't verify leap years. Bye.", ["I couldn't verify leap years."]),
        (
            "Built.\n\nNot verified:\n- Leap years\n- DST\n\nBye.",
            ["Not verified: Leap years", "Not verified: DST"],
        ),
        ("## What I could not verify\n\nLeap years.\n\n## Choices", ["What I could not verify: Leap years."]),
        ("- **Not verified:** leap years", ["Not verified: leap years"]),
        ("It hasn't been tested on a Mac.", ["It hasn't been tested on a Mac."]),
        ("完成。无法验证闰年。", ["无法验证闰年。"]),
        *(
            (text, [])
            for text in ("Not verified: nothing.", "Not verified:\n- None", "**Not verified**\nN/A")
        ),
    ],
)
def test_a_doubt_is_read_as_a_sentence_or_under_its_heading(report, doubts):
    assert doubts_in([report]) == doubts and not is_silent([report])


def test_doubts_that_are_cut_or_oddly_worded_are_not_passed_over(driver):
    assert doubts_in([f"Not verified: {number}" for number in range(7)])[-2:] == ["Not verified: 6", "… (+2)"]
    driver.approved({1: "None"}).built(1)
    driver("merge", 1, "--report", "Leap years are anybody's guess.")
    assert "Read each worker's report" in Delivery.at(driver.root).review_brief("1")
    driver.accept(1, "final")
    assert "The reports on task 1 do not say what is unverified." in driver("finish")
