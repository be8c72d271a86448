"""Help from around a fresh checkout: other checkouts, parent folders and variables. And a keeper's death."""

import multiprocessing
import os
import subprocess
import sys
import tempfile

import pytest

from perpetuum.git.repository import Repository
from perpetuum.git.trials import trial
from perpetuum.harness.stories import lifecycle
from perpetuum.health.doctor.repository import repository_problems
from perpetuum.run import closing
from perpetuum.run.recovery import clear_dead_runs
from perpetuum.work import judging, merging
from tests.delivery.driver import DeliveryDriver, commit
from tests.done.rig import COMMIT, Outcome, green_in_a_clone, sh, shop_with
from tests.run.puppets import WORK
from tests.support import git

pytestmark = pytest.mark.slow
ONE = {1: "None"}


@pytest.fixture
def linked(repo, tmp_path):
    """The user's checkout, as a linked worktree of `repo`."""
    git(repo, "worktree", "add", "-q", "-b", "mine", tmp_path / "mine")
    return tmp_path / "mine"


@pytest.fixture
def shared(tmp_path):
    """A check with a Python from outside, and the file that `pip install -e` would write there."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    link = next(tmp_path.glob("env/lib/*/site-packages")) / "__editable__.app.pth"
    return f"{tmp_path}/env/bin/python -Bc 'import app'", link


@pytest.mark.parametrize("workspace", ["folder", "merge", "branch"])
def test_the_users_checkout_may_be_a_linked_worktree(repo, linked, workspace):
    main = git(repo, "rev-parse", "main")
    done = Outcome(shop_with(linked, workspace, "test -e S-*.txt"), WORK)
    assert done.verdict_text == "checked" and git(repo, "rev-parse", "main") == main
    assert git(repo, "rev-parse", done.story.branch) == done.story.commit


def test_an_editable_install_of_another_checkout_of_the_users_is_their_copy_too(repo, linked, shared):
    check, link = shared
    commit(repo, {"src/app.py": ""})
    link.write_text(f"{repo}/src\n")
    shop = shop_with(linked, "merge", check, start="git merge -q main")
    slip = Outcome(shop, f"echo 'import nothing_such' > src/app.py; {COMMIT}")
    assert slip.run.outcome == "blocked" and "installed as editable" in str(shop.open_items[0].ask)


def test_an_editable_install_of_another_tasks_worktree_merges_nothing(repo, shared):
    check, link = shared
    commit(repo, {"src/app.py": ""})
    driver = DeliveryDriver(repo).approved({1: "None", 2: "None"}, check=check)
    driver.built(1, {"src/app.py": "import nothing_such\n"})
    link.write_text(f"{driver.start(2)}/src\n")
    assert "installed as editable" in driver.refused("merge", 1)


def test_an_editable_install_of_the_storys_own_worktree_is_checked_in_place(repo, shared):
    check, link = shared
    work = f"mkdir src; touch src/app.py; echo $PWD/src > {link}; {COMMIT}"
    done = Outcome(shop_with(repo, "merge", check), work)
    assert done.verdict_text == "checked in place" and "installed as editable" in done.result.borrowed


@pytest.mark.parametrize("slip", ['echo "cat $PWD/data" > test.sh', "ln -sf $PWD/data test.sh"])
def test_work_that_names_its_own_worktree_is_rejected(repo, slip):
    shop = shop_with(repo, "merge", "sh test.sh", start="touch data test.sh", max_rounds=2)
    done = Outcome(shop, f"{slip}; {COMMIT}", f"rm test.sh; echo 'cat data' > test.sh; {COMMIT}")
    assert "relative path" in done.rejections and done.verdict_text == "checked"
    assert green_in_a_clone(repo, "main", ["sh test.sh"])


def test_a_delivery_in_a_linked_worktree_is_found_from_a_fresh_checkout(linked):
    driver = DeliveryDriver(linked).approved(ONE)
    driver.land(1)
    driver.accept(1, "final")
    with trial(Repository(linked), "mine") as checkout:
        driver("finish", cwd=checkout.path)


@pytest.mark.parametrize(
    ("name", "value", "check", "file"),
    [
        ("GIT_DIR", ".git", "! git grep -q die HEAD", "lib/app.pm"),
        ("GIT_WORK_TREE", "", 'cd "$(git rev-parse --show-toplevel)" && ! grep die lib/*', "lib/app.pm"),
        ("PERL5LIB", "lib", "perl -e 'require app'", "lib/app.pm"),
        ("PYTHONPATH", "lib", f"{sys.executable} -Bc 'import app'", "lib/app.py"),
        ("NODE_PATH", "lib", "node -e \"require('app')\"", "lib/app.js"),
    ],
)
def test_no_variable_leads_a_check_to_the_users_checkout(repo, monkeypatch, name, value, check, file):
    commit(repo, {file: "1;\n"})
    driver = DeliveryDriver(repo).approved(ONE, check=check)
    driver.built(1, {file: "die;\n"})
    monkeypatch.setenv(name, str(repo / value))
    assert "failed" in driver("merge", 1, status=1)


def test_a_package_file_above_the_temporary_folder_helps_no_check(repo, tmp_path, monkeypatch):
    (tmp_path / "above/tmp").mkdir(parents=True)
    (tmp_path / "above/package.json").write_text('{"scripts": {"test": "true"}}')
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "above/tmp"))
    assert Outcome(shop_with(repo, "merge", "npm test", prepare=[]), WORK).verdict_text == "waiting"


def test_a_link_above_a_projects_folder_lends_it_no_code_of_the_users(repo):
    start = "mkdir app cart node_modules; touch app/x cart/index.js; ln -s ../cart node_modules"
    sh(repo, f"echo node_modules > .gitignore; {start}; {COMMIT}")
    shop = shop_with(repo / "app", "merge", "node -e \"require('cart')\"")
    slip = Outcome(shop, f"ln -s {repo}/node_modules ..; echo 'throw 1' > ../cart/index.js; {COMMIT}")
    assert slip.verdict_text == "waiting" and "node_modules is a link" in str(shop.open_items[0].ask)


def test_a_changed_script_above_a_projects_folder_is_listed(repo):
    commit(repo, {"app/x": "", "run.sh": "true"})
    done = Outcome(shop_with(repo / "app", "merge", "sh ../run.sh"), f"echo : > ../run.sh; {COMMIT}")
    assert [file.name for file in done.result.touched] == ["run.sh"]


@pytest.mark.parametrize("tracked", [False, True])
def test_a_project_that_its_repository_ignores_gets_no_empty_worktree(repo, tracked):
    commit(repo, {".gitignore": "app\n"} | ({"app/x": ""} if tracked else {}))
    sh(repo, "mkdir -p app; touch app/x")
    shop = shop_with(repo / "app", "merge", "true")
    problems = repository_problems(shop.project, shop.project.team(), os.environ)
    assert any("git init" in each.problem for each in problems) is not tracked
    assert Outcome(shop, "cat x").run.outcome == ("done" if tracked else "blocked")


def test_hooks_that_the_users_global_settings_name_run_for_the_agents(repo):
    hook = "printf '#!/bin/sh\\ntouch stamp; git add stamp' > .hooks/pre-commit; chmod +x .hooks/*"
    start = f"echo .hooks > .gitignore; mkdir .hooks; {hook}"
    shop = shop_with(repo, "merge", "test -e stamp", start=start)
    sh(repo, "git config --global core.hooksPath .hooks")
    assert Outcome(shop, f"touch work; {COMMIT}").verdict_text == "checked"


@pytest.mark.parametrize("way", ["git merge main", "git rebase main"])
def test_markers_of_a_workers_own_merge_or_rebase_do_not_merge(repo, way):
    driver = DeliveryDriver(repo).approved(ONE)
    path = driver.built(1, {"README.md": "theirs\n"})
    commit(repo, {"README.md": "mine\n"})
    sh(path, f"{way} || :; {COMMIT}; git rebase --continue || :")
    assert "Conflict markers were committed in README.md" in driver("merge", 1, status=1)


def test_work_that_a_worker_stashed_is_named_and_the_users_stash_is_not(repo):
    driver = DeliveryDriver(repo).approved(ONE)
    sh(path := driver.built(1), "echo more >> 1.txt; git stash -q")
    sh(repo, "echo mine >> README.md; git stash -q")
    assert "stash@{1}" in driver.refused("merge", 1)
    sh(path, f"git stash pop -q 1; {COMMIT}")
    driver("merge", 1)


def test_an_example_of_a_conflict_merges(repo):
    driver = DeliveryDriver(repo).approved(ONE)
    driver.built(1, {"guide.md": "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> some-branch\n"})
    driver("merge", 1)


@pytest.mark.parametrize(
    ("step", "user_commits"),
    [
        ((merging, "land"), True),
        ((judging, "_result"), False),
        ((judging, "_result"), True),
        ((lifecycle, "add_result"), False),
        ((closing, "leave"), True),
    ],
)
def test_a_keeper_that_is_killed_within_a_verdict_loses_no_part_of_it(repo, step, user_commits):
    def killed_run():
        setattr(*step, lambda *_: os._exit(9))
        Outcome(shop, WORK, id=id)

    shop = shop_with(repo, "merge", "true")
    id = shop.add_story()
    keeper = multiprocessing.get_context("fork").Process(target=killed_run)
    keeper.start()
    keeper.join()
    assert keeper.exitcode == 9 and not clear_dead_runs(shop.project)
    if user_commits:
        sh(repo, f"touch mine; {COMMIT}")
    done = Outcome(shop, id=id)
    assert (done.verdict_text, done.result.files) == ("checked", 1) and not any(
        shop.project.worktrees.glob("*")
    )
    assert green_in_a_clone(repo, done.story.commit, [f"test -e {id}.txt"])
    assert "main" in git(repo, "branch", "--contains", done.story.commit)
