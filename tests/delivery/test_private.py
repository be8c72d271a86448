"""An unattended delivery in the private repository, under the real keeper, with puppets for agents."""

import shutil

import pytest

from perpetuum.commands.stories import cancel_story, update_story
from perpetuum.run.rules.commands import Report, Start
from perpetuum.work.handover import refresh_handover
from tests.delivery.driver import GREEN, DeliveryDriver, changed_since, commit
from tests.done.belongings import as_left
from tests.done.rig import Outcome, sh, shop_with
from tests.run.puppets import WAIT, doing, play
from tests.shop import Shop
from tests.support import git
from tests.web.rig import serving, words

OURS = {".arianna/state.json", ".arianna/progress.md"}


class Nights:
    """A delivery that was handed to the timer. A night's work is a function of its DeliveryDriver."""

    def __init__(self, driver, workspace="merge", check=GREEN, tasks=3, **team):
        self.shop = Shop(driver.root, workspace=workspace, target="main", max_rounds=1, **team)
        driver.approved(dict.fromkeys(range(1, tasks + 1), "None"), check=check)
        self.id = driver("run").splitlines()[-1]

    def night(self, work, *, judged=False):
        def orchestrate(me):
            self.there = DeliveryDriver(me.folder)
            work(self.there)

        def giving_up(me):
            yield Start("executor", "Build it.")
            yield WAIT
            yield Report("That is all for tonight.")

        parts = {} if judged else {"story_supervisor": giving_up}
        self.run, _ = play(self.shop, orchestrator=doing(orchestrate), **parts)
        return self.shop.story(self.id)

    def last_night(self, *tasks):
        return self.night(lambda there: finish(there, *tasks), judged=True)


def finish(there, *tasks):
    there.land(*tasks)
    there.accept("1", "final")
    there("finish")


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_a_build_of_two_nights_takes_in_the_users_commits_and_edits_and_lands_once(driver):
    (driver.root / ".git/info/exclude").write_text(".env\n")
    (driver.root / ".env").write_text("MODE=1\n")
    nights = Nights(driver, copy=[".env"], prepare="test -e .env")
    before = as_left(driver.root)

    def first(there):
        assert (there.start(2) / ".env").exists()
        there.land(1)
        there.add_task(4)

    nights.night(first)
    assert (
        changed_since(before, driver.root) == {".arianna/progress.md"} and "shows it live" in driver.progress
    )
    assert "1 of 4 tasks merged" in driver("next") and "Job 4" in driver("plan")
    for command in (("start", 3), ("merge", 2), ("finish",), ("init", "--check", "true")):
        assert str(nights.there.root) in driver.refused(*command)
    assert driver("run").splitlines()[-1] == nights.id
    with serving(nights.shop.home) as board:
        assert "Job 4" in words(board, "/projects/shop/delivery")

    commit(driver.root, {"mine.txt": "mine\n"})
    edit(driver.file("plan.md"), "Part 1", "The shop")
    driver.file("spec.md").write_text(driver.file("spec.md").read_text() + "And awk.\n")
    assert driver.overview["approvals"]["spec"] == "void"
    for stage in ("spec", "plan"):
        driver("approve", stage, "--answer", "yes")
    mine, before = driver.file("plan.md").read_text(), as_left(driver.root)

    def second(there):
        assert (there.root / "mine.txt").exists()
        finish(there, 2, 3, 4)

    story = nights.night(second, judged=True)

    assert (story.status, story.verdict) == ("done", "checked"), nights.shop.explain()
    landed = {f"{where}{task}.txt" for task in "1234" for where in ("", "index:")} | {"refs/heads/main"}
    changed = {name for name in changed_since(before, driver.root) if "archive" not in name}
    assert changed == {*landed, *OURS, ".arianna/plan.md"}
    assert all(text in driver.file("plan.md").read_text() for text in ("The shop", "Job 4"))
    assert driver.file("archive/yours-1/plan.md").read_text() == mine
    assert driver.overview["finished"] and driver.overview["target"] == "main"
    assert not list(nights.shop.project.worktrees.iterdir())
    driver("init", "--check", "true")
    assert driver.file("archive/1/state.json").exists()


def test_nothing_lands_before_the_finish_or_when_red_as_merged(driver):
    nights = Nights(driver, tasks=1)
    assert nights.night(lambda there: there.land(1), judged=True).status == "waiting"
    assert "The delivery is not finished" in nights.run.verdicts[0].text
    update_story(nights.shop.project, nights.id, status="ready")

    def while_the_user_breaks_it(there):
        finish(there)
        commit(driver.root, {"broken": ""})

    assert nights.night(while_the_user_breaks_it, judged=True).status == "waiting"
    assert "test ! -e broken" in nights.run.verdicts[0].text and not (driver.root / "1.txt").exists()


