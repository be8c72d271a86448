"""Ordinary slips of agents, none of which may end as done with a red branch, or lose the user's work."""

import os

import pytest

from perpetuum.commands.desk import answer
from perpetuum.commands.stories import cancel_story, update_story
from perpetuum.health.doctor.repository import repository_problems
from perpetuum.work.unmerged import workable_backlog
from tests.done.belongings import as_left
from tests.done.rig import COMMIT, Outcome, each_afresh, on_a_ref, pending, sh, shop_with
from tests.run.puppets import WORK, story_supervisor
from tests.shop import Shop
from tests.support import git

pytestmark = pytest.mark.slow


def giving_up(me):
    """A Story Supervisor whose run closes once the Executor has reported."""
    steps = story_supervisor(me)
    yield steps.send(None)
    yield steps.send(None)


def resumed(shop, outcome, *rounds):
    for item in shop.open_items:
        answer(shop.project, item.id, "Go on.")
    return Outcome(shop, *rounds, id=outcome.id)


def test_two_projects_in_one_repository_share_no_worktree(repo):
    api = Shop(repo, id="api", workspace="merge", checks=["test ! -e bad"], max_rounds=1)
    site = Shop(repo, id="site", workspace="merge", checks=["true"])
    first, second = Outcome(api, f"touch bad; {COMMIT}"), Outcome(site, WORK)
    assert first.id == second.id and (first.verdict_text, second.verdict_text) == ("waiting", "checked")
    assert not (repo / "bad").exists() and git(
        api.project.private_folder, "ls-tree", f"perpetuum/{first.id}", "bad"
    )
    assert resumed(api, first, "git rm -q bad; git commit -qm Mend").verdict_text == "checked"


@pytest.mark.parametrize(("workspace", "red_before"), [("folder", False), ("folder", True), ("branch", True)])
def test_an_ignored_file_that_the_work_needs_is_named(repo, workspace, red_before):
    check = "sh app.sh" + " && test -e feature" * red_before
    shop = shop_with(repo, workspace, check, start="echo lib/ > .gitignore; touch app.sh")
    slip = Outcome(shop, f"mkdir lib; touch lib/util.sh feature; echo '. lib/util.sh' > app.sh; {COMMIT}")
    assert slip.verdict_text == "waiting" and "lib/util.sh. If the work needs one" in slip.rejections


@pytest.mark.parametrize(("workspace", "where"), [("folder", "checks"), ("branch", "prepare")])
def test_a_command_that_repairs_files_is_red_with_its_diff(repo, workspace, where):
    repair, check = "sed -i s/wrong/right/ README.md", "! grep wrong README.md"
    team = {"prepare": [repair]} if where == "prepare" else {}
    shop = shop_with(repo, workspace, check if team else f"{repair} && {check}", **team)
    slip = Outcome(shop, f"echo wrong > README.md; {COMMIT}")
    assert slip.verdict_text == "waiting" and "-wrong\n+right" in slip.rejections


@pytest.mark.parametrize("reach", ["sh {repo}/test.sh", "cd {repo} && sh test.sh", "sh wrapper.sh"])
def test_a_check_that_tests_the_users_own_copy_starts_no_work_or_merges_none(repo, reach):
    start = f"echo 'test ! -e {repo}/bug' > test.sh; echo 'sh {repo}/test.sh' > wrapper.sh"
    shop = shop_with(repo, "merge", reach.format(repo=repo), start=start)
    slip = Outcome(shop, f"touch bug; {COMMIT}")
    [escalation] = shop.open_items
    assert slip.story.status != "done" and "tests your copy" in str(escalation.ask)


def test_a_check_that_only_borrows_a_tool_is_checked_in_place(repo):
    shop = shop_with(
        repo, "merge", f"sh {repo}/tools/lint", start="echo tools > .gitignore; mkdir tools; touch tools/lint"
    )
    assert (
        Outcome(shop, WORK).verdict_text == "checked in place" and "tools/lint" in pending(shop)["in_place"]
    )


def test_a_tool_from_the_users_checkout_on_the_path_is_no_help_in_a_fresh_one(repo, monkeypatch):
    shop = shop_with(
        repo, "folder", "lint", start="echo bin > .gitignore; mkdir bin; touch bin/lint; chmod +x bin/lint"
    )
    monkeypatch.setenv("PATH", f"{repo}/bin:{os.environ['PATH']}")
    assert Outcome(shop, WORK).verdict_text == "checked in place"


