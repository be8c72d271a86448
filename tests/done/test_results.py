"""What a done Story records, and where its checks ran."""

import pytest

from perpetuum.commands.desk import answer, tell
from perpetuum.commands.stories import update_story
from perpetuum.harness.desk.actions import absorb, unabsorbed
from perpetuum.run import red_base
from perpetuum.run.rules.commands import Accept, Report, Screen, Start
from tests.done.rig import COMMIT, Outcome, each_afresh, green_in_a_clone, pending, sh, shop_with
from tests.run.puppets import WAIT, WORK
from tests.run.puppets import story_supervisor as usual
from tests.shop import Shop
from tests.support import git, wait_for

pytestmark = pytest.mark.slow
EVERYWHERE = pytest.mark.parametrize("workspace", ["folder", "merge", "branch"])


@EVERYWHERE
def test_done_names_the_commit_that_passed_and_its_branch(repo, workspace):
    shop, base = shop_with(repo, workspace, "pwd; ls S-*.txt"), git(repo, "rev-parse", "HEAD")
    done = Outcome(shop, WORK)
    story, branch = done.story, f"perpetuum/{done.id}" if workspace == "branch" else "main"
    assert (story.verdict, story.checked_in, story.base, story.branch) == ("checked", "fresh", base, branch)
    assert story.commit == git(repo, "rev-parse", branch) and green_in_a_clone(repo, story.commit, ["ls S-*"])
    assert f"perpetuum-trial-shop-{done.id}" in done.result.checks[0].output
    assert f"{story.commit[:10]} on {branch}: 1 file, +1 -0" in shop.project.history_path.read_text()
    assert done.result.account == "Built." and git(repo, "worktree", "list").count("\n") == 0
    place = done.crew.launches["executor-1"].folder
    assert place == (repo if workspace == "folder" else shop.home.path / "worktrees/shop" / done.id)
    assert not git(repo, "for-each-ref", "refs/perpetuum")


@EVERYWHERE
def test_a_story_that_changed_nothing_says_so(repo, workspace):
    done = Outcome(shop_with(repo, workspace, "true"))
    assert done.verdict_text == ("checked in place" if workspace == "folder" else "checked")
    assert done.story.base == done.story.commit and "It changed nothing" in done.story.body


def test_a_folder_story_that_commits_nothing_keeps_working_in_place(repo):
    shop = shop_with(repo, "folder", "test -f new")
    done = Outcome(shop, "touch new")
    assert done.verdict_text == "checked in place" and "left these uncommitted: new" in done.story.body
    assert (repo / "new").exists() and "workspace: merge" in pending(shop)["in_place"]


def test_outside_git_the_checks_run_in_place(tmp_path):
    (folder := tmp_path / "plain").mkdir()
    done = Outcome(shop := Shop(folder, checks=["test -f new"]), "touch new")
    assert (done.verdict_text, done.story.commit) == ("checked in place", None)
    assert "git init" in pending(shop)["in_place"] and "changed nothing" not in done.story.body


def test_a_repository_without_a_commit_gets_its_first(tmp_path):
    sh(
        tmp_path,
        "git init -qb main new; cd new; git config user.name A; git config user.email a@b; touch mine",
    )
    done = Outcome(Shop(tmp_path / "new", checks=["ls S-*"]), WORK)
    assert (done.verdict_text, done.story.base, done.result.files) == ("checked", None, 1)


def test_checks_that_need_what_is_installed_run_in_place_until_prepare_is_set(repo):
    shop = shop_with(repo, "folder", "deps/test", start="echo deps > .gitignore")
    install = "mkdir deps; echo 'test ! -e bug' > deps/test; chmod +x deps/test"
    sh(repo, install)
    assert Outcome(shop, WORK).verdict_text == Outcome(shop, WORK).verdict_text == "checked in place"
    assert "add `prepare`" in pending(shop)["in_place"]
    broken = Outcome(shop, f"touch bug; {COMMIT}")
    assert broken.verdict_text == "waiting" and "red on the base" not in broken.rejections
    shop.set_team(checks=["deps/test"], prepare=[install])
    assert "in_place" not in pending(shop)
    assert Outcome(shop, "git rm -q bug; git commit -qm Mend").verdict_text == "checked"


