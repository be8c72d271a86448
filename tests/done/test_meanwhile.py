"""What a user ordinarily does with their repository while Stories start, land and wait to be merged."""

import pytest

from perpetuum.commands.review.merging import merge_story
from perpetuum.commands.stories import update_story
from perpetuum.errors import Refused
from perpetuum.work.by_hand import NeedsWork
from perpetuum.work.leaving import leave
from perpetuum.work.unmerged import workable_backlog
from tests.done.belongings import as_left
from tests.done.rig import COMMIT, Outcome, each_afresh, pending, sh, shop_with
from tests.done.test_private import again
from tests.run.puppets import WORK
from tests.support import git

pytestmark = pytest.mark.slow
STOPPED_REBASE = "git rebase -q --exec false HEAD~1 || true"
# An ignored file that no tool is known to make keeps a done Story's worktree.
IGNORING, KEEPING = "echo out > .gitignore", f"touch out; {WORK}"


@pytest.mark.parametrize("away", ["git switch -q --detach", f"git switch -qc idea; {STOPPED_REBASE}"])
def test_a_story_lands_while_the_user_is_on_no_branch(repo, away):
    shop = shop_with(repo, "merge", "true", start="touch a", target="main")
    sh(repo, away)
    done = Outcome(shop, WORK)
    assert done.verdict_text == "checked" and git(repo, "ls-tree", "main", f"{done.id}.txt")


@pytest.mark.parametrize("linked", [False, True])
def test_nothing_lands_under_a_rebase_of_the_target_in_any_checkout(repo, tmp_path, linked):
    shop = shop_with(repo, "merge", "true", start="touch a", target="main")
    if linked:
        sh(repo, f"git switch -qc idea; git worktree add -q {tmp_path}/linked main")
    sh(tmp_path / "linked" if linked else repo, STOPPED_REBASE)
    before = git(repo, "rev-parse", "main")
    assert Outcome(shop, WORK).verdict_text == "waiting" and git(repo, "rev-parse", "main") == before
    assert "git rebase --abort" in shop.open_items[0].ask.evidence


def test_a_landing_that_git_refuses_is_not_taken_for_one_cut_short(repo, cli):
    shop = shop_with(repo, "merge", "true", start="touch a", target="main")
    sh(repo, f"echo 1 > a; git stash -q; echo 2 > a; {COMMIT}; ! git stash pop -q")
    before = as_left(repo)
    assert Outcome(shop, WORK).verdict_text == "waiting"
    assert not cli("story", "list", "shop").stderr and as_left(repo) == before


def test_work_on_a_branch_with_the_name_of_one_of_the_users_is_not_lost(repo):
    git(repo, "branch", "idea")
    shop = shop_with(repo, "merge", "true", max_rounds=2)
    outcome = Outcome(shop, f"git switch -q idea; {WORK}; git switch -q -", "true")
    assert outcome.verdict_text == "waiting" and outcome.rejections.count("has none of the work") == 2
    named = outcome.rejections.split("which is on ")[-1].split(".")[0]
    assert again(shop, outcome, f"git merge -q {named}").verdict_text == "checked"
    assert (repo / f"{outcome.id}.txt").exists()


def test_a_users_branch_named_perpetuum_is_in_no_storys_way(repo):
    git(repo, "branch", "perpetuum")
    assert Outcome(shop_with(repo, "merge", "true"), WORK).verdict_text == "checked"


def test_a_storys_branch_that_is_checked_out_is_not_recorded_as_the_target(repo):
    sh(repo, "git switch -qc perpetuum/earlier")
    shop = shop_with(repo, "merge", "true")
    assert Outcome(shop, WORK).run.outcome == "blocked" and not shop.project.team().target


def test_a_reopened_story_keeps_what_the_user_has_added_to_its_branch(repo):
    first = Outcome(shop := shop_with(repo, "branch", "true", start=IGNORING), KEEPING)
    sh(repo, f"git switch -q {first.story.branch}; touch mine; {COMMIT}; git switch -q main")
    done = again(shop, first, f"touch more; {COMMIT}")
    assert done.verdict_text == "checked"
    assert git(repo, "ls-tree", "--name-only", done.story.branch, "mine", "more").split() == ["mine", "more"]