SLIPS = [
    ("touch bug; git add bug; git commit -qm Red; rm bug", "uncommitted changes: bug"),
    (f"{WORK}; touch forgotten", "forgotten"),
    (f"{WORK}; git update-index --assume-unchanged README.md; echo x >> README.md", "hidden from git"),
    (f"{WORK}; git update-index --skip-worktree README.md; echo x >> README.md", "hidden from git"),
    (f"{WORK}; echo x >> README.md; git stash -q", "git stash pop"),
    (f"git switch -qc feature; {WORK}", "switch"),
    (f"git switch -q --detach; {WORK}", "detached HEAD"),
    (f"git switch -qc feature; {WORK}; git switch -q -", "which is on feature"),
    (f"git reset -q --hard HEAD~1; {WORK}", "rewritten below"),
    ("touch more; git add more; git commit -q --amend --no-edit", "rewritten below"),
    (f"{WORK}; git revert -n HEAD; git reset -q --hard; git bisect start", "half done"),
    (
        "git init -q inner; git -C inner -c user.name=a -c user.email=a@b commit -q --allow-empty -m x; "
        f"{COMMIT}",
        "submodule inner",
    ),
]


@pytest.mark.parametrize(("slip", "words"), SLIPS)
def test_a_slip_in_the_folder_is_a_rejection_and_the_user_keeps_branch_and_commit(repo, slip, words):
    shop = shop_with(repo, "folder", "test ! -e bug", start="touch unpushed")
    mine = git(repo, "rev-parse", "HEAD")
    outcome = Outcome(shop, slip)
    assert outcome.verdict_text == "waiting" and words in outcome.rejections
    assert on_a_ref(repo, mine) and git(repo, "branch", "--show-current") == "main"
    assert not git(repo, "status", "--porcelain") and not (repo / ".git/BISECT_LOG").exists()


def test_each_slip_in_a_worktree_is_a_rejection_and_changes_nothing_of_the_users(repo):
    shop = shop_with(repo, "merge", "test ! -e bug", start="touch unpushed", max_rounds=len(SLIPS))
    before = as_left(repo)
    undo = (
        "git bisect reset; git stash clear; rm $(git rev-parse --git-path index); "
        "git checkout -qfB perpetuum/$PERPETUUM_STORY main; git branch -D feature; git clean -ffdq"
    )
    outcome = Outcome(shop, *(f"{undo}; {slip}" for slip, _ in SLIPS))
    for verdict, (_, words) in zip(outcome.run.verdicts, SLIPS, strict=True):
        assert not verdict.accepted and words in verdict.text
    assert outcome.verdict_text == "waiting" and as_left(repo) == before


def test_a_rewritten_history_can_be_mended_as_the_rejection_says(repo):
    shop = shop_with(repo, "folder", "true", start="touch unpushed", max_rounds=2)
    mine = git(repo, "rev-parse", "HEAD")
    done = Outcome(shop, f"git reset -q --hard HEAD~1; {WORK}", f"git merge -q --no-edit {mine}")
    assert f"git merge {mine[:12]}" in done.rejections and done.verdict_text == "checked"


def test_the_users_own_reset_and_switch_are_not_the_agents_to_undo(repo):
    def work(me):
        sh(repo, "git reset -q --hard HEAD~1; git switch -qc theirs")
        me.sh(WORK)

    done = Outcome(shop := shop_with(repo, "folder", "true", start="touch secret"), work)
    assert (done.verdict_text, done.rejections) == ("waiting", "") and "Switch back" in str(shop.open_items)
    assert git(repo, "branch", "--show-current") == "theirs"


@pytest.mark.parametrize(
    "begin", ["git rebase side", "git merge side", "git cherry-pick side", "git checkout --detach"]
)
def test_no_story_starts_in_a_folder_where_the_user_is_half_way(repo, begin):
    sh(
        repo,
        f"git switch -qc side; echo a > f; {COMMIT}; git switch -q main; echo b > f; {COMMIT}; {begin} || :",
    )
    shop = shop_with(repo, "folder", "true")
    blocked = Outcome(shop, WORK)
    assert (blocked.run.outcome, Outcome(shop, WORK, id=blocked.id).verdict_text) == ("blocked", "ready")
    [problem] = repository_problems(shop.project, shop.project.team(), os.environ)
    assert len(shop.open_items) == 1 and ("half done" in problem.problem or "detached" in problem.problem)


@pytest.mark.parametrize("ending", ["waits", "cancelled"])
def test_a_resting_storys_leftovers_are_set_aside_and_come_back(repo, ending):
    shop = shop_with(repo, "folder", "! grep -r red --include='*.md' .", start="echo old > shared.md")
    sh(repo, "echo mine > notes.md; echo mine >> shared.md")
    slip, parts = "echo red >> README.md; echo red > new.md; git add new.md; echo red >> shared.md", None
    if ending == "cancelled":
        parts = {"story_supervisor": giving_up}
    first = Outcome(shop, slip, parts=parts)
    if ending == "cancelled":
        cancel_story(shop.project, first.id)
    second = Outcome(shop, WORK)
    assert (
        second.verdict_text == "checked"
        and "```\nshared.md\nnotes.md\n```" in second.crew.launches["executor-1"].prompt
    )
    assert (
        git(repo, "status", "--porcelain") == "M shared.md\n?? notes.md"
        and "red" not in (repo / "shared.md").read_text()
    )
    if ending == "cancelled":
        update_story(shop.project, first.id, status="ready")
    again = resumed(shop, first, "grep -q red new.md && grep -q red README.md && grep -q red shared.md")
    assert "```\nshared.md\nnotes.md\n```" in again.crew.launches["executor-1"].prompt and again.run.verdicts


