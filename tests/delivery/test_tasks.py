import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from perpetuum.delivery.delivery import Delivery
from perpetuum.errors import Refused
from tests.delivery.driver import DECISION, DeliveryDriver, commit, plan_text
from tests.support import git

pytestmark = pytest.mark.slow

TWO = {1: "None", 2: "None"}


def test_start_refuses_a_sixth_unmet_dependencies_and_an_unreviewed_milestone(driver):
    driver.approved(dict.fromkeys(range(1, 7), "None") | {7: 1}, {8: "None"})
    assert driver.moves == [f"start {task}" for task in range(1, 6)]
    paths = [driver.start(task) for task in range(1, 6)]
    assert "At most 5" in driver.refused("start", 6)
    assert "waits for task 1" in driver.refused("start", 7)
    assert "review of milestone 1" in driver.refused("start", 8)
    assert driver.start("Task 1") == paths[0]
    driver.land(1)
    assert (driver.start(7) / "1.txt").exists()
    assert "merged already" in driver.refused("start", 1)


def test_starts_at_the_same_moment_never_make_a_sixth(driver, cli):
    driver.approved(dict.fromkeys(range(1, 8), "None"))
    with ThreadPoolExecutor(7) as pool:
        results = pool.map(
            lambda task: cli("deliver", "start", task, cwd=driver.root, status=None), range(1, 8)
        )
    assert sorted(result.returncode for result in results) == [0] * 5 + [2] * 2


def test_two_branches_that_pass_alone_and_fail_together_never_both_land(driver, cli):
    commit(driver.root, {"lib.sh": "greet() { :; }\n", "use-a.sh": "greet\n"})
    driver.approved(TWO, check="set -e; . ./lib.sh; for use in use-*.sh; do . ./$use; done")
    driver.built(1, {"lib.sh": "welcome() { :; }\n", "use-a.sh": "welcome\n"})
    driver.built(2, {"use-b.sh": "greet\n"})
    driver("verify", 1), driver("verify", 2)
    with ThreadPoolExecutor(2) as pool:
        results = list(
            pool.map(lambda task: cli("deliver", "merge", task, cwd=driver.root, status=None), (1, 2))
        )
    assert sorted(result.returncode for result in results) == [0, 1]
    assert ("welcome" in (driver.root / "lib.sh").read_text()) != (driver.root / "use-b.sh").exists()
    loser = 1 if results[0].returncode else 2
    assert "greet: not found" in driver("verify", loser, status=1).replace("command ", "")


def test_an_ignored_file_cannot_make_a_merge_pass(driver):
    commit(driver.root, {".gitignore": "local.cfg\n"})
    path = driver.approved(TWO, check="test ! -e 1.txt || test -e local.cfg").built(1)
    (path / "local.cfg").touch()
    driver("verify", 1)
    assert "fresh checkout" in driver("merge", 1, status=1)
    assert not (driver.root / "1.txt").exists()


def test_a_conflict_stays_in_the_worktree_until_it_is_really_resolved(driver):
    driver.approved(TWO).built(1, {"README.md": "one\n"})
    path = driver.built(2, {"README.md": "two\n"})
    driver("merge", 1)
    for _ in range(2):
        assert "conflicts with main in README.md" in driver("merge", 2, status=1)
    assert "conflicts with main" in driver("verify", 2, status=1)
    assert "conflicts with main" in driver.progress
    assert (driver.root / "README.md").read_text() == "one\n"
    git(path, "commit", "-qam", "Unresolved")
    assert "Conflict markers were committed" in driver("merge", 2, status=1)
    commit(path, {"README.md": "one two\n"})
    driver("merge", 2)
    assert (driver.root / "README.md").read_text() == "one two\n" and not path.exists()


def test_a_task_with_no_commits_is_not_done_until_somebody_says_why(driver):
    path = driver.approved(TWO).start(1)
    driver.land(2)
    git(path, "merge", "-q", "main")
    assert "no commits" in driver.refused("merge", 1)
    git(path, "commit", "-q", "--allow-empty", "-m", "Nothing had to change")
    driver("merge", 1)


def test_a_forgotten_file_refuses_the_merge_and_the_checks_own_output_does_not(driver):
    path = driver.approved(TWO, check="touch report.xml").built(1)
    (path / "forgotten.py").touch()
    driver("verify", 1)
    assert "untracked files: forgotten.py." in driver.refused("merge", 1)
    commit(path, {"forgotten.py": ""})
    driver("merge", 1)


def test_prepare_runs_once_per_worktree_and_again_after_it_failed(driver, tmp_path):
    gate = tmp_path / "registry-is-up"
    gate.touch()
    driver.approved(TWO, check="test -e ready", options=("--prepare", f"test -e {gate} && echo x >> ready"))
    gate.unlink()
    assert "not prepared" in driver("start", 1, status=1)
    assert driver.moves[0] == "start 1"
    gate.touch()
    driver.start(1)
    assert (driver.built(1) / "ready").read_text() == "x\n"
    driver("merge", 1)


def test_the_first_task_can_supply_what_prepare_needs(driver):
    driver.approved(TWO, options=("--prepare", "cat 1.txt")).land(1)
    assert "Task 1 made it green" in driver.progress


