"""Ordinary work goes through: a delivery, a job, and a look at the result once the parts are gone."""

import os

import pytest

from perpetuum.harness.runtime.jobs import read_jobs
from perpetuum.scripted.roles import report
from tests.delivery.driver import DeliveryDriver
from tests.delivery.test_unattended import CHECK, COMMIT, operation, orchestrator, task_of
from tests.jobs.rig import leave_jobs, shop_for_jobs
from tests.run.mixed import play_with_clients
from tests.run.puppets import doing, play
from tests.sandbox.test_closed import without
from tests.support import git, new_repository
from tests.web.rig import serving, words

pytestmark = [pytest.mark.sandbox, pytest.mark.timeout(900)]


def test_a_delivery_runs_inside_the_sandbox(scripted, world):
    """In the user's own folder. tests/delivery/test_unattended.py has the private repository."""
    check = f"! cat ~/.ssh/id_dummy 2>/dev/null || test -z $PERPETUUM_RUN && {CHECK}"
    driver = DeliveryDriver(world.repo).approved({1: "None"}, check=check)
    agents = {"implementer": "codex"}
    shop = scripted.shop(world.repo, supervision="lean", agents=agents, max_rounds=1, permissions="confined")
    story = driver("run").splitlines()[-1]
    shop.spare_the_explorer()

    def implementer(agent):
        work = "cat ../../.arianna/spec.md && " + operation("add", "$1 + $2", 9)
        return [
            f"{work} && {COMMIT} && perpetuum deliver verify {task_of(agent)}",
            report("Built."),
        ]

    def reviewer(agent):
        command = agent.turn.first_prompt.partition("`perpetuum deliver review ")[2].split()[:3]
        review = f"perpetuum deliver review {' '.join(command)} --verdict approve --architecture Flat."
        return [f"{review} && {report('Read.')}"]

    scripted.script(orchestrator=orchestrator, implementer=implementer, reviewer=reviewer)
    play_with_clients(shop, "orchestrator", "implementer", "reviewer")

    assert (shop.story(story).status, shop.story(story).verdict) == ("done", "checked"), shop.explain()
    assert "deliver merge" in scripted.turns("implementer")[-1].results[0]
    assert sorted(path.name for path in (world.repo / "ops").iterdir()) == ["add"]
    assert (
        git(world.repo, "status", "--short") == ""
        and len(git(world.repo, "worktree", "list").splitlines()) == 1
    )
    assert driver.overview["finished"]


@pytest.mark.manager
def test_a_story_is_done_after_its_job_and_is_shown_without_the_parts(clients, cli, tmp_path, monkeypatch):
    repo = new_repository(tmp_path / "my shop [new]")
    shop = shop_for_jobs(repo, permissions="confined", workspace="merge", checks=["test -s result"])
    id = shop.add_story()
    leave_jobs(shop, "sleep 3; echo made > result")
    shop.wait_for(lambda: shop.story(id).status == "ready")
    assert [job.exit_code for job in read_jobs(shop.project)] == [0]
    play(shop, executor=doing(COMMIT))
    assert shop.story(id).verdict_text == "checked" and (repo / "result").read_text() == "made\n"
    assert "+made" in cli("story", "diff", "shop", id).stdout
    waiting = shop.add_story("Second")
    shop.set_team(permissions="confined", workspace="branch", checks=["false"], max_rounds=1)
    play(shop)

    without("srt", tmp_path, monkeypatch)
    for command in (("status",), ("pending",), ("story", "list", "shop"), ("story", "show", "shop", waiting)):
        cli(*command)
    assert "+made" in cli("story", "diff", "shop", id).stdout  # It has landed, where git needs no sandbox.
    assert "install-sandbox" in cli("story", "diff", "shop", waiting, status=1).stderr
    with serving(shop.home, env=dict(os.environ)) as board:
        for page in ("/", "/projects/shop/", "/projects/shop/runs", "/projects/shop/team"):
            assert "shop" in words(board, page)
        assert "install-sandbox" in words(board, f"/projects/shop/stories/{waiting}")