def test_an_edit_that_clashes_is_named_and_holds_the_landing(driver):
    nights = Nights(driver, tasks=1)

    def both_edit(there):
        edit(there.file("plan.md"), "Part 1", "Theirs")
        edit(driver.file("plan.md"), "Part 1", "Mine")
        finish(there, 1)

    assert nights.night(both_edit, judged=True).waiting_on == "control"
    driver("next")
    assert "plan.md is not in the delivery" in driver.stderr and not (driver.root / "1.txt").exists()
    shutil.copy(nights.there.file("plan.md"), driver.file("plan.md"))
    driver("next")
    assert "not in the delivery" not in driver.stderr


def test_a_cancelled_one_comes_back_with_its_work_and_can_be_taken_up_again(driver):
    nights = Nights(driver)
    nights.night(lambda there: (there.land(1), there.built(2)))
    cancel_story(nights.shop.project, nights.id)

    assert '"cancelled": true' in driver.file("state.json").read_text()
    assert git(driver.root, "show", f"{driver.overview['target']}:1.txt") == "done"
    assert driver.moves == ["start 2", "start 3"] and not (driver.root / "1.txt").exists()
    assert (nights.there.root / ".perpetuum-worktrees/task-2/2.txt").exists()

    nights.id, before = driver("run").splitlines()[-1], nights.there.root
    assert nights.last_night(2, 3).status == "done", nights.shop.explain()
    assert nights.there.root not in (driver.root, before) and (driver.root / "1.txt").exists()


def test_deleted_files_return_and_no_link_is_followed(driver, tmp_path):
    nights, private = Nights(driver), tmp_path / "private"
    private.write_text("A key.\n")

    def slips(there):
        there.land(1)
        refresh_handover(nights.shop.project)  # as the keeper does every second
        sh(there.root, "git clean -fdxq")
        refresh_handover(nights.shop.project)
        assert there.moves == ["start 2", "start 3"]
        sh(there.root, f"ln -sf '{private}' .arianna/standards.md; ln -sf '{private}' .arianna/implement.md")

    nights.night(slips)
    driver.file("standards.md").write_text("Be brief.\n")
    cancel_story(nights.shop.project, nights.id)

    assert private.read_text() == "A key.\n" and driver.file("standards.md").read_text() == "Be brief.\n"
    assert "A key." not in driver.file("implement.md").read_text()
    driver("init", "--check", "true")
    assert driver.file("archive/1/state.json").exists()


def test_one_that_has_begun_in_the_users_folder_finishes_there(driver):
    nights = Nights(driver)
    driver.built(1)
    driver("run")
    assert "agents will go on there" in driver.stderr
    nights.night(lambda there: there("merge", 1))
    assert nights.there.root == driver.root and (driver.root / "1.txt").exists()


@pytest.mark.parametrize("slip", ["ln -s /usr/lib data", "echo text > data"])
def test_a_link_or_file_over_an_ignored_folder_is_the_agents_to_mend(repo, slip):
    shop = shop_with(
        repo, "merge", start="echo data/ > .gitignore; mkdir data; echo mine > data/a", max_rounds=2
    )
    work = f"{slip}; touch work; git add -A; git commit -qm Work"
    outcome = Outcome(shop, work, "git rm -q data; git commit -qm Mend")
    assert f"commits the {'link' if 'ln' in slip else 'file'} data," in outcome.rejections
    assert outcome.story.status == "done" and not shop.open_items
    assert (repo / "data/a").read_text() == "mine\n"


def test_a_tasks_link_over_an_ignored_folder_is_named(driver):
    sh(
        driver.root,
        "echo data/ > .gitignore; git add -A; git commit -qm Ignore; mkdir data; echo mine > data/a",
    )
    sh(driver.approved({1: "None"}).start(1), "ln -s ../../data data; git add -A; git commit -qm Work")
    refusal = driver.refused("merge", 1)
    assert "commits the link data," in refusal and "move it away" not in refusal


@pytest.mark.sandbox
def test_by_hand_it_works_in_the_folder_of_a_project_with_the_defaults(repo):
    Shop(repo, workspace=None, permissions=None)
    driver = DeliveryDriver(repo).approved({"1": "None"})
    driver.built("1")
    before = git(repo, "rev-parse", "main")
    driver("merge", "1")
    assert git(repo, "rev-parse", "main") != before and not git(repo, "status", "--porcelain")
