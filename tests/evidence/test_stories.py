"""What becomes of a Story that loses an old test, in whole runs."""

import os
import sys

import pytest

from perpetuum.commands.desk import answer
from perpetuum.commands.review.merging import merge_story
from perpetuum.commands.stepping_in import give_story, take_story
from perpetuum.harness.desk.actions import unabsorbed
from perpetuum.harness.stories.record import read_record
from perpetuum.harness.stories.results import review_cautions
from perpetuum.health.doctor.repository import check_problems
from perpetuum.run.keeper.story_checks import StoryChecks
from perpetuum.run.keeper.story_work import StoryWork
from perpetuum.run.rules.commands import Accept, Reject
from perpetuum.work import taking
from perpetuum.work.by_hand import NeedsApproval
from tests.done.rig import Outcome, each_afresh, sh, shop_with
from tests.evidence.rig import BREAK, BYE, CALC, GUT, PYTEST, SAVE, commit, shop_for
from tests.run.puppets import WAIT, play


def test_a_loss_goes_back_to_the_executor_and_no_human_hears_of_a_mended_one(repo):
    shop = shop_for(repo)
    mend = f"echo hello bye > word; git checkout main tests; echo 'grep -q bye word' > tests/bye; {SAVE}"
    done = Outcome(shop, BYE, mend)
    assert "tests/word: passed on the base, and fails on this change" in done.rejections
    assert (done.verdict_text, shop.open_items, done.result.tests.losses) == ("checked", [], ())
    line = "1 new test fails without this change; the 1 old one passes."
    assert line in done.crew.launches["validator-1"].prompt and line in done.story.body


@pytest.mark.parametrize(
    ("workspace", "supervision"), [("merge", "lean"), ("branch", "full"), ("folder", "lean")]
)
def test_a_meant_change_waits_with_one_question_and_a_yes_lands_it_with_no_agent(
    repo, tmp_path, workspace, supervision
):
    runs = tmp_path / "runs"
    shop = shop_for(repo, workspace, f"echo >> {runs}; sh ci.sh", supervision=supervision)
    held = Outcome(shop, BYE)
    [question] = shop.open_items
    assert held.verdict_text == "waiting" and "The Executor says:\nBuilt." in question.ask.background
    assert "grep -q hello word" in question.ask.evidence and "grep -q bye word" in question.ask.evidence
    assert workspace == "folder" or sh(repo, "cat word; git branch --list 'perpetuum/*'") == "hello"

    answer(shop.project, question.id, question.ask.recommendation)
    before = runs.read_text()
    run, crew = play(shop)
    tests = read_record(shop.project, held.id).result.tests
    assert (run.outcome, crew.launches, unabsorbed(shop.project)) == ("done", {}, [])
    assert (tests.old, tests.lost, tests.allowed_by) == ("failed", ("tests/word",), "human")
    assert runs.read_text() == before
    if workspace == "branch":
        merge_story(shop.project, held.id)
    assert sh(repo, "cat word") == "bye"


def test_the_gates_run_again_if_the_target_has_moved_since_the_question(repo, tmp_path):
    shop = shop_for(repo)
    held = Outcome(shop, BYE)
    for theirs, status in each_afresh(tmp_path, ("true", "done"), ("grep -q hello word", "in_progress")):
        commit(repo, {"tests/theirs": theirs})
        answer(shop.project, shop.open_items[0].id, "Yes, that is intended.")
        assert not play(shop)[1].launches and shop.story(held.id).status == status
    assert sh(repo, "cat word") == "hello" and "executor-1" in play(shop)[1].launches


def test_a_meant_change_costs_no_round_and_the_executor_hears_of_it_once(repo):
    def validator(me):
        yield Reject(me.story, "Test the whole line.")
        yield WAIT
        yield Accept(me.story, "It works.")

    shop = shop_for(repo, "folder", max_rounds=2)
    better = f"echo 'grep -qx bye word' > tests/word; {SAVE}"
    held = Outcome(shop, BYE, ":", better, parts={"validator": validator})
    [question] = shop.open_items
    assert "grep -qx bye word" in question.ask.evidence
    assert f"story diff shop {held.id}" in question.ask.evidence
    assert held.rejections.count("loses old tests") == 1 and "story-supervisor-1" not in held.crew.launches
    assert held.crew.launches["validator-1"].prompt.count("Before, in tests/word") == 1


def test_a_yes_does_not_land_what_was_added_by_hand_since_the_question(repo):
    shop = shop_for(repo)
    held = Outcome(shop, BYE)
    answer(shop.project, shop.open_items[0].id, "yes")
    take_story(shop.project, held.id)
    (taking.folder_of(shop.project, shop.story(held.id)) / "draft").touch()
    give_story(shop.project, held.id, "Finish my draft.")
    done = Outcome(shop, id=held.id)
    assert "Finish my draft." in done.crew.launches["executor-1"].prompt
    assert (done.verdict_text, done.result.tests.allowed_by, shop.open_items) == ("checked", "human", [])