def test_with_prepare_there_is_no_falling_back(repo):
    shop = shop_with(repo, "folder", "test -f .env", start="echo .env > .gitignore; touch .env", prepare=[])
    assert Outcome(shop, WORK).verdict_text == "waiting"


def test_prepare_and_copy_ready_the_worktree_and_the_trial_and_keep_no_worktree(repo):
    start = "printf '.env\\nbuilt/\\n' > .gitignore; echo KEY=1 > .env"
    check, prepare = "grep KEY .env && test -f built/lib", "test -f .env && mkdir built && touch built/lib"
    shop = shop_with(repo, "merge", check, start=start, prepare=[prepare], copy=[".env"])
    done = Outcome(shop, f"{check} && {WORK}")
    assert done.verdict_text == "checked" and not any(shop.project.worktrees.iterdir())


def test_the_human_is_heard_while_prepare_runs(repo, tmp_path):
    def supervisor(me):
        yield Start("story-supervisor", "Go.", id)
        wait_for((tmp_path / "begun").exists)
        tell(shop.project, "Mind the tax.")
        assert "Mind the tax." in (yield WAIT)
        absorb(shop.project, unabsorbed(shop.project)[0].id, "Noted.")
        (tmp_path / "heard").touch()
        yield WAIT
        yield Report("That is all.")

    # It ends with a failure after two minutes, or else once the Project Supervisor has heard.
    slow = (
        f"cd {tmp_path}; touch begun; for _ in $(seq 1200); do test -e heard && exit; sleep .1; done; false"
    )
    shop = shop_with(repo, "merge", prepare=[slow])
    id = shop.add_story()
    done = Outcome(shop, id=id, parts={"project_supervisor": supervisor})
    assert done.story.status == "done" and (tmp_path / "heard").exists() and "warning" not in done.log


def test_a_prepare_that_fails_is_shown_to_the_agents_who_may_mend_it(repo):
    done = Outcome(shop_with(repo, "merge", "true", prepare=["cat lock"]), f"touch lock; {COMMIT}")
    assert done.verdict_text == "checked" and "`cat lock` failed" in done.crew.launches["executor-1"].prompt


@pytest.mark.parametrize("workspace", ["folder", "merge"])
def test_a_check_that_passes_on_a_rerun_is_flaky_with_both_outputs(repo, tmp_path, workspace):
    check = f"if test -e {tmp_path}/again; then echo calm; else touch {tmp_path}/again; echo storm; false; fi"
    done = Outcome(shop_with(repo, workspace, check), WORK)
    assert done.verdict_text == "checked" and "Flaky" in done.story.body and "Flaky" in done.log
    assert ([each.output for each in done.result.flaky], done.result.checks[0].output) == (["storm"], "calm")


def test_what_a_red_run_leaves_behind_does_not_help_the_rerun(repo):
    shop = shop_with(repo, "merge", "test ! -e bug || test -e cache || { touch cache; false; }")
    assert Outcome(shop, f"touch bug; {COMMIT}").verdict_text == "waiting"


def test_the_validator_is_given_the_range_and_the_touched_tests_each_time(repo):
    start = "mkdir tests; echo 'exit 0' > ci.sh; touch tests/a.py tests/b.py app.py Makefile"
    shop, base = (
        shop_with(repo, "merge", "sh ci.sh; test -e fixed", start=start, max_rounds=2),
        git(repo, "rev-parse", "HEAD"),
    )
    first = f"echo x | tee -a app.py tests/a.py ci.sh; touch tests/new.py; {COMMIT}"
    done = Outcome(shop, first, f"rm tests/b.py; touch fixed; {COMMIT}")
    prompt = done.crew.launches["validator-1"].prompt
    assert f"git diff {base[:12]}.." in prompt and "changed: ci.sh\nchanged: tests/a.py\n```" in prompt
    assert "deleted: tests/b.py" in next(text for name, text in done.crew.messages if name == "validator-1")
    assert [file.name for file in done.result.touched] == ["ci.sh", "tests/a.py", "tests/b.py"]


