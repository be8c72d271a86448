"""Seeing a task, sending it back and undoing it: by hand, and on the morning after a run."""

import json
import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from perpetuum.commands.review.replies import reopen_story
from perpetuum.commands.review.reverting import revert_story
from perpetuum.commands.stories import cancel_story
from perpetuum.delivery.delivery import Delivery
from perpetuum.health.doctor.machine import file_problems
from perpetuum.health.pending import Timers, project_pending
from perpetuum.report.facts import gather
from perpetuum.report.page import Page
from perpetuum.web.access import board_token
from perpetuum.web.app import create_app
from perpetuum.work.unmerged import workable_backlog
from tests.delivery.driver import SPEC, commit, plan_text
from tests.delivery.test_private import Nights, finish
from tests.delivery.test_truth import states
from tests.evidence.rig import PYTEST
from tests.shop import Shop
from tests.support import git


def files(driver, *words):
    return [file["name"] for file in json.loads(driver("diff", *words, "--json"))["files"]]


def test_a_task_is_seen_sent_back_and_reverted_by_hand(driver):
    driver.approved({1: "None", 2: "None"}, {3: "Task 2"}).built(1)
    assert files(driver, 1) == ["1.txt"] and "only a merged" in driver.refused("revert", 1)
    commit(driver.root, {"mine.txt": ""})
    driver("merge", 1)
    driver.land(2)
    driver.accept(1)
    driver.land(3)
    driver.accept(2, "final")
    driver("finish")
    assert files(driver, "--milestone", 1) == ["1.txt", "2.txt"]

    assert "is sent back" in driver("reopen", 1, "--comment", "Say more.")
    assert "Nothing has changed since" in driver("diff", 1, "--latest")
    assert driver.moves == ["start 1"] and "> Say more." in driver("start", 1)
    driver.built(1, {"1.txt": "done\nmore\n"})
    driver("merge", 1)
    assert driver.moves == ["review 1"] and "> Say more." in Delivery.at(driver.root).review_brief("1")
    assert "+done\n+more" in json.loads(driver("diff", 1, "--json"))["patch"]
    assert "\n done\n+more" in json.loads(driver("diff", 1, "--latest", "--json"))["patch"]

    assert "These depend on it: task 3" in driver("revert", 2, "--reason", "Not wanted.")
    assert "no commit was made" in driver("revert", 2, "--reason", "Not wanted.")
    driver("revert", 1)
    assert sorted(path.name for path in driver.root.glob("*.txt")) == ["3.txt", "mine.txt"]
    driver.accept(1, "final")
    summary = driver("finish")
    assert "1 of 3 tasks merged into main, 2 reverted" in summary and "2: Job 2 (reverted)" in summary
    assert (
        "Task 2 is reverted: Not wanted." in summary and "Task 3: depends on the reverted task 2" in summary
    )
    assert len(git(driver.root, "worktree", "list").splitlines()) == 1

    driver("reopen", 2, "--comment", "Wanted after all.")
    driver.land(2)
    assert states(driver) == {"1": "reverted", "2": "merged", "3": "merged"}


def test_the_page_of_a_task_that_is_done_again_shows_what_is_new_beside_the_comment(driver):
    driver.approved({1: "None"}).land(1)
    driver("reopen", 1, "--comment", "1.txt:1\n> done\nSay more.")
    driver("start", 1)
    driver.built(1, {"1.txt": "done\nmore\n"})
    driver("merge", 1)
    home = Shop(driver.root).home
    board, headers = create_app(home).test_client(), {"Authorization": f"Bearer {board_token(home)}"}
    path = "/projects/shop/delivery/tasks/1"
    latest, whole = (board.get(path + query, headers=headers).text for query in ("", "?whole"))
    assert "<ins>+1</ins>" in latest and "You, on line 1" in latest and "Show the whole change" in latest
    assert "<ins>+2</ins>" in whole and "You, on line 1" not in whole


def test_a_revert_that_is_red_or_conflicts_changes_nothing_and_no_agent_may_reply(driver, monkeypatch):
    driver.approved({1: "None", 2: "None"}, check="test -e 1.txt").land(1, 2)
    commit(driver.root, {"2.txt": "mine\n"})
    before = git(driver.root, "show-ref")
    assert "`test -e 1.txt` failed" in driver("revert", 1, status=1)
    assert "conflicts with later work on main, in 2.txt" in driver("revert", 2, status=1)
    assert git(driver.root, "show-ref") == before and set(states(driver).values()) == {"merged"}
    monkeypatch.setenv("PERPETUUM_ROLE", "orchestrator")
    for words in (("revert", 1), ("reopen", 1, "--comment", "Again."), ("abandon",)):
        assert "may not" in driver.refused(*words)


