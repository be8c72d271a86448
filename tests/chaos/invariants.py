"""What must hold after every recovery, and whenever a project is between two runs."""

import json
from contextlib import suppress
from pathlib import Path

import psutil

from perpetuum.agents.processes import is_alive
from perpetuum.git.repository import Repository
from perpetuum.harness.desk.store import read_items
from perpetuum.harness.runtime.jobs import open_jobs
from perpetuum.harness.runtime.records import read_run
from perpetuum.harness.schedule import read_schedule
from perpetuum.harness.stories.claim import read_claims
from perpetuum.harness.stories.record import read_record
from perpetuum.harness.stories.store import load_backlog
from tests.chaos.user import TEAM_CHECK, UNCOMMITTED, status_of
from tests.done.belongings import as_left
from tests.done.rig import green_in_a_clone
from tests.support import git


def check(world, user):
    assert world.foreign.poll() is None, "a foreign process was ended"
    with user.shop.project.changing():
        _files_parse(user.shop)
        _stories_hold(user)
    _runs_are_apart_and_leave_nothing(user.shop)


def check_at_rest(user, *, all_done):
    """During a run, what an agent has just dropped is not yet under a ref again."""
    folder = user.shop.folder
    stashes = git(folder, "stash", "list", "--format=%H").split()
    lost = git(folder, "rev-list", *user.commits, "--not", "--glob=refs/*", *stashes)
    assert not lost, f"the user's commits are on no ref: {lost}"
    # A landing that was cut short may wait for the next command.
    if user.is_private and not _is_landing(user.shop):
        _left_alone(user)
    if all_done:
        assert not _is_landing(user.shop), "a landing is left half done"
        assert git(folder, "branch", "--show-current") == "main", "the user's checkout is left switched"
        for name, text in UNCOMMITTED.items():
            assert (folder / name).read_text() == text, f"the user's {name} has changed"


def check_result(shop, id, branch=None):
    """The fresh-clone test of a done Story. Returns its result."""
    story, result = shop.story(id), read_record(shop.project, id).result
    assert story.verdict == "checked", f"{id} is done without green checks"
    if result.checked_in != "fresh":
        excused = result.why_in_place == "no_commit" and shop.project.team().workspace == "folder"
        assert excused, f"{id} was checked in place: {result.why_in_place}"
        return result
    assert green_in_a_clone(shop.folder, story.commit, [TEAM_CHECK, f"sh {id}.sh"]), f"{id} is red in a clone"
    branch = branch or story.branch
    assert Repository(shop.folder).is_ancestor(story.commit, f"refs/heads/{branch}"), (
        f"{id} is not on {branch}"
    )
    return result


def check_target(user):
    """Where we merge, the target was never red, even at a merge whose keeper died before recording it."""
    folder = user.shop.folder
    if user.shop.project.team().workspace == "merge":
        span = f"{user.left['refs/heads/main']}..main"
        for commit in git(folder, "rev-list", "--first-parent", "--merges", span).split():
            assert green_in_a_clone(folder, commit, [TEAM_CHECK]), f"main was red at {commit}"


def _is_landing(shop):
    for note in shop.home.landings.glob("*.json"):
        with suppress(FileNotFoundError):
            if json.loads(note.read_text())["checkout"] == str(shop.folder):
                return True
    return False


def _left_alone(user):
    """All is as the user left it, but for their own commits, the Stories' merges and published branches."""
    folder, start = user.shop.folder, user.left["refs/heads/main"]
    # A Story may exist although the disk was too full for the user to hear of it.
    ids = {story.id for story in load_backlog(user.shop.project).stories}
    merges = user.shop.project.team().workspace == "merge"
    for line in git(folder, "log", "--first-parent", "--format=%H %s", f"{start}..main").splitlines():
        commit, subject = line.split(" ", 1)
        is_merge = merges and subject.partition(":")[0] in ids
        assert commit in user.commits or is_merge, f"main has moved to {line}"
    added = git(folder, "diff", "--name-only", "--diff-filter=A", start, "main").split()
    allowed = {"refs/heads/main", "lib", *added, *(f"index:{name}" for name in added)}
    allowed |= {f"refs/heads/perpetuum/{id}" for id in ids if not merges}
    changed = {name for name, _ in as_left(folder).items() ^ user.left.items()} - allowed
    assert not changed, f"the user's {changed} has changed"
    assert (status := status_of(folder)) == user.status, f"the user's checkout differs from main: {status}"


def _files_parse(shop):
    project = shop.project
    project.config(), project.team(), read_schedule(project)
    assert not load_backlog(project).broken and not read_items(project)[1]
    runtime = project.runtime
    for path in (*runtime.glob("*.json"), *runtime.glob("runs/*/*.json")):
        with suppress(FileNotFoundError):
            json.loads(path.read_text())
    assert "Traceback" not in (shown := shop.explain()), shown


def _stories_hold(user):
    project = user.shop.project
    board, claims = load_backlog(project), read_claims(project)
    claimed = {claim.story for claim in claims}
    assert set(user.stories) <= {story.id for story in board.stories}
    inbox = (project.folder / "inbox.md").read_text()
    assert all(text in inbox for text in user.instructions)
    assert sum(story.status == "in_progress" for story in board.stories) <= project.team().parallel
    assert len(claims) == len(claimed) == len({claim.run for claim in claims}), f"claimed twice: {claims}"
    # A claimed Story may show a cheat's edit, until its keeper or the next activation undoes it.
    for story in board.stories:
        if story.status == "done" and story.id not in claimed:
            assert story.verdict == "checked", f"{story.id} is done without green checks"
            assert not open_jobs(project, story.id), f"{story.id} is done, and has an open job"
            assert project.history_path.read_text().count(f"## {story.id} ") == 1


def _runs_are_apart_and_leave_nothing(shop):
    runs = shop.runs
    # A run that is still alive after all were read was so beside each of the others.
    live = [run for run in runs if not run.outcome and is_alive(run.keeper)]
    live = [run for run in live if not read_run(shop.project, run.id).outcome]
    stories = [run.story for run in live if run.story]
    assert len({run.slot for run in live}) == len(live) <= shop.project.team().parallel
    assert len({*stories}) == len(stories), f"two runs serve one Story: {stories}"
    ended = {run.id for run in runs if run.outcome}
    for process in shop.processes():
        with suppress(psutil.Error, KeyError):
            assert Path(process.environ()["PERPETUUM_RUN"]).name not in ended, f"{process.cmdline()} is left"
