import json

import pytest
from markdown_it import MarkdownIt

from perpetuum.delivery.delivery import Delivery, Session
from perpetuum.delivery.progress import NOTES
from tests.delivery.site import DECISION, FINDING, commit, plan_text
from tests.support import git

pytestmark = pytest.mark.slow

ONE = {1: "None"}


def test_no_review_can_be_skipped_or_given_early(site, monkeypatch):
    site.approved(ONE, {2: "None"})
    assert "Merge task 1 first" in site.refused("review", 1, "--verdict", "approve")
    site.land(1)
    for scope in (2, "final"):
        assert "milestone 1 reviewed first" in site.refused("review", scope, "--verdict", "approve")
    assert "needs findings" in site.refused("review", 1, "--verdict", "request-changes")
    with monkeypatch.context() as unattended:
        unattended.setenv("PERPETUUM_ROLE", "reviewer")
        site("review", 1, "--verdict", "approve", "--architecture", "Flat.")
    site.land(2)
    site.accept(2)
    assert "only after the final review" in site.refused("finish")
    site.accept("final")
    assert site.moves == ["finish"]
    assert site("finish") == site("finish") and site.moves == []


def test_tidying_merged_tasks_out_of_the_plan_does_not_skip_their_review(site):
    site.approved(ONE, {2: "None"}).land(1)
    whole, tidied = site.file("plan.md").read_text(), plan_text({2: "None"})
    site.file("plan.md").write_text(tidied)
    for words in (("start", 2), ("plan",)):
        assert "Put back `### Task 1: Job 1`" in site.refused(*words)
    site.file("plan.md").write_text(whole)
    site.accept(1)
    site.file("plan.md").write_text(tidied)
    site.land(2)
    assert site.moves == ["review 1"]


def test_findings_become_fix_tasks_and_the_third_round_defers_them(site, tmp_path):
    site.approved(ONE, {2: "None"}).land(1)
    (tmp_path / "findings.md").write_text(FINDING + "- cart.txt:9 (minor) A misleading name.\n")
    for _ in range(2):
        site("review", 1, "--verdict", "request-changes", "--findings-file", tmp_path / "findings.md")
    assert site.moves == ["start fix-1", "start fix-2"]
    assert [task["id"] for task in json.loads(site("plan", "--json"))["milestones"][0]["tasks"]][1:] == [
        "fix-1",
        "fix-2",
    ]
    assert "add the tax" in site("start", "fix-1") and "fixer.md" in site("start", "fix-1")
    assert "Merge task fix-1, fix-2 first" in site.refused("review", 1, "--verdict", "approve")
    site.land("fix-1", "fix-2")
    assert "round 2" in site.object_to(1)
    site.land("fix-3")
    assert "review of milestone 1" in site.refused("start", 2)
    for _ in range(2):
        assert "round 3: changes requested, 1 deferred" in site.object_to(1)
    assert "is over" in site.object_to(1, "- something else", status=2)
    site.land(2)
    site.accept(2, "final")
    assert "Deferred: cart.txt:1 (major) The total is wrong. Fix: add the tax." in site("finish")


def test_a_task_added_to_a_reviewed_milestone_reopens_its_review(site):
    site.approved(ONE, {2: "None"}).land(1)
    site.accept(1)
    site.add_task(3, before="## Milestone 2")
    assert "Merge task 3 first" in site.refused("review", 1, "--verdict", "approve")
    site.land(3)
    assert "review of milestone 1" in site.refused("start", 2)
    assert "round 1" in site.object_to(1)
    assert "Added to the plan since its approval: task 3" in site.progress


def test_a_verdict_on_a_commit_that_the_target_has_left_is_refused(site):
    site.approved(ONE).land(1)
    read = git(site.root, "rev-parse", "main")[:12]
    assert f"--commit {read}" in Delivery.at(site.root).review_brief("1")
    site.add_task(2)
    site.land(2)
    assert f"git diff {read}" in site.refused("review", 1, "--verdict", "approve", "--commit", read)
    site("review", 1, "--verdict", "approve", "--commit", git(site.root, "rev-parse", "main"))


def test_a_commit_that_lands_while_a_verdict_is_recorded_does_not_count_as_reviewed(site, monkeypatch):
    site.approved(ONE).land(1)
    site.accept(1)
    read, due = git(site.root, "rev-parse", "main"), Session.due

    def due_after_a_commit(session, name):
        commit(site.root, {"unread.txt": ""})
        return due(session, name)

    monkeypatch.setattr(Session, "due", due_after_a_commit)
    site("review", "final", "--verdict", "approve", "--commit", read)
    assert "main has moved" in site.refused("finish")


def test_any_later_commit_voids_the_final_review_and_a_red_target_does_not_finish(site):
    site.approved(ONE).land(1)
    site.accept(1, "final")
    commit(site.root, {"broken": ""})
    assert "main has moved" in site.refused("finish")
    site.accept("final")
    assert "main is red" in site("finish", status=1)
    assert not Delivery.at(site.root).overview().finished


def test_a_finished_delivery_stays_so_until_the_plan_gains_a_task(site):
    site.approved(ONE).land(1)
    site.accept(1, "final")
    site("finish")
    commit(site.root, {"later.txt": ""})
    assert Delivery.at(site.root).overview().finished and "is finished" in site.refused("start", 1)
    site.add_task(2)
    assert "not complete" in site.refused("finish")
    site.land(2)
    site.accept(1, "final")
    assert "2 of 2" in site("finish")


def test_each_milestone_ends_with_an_architecture_summary(site):
    site.approved(ONE).built(1, {"src/cart/a.py": "", "src/cart/b.py": "", "setup.cfg": ""})
    site("merge", 1)
    site("review", 1, "--verdict", "approve", "--findings", FINDING)
    site("review", 1, "--verdict", "approve", "--architecture", "The cart calls the store.")
    summary = site.progress.partition("### Architecture summary")[2]
    assert "src/cart/ (2 files), top level (1 file)" in summary
    assert "> The cart calls the store." in summary and "The total is wrong" in summary
    assert len(site.overview["milestones"][0]["reviews"]) == 1


def test_a_repeated_decision_is_logged_once(site):
    site.approved(ONE)
    other = ("--option", "A", "--choice", "A", "--reason", "B", "--trade-off", "C")
    assert [site("decide", *words)[-3] for words in (DECISION, other, DECISION)] == ["1", "2", "1"]
    assert site.progress.count("Trade-off: Slow") == 1 and "Files (Small)" in site("next")


def test_text_stays_text_in_progress_md_and_the_notes_stay(site):
    nasty = f"a | b\n## Decisions\n<script>x</script> {NOTES} ```"
    site.approved(ONE).land(1)
    site.file("progress.md").write_text(site.progress + "\nMy own note.\n")
    site("decide", "--option", nasty, "--choice", nasty, "--reason", nasty, "--trade-off", nasty)
    site("review", 1, "--verdict", "approve", "--architecture", nasty, "--findings", nasty)
    page = site.progress
    site("next")
    assert site.progress == page and page.endswith(f"{NOTES}\n\nMy own note.\n")
    html = MarkdownIt().render(page)
    assert html.count("<h2>Decisions</h2>") == 1 and "<script>" not in html