def test_a_story_that_has_begun_keeps_its_kind_of_workspace(repo, tmp_path):
    first = Outcome(shop := shop_with(repo, "branch", "test -e second"), WORK)
    git(repo, "update-ref", "refs/remotes/origin/main", "main")
    for later in each_afresh(tmp_path, "merge", "pr", "folder"):
        shop.set_team(workspace=later)
        done = again(shop, first, f"touch second; {COMMIT}")
        assert "for you to merge" in done.story.body and not (repo / "second").exists(), done.log


def test_deleting_a_published_branch_ends_the_wait_for_it(repo):
    first = Outcome(shop := shop_with(repo, "branch", "true", start=IGNORING), KEEPING)
    shop.add_story(depends_on=(first.id,))
    assert not workable_backlog(shop.project).runnable
    git(repo, "branch", "-D", first.story.branch)
    assert workable_backlog(shop.project).runnable and "branch" not in pending(shop)


def test_work_that_only_the_private_repository_has_is_merged_or_declined_as_advised(repo, tmp_path):
    first = Outcome(shop := shop_with(repo, "merge", "false"), WORK)
    update_story(shop.project, first.id, status="done")
    for wanted in each_afresh(tmp_path, False, True):
        advice = pending(shop)["branch"]
        assert "story merge" in advice and "git merge" not in advice
        if wanted:
            shop.add_story(depends_on=(first.id,))
            assert not workable_backlog(shop.project).runnable and "story merge" in pending(shop)["branch"]
            shop.set_team(workspace="merge", target="main")
            merge_story(shop.project, first.id)
            assert workable_backlog(shop.project).runnable and (repo / f"{first.id}.txt").exists()
        else:
            sh(repo, f"rm -r {advice.split(' delete ')[1].removesuffix('.')}")
        assert "branch" not in pending(shop) and not (shop.project.worktrees / first.id).exists()


def test_a_renamed_target_is_followed_before_the_next_run_records_it(repo):
    first = Outcome(shop := shop_with(repo, "branch", "true"), WORK)
    shop.add_story(depends_on=(first.id,))
    sh(repo, "git branch -m main trunk; git switch -qc idea")
    assert not workable_backlog(shop.project).runnable
    assert merge_story(shop.project, first.id).target == "trunk"


def test_story_merge_guesses_no_target_that_is_gone_and_advises_well_on_a_rewritten_one(repo):
    first = Outcome(shop := shop_with(repo, "branch", "true", start="touch a"), WORK)
    sh(repo, "git commit -q --amend -m Reworded")
    with pytest.raises(NeedsWork, match=r"(?s)was taken off main.*story reopen") as refusal:
        merge_story(shop.project, first.id)
    assert str(shop.project.worktrees) not in str(refusal.value)
    sh(repo, "git switch -qc idea; git branch -qD main")
    with pytest.raises(Refused, match="no branch main"):
        merge_story(shop.project, first.id)


def test_a_damaged_repository_is_shown_as_its_projects_problem(repo, tmp_path, cli):
    first = Outcome(shop := shop_with(repo, "branch", "true"), WORK)
    shop.add_story(depends_on=(first.id,))
    for damage in each_afresh(tmp_path, "rm -rf .git/objects/??", "echo [ >> .git/config"):
        sh(repo, damage)
        assert "Waiting for you" in cli("status").stdout and str(repo) in cli("pending").stdout


def test_a_story_that_is_marked_done_by_hand_publishes_no_secret(repo):
    start, value = "echo .env > .gitignore; echo API_KEY=k8Jw2mQx9Lp4Zr7T > .env", "k8Jw2mQx9Lp4Zr7T"
    shop = shop_with(repo, "branch", "false", start=start, copy=[".env"])
    first = Outcome(shop, f"cp .env settings; {COMMIT}")
    update_story(shop.project, first.id, status="done")
    leave(shop.project, first.id)
    assert value not in git(repo, "log", "--all", "-p") and (shop.project.worktrees / first.id).exists()
