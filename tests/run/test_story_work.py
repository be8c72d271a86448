"""The run's Story on disk, with real git and real checks, and no client."""

import os
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from perpetuum.commands.desk import tell
from perpetuum.commands.stories import cancel_story, update_story
from perpetuum.errors import Refused
from perpetuum.harness.runtime.records import AgentRecord, ProcessId, RunRecord
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.harness.stories.claim import read_claims
from perpetuum.harness.stories.store import change_story
from perpetuum.harness.stories.story import Status
from perpetuum.run.alarms import Blocked
from perpetuum.run.closing import conclude
from perpetuum.run.keeper.harness_edits import HarnessEdits
from perpetuum.run.keeper.story_checks import StoryChecks
from perpetuum.run.keeper.story_work import StoryWork
from perpetuum.run.rules.events import Obstructed
from tests.delivery.driver import commit
from tests.shop import Shop
from tests.support import git, wait_for


def built(repo, *checks):
    shop = Shop(repo, workspace="merge", checks=list(checks))
    work = StoryWork.claim(shop.context(), shop.add_story())
    commit(work.folder, {"README.md": "new"})
    return shop, work


def checking(work):
    return ThreadPoolExecutor().submit(StoryChecks(work, os.environ, list).check, ())


@pytest.mark.parametrize("ending", ["cancel", "stop"])
def test_checks_whose_run_has_ended_go_no_further_and_merge_nothing(repo, tmp_path, ending):
    first = f"touch {tmp_path}/began; until test -f {tmp_path}/go; do sleep 0.05; done"
    shop, work = built(repo, first, f"touch {tmp_path}/second")
    future = checking(work)
    wait_for((tmp_path / "began").exists)
    if ending == "cancel":
        cancel_story(shop.project, work.story.id)
    work.abandoned = ending == "stop"
    (tmp_path / "go").touch()
    wait([future])
    assert not (tmp_path / "second").exists() and git(repo, "log", "--format=%s") == "Start"


def test_the_users_overlapping_edit_is_an_escalation_and_no_rejection(repo):
    shop, work = built(repo, "true")
    (repo / "README.md").write_text("mine")
    event = checking(work).result(timeout=60)
    assert isinstance(event, Obstructed) and "README.md" in event.problem
    work.escalate(event.problem)
    story, [item] = shop.story(work.story.id), shop.open_items
    assert (story.waiting_on, story.rounds, item.kind, item.story) == (
        "control",
        None,
        "escalation",
        story.id,
    )
    assert (repo / "README.md").read_text() == "mine"


def test_a_repository_that_gives_no_worktree_blocks_the_run_and_claims_nothing(repo):
    shop = Shop(repo, workspace="merge")
    id = shop.add_story()
    git(repo, "checkout", "-q", "--detach")
    with pytest.raises(Blocked, match="detached"):
        StoryWork.claim(shop.context(), id)
    assert shop.story(id).status == "ready" and not read_claims(shop.project)


def test_rounds_are_kept_in_the_story_until_it_waits(repo):
    shop, work = built(repo)
    work.record_rejection(4, "wrong", ())
    assert shop.story(work.story.id).rounds == 4
    work.ask_human(4, "wrong")
    assert shop.story(work.story.id).rounds is None


def test_a_story_that_the_human_takes_out_of_a_run_is_handed_over_once(repo):
    shop, work = built(repo)
    id = update_story(shop.project, work.story.id, status="ready").id
    agent = AgentRecord("executor-1", "executor", "claude", story=id, report="Half done.")
    record = RunRecord(work.context.id, datetime.now(UTC), "tick", ProcessId(1, 1), "", id, folder=str(repo))
    for _ in range(2):
        conclude(shop.project, replace(record, agents=(agent,), outcome=Outcome.STOPPED))
    assert shop.story(id).body.count("Half done.") == 1 and shop.story(id).status == "ready"


def test_input_that_came_during_a_run_and_was_not_absorbed_keeps_the_project_awake(repo):
    shop = Shop(repo)
    watch = HarnessEdits(shop.context())
    assert watch.idle_fingerprint()
    tell(shop.project, "Look at the cart.")
    assert "Look at the cart." in watch.human_input().text
    assert watch.idle_fingerprint() is None


def test_stories_edited_to_done_or_to_fewer_checks_are_named_for_the_report(repo):
    shop = Shop(repo)
    done, weakened, _ = shop.add_story(), shop.add_story(checks=("false",)), shop.add_story()
    watch = HarnessEdits(shop.context())
    change_story(shop.project, done, lambda story: replace(story, status=Status.DONE))
    change_story(shop.project, weakened, lambda story: replace(story, checks=()))
    assert set(watch.changed_files()) == {f"stories/{done}.md", f"stories/{weakened}.md"}


def test_an_agent_can_neither_drop_a_running_storys_check_nor_release_one_that_waits(repo, monkeypatch):
    shop = Shop(repo)
    work = StoryWork.claim(shop.context(), id := shop.add_story(checks=("false",)))
    monkeypatch.setenv("PERPETUUM_ROLE", "explorer")
    with pytest.raises(Refused, match="its checks stay"):
        update_story(shop.project, id, checks=[])
    question = work.ask_human(5, "wrong")
    with pytest.raises(Refused, match=question):
        update_story(shop.project, id, status="ready")
    assert (shop.story(id).status, shop.story(id).checks) == ("waiting", ("false",))
