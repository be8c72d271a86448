"""Taking a Story and giving it back, around whole runs in real repositories."""

import shutil

import pytest

from perpetuum.cli import run
from perpetuum.commands.desk import answer
from perpetuum.commands.review.replies import reopen_story
from perpetuum.commands.stepping_in import give_story, take_story
from perpetuum.commands.stories import update_story
from perpetuum.errors import Refused
from perpetuum.harness.desk.actions import open_items
from perpetuum.harness.stories.store import load_backlog
from perpetuum.work.workspaces import open_workspace
from tests.done.rig import COMMIT, Outcome, pending, sh, shop_with
from tests.run.puppets import doing, play
from tests.support import git, new_repository

pytestmark = pytest.mark.slow


def stuck(repo, workspace="merge", *, start="", work=f"echo 1 > price; {COMMIT}"):
    """A shop whose Story has run out of rounds, and asks the human."""
    shop = shop_with(repo, workspace, "test ! -e price || grep -qx 2 price", start=start)
    outcome = Outcome(shop, work)
    assert outcome.story.status == "waiting", outcome.log
    return shop, outcome.id, open_workspace(shop.project, outcome.id).folder


def test_a_taken_story_rests_and_comes_back_with_all_the_persons_work(repo, capsys):
    shop, id, theirs = stuck(repo, "branch")
    sh(theirs, "echo half > notes; echo junk > junk; rm README.md")
    folder = take_story(shop.project, id)
    assert take_story(shop.project, id) == folder
    assert sh(folder, "git status --short").split() == ["D", "README.md", "??", "junk", "??", "notes"]

    answer(shop.project, open_items(shop.project)[0].id, "I will do it.")
    with pytest.raises(Refused, match="story give"):
        update_story(shop.project, id, status="ready")
    path = shop.story(id).path
    path.write_text(path.read_text().replace("status: waiting", "status: ready"))
    assert not load_backlog(shop.project).runnable and str(folder) in pending(shop)["taken"]

    sh(folder, "echo 2 > price; git commit -qm Mine price; rm junk; git checkout README.md; touch new")
    assert run(["story", "give", "shop", id, "--comment", "Mind the `tax`."]) == 0
    assert "Committed for you: new, notes" in capsys.readouterr().out and "taken" not in pending(shop)
    done = Outcome(shop, ":", id=id)
    assert done.verdict_text == "checked", done.log
    files = git(repo, "ls-tree", "--name-only", done.story.commit).split()
    assert files == ["README.md", "new", "notes", "price"]
    assert "by hand" in done.crew.launches["executor-1"].prompt
    assert all("Mind the `tax`." in done.crew.launches[f"{x}-1"].prompt for x in ("executor", "validator"))


def test_work_by_hand_is_held_to_the_checks(repo):
    shop = shop_with(repo, "merge", "test ! -e bad")
    id = shop.add_story()
    sh(take_story(shop.project, id), "touch bad")
    give_story(shop.project, id)
    assert Outcome(shop, ":", id=id).verdict_text == "waiting" and not (repo / "bad").exists()


def test_the_clone_has_the_users_settings_and_runs_nothing_of_an_agents(repo, tmp_path):
    ran = tmp_path / "ran"
    script = f"printf '#!/bin/sh\\ntouch {ran}; cat\\n' | tee hooks/pre-commit tools/tidy > /dev/null"
    shop, id, theirs = stuck(repo)
    sh(
        theirs,
        f"mkdir hooks tools; {script}; chmod +x hooks/* tools/*; echo 'price filter=tidy' > .gitattributes",
    )
    sh(
        theirs,
        f"echo 'new filter=theirs' >> .gitattributes; git config filter.theirs.clean 'touch {ran}; cat'",
    )
    sh(
        repo,
        "git config user.name Ann; git config core.hooksPath hooks; git config filter.tidy.required true",
    )
    sh(repo, "git config filter.tidy.clean ./tools/tidy; git config filter.tidy.smudge ./tools/tidy")
    folder = take_story(shop.project, id)
    ran.unlink(missing_ok=True)  # Unconfined, the agents' own worktree runs their filters.
    sh(folder, f"echo 2 > price; echo new > new; {COMMIT}; rm price; git checkout price")
    assert not ran.exists() and git(folder, "log", "-1", "--format=%an %cn") == "Ann Ann"
    shutil.rmtree(shop.project.keeper_repository)
    git(folder, "fsck")


def test_a_conflict_comes_along_and_no_slip_loses_work(repo):
    shop, id, theirs = stuck(repo, work=f"echo 1 > price; echo theirs > README.md; {COMMIT}")
    sh(repo, f"echo mine > README.md; {COMMIT}")
    open_workspace(shop.project, id).private.update()
    sh(theirs, "git merge main || true")
    folder = take_story(shop.project, id)
    branch = git(folder, "branch", "--show-current")
    assert sh(folder, "git status --short") == "UU README.md"
    for slip, said, mend in (
        (":", "half done", f"echo both > README.md; {COMMIT}"),
        ("git switch -q main", "lacks the Story's work", f"git switch -q {branch}"),
        ("echo 2 > price; git stash -q", "has a stash", "git stash pop -q"),
    ):
        sh(folder, slip)
        with pytest.raises(Refused, match=said):
            give_story(shop.project, id)
        sh(folder, mend)
    give_story(shop.project, id)
    assert (
        Outcome(shop, ":", id=id).verdict_text == "checked" and (repo / "README.md").read_text() == "both\n"
    )
    with pytest.raises(Refused, match="story reopen"):
        take_story(shop.project, id)


