"""An unattended delivery in the private repository, under the real keeper, with puppets for agents."""

import shutil

import pytest

from perpetuum.commands.stories import cancel_story, update_story
from perpetuum.run.rules.commands import Report, Start
from perpetuum.work.handover import refresh_handover
from tests.delivery.site import GREEN, Site, changed_since, commit
from tests.done.belongings import as_left
from tests.done.rig import Outcome, sh, shop_with
from tests.run.puppets import WAIT, doing, play
from tests.shop import Shop
from tests.support import git
from tests.web.rig import serving, words

OURS = {".arianna/state.json", ".arianna/progress.md"}


class Nights:
    """A delivery that was handed to the timer. A night's work is a function of its Site."""

    def __init__(self, site, workspace="merge", check=GREEN, tasks=3, **team):
        self.shop = Shop(site.root, workspace=workspace, target="main", max_rounds=1, **team)
        site.approved(dict.fromkeys(range(1, tasks + 1), "None"), check=check)
        self.id = site("run").splitlines()[-1]

    def night(self, work, *, judged=False):
        def orchestrate(me):
            self.there = Site(me.folder)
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


def test_a_build_of_two_nights_takes_in_the_users_commits_and_edits_and_lands_once(site):
    (site.root / ".git/info/exclude").write_text(".env\n")
    (site.root / ".env").write_text("MODE=1\n")
    nights = Nights(site, copy=[".env"], prepare="test -e .env")
    before = as_left(site.root)

    def first(there):
        assert (there.start(2) / ".env").exists()
        there.land(1)
        there.add_task(4)

    nights.night(first)
    assert changed_since(before, site.root) == {".arianna/progress.md"} and "shows it live" in site.progress
    assert "1 of 4 tasks merged" in site("next") and "Job 4" in site("plan")
    for command in (("start", 3), ("merge", 2), ("finish",), ("init", "--check", "true")):
        assert str(nights.there.root) in site.refused(*command)
    assert site("run").splitlines()[-1] == nights.id
    with serving(nights.shop.home) as board:
        assert "Job 4" in words(board, "/projects/shop/delivery")

    commit(site.root, {"mine.txt": "mine\n"})
    edit(site.file("plan.md"), "Part 1", "The shop")
    site.file("spec.md").write_text(site.file("spec.md").read_text() + "And awk.\n")
    assert site.overview["approvals"]["spec"] == "void"
    for stage in ("spec", "plan"):
        site("approve", stage, "--answer", "yes")
    mine, before = site.file("plan.md").read_text(), as_left(site.root)

    def second(there):
        assert (there.root / "mine.txt").exists()
        finish(there, 2, 3, 4)

    story = nights.night(second, judged=True)

    assert (story.status, story.verdict) == ("done", "checked"), nights.shop.explain()
    landed = {f"{where}{task}.txt" for task in "1234" for where in ("", "index:")} | {"refs/heads/main"}
    changed = {name for name in changed_since(before, site.root) if "archive" not in name}
    assert changed == {*landed, *OURS, ".arianna/plan.md"}
    assert all(text in site.file("plan.md").read_text() for text in ("The shop", "Job 4"))
    assert site.file("archive/yours-1/plan.md").read_text() == mine
    assert site.overview["finished"] and site.overview["target"] == "main"
    assert not list(nights.shop.project.worktrees.iterdir())
    site("init", "--check", "true")
    assert site.file("archive/1/state.json").exists()


def test_nothing_lands_before_the_finish_or_when_red_as_merged(site):
    nights = Nights(site, tasks=1)
    assert nights.night(lambda there: there.land(1), judged=True).status == "waiting"
    assert "The delivery is not finished" in nights.run.verdicts[0].text
    update_story(nights.shop.project, nights.id, status="ready")

    def while_the_user_breaks_it(there):
        finish(there)
        commit(site.root, {"broken": ""})

    assert nights.night(while_the_user_breaks_it, judged=True).status == "waiting"
    assert "test ! -e broken" in nights.run.verdicts[0].text and not (site.root / "1.txt").exists()


def test_an_edit_that_clashes_is_named_and_holds_the_landing(site):
    nights = Nights(site, tasks=1)

    def both_edit(there):
        edit(there.file("plan.md"), "Part 1", "Theirs")
        edit(site.file("plan.md"), "Part 1", "Mine")
        finish(there, 1)

    assert nights.night(both_edit, judged=True).waiting_on == "control"
    site("next")
    assert "plan.md is not in the delivery" in site.stderr and not (site.root / "1.txt").exists()
    shutil.copy(nights.there.file("plan.md"), site.file("plan.md"))
    site("next")
    assert "not in the delivery" not in site.stderr


def test_a_cancelled_one_comes_back_with_its_work_and_can_be_taken_up_again(site):
    nights = Nights(site)
    nights.night(lambda there: (there.land(1), there.built(2)))
    cancel_story(nights.shop.project, nights.id)

    assert '"cancelled": true' in site.file("state.json").read_text()
    assert git(site.root, "show", f"{site.overview['target']}:1.txt") == "done"
    assert site.moves == ["start 2", "start 3"] and not (site.root / "1.txt").exists()
    assert (nights.there.root / ".perpetuum-worktrees/task-2/2.txt").exists()

    nights.id, before = site("run").splitlines()[-1], nights.there.root
    assert nights.last_night(2, 3).status == "done", nights.shop.explain()
    assert nights.there.root not in (site.root, before) and (site.root / "1.txt").exists()


def test_deleted_files_return_and_no_link_is_followed(site, tmp_path):
    nights, private = Nights(site), tmp_path / "private"
    private.write_text("A key.\n")

    def slips(there):
        there.land(1)
        refresh_handover(nights.shop.project)  # as the keeper does every second
        sh(there.root, "git clean -fdxq")
        refresh_handover(nights.shop.project)
        assert there.moves == ["start 2", "start 3"]
        sh(there.root, f"ln -sf '{private}' .arianna/standards.md; ln -sf '{private}' .arianna/implement.md")

    nights.night(slips)
    site.file("standards.md").write_text("Be brief.\n")
    cancel_story(nights.shop.project, nights.id)

    assert private.read_text() == "A key.\n" and site.file("standards.md").read_text() == "Be brief.\n"
    assert "A key." not in site.file("implement.md").read_text()
    site("init", "--check", "true")
    assert site.file("archive/1/state.json").exists()


def test_one_that_has_begun_in_the_users_folder_finishes_there(site):
    nights = Nights(site)
    site.built(1)
    site("run")
    assert "agents will go on there" in site.stderr
    nights.night(lambda there: there("merge", 1))
    assert nights.there.root == site.root and (site.root / "1.txt").exists()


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


def test_a_tasks_link_over_an_ignored_folder_is_named(site):
    sh(
        site.root,
        "echo data/ > .gitignore; git add -A; git commit -qm Ignore; mkdir data; echo mine > data/a",
    )
    sh(site.approved({1: "None"}).start(1), "ln -s ../../data data; git add -A; git commit -qm Work")
    refusal = site.refused("merge", 1)
    assert "commits the link data," in refusal and "move it away" not in refusal


@pytest.mark.sandbox
def test_by_hand_it_works_in_the_folder_of_a_project_with_the_defaults(repo):
    Shop(repo, workspace=None, permissions=None)
    site = Site(repo).approved({"1": "None"})
    site.built("1")
    before = git(repo, "rev-parse", "main")
    site("merge", "1")
    assert git(repo, "rev-parse", "main") != before and not git(repo, "status", "--porcelain")
