"""Any one file of the home is deleted, emptied or damaged. DAMAGE_CASES=all tries each in every way.

DAMAGE_FILES is a pattern for their paths.
"""

import os
import random
import re
import shutil
from itertools import product

import pytest

from perpetuum.health.survey import pending
from tests.done.rig import COMMIT, Outcome, shop_with
from tests.run.puppets import WORK, doing
from tests.support import git
from tests.weeks.rig import tick

HARMS = {
    "deleted": lambda path: None,
    "emptied": lambda path: path.write_bytes(b""),
    "damaged": lambda path: path.write_bytes(b"\xff\0{"),
}
ALWAYS = [
    ("projects/shop/team.md", "deleted"),
    ("projects/shop/runtime/last-question", "damaged"),
    ("keeper/shop.git/HEAD", "emptied"),
]
STOPS = ("escalation", "unreadable", "project", "story")


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_no_story_is_done_on_weaker_terms_and_what_stops_runs_is_pending(repo, tmp_path):
    shop = shop_with(repo, "merge", "test ! -e bad")
    Outcome(shop, WORK)
    id = Outcome(shop, f"touch bad; {COMMIT}").id
    story = shop.story(id).path
    story.write_text(story.read_text().replace("status: waiting", "status: ready").replace("rounds: 1\n", ""))
    home, start = shop.home.path, git(repo, "rev-parse", "main")
    shutil.copytree(home, kept := tmp_path / "kept", symlinks=True)
    files = sorted(
        str(p.relative_to(home)) for p in home.rglob("*") if p.is_file() and "/runs/" not in str(p)
    )
    # Their names differ each time, and they would crowd out the rest.
    objects = [name for name in files if "/objects/" in name and "/info/" not in name]
    files = [name for name in files if name not in objects and not name.endswith(".lock")] + objects[:2]
    files = [name for name in files if re.search(os.environ.get("DAMAGE_FILES", ""), name)]
    cases, wanted = list(product(files, HARMS)), os.environ.get("DAMAGE_CASES", "3")
    chosen = random.Random(30).sample(cases, len(cases) if wanted == "all" else int(wanted))
    faults = []
    for name, harm in [*ALWAYS, *chosen]:
        shutil.rmtree(home)
        shutil.copytree(kept, home, symlinks=True)
        (home / name).unlink()  # Objects are read-only.
        HARMS[harm](home / name)
        run = tick(shop, executor=doing(":"))
        assert git(repo, "rev-parse", "main") == start, (name, harm)
        assert not story.exists() or b"status: done" not in story.read_bytes(), (name, harm)
        judged = run and run.outcome == "waiting" and run.verdicts
        named = any(need.kind in STOPS for need in pending(shop.home))
        if not (judged or named or (home / name == story and harm == "deleted")):
            faults.append(f"{name} {harm}: {run and (run.outcome, run.summary)}")
    assert not faults, "\n".join(faults)