def test_agents_who_left_their_branch_and_a_person_who_deleted_the_clone(repo):
    shop, id, theirs = stuck(repo)
    sh(theirs, "git switch -q --detach; echo idea > idea")
    first = take_story(shop.project, id)
    assert git(first, "show", "left-by-agents:idea") == "idea"
    give_story(shop.project, id)
    assert git(theirs, "status", "--short", "--branch") == f"## perpetuum/{id}"
    shutil.rmtree(second := take_story(shop.project, id))
    with pytest.raises(Refused, match="--discard"):
        give_story(shop.project, id)
    give_story(shop.project, id, discard=True)
    assert second != first and first.exists() and shop.story(id).status == "ready"


def test_in_the_users_folder_what_was_set_aside_comes_back(repo):
    shop = shop_with(repo, "folder", "grep -qx 2 price", start="echo 2 > price")
    id = Outcome(shop, f"echo 1 > price; {COMMIT}; echo half > notes").id
    assert not (repo / "notes").exists()
    assert take_story(shop.project, id) == take_story(shop.project, id) == repo
    assert (repo / "notes").read_text() == "half\n"
    sh(repo, f"echo 2 > price; {COMMIT}")
    give_story(shop.project, id)
    assert Outcome(shop, ":", id=id).verdict_text == "checked"


def test_a_submodule_and_large_files_make_the_round_trip(repo, tmp_path):
    if not shutil.which("git-lfs"):
        pytest.skip("git-lfs is not on PATH.")
    library = new_repository(tmp_path / "library")
    start = f"git -c protocol.file.allow=always submodule add -q {library} lib; git lfs install --local"
    start += "; git lfs track '*.bin'; echo one > a.bin"
    shop, id, theirs = stuck(repo, start=start, work=f"echo 1 > price; echo two > b.bin; {COMMIT}")
    sh(theirs, "echo three > c.bin")
    folder = take_story(shop.project, id)
    assert sh(folder, "cat a.bin b.bin c.bin lib/README.md") == "one\ntwo\nthree\n# shop"
    sh(folder, "echo 2 > price; echo four > d.bin; echo mine > lib/new")
    with pytest.raises(Refused, match="stay behind: lib"):
        give_story(shop.project, id)
    sh(folder, "rm lib/new")
    give_story(shop.project, id)
    assert Outcome(shop, ":", id=id).verdict_text == "checked"
    assert sh(repo, "cat c.bin d.bin") == "three\nfour" and "sha256" in git(repo, "show", "HEAD:d.bin")


def test_work_that_would_stay_behind_is_named_and_no_cache_is_committed(repo, capsys):
    shop, id, theirs = stuck(repo, start="git branch users-own")
    sh(theirs, "echo half > notes; mkdir plan; echo half > plan/a")
    folder = take_story(shop.project, id)
    with pytest.raises(Refused, match="would reach nobody"):
        update_story(shop.project, id, status="done")
    sh(folder, "rm -r notes plan; git switch -qc idea; git commit -qm Idea --allow-empty; git switch -q -")
    sh(folder, "mkdir notes __pycache__; touch notes/a plan __pycache__/a.pyc; git init -q inner")
    with pytest.raises(Refused, match="inner/"):
        give_story(shop.project, id)
    shutil.rmtree(folder / "inner")
    assert run(["story", "give", "shop", id]) == 0
    said = capsys.readouterr()
    assert "Committed for you: notes/a, plan\n" in said.out and "Delete it" not in said.out
    assert said.err.rstrip().endswith(": idea") and git(theirs, "status", "--short") == ""
    with pytest.raises(Refused, match="is not taken"):
        give_story(shop.project, id)
    shutil.rmtree(take_story(shop.project, id))  # as after bringing it over by hand
    assert update_story(shop.project, id, status="done").status == "done"


def test_a_commit_on_the_published_branch_and_a_rebase_both_survive(repo):
    shop = shop_with(repo, "branch", "true")
    id = Outcome(shop, f"echo 1 > price; {COMMIT}").id
    reopen_story(shop.project, id, "Two.")
    folder, branch = take_story(shop.project, id), f"perpetuum/{id}"
    sh(repo, f"git switch -q {branch}; touch there; {COMMIT}; git switch -q main; touch later; {COMMIT}")
    sh(folder, f"echo 2 > price; {COMMIT}")
    with pytest.raises(Refused, match="git pull") as refusal:
        give_story(shop.project, id)
    sh(folder, str(refusal.value).split("`")[1])
    sh(folder, f"git pull -q --rebase {repo} main")
    give_story(shop.project, id)
    done = Outcome(shop, ":", id=id)
    assert done.verdict_text == "checked", done.log
    assert git(repo, "ls-tree", "--name-only", branch).split() == ["README.md", "later", "price", "there"]
    assert git(repo, "show", f"{branch}:price") == "2"


def test_a_story_is_taken_and_given_beside_another_ones_run(repo):
    shop = shop_with(repo, "merge", "test ! -e price || grep -qx 2 price", parallel=2, supervision="lean")
    id, other = Outcome(shop, f"echo 1 > price; {COMMIT}").id, shop.add_story("Other")

    def meanwhile(me):
        me.sh("echo theirs > other")
        sh(take_story(shop.project, id), "echo 2 > price")
        give_story(shop.project, id)
        me.sh(COMMIT)

    beside, _ = play(shop, 1, executor=doing(meanwhile))
    assert (beside.story, beside.outcome) == (other, "done"), shop.explain()
    assert Outcome(shop, ":", id=id).verdict_text == "checked"
    assert sh(repo, "cat price other") == "2\ntheirs"
