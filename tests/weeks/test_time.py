"""Time and upgrades do no harm."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from perpetuum.files import MIB
from perpetuum.harness.runtime.state import read_state
from perpetuum.harness.stories.store import load_backlog
from perpetuum.run.rules.commands import Accept
from tests.done.rig import COMMIT, Outcome, pending, shop_with
from tests.run.puppets import WAIT, doing
from tests.shop import Shop
from tests.weeks.rig import tick

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]
# A keeper that runs from a copy of the package, which its Executor then replaces.
KEEPER = """
import sys
from pathlib import Path
from perpetuum.harness.home import Home
from tests.run.puppets import doing
from tests.shop import Shop
from tests.weeks.rig import tick
shop = object.__new__(Shop)
shop.project = Home.current().project("shop")
tick(shop, executor=doing(sys.argv[1]))
"""
UPGRADES = {
    "reinstalled": "mv perpetuum old; cp -R old perpetuum",
    "half installed": "rm -r perpetuum skill",
    "pulled": "echo '{{ newer }}' >> skill/perpetuum/prompts/start.en.md.j2",
}


@pytest.mark.parametrize("upgrade", UPGRADES)
def test_a_reinstall_closes_the_run_and_its_story_resumes_with_no_failure(repo, tmp_path, upgrade):
    shop, site = shop_with(repo, "folder", "test -e work"), tmp_path / "site"
    id = shop.add_story()
    for name in ("perpetuum", "skill", "units"):
        shutil.copytree(ROOT / name, site / name)
    script = f"touch work; {COMMIT}; cd '{site}'; {UPGRADES[upgrade]}"
    environment = os.environ | {"PYTHONPATH": f"{site}{os.pathsep}{ROOT}"}
    keeper = subprocess.run(
        [sys.executable, "-P", "-c", KEEPER, script], env=environment, capture_output=True, text=True
    )
    assert keeper.returncode == 0 and "Traceback" not in keeper.stdout + keeper.stderr, keeper.stderr
    assert [(run.outcome, "reinstalled" in run.summary) for run in shop.runs] == [("stopped", True)]
    assert read_state(shop.project).failures == 0 and not shop.open_items
    assert tick(shop, executor=doing(":")).outcome == "done"
    assert shop.story(id).verdict == "checked" and "closed early (stopped)" in shop.story(id).body


def test_a_run_removes_what_kills_left_and_nothing_else(repo):
    shop = Shop(repo)
    folders = (shop.home.path, shop.project.folder, shop.project.stories_folder, shop.project.runtime)
    left = [folder / name for folder in folders for name in (".a.md.0123abcd.tmp", ".a.md.staged")]
    others = [shop.project.folder / name for name in (".mine.tmp", "a.0123abcd.tmp")]
    for path in (*left, *others):
        path.touch()
        os.utime(path, (0, 0))
    (under_way := shop.project.folder / ".b.md.0123abcd.tmp").touch()
    tick(shop)
    assert [path for path in (*left, *others, under_way) if path.exists()] == [*others, under_way]


def fill(story, size):
    story.path.write_text(story.path.read_text().ljust(size - 1, "x") + "\n")


def test_the_largest_story_that_is_claimed_is_saved_through_a_whole_run(repo):
    def wordy_validator(me):
        while True:
            yield Accept(me.story, "好\n" * 4000 + "𝄞" * 20_000)
            yield WAIT

    shop = shop_with(
        repo, "folder", f"test ! -e bad || {{ yes {'𝄞' * 20} | head -999; false; }}", max_rounds=3
    )
    fill(shop.story(id := shop.add_story()), MIB - 64 * 1024)
    done = Outcome(
        shop,
        f"touch bad; {COMMIT}",
        ":",
        f"mv bad good; {COMMIT}",
        id=id,
        parts={"validator": wordy_validator},
    )
    assert (done.run.outcome, done.verdict_text) == ("done", "checked"), done.log
    assert len(done.result.evidence) > 20_000


@pytest.mark.parametrize(("status", "room"), [("ready", 60_000), ("in_progress", 100)])
def test_a_fuller_one_is_named_and_holds_up_no_other(repo, status, room):
    shop = Shop(repo)
    full, other = shop.story(shop.add_story()), shop.add_story()
    full.path.write_text(full.path.read_text().replace("status: ready", f"status: {status}"))
    fill(full, MIB - room)
    assert [story.id for story in load_backlog(shop.project).runnable] == [other]
    assert "nearly 1 MiB" in pending(shop)["setting"]
    assert tick(shop).story == other and shop.story(other).status == "done"
