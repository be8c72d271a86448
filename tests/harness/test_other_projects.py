"""`depends_on` may name a Story of another project."""

import pytest

from perpetuum.commands.stories import cancel_story, create_story, update_story
from perpetuum.errors import Refused
from perpetuum.harness.stories.store import load_backlog
from perpetuum.run.fingerprint import fingerprint
from perpetuum.work.unmerged import workable_backlog
from tests.done.rig import pending
from tests.run.puppets import play
from tests.shop import Shop
from tests.support import git, new_repository


@pytest.fixture
def shops(repo, tmp_path):
    api, shop = Shop(new_repository(tmp_path / "api"), id="api", workspace="branch"), Shop(repo)
    api.add_story(id="S-1")
    create_story(shop.project, id="S-1", title="Call it", depends_on=["api/s-1"])
    return api, shop


@pytest.mark.slow
def test_a_story_waits_until_the_other_is_done_and_merged_and_then_a_rest_ends(shops):
    api, shop = shops
    resting = fingerprint(shop.project)
    assert workable_backlog(shop.project).obstacle(shop.story("S-1")) == "S-1 waits for api/S-1."
    assert play(api)[0].outcome == "done"
    assert not workable_backlog(shop.project).runnable and fingerprint(shop.project) == resting
    git(api.folder, "merge", api.story("S-1").branch)
    assert workable_backlog(shop.project).runnable and fingerprint(shop.project) != resting


@pytest.mark.parametrize(
    ("name", "refusal"),
    [
        ("shop/S-1", "S-1 -> shop/S-1 -> S-1"),
        ("API/S-1", "S-1 -> S-1"),
        ("shop/S-9", "shop has no Story S-9"),
        ("shoe/S-1", "no project 'shoe'"),
        ("../projects/shop/S-1", "no project"),
        ("shop/", "shop has no Story"),
    ],
)
def test_a_cycle_and_an_unknown_name_are_refused(shops, name, refusal):
    with pytest.raises(Refused, match=refusal):
        update_story(shops[0].project, "S-1", depends_on=[name])
    assert not shops[0].story("S-1").depends_on


def test_pending_names_a_stuck_story(shops):
    api, shop = shops
    assert not load_backlog(shop.project).dependency_problems()
    path = api.story("S-1").path
    path.write_text("---\nid: S-1\ntitle: Serve it\nstatus: ready\ndepends_on: shop/S-1\n---\n")
    assert "depends on itself: S-1 -> api/S-1 -> S-1" in pending(shop)["dependency"]
    cancel_story(api.project, "S-1")
    assert "depends on api/S-1, which is cancelled" in pending(shop)["dependency"]
    api.project.removed_path.touch()
    assert "depends on api/S-1, which does not exist" in pending(shop)["dependency"]
