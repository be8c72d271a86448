"""A home and a repository that are backed up, and unpacked somewhere else, as docs/backup.md says."""

import shutil

import pytest

from perpetuum.commands.review.change import story_change
from perpetuum.harness.home import Home
from tests.done.rig import COMMIT, Outcome, sh, shop_with
from tests.support import git

pytestmark = pytest.mark.slow


@pytest.fixture(params=["merge", "folder"])
def shop(request, repo):
    """One Story is done. Another waits, with a commit and an uncommitted file."""
    shop = shop_with(repo, request.param, "test ! -e second || test -e third")
    shop.done = Outcome(shop, f"touch first; {COMMIT}").id
    waiting = Outcome(shop, f"touch second; {COMMIT}; echo half > third")
    assert waiting.verdict_text == "waiting"
    shop.waiting = waiting.id
    return shop


def move(shop, elsewhere, *, clone=False):
    home, repo = shop.home.path, shop.folder
    elsewhere.mkdir()
    sh(elsewhere, f"tar -C '{home.parent}' -cf - '{home.name}' | tar -xpf -")
    # With its settings, which hold the user's name.
    sh(
        elsewhere,
        f"git clone -q '{repo}' shop; cp '{repo}/.git/config' shop/.git/"
        if clone
        else f"cp -a '{repo}' shop",
    )
    shutil.rmtree(home)
    shutil.rmtree(repo)
    shop.home, shop.folder = Home(elsewhere / home.name), elsewhere / "shop"
    shop.project = shop.home.project("shop")
    settings = shop.project.folder / "project.yaml"
    settings.write_text(settings.read_text().replace(str(repo), str(shop.folder)))
    make_ready(shop)


def make_ready(shop):
    story = shop.story(shop.waiting).path
    story.write_text(story.read_text().replace("status: waiting", "status: ready"))


def test_a_story_goes_on_after_a_move_with_all_its_work(shop, tmp_path):
    move(shop, tmp_path / "other machine")
    resumed = Outcome(shop, COMMIT, id=shop.waiting)
    assert resumed.verdict_text == "checked", resumed.log
    assert git(shop.folder, "show", "HEAD:third").strip() == "half"
    change = story_change(shop.project, shop.story(shop.done))
    assert (len(change.commits), change.gaps) == (1, ())


@pytest.mark.parametrize("shop", ["merge"], indirect=True)
def test_a_story_goes_on_beside_a_fresh_clone_of_the_project(shop, tmp_path):
    move(shop, tmp_path / "other machine", clone=True)
    assert Outcome(shop, COMMIT, id=shop.waiting).verdict_text == "checked"
    assert (shop.folder / "third").read_text() == "half\n"