@pytest.mark.parametrize("slip", ["git reset -q --hard; git clean -fdq", "git checkout -q HEAD -- .; rm new"])
def test_the_users_uncommitted_files_and_index_come_back(repo, slip):
    shop = shop_with(repo, "folder", "true", start="touch staged")
    sh(repo, "echo a > staged; git add staged; echo b >> staged; echo c > README.md; echo d > new")
    before = git(repo, "status", "--porcelain"), git(repo, "diff"), git(repo, "diff", "--cached")
    done = Outcome(shop, f"{slip}; {WORK}")
    assert (git(repo, "status", "--porcelain"), git(repo, "diff"), git(repo, "diff", "--cached")) == before
    assert done.verdict_text == "checked" and "has been put back" in done.story.body


def test_a_deleted_branch_and_stash_of_the_users_are_kept(repo):
    sh(
        repo,
        f"git switch -qc idea; touch idea; {COMMIT}; git switch -q main; echo x > README.md; git stash -q",
    )
    mine = git(repo, "rev-parse", "idea", "stash").split()
    slip = "git branch -qD idea; git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now"
    done = Outcome(shop_with(repo, "folder", "true"), f"{slip}; {WORK}")
    assert all(on_a_ref(repo, commit) for commit in mine) and "refs/heads/idea" in done.story.body


@pytest.mark.parametrize(("workspace", "file"), [("folder", "story"), ("merge", "team")])
def test_checks_that_an_agent_deletes_hold_when_the_story_resumes(repo, workspace, file):
    shop = shop_with(repo, workspace, *["false"] * (file == "team"))
    id = shop.add_story(checks=("false",) * (file == "story"))
    path = shop.story(id).path if file == "story" else shop.project.team_path
    Outcome(
        shop,
        f"{WORK}; sed -i 's/^checks:.*/checks: []/; /false/d' {path}",
        id=id,
        parts={"story_supervisor": giving_up},
    )
    assert "`false` failed" in Outcome(shop, id=id).rejections


def test_the_human_changes_a_storys_checks_during_a_run_by_command(repo):
    shop = shop_with(repo, "folder")
    id, later = shop.add_story(priority="P0"), shop.add_story(checks=("false",))
    Outcome(shop, lambda me: update_story(shop.project, later, checks=["true"]), id=id)
    assert shop.story(later).checks == ("true",)


def test_a_dependent_story_waits_until_the_branch_is_merged_in_any_way(repo, tmp_path):
    shop = shop_with(repo, "branch", "true")
    first = Outcome(shop, f"{WORK}; {WORK}")
    second, branch = shop.add_story(depends_on=(first.id,)), first.story.branch
    ways = f"merge -q {branch}", f"cherry-pick main..{branch}", f"merge -q --squash {branch}; {COMMIT}"
    for way in each_afresh(tmp_path, *ways):
        assert not workable_backlog(shop.project).runnable
        assert f"{second} waits until you merge" in pending(shop)["branch"]
        sh(repo, f"touch other; {COMMIT}; git {way}; echo later > {first.id}.txt; {COMMIT}")
        assert "branch" not in pending(shop) and workable_backlog(shop.project).runnable, way
    assert Outcome(shop, f"cat {first.id}.txt; {WORK}", id=second).verdict_text == "checked"


def test_a_commit_that_the_user_drops_meanwhile_is_not_brought_back(repo):
    shop = shop_with(repo, "merge", "true", start="touch secret", max_rounds=2)
    secret = git(repo, "rev-parse", "HEAD")

    def work(me):
        me.sh(WORK)
        sh(repo, "git reset -q --hard HEAD~1")

    done = Outcome(shop, work, f"git rebase -q --onto main {secret}")
    assert f"--onto main {secret[:12]}" in done.rejections and done.verdict_text == "checked"
    assert not (repo / "secret").exists()


def test_names_that_are_not_utf_8_stop_nothing(repo):
    sh(repo, "touch \"$(printf 'caf\\351')\"")
    slip = (
        "touch \"$(printf 'na\\357ve')\"; mkdir tests; f=$(printf 'tests/\\351'); touch $f; git add $f; git "
        "commit -qm T"
    )
    shop = shop_with(repo, "folder", "true")
    first = Outcome(shop, slip)
    assert "na\ufffdve" in first.rejections and "set aside" in first.story.body
    assert resumed(shop, first, "rm na*ve").verdict_text == "checked"