@pytest.mark.parametrize(("path", "notes"), [("report.xml", []), ("o", ["No check wrote JUnit XML to o"])])
def test_doctor_says_when_no_report_lies_where_the_team_says(repo, path, notes):
    project = shop_for(repo, test_report=path).project
    found = check_problems(project, project.team(), dict(os.environ))
    assert [each.problem.partition(",")[0] for each in found] == notes


def test_any_other_answer_goes_to_the_agents_and_allows_nothing(repo):
    shop = shop_for(repo, supervision="full")
    held = Outcome(shop, BYE)
    answer(shop.project, shop.open_items[0].id, "Yes, but keep hello too.")
    again = Outcome(shop, id=held.id)
    assert "keep hello too" in again.crew.launches["executor-1"].prompt and "tests/word" in again.rejections
    assert (again.verdict_text, len(shop.open_items), sh(repo, "cat word")) == ("waiting", 1, "hello")


@pytest.mark.parametrize(("workspace", "supervision"), [("folder", "lean"), ("merge", "full")])
def test_the_validator_decides_only_once_it_has_seen_the_loss(repo, workspace, supervision):
    shop = shop_for(repo, workspace, test_changes="validator", supervision=supervision)
    done = Outcome(shop, BYE)
    heard = [
        done.crew.launches["validator-1"].prompt,
        *(t for n, t in done.crew.messages if n == "validator-1"),
    ]
    assert "You decide" in heard[-1] and "grep -q hello word" in heard[-1]
    assert (done.verdict_text, done.result.rounds) == ("checked", 1)
    assert review_cautions(read_record(shop.project, done.id), "en")[0].startswith(
        "The Validator, and no human"
    )


def test_a_protected_file_needs_the_human_whoever_decides_about_tests(repo):
    shop = shop_for(repo, "folder", test_changes="validator")
    held = Outcome(shop, f"mkdir -p .github/workflows; echo 'on: push' > .github/workflows/ci.yml; {SAVE}")
    assert held.verdict_text == "waiting" and "+on: push" in shop.open_items[0].ask.evidence


def test_a_merge_by_hand_stops_at_a_loss_that_nobody_has_allowed(repo):
    shop = shop_for(repo, "branch", supervision="full")
    done = Outcome(shop, f"touch note; {SAVE}")
    sh(repo, f"git switch -q {done.story.branch}; {BYE}; git switch -q main")
    with pytest.raises(NeedsApproval, match=r"(?s)--approve.*tests/word"):
        merge_story(shop.project, done.id)
    assert merge_story(shop.project, done.id, approve=True).commit


@pytest.mark.parametrize("work", [BYE, BYE.removesuffix(SAVE)], ids=["committed", "uncommitted"])
def test_checks_that_run_in_place_are_held_to_the_old_tests_too(repo, work):
    shop = shop_for(repo, "folder", "test -e tool && sh ci.sh")
    (repo / "tool").touch()
    held = Outcome(shop, work)
    assert held.verdict_text == "waiting" and "tests/word: passed on the base" in held.rejections


def test_the_base_is_remembered_so_a_story_that_touches_no_test_runs_the_checks_once(repo, tmp_path):
    runs = tmp_path / "runs"
    shop = shop_for(repo, check=f"echo >> {runs}; sh ci.sh")
    Outcome(shop, f"touch one; {SAVE}")
    assert len(runs.read_text()) == 2
    assert Outcome(shop, f"touch two; {SAVE}", title="Two").result.tests.old_count == 1
    assert len(runs.read_text()) == 3


@pytest.mark.sandbox
def test_with_no_setting_touched_confined_checks_name_their_tests(repo):
    test = "require('node:test')('is one', () => {\n  require('assert').equal(require('./one'), 1);\n});\n"
    commit(repo, CALC | {"one.js": "module.exports = 1;\n", "one.test.js": test})
    allow = {"read": [sys.prefix, sys.base_prefix]}
    shop = shop_with(repo, None, PYTEST, "node --test", permissions=None, allow=allow)
    # One verdict, and no whole run: every call of git is confined too.
    work = StoryWork.claim(shop.context(), shop.add_story())
    sh(work.folder, f"{BREAK}; {GUT}; sed -i.bak s/1/2/ one.js one.test.js; {SAVE}")
    problem = StoryChecks(work, os.environ, list).check(()).problem
    for name in ("tests.test_calc::test_add", "is one"):
        assert f"{name}: passed on the base, and fails on this change" in problem