def test_finish_names_the_worktree_of_a_dropped_task(driver):
    worktree = driver.approved({1: "None", 2: "None"}).built(2)
    driver.file("plan.md").write_text(plan_text({1: "None"}))
    driver.land(1)
    driver.accept(1, "final")
    assert f"The unmerged work of task 2 stays in {worktree}." in driver("finish")


def test_init_says_that_the_old_plan_goes_on_and_abandon_names_what_it_leaves(driver):
    nights = Nights(driver, "folder")
    driver.land(1)
    worktree = driver.built(2)
    cancel_story(nights.shop.project, nights.id)
    driver("init", "--check", "test ! -e broken")
    assert "goes on" in driver.stderr and "deliver abandon" in driver.stderr
    left = driver("abandon")
    assert "task 1 stays on main" in left and f"{worktree} and the branch perpetuum/task-2" in left
    assert (worktree / "2.txt").exists() and "Job 3" in driver.file("archive/1/plan.md").read_text()
    assert "There is no delivery" in driver("next")


def test_a_delivery_that_is_away_is_followed_replied_to_and_abandoned(driver, cli):
    nights = Nights(driver)
    nights.night(lambda there: (there.land(1, 2), there.built(3)))
    project, now = nights.shop.project, datetime.now(UTC)
    progress = "Milestone 1 of 1, building: 2 of 3 tasks merged"
    assert progress in cli("status").stdout
    report = Page(
        gather(project, [], now - timedelta(days=1), now), "en", ZoneInfo("UTC"), Timers.ABSENT
    ).render(None)
    assert progress in report and "No Story was finished" not in report

    git(driver.root, "clean", "-fdxq")
    driver("revert", 2, "--reason", "No.")
    assert driver.file("spec.md").read_text() == SPEC
    assert not (nights.there.root / "2.txt").exists() and files(driver, 1) == ["1.txt"]
    assert f"The next run of {nights.id}" in driver("reopen", 1, "--comment", "Again.")

    left = driver("abandon")
    assert f"task 1 stays on perpetuum/{nights.id}" in left and "task-3" in left
    assert nights.shop.story(nights.id).status == "cancelled" and not driver.file("state.json").exists()


def test_an_edited_spec_is_pending_and_no_agent_starts(driver):
    nights = Nights(driver)
    shop = nights.shop
    for number in (1, 2):  # before its first run, and while it is away
        driver.file("spec.md").write_text(f"{SPEC}And {number}.\n")
        needs = project_pending(shop.project)
        assert [need.id for need in needs] == [nights.id] and "spec.md has changed" in file_problems(needs)[
            0
        ].problem
        runs = len(shop.runs)
        assert "waits until you approve it again" in shop.tick() and len(shop.runs) == runs
        for stage in ("spec", "plan"):
            driver("approve", stage, "--answer", "yes")
        assert not project_pending(shop.project) and workable_backlog(shop.project).runnable
        if number == 1:
            git(driver.root, "clean", "-fdxq")
            nights.night(lambda there: there.land(1))


def test_story_reopen_gives_the_orchestrator_a_move_and_story_revert_shows_in_the_summary(driver):
    nights = Nights(driver, tasks=1)
    nights.last_night(1)
    reopen_story(nights.shop.project, nights.id, "Add a help page.")
    assert driver.moves == ["start change-1"]

    def change(there):
        assert there.root != driver.root and "> Add a help page." in there("start", "change-1")
        there.land("change-1")
        there.accept("final")
        assert "2 of 2" in there("finish")

    assert nights.night(change, judged=True).status == "done", nights.shop.explain()
    revert_story(nights.shop.project, nights.id)
    assert "0 of 2 tasks merged into main, 2 reverted" in driver("next")


def test_a_lost_test_goes_to_the_reviewer_and_the_summary_and_nobody_is_asked(driver):
    test = "from price import PRICE\n\n\ndef test_price():\n    {}\n"
    commit(driver.root, {"price.py": "PRICE = 1\n", "test_price.py": test.format("assert PRICE == 1")})
    nights = Nights(driver, check=PYTEST)

    def weakening(there):
        there.built(1, {"price.py": "PRICE = 2\n", "test_price.py": test.format("pass")})
        there("merge", 1)
        there.file("plan.md").write_text(plan_text({1: "None"}))
        brief = Delivery.at(there.root).review_brief("1")
        assert "Task 1 lost these tests" in brief and "test_price" in brief
        finish(there)

    assert nights.night(weakening, judged=True).status == "done", nights.shop.explain()
    assert re.search(r"Task 1 lost tests: .*test_price", driver("finish")) and not nights.shop.open_items
