import json
import subprocess
import sys

import pytest

from perpetuum.formats.yes import is_explicit_yes
from perpetuum.harness.config import Config
from perpetuum.harness.draft import write_harness
from perpetuum.harness.home import Home
from perpetuum.templates import SKILLS
from tests.delivery.driver import DECISION, GREEN, SPEC, DeliveryDriver, commit, plan_text
from tests.support import IN_FOLDER, git, snapshot

pytestmark = pytest.mark.slow

ONE = {1: "None"}


@pytest.mark.parametrize(
    "answer",
    [
        "yes",
        "Yes!",
        "YES, that’s right.",
        "I approve",
        "Yes, that is what I want",
        "yes, go ahead",
        "是的，开始吧",
        "同意",
    ],
)
def test_an_explicit_yes(answer):
    assert is_explicit_yes(answer)


@pytest.mark.parametrize(
    "answer",
    [
        "sounds good",
        "ok",
        "whatever you think",
        "yes, but use SQL",
        "yes?",
        "not approved",
        "yesterday",
        "please confirm",
        "不同意",
        "是吗",
    ],
)
def test_anything_else_is_no_yes(answer):
    assert not is_explicit_yes(answer)


def test_an_empty_folder_with_no_git_identity_is_delivered_from_start_to_finish(tmp_path):
    (tmp_path / "user/.gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    (tmp_path / "new").mkdir()
    driver = DeliveryDriver(tmp_path / "new").approved({1: "None", 2: "None"})
    driver.built(2)
    driver.land(1)
    driver("merge", 2)
    driver.accept(1, "final")
    assert driver("finish").startswith("Finished: 2 of 2 tasks")
    assert git(driver.root, "ls-files").split() == ["1.txt", "2.txt"]
    assert git(driver.root, "status", "--short") == ""


def test_init_writes_five_files_and_keeps_those_that_exist(driver):
    driver.file("").mkdir()
    driver.file("plan.md").write_text("mine")
    driver.file("progress.md").write_text("my notes")
    driver("init", "--check", GREEN)
    names = {"spec.md", "plan.md", "standards.md", "implement.md", "progress.md", "state.json"}
    assert {path.name for path in driver.file("").iterdir()} == names
    assert driver.file("plan.md").read_text() == "mine" and driver.progress.endswith("my notes")


def test_the_first_commit_takes_none_of_the_users_files(tmp_path):
    git(tmp_path, "init", "-q", "new")
    (tmp_path / "new/secret").write_text("key")
    git(tmp_path / "new", "add", "secret")
    (driver := DeliveryDriver(tmp_path / "new"))("init", "--check", GREEN)
    assert "these are not: secret" in driver.stderr
    assert git(driver.root, "status", "--short") == "A  secret"


@pytest.mark.parametrize("filling", ["", " TBD", " …", " <what it is>"])
def test_a_blank_intent_is_refused_and_a_partial_one_counts_with_a_warning(driver, filling):
    driver("init", "--check", GREEN)
    blank = driver.file("spec.md").read_text().replace(":\n", f":{filling}\n")
    driver.file("spec.md").write_text(blank)
    assert "The intent is blank" in driver.refused("approve", "intent", "--answer", "yes")
    driver.file("spec.md").write_text(blank.replace("Outcome:", "Outcome: a shop"))
    driver("approve", "intent", "--answer", "yes")
    assert "no line for: User, Why now, Success, Constraint, Out of scope" in driver.stderr
    driver.file("spec.md").write_text(SPEC)
    assert driver.moves == ["approve intent"]


def test_approvals_go_in_order_and_need_a_yes(driver):
    driver.drafted(ONE)
    assert "intent is not approved" in driver.refused("approve", "plan", "--answer", "yes")
    assert "not an explicit yes" in driver.refused("approve", "intent", "--answer", "sounds good")
    for stage in ("intent", "spec", "plan"):
        assert f"{stage} is not approved" in driver.refused("start", 1)
        assert driver.moves == [f"approve {stage}"]
        driver("approve", stage, "--answer", "yes")
    assert driver.moves == ["start 1"]


@pytest.mark.parametrize(
    ("old", "void"), [("a shop", ["intent", "spec", "plan"]), ("Shell", ["spec", "plan"])]
)
def test_an_edit_voids_the_approvals_that_rest_on_it(driver, old, void):
    driver.approved(ONE).built(1)
    driver.file("spec.md").write_bytes(b"\xef\xbb\xbf" + SPEC.replace("\n", " \r\n").encode())
    assert driver.moves == ["merge 1"]
    driver.file("spec.md").write_text(SPEC.replace(old, "something else"))
    for stage in void:
        assert f"changed after the {stage} was approved" in driver.refused("merge", 1)
        driver("approve", stage, "--answer", "yes")
    driver("merge", 1)


@pytest.mark.parametrize(
    ("role", "words"),
    [
        ("orchestrator", ("approve", "plan", "--answer", "yes")),
        ("orchestrator", ("review", 1, "--verdict", "approve")),
        ("orchestrator", ("init", "--check", "true")),
        ("implementer", ("review", 1, "--verdict", "approve")),
        ("implementer", ("merge", 1)),
        ("fixer", ("decide", *DECISION, "--check", "true")),
        ("reviewer", ("start", 1)),
        ("executor", ("run",)),
    ],
)
def test_an_unattended_agent_makes_only_its_own_moves(driver, monkeypatch, role, words):
    driver("init", "--check", GREEN)
    monkeypatch.setenv("PERPETUUM_ROLE", role)
    assert f"unattended {role} may not" in driver.refused(*words)


@pytest.mark.parametrize(
    ("plan", "cause"),
    [(plan_text({1: 2, 2: 1}), "cycle"), (plan_text({1: 7}), "not in the plan"), ("# Plan\n", "no tasks")],
)
def test_a_faulty_plan_is_a_clear_error_that_changes_nothing(driver, plan, cause):
    driver.approved(ONE).file("plan.md").write_text(plan)
    before = snapshot(driver.root)
    for words in (("plan",), ("approve", "plan", "--answer", "yes"), ("start", 1), ("merge", 1), ("finish",)):
        assert cause in driver.refused(*words)
    assert snapshot(driver.root) == before
    assert cause in driver("next") and driver.moves == ["plan"]


def test_an_unknown_task_or_a_detached_head_changes_nothing(driver):
    git(driver.root, "checkout", "-q", "--detach")
    before = snapshot(driver.root)
    assert "detached HEAD" in driver.refused("init", "--check", GREEN)
    assert snapshot(driver.root) == before
    git(driver.root, "checkout", "-q", "main")
    driver.approved({1: "None", 2: "None"}).built(1)
    git(driver.root, "checkout", "-q", "--detach")
    before = snapshot(driver.root)
    assert "detached HEAD" in driver.refused("start", 2) and "detached HEAD" in driver.refused("merge", 1)
    for command in ("start", "verify", "merge"):
        assert "Unknown task '../9'" in driver.refused(command, "../9")
    assert "Unknown milestone" in driver.refused("review", 4, "--verdict", "approve")
    assert snapshot(driver.root) == before


def test_outside_a_delivery_the_way_in_is_named(driver, tmp_path):
    assert "deliver init" in driver.refused("start", 1)
    for folder in (driver.root, tmp_path):
        assert "There is no delivery" in driver("next", cwd=folder)
        assert json.loads(driver("next", "--json", cwd=folder))["steps"][0]["text"] == "begin the interview"
    assert "not in a git repository" in driver.refused("init", "--check", GREEN, cwd=tmp_path)


def test_plan_prints_the_promised_json_even_before_init(driver):
    driver.file("").mkdir()
    driver.file("plan.md").write_text(plan_text({1: "None"}, {2: 1}))
    assert json.loads(driver("plan", "--json"))["milestones"][1] == {
        "id": "2",
        "title": "Part 2",
        "tasks": [{"id": "2", "title": "Job 2", "size": "S", "depends_on": ["1"]}],
    }


def test_a_check_that_is_red_before_any_work_blocks_merges_until_a_task_mends_it(driver):
    driver.approved({1: "None", 2: "None"}, check="cat 1.txt")
    assert "`cat 1.txt` failed before the work began. Nothing merges" in driver.progress
    driver.built(2)
    assert "failed before any work" in driver("merge", 2, status=1)
    driver.land(1)
    assert "Task 1 made it green" in driver.progress
    driver("merge", 2)


def test_only_a_logged_decision_changes_the_checks_once_the_plan_is_approved(driver):
    commit(driver.root, {"broken": ""})
    driver.approved(ONE).built(1)
    assert "decide" in driver.refused("init", "--check", "true")
    driver("decide", *DECISION, "--check", "test -e README.md")
    assert f"The checks changed from `{GREEN}` to `test -e README.md`" in driver.progress
    assert "Known issues" not in driver("next")
    driver("merge", 1)


def test_the_next_delivery_archives_the_last_and_steps_around_its_leftovers(driver):
    kept = driver.approved(ONE).built(1, {".gitignore": ".env\n"})
    (kept / ".env").write_text("key")
    driver("merge", 1)
    driver.accept(1, "final")
    assert f"{kept} was kept" in driver("finish")
    driver.approved(ONE)
    assert "Finished" in driver.file("archive/1/progress.md").read_text()
    assert driver.start(1) != kept and (kept / ".env").read_text() == "key"


def test_run_hands_the_plan_to_the_project_once(driver, cli):
    driver.drafted(ONE)
    assert "not approved" in driver.refused("run")
    driver.approved(ONE, options=("--prepare", "true"))
    assert "No project works in" in driver.refused("run")
    settings = {"crons": ["@daily"], "timezone": "UTC", "language": "en", "goal": "Sell things", "checks": []}
    write_harness(Home.current(), "shop", Config("shop", driver.root, "codex"), team=IN_FOLDER, **settings)
    id = driver("run").splitlines()[-1]
    assert driver("run").splitlines()[-1] == id and "with no network" in driver.stderr
    (story,) = cli.json("story", "list", "shop")
    assert (story["id"], story["kind"], story["status"]) == (id, "delivery", "ready")
    assert story["checks"] == ["perpetuum deliver finish"]


def test_the_skill_is_valid_and_its_playbooks_are_short():
    subprocess.run([sys.executable, "-m", "skills_ref.cli", "validate", SKILLS / "arianna"], check=True)
    sizes = {path.stem: path.stat().st_size for path in (SKILLS / "arianna/playbooks").iterdir()}
    assert set(sizes) == {"orchestrator", "implementer", "fixer", "reviewer"} and max(sizes.values()) < 5500