def test_the_users_commits_during_a_folder_story_are_not_its_own(repo):
    def work(me):
        me.sh(f"touch a; {COMMIT}")
        sh(repo, f"seq 50 > theirs; {COMMIT}")
        me.sh(f"touch b; {COMMIT}")

    result = Outcome(shop_with(repo, "folder", "true"), work).result
    assert (len(result.commits), len(result.spans), result.files, result.insertions) == (2, 2, 2, 0)


def test_a_validator_can_say_that_an_uncommitted_file_is_the_users(repo):
    def validator(me):
        yield Accept(me.story, "It works.")
        yield WAIT
        yield Accept(me.story, "It works.", ("notes.txt",))

    def work(me):
        me.sh(WORK)
        sh(repo, "echo mine > notes.txt")

    done = Outcome(shop_with(repo, "folder", "true", max_rounds=2), work, parts={"validator": validator})
    assert (
        "--users-file" in done.rejections and done.verdict_text == "checked" and (repo / "notes.txt").exists()
    )


def test_what_is_written_while_no_executor_works_is_the_users(repo):
    def validator(me):
        sh(repo, "sleep 0.05; echo mine > notes.txt")
        yield Accept(me.story, "It works.")

    def supervisor(me):
        steps = usual(me)
        yield steps.send(None)
        yield steps.send(None)
        yield Screen("executor")  # so that the keeper has seen the Executor's turn end
        yield steps.send(None)
        yield WAIT
        yield Start("explorer", "Look around.")
        yield WAIT
        yield Report("Settled.")

    parts = {"validator": validator, "story_supervisor": supervisor}
    assert Outcome(shop_with(repo, "folder", "true"), WORK, parts=parts).verdict_text == "checked"


@pytest.mark.parametrize("workspace", ["folder", "merge"])
def test_a_check_that_is_red_on_the_base_holds_the_project_after_two_rounds(repo, tmp_path, workspace):
    shop = shop_with(repo, workspace, "cat missing", max_rounds=5)
    first = Outcome(shop, WORK)
    assert first.rejections.count("is red on the base too") == 2 and first.verdict_text == "waiting"
    [question] = shop.open_items
    shop.add_story()
    assert question.id in shop.tick() and len(shop.runs) == 1
    for way_out in each_afresh(
        tmp_path,
        lambda: sh(repo, f"touch missing; {COMMIT}"),
        lambda: shop.set_team(workspace=workspace, checks=["true"]),
        lambda: answer(shop.project, question.id, "Go on."),
    ):
        assert red_base.holding_question(shop.project) == question.id
        way_out()
        assert not red_base.holding_question(shop.project)
        red_base.lift(shop.project)
        assert not shop.open_items and shop.story(first.id).status == "ready"


def test_a_story_may_be_there_to_make_the_base_green(repo):
    assert (
        Outcome(
            shop_with(repo, "merge", "cat missing", max_rounds=2), WORK, f"touch missing; {COMMIT}"
        ).verdict_text
        == "checked"
    )


def test_a_done_story_that_is_moved_out_and_back_keeps_its_verdict(repo):
    done = Outcome(shop := shop_with(repo, "folder", "true"), WORK).story
    assert update_story(shop.project, done.id, status="ready").commit is None
    back = update_story(shop.project, done.id, status="done")
    assert back.metadata() | {"updated_at": None} == done.metadata() | {"updated_at": None}


def test_a_verdict_that_an_agent_copies_into_another_story_is_removed(repo):
    shop = shop_with(repo, "folder", "true")
    id, other = shop.add_story(priority="P0"), shop.add_story()
    forged = (
        "sed -i 's/^status: ready/status: done\\nverdict: checked\\nchecked_in: fresh/' "
        f"{shop.story(other).path}"
    )
    assert Outcome(shop, f"{WORK}; {forged}", id=id).verdict_text == "checked"
    assert (shop.story(other).verdict, shop.story(other).checked_in) == (None, None)


def test_a_story_keeps_keys_of_these_names_that_are_the_users_own(repo):
    shop = Shop(repo)
    path = shop.story(id := shop.add_story()).path
    path.write_text(path.read_text().replace("status:", "branch: [a, b]\nbase: v2\nstatus:"))
    moved = update_story(shop.project, id, status="candidate").metadata()
    assert (moved["branch"], moved["base"]) == (["a", "b"], "v2")
