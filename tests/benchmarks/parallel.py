"""Twelve Stories whose Executors take a minute, in a window with `parallel: 4` and with 1."""

import os
from itertools import pairwise

from perpetuum.scripted.roles import STORY, report
from tests.benchmarks.bench import scripted_shops
from tests.benchmarks.row import Row
from tests.support import DEFAULTS, git, new_repository

STORIES = 12
CRITERIA = "# Acceptance criteria\n\n- Its file is there, and the changelog names it."
# Each puts its entry at the top of one changelog, so nearly every landing meets a conflict.
WORK = (
    f"timeout 60 tail -f /dev/null; touch {STORY}.txt && sed -i '2a - '{STORY} CHANGELOG.md && "
    f"git add -A && git commit -qm {STORY} && {report('Done.')}"
)


def measure():
    (four, _, load_four), (one, pause, load_one) = _night(4), _night(1)
    method = "lean, confined, merge; a changelog entry each"
    return [
        Row("twelve Stories of a minute, `parallel: 1`", one, "s", None, f"{method}; load {load_one:.1f}"),
        Row("the same, `parallel: 4`", four, "s", None, f"load {load_four:.1f}"),
        Row("the second as a share of the first", four / one, "", 0.35),
        Row("longest pause between two Stories in a window", pause, "s", 10, "`parallel: 1`"),
    ]


def _night(parallel):
    """Return the seconds from the first start to the last end, the longest pause, and the machine's load."""
    with scripted_shops() as (scripted, folder):
        repo = new_repository(folder / "shop")
        (repo / "CHANGELOG.md").write_text("# Changelog\n\n- The first release.\n")
        git(repo, "add", "-A")
        git(repo, "commit", "-m", "Changelog")
        team = DEFAULTS | {"supervision": "lean", "checks": ["test -s CHANGELOG.md"], "parallel": parallel}
        shop = scripted.shop(repo, **team)
        ids = [shop.add_story(f"Story {number}", body=CRITERIA) for number in range(STORIES)]
        scripted.script(executor=lambda agent: [WORK])
        shop.make_tick_due()
        shop.finish(shop.spawn("activate", "shop"), timeout=3600)
        entries = (repo / "CHANGELOG.md").read_text().split()
        assert all(entries.count(id) == 1 and shop.story(id).rounds == 1 for id in ids), shop.explain()
        runs = shop.runs[::-1]
        assert sorted(run.story for run in runs) == ids, shop.explain()
        pause = max((later.started_at - run.ended_at).total_seconds() for run, later in pairwise(runs))
        took = max(run.ended_at for run in runs) - runs[0].started_at
        return took.total_seconds(), pause, os.getloadavg()[1]