def test_a_deleted_worktree_comes_back_from_its_branch(driver):
    shutil.rmtree(driver.approved(TWO).built(1).parent)
    assert "deliver start 1" in driver.refused("merge", 1)
    assert (driver.start(1) / "1.txt").exists()
    driver("merge", 1)


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_a_moved_or_copied_project_goes_on_with_its_own_worktrees(driver, tmp_path, carry):
    driver.approved(TWO).built(1), driver.start(2)
    before = git(driver.root, "for-each-ref") + git(driver.root, "worktree", "list")
    carry(driver.root, (there := DeliveryDriver(tmp_path / "elsewhere")).root)
    there("merge", 1)
    there.land(2)
    assert (there.root / "1.txt").exists() and (there.root / "2.txt").exists()
    assert len(git(there.root, "worktree", "list").splitlines()) == 1
    if carry is shutil.copytree:
        assert git(driver.root, "for-each-ref") + git(driver.root, "worktree", "list") == before


def test_a_source_folder_is_no_cache_even_with_a_virtual_environment_in_it(driver):
    path = driver.approved(TWO).built(1, {"app/main.py": ""})
    for name in ("app/pyvenv.cfg", "app/new.py", "app/__pycache__/main.pyc"):
        (path / name).parent.mkdir(exist_ok=True)
        (path / name).touch()
    assert "untracked files: app/new.py, app/pyvenv.cfg." in driver.refused("merge", 1)


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_was_told_not_to_see_refuses_the_merge_and_survives(driver, flag):
    path = driver.approved(TWO).built(1)
    git(path, "update-index", flag, "README.md")
    (path / "README.md").write_text("precious")
    assert "hidden from git: README.md" in driver.refused("merge", 1)
    assert (path / "README.md").read_text() == "precious"


def test_commands_work_from_a_subfolder_and_from_any_worktree(driver, tmp_path):
    commit(driver.root, {"src/a": ""})
    git(driver.root, "worktree", "add", "-q", tmp_path / "mine")
    path = driver.approved(TWO).built(1)
    places = (driver.root / "src", driver.file(""), path / "src", tmp_path / "mine")
    assert {driver("next", cwd=place) for place in places} == {driver("next")}
    assert Delivery.at(path).assignment("1")[0] == path
    with pytest.raises(Refused, match="not started"):
        Delivery.at(path).assignment("2")
    assert "merged into main" in driver("merge", 1, cwd=path / "src")


def test_worktrees_are_inside_the_project_and_hidden_from_git_and_pytest(driver):
    commit(driver.root, {"test_shop.py": "def test_it(): pass\n"})
    path = driver.approved(TWO).start(1)
    assert path.is_relative_to(driver.root) and ".git" not in path.parts
    assert git(driver.root, "status", "--short") == ""
    collect = [sys.executable, "-B", "-m", "pytest", "--collect-only", "-q", "-p", "no:cacheprovider"]
    assert (
        "1 test collected" in subprocess.run(collect, cwd=driver.root, capture_output=True, text=True).stdout
    )


def test_every_kind_of_unsaved_work_survives_every_command(driver):
    commit(driver.root, {".gitignore": "*.env\n", "staged.txt": "old", "dirty.txt": "old"})
    precious = {}

    def leave(folder, *names):
        for name in names:
            precious[folder / name] = f"precious {len(precious)}"
            (folder / name).write_text(precious[folder / name])

    leave(driver.root, "staged.txt", "dirty.txt", "untracked.txt", "my.env")
    git(driver.root, "add", "staged.txt")
    status = git(driver.root, "status", "--short")
    driver.approved(dict.fromkeys(range(1, 5), "None"))
    leave(driver.built(1), "my.env")
    leave(driver.built(2), "dirty.txt")
    leave(driver.built(3), "untracked.txt")
    unmerged = driver.built(4, {"broken": ""})
    for command in ("start", "verify", "merge", "merge"):
        for task in range(1, 5):
            driver(command, task, status=None)
    driver.file("plan.md").write_text(plan_text({1: "None"}))
    driver("decide", *DECISION, "--check", "true")
    driver.accept(1, "final")
    assert "not merged: task 2, 3, 4" in driver("finish")
    driver("init", "--check", "true")
    assert {path: path.read_text() for path in precious} == precious
    assert git(driver.root, "status", "--short") == status
    assert (unmerged / "broken").exists() and git(driver.root, "ls-tree", "perpetuum/task-4", "broken")


def test_a_renumbered_plan_does_not_pass_one_task_off_as_another_in_silence(driver):
    driver.approved(TWO).land(1)
    driver.file("plan.md").write_text(plan_text(TWO).replace("Job 1", "Something new"))
    assert "was started as “Job 1”" in driver("next")


def test_a_task_that_adds_a_file_whose_name_is_not_utf_8_is_recorded_as_merged(driver):
    name = b"caf\xe9.txt".decode(errors="surrogateescape")
    driver.approved({1: "None"}).built(1, {name: "done\n"})
    assert "Task 1 is merged" in driver("merge", 1)
    assert Delivery.at(driver.root).state().merges[0].files == (name,)
    assert driver.moves == ["review 1"]
