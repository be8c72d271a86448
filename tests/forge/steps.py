"""A shop on a hosted repository, and the steps of its nights."""

from perpetuum.forge.sync import sync_forge
from perpetuum.harness.stories.store import load_backlog
from tests.run.puppets import play
from tests.shop import Shop


def shop_on(hosted, tmp_path, make=Shop, **team):
    shop = make(hosted.clone(tmp_path / "shop"), workspace="pr", checks=["test -f README.md"], **team)
    (shop.home.path / "secrets").write_text(f"GITEA_TOKEN={hosted.server.tokens['bot']}\n")
    return shop


def sync(shop):
    synced = sync_forge(shop.project)
    assert not synced.faults
    return synced.done


def work(shop):
    record, _ = play(shop)
    assert record.outcome == "done", shop.explain()
    return sync(shop)


def stories(shop):
    return {story.title: story for story in load_backlog(shop.project).stories}
