"""Projects that must still finish, and rarer ways to a false "done"."""

import os
import subprocess
import sys

import pytest

from perpetuum.git.repository import Repository
from perpetuum.git.trials import trial
from perpetuum.health.doctor.repository import repository_advice
from perpetuum.work.checks.borrowing import find_outside_use
from perpetuum.work.checks.runner import CheckRunner
from tests.delivery.driver import DeliveryDriver
from tests.done.rig import COMMIT, Outcome, sh, shop_with
from tests.run.puppets import WORK
from tests.support import git

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("workspace", ["folder", "merge"])
def test_output_of_a_check_that_an_agent_ran_is_no_forgotten_work(repo, workspace):
    shop = shop_with(repo, workspace, check := "date > coverage.xml")
    assert Outcome(shop, f"{WORK}; {check}").verdict_text == "checked"
    assert not any(shop.project.worktrees.glob("*"))


def test_nor_is_it_where_the_checks_run_in_place(repo):
    check = "test -e deps && date > coverage.xml"
    shop = shop_with(repo, "folder", check, start="echo deps > .gitignore; touch deps")
    assert Outcome(shop, f"{WORK}; {check}").verdict_text == "checked in place"


def test_nor_is_what_prepare_leaves_unignored_or_the_state_of_cc_use(repo):
    done = Outcome(
        shop_with(repo, "branch", prepare=["touch lock"]), f"{WORK}; mkdir .cc-use; touch .cc-use/state"
    )
    assert done.verdict_text == "judged, no checks"


@pytest.mark.parametrize("way", ["--ff-only", "--no-ff --no-edit"])
def test_a_story_that_only_merges_is_checked_afresh(repo, way):
    sh(repo, f"git switch -qc idea; touch idea; {COMMIT}; git switch -q main")
    done = Outcome(shop_with(repo, "folder", "true"), f"git merge -q {way} idea")
    assert (done.verdict_text, done.result.files) == ("checked", 1)


def test_a_commit_on_the_users_branch_does_not_escape_the_checks(repo):
    shop = shop_with(repo, "branch", "test ! -e bug", max_rounds=2)
    slip = Outcome(shop, f"cd {repo}; touch bug; {COMMIT}", "git merge -q main")
    assert slip.verdict_text == "waiting" and "which is the user's" in slip.rejections


def test_a_commit_after_a_delivery_has_finished_must_pass_its_checks(repo):
    driver = DeliveryDriver(repo).approved({1: "None"}, check="test ! -e bug")
    driver.land(1)
    driver.accept(1, "final")
    driver("finish")
    for change, status in (("touch fine", 0), ("touch bug", 1)):
        sh(repo, f"{change}; {COMMIT}")
        with trial(Repository(repo), "main") as checkout:
            driver("finish", cwd=checkout.path, status=status)


@pytest.mark.parametrize(
    ("check", "is_code"),
    [
        ("sh {link}/test.sh", True),
        ("cd {repo}/../shop && make", True),
        ("DATA={repo}/data sh test.sh", False),
        ("sh {repo}/../other/test.sh {repo}-old http://host{repo}x", None),
    ],
)
def test_the_users_checkout_is_known_by_identity(repo, tmp_path, check, is_code):
    sh(repo, f"mkdir data; touch test.sh data/.gitkeep; {COMMIT}")
    (link := tmp_path / "link").symlink_to(repo)
    use = find_outside_use(
        CheckRunner(os.environ), [check.format(repo=repo, link=link)], tmp_path / "trial", Repository(repo)
    )
    assert (use and use.is_code) is is_code


def test_a_copied_virtual_environment_is_never_fresh_and_doctor_says_why(repo):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo / ".venv"], check=True)
    start = (
        f"echo .venv > .gitignore; echo '#!{repo}/.venv/bin/python' > .venv/bin/tool; chmod +x .venv/bin/tool"
    )
    shop = shop_with(repo, "merge", ".venv/bin/tool", start=start, copy=[".venv"], prepare=[])
    assert Outcome(shop, WORK).verdict_text == "checked in place"
    advice = repository_advice(shop.project, shop.project.team(), os.environ)
    assert any("a virtual environment" in each.problem for each in advice)


@pytest.mark.parametrize(
    ("kinds", "workspace"), [("sparse lfs", "folder"), ("sparse lfs", "merge"), ("shallow", "folder")]
)
def test_sparse_shallow_and_lfs_repositories_work(repo, tmp_path, kinds, workspace):
    if "lfs" in kinds:
        sh(repo, "git lfs install --local; git lfs track '*.bin'")
    sh(repo, f"mkdir near far; echo plain > near/data.bin; touch far/away; {COMMIT}")
    if "sparse" in kinds:
        git(repo, "sparse-checkout", "set", "near")
    if "shallow" in kinds:
        sh(tmp_path, f"git clone -q --depth 1 file://{repo} clone; cd clone; git config user.name A")
        git(repo := tmp_path / "clone", "config", "user.email", "a@example.invalid")
    sh(repo, "echo mine >> README.md")
    shop = shop_with(repo, workspace, "grep plain near/data.bin")
    done = Outcome(shop, f"echo more >> near/data.bin; git commit -qm More near/data.bin; {WORK}")
    assert done.verdict_text == "checked" and (repo / "near/data.bin").read_text() == "plain\nmore\n"
    assert git(repo, "status", "--porcelain") == "M README.md" and git(repo, "ls-tree", "HEAD", "far")
