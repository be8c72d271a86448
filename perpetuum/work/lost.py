"""Done Stories whose work was on the target and no longer is, as after a reset or an older backup.

runtime/landed.json notes what was found at which commit, so that only newer results are looked at. It can be
deleted at any moment.
"""

import re
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from perpetuum.errors import Unreadable
from perpetuum.files import file_stamp
from perpetuum.git.merged import commit_marks, holds_work
from perpetuum.git.repository import Repository
from perpetuum.harness.home import Project
from perpetuum.harness.stories.record import StoryResult, change_record, read_record
from perpetuum.harness.stories.store import each_story
from perpetuum.harness.stories.story import Status, Story
from perpetuum.stored import stored_or, write_stored

_MOST_COMPARED = 10  # by content, at several git commands each
_CLOCK_STEP = 2 * 10**9  # the coarsest of a file system, in nanoseconds


@dataclass(frozen=True)
class LostWork:
    target: str
    stories: tuple[str, ...]  # by id


@dataclass(frozen=True)
class _Found:
    target: str
    tip: str
    until: int  # Records that have changed since are not covered.
    lost: tuple[str, ...]


def lost_work(project: Project) -> LostWork | None:
    """Return the done Stories that landed on the project's target, and whose work it now lacks."""
    records, started = project.runtime / "stories", time.time_ns()
    if not (stamp := file_stamp(records)) or not (checkout := Repository.of(project)):
        return None
    target = project.team().target or checkout.current_branch()
    if not target or not (tip := checkout.tip(target)):
        return None
    found = stored_or(_path(project), _Found, None)
    found = found if found and found.target == target else None
    if not found or found.tip != tip or stamp[-1] >= found.until:
        kept = found and (found.tip == tip or _still_holds(checkout, tip, found.tip))
        ids = _changed(records, found.until) | {*found.lost} if found and kept else _changed(records, 0)
        results = [(id, result) for id in ids for result in _landed(project, id, target)]
        lost = _lacking(checkout, tip, results)
        found = _Found(target, tip, started - _CLOCK_STEP, tuple(sorted(lost)))
        with suppress(OSError):
            write_stored(_path(project), found)
    stories = each_story(project, names=[f"{id}.md" for id in found.lost])
    done = tuple(each.id for each in stories if isinstance(each, Story) and each.status is Status.DONE)
    return LostWork(target, done) if done else None


def give_up_work(project: Project, lost: LostWork) -> None:
    """Record that the human does without it, so that it is never named again."""
    with project.changing():
        for id in lost.stories:
            results = read_record(project, id).results
            change_record(project, id, results=tuple(replace(each, given_up=True) for each in results))


def _still_holds(checkout: Repository, tip: str, earlier: str) -> bool:
    return bool(checkout.commit_of(earlier)) and holds_work(checkout, tip, earlier)


def _changed(records: Path, since: int) -> set[str]:
    stamps = {path.stem: file_stamp(path) for path in records.glob("S-*.json")}
    return {id for id, stamp in stamps.items() if stamp and stamp[-1] >= since}


def _landed(project: Project, id: str, target: str) -> list[StoryResult]:
    """Those on a branch of ours are `unmerged.py`'s, and the forge knows what it has merged."""
    try:
        record = read_record(project, id)
    except Unreadable:
        return []
    reverted = {commit for reversal in record.reversals for commit in reversal.commits}
    return [
        each
        for each in record.attempts
        if each.branch == target and each.commit and each.commits and each.files
        if not each.given_up and not reverted & {*each.commits}
    ]


def _lacking(checkout: Repository, tip: str, results: list[tuple[str, StoryResult]]) -> set[str]:
    """Return the ids of those results whose work is not in that commit's history, in any form."""
    if not results:
        return set()
    listed = "".join(f"{result.commit}\n" for _, result in results)
    walk = ("rev-list", "--ignore-missing", "--stdin")
    present = set(checkout.git(*walk, "--no-walk", stdin=listed).split())
    outside = set(checkout.git(*walk, stdin=f"{listed}^{tip}\n").split())
    results = [(id, each) for id, each in results if each.commit in outside or each.commit not in present]
    if not results:
        return set()
    marks = set(commit_marks(checkout, [tip], ancestors=True))
    named = set(re.findall(r"S-[\w-]+", checkout.git("log", "--format=%B", tip, "--")))
    latest = int(checkout.git("log", "-1", "--format=%ct", tip, "--"))
    lost, held, compared = set[tuple[str, str]](), set[str](), 0
    for id, result in sorted(results, key=lambda each: -_time(each[1])):
        commit = result.commit or ""
        if commit in held:
            continue
        own = result.marks or (commit_marks(checkout, result.commits) if commit in present else ())
        if own and marks.issuperset(own):
            continue
        compared += commit in present
        if commit in present and compared <= _MOST_COMPARED and holds_work(checkout, tip, commit):
            held.update(checkout.commits([commit, f"^{tip}"]))
        # A squash keeps the messages. Of an older result that git has pruned, only the time is left.
        elif latest < _time(result) or (own and id not in named):
            lost.add((id, commit))
    # Of two results of the same second, the one that holds the other may have come last.
    return {id for id, commit in lost if commit not in held}


def _time(result: StoryResult) -> float:
    return result.time.timestamp() if result.time else 0


def _path(project: Project) -> Path:
    return project.runtime / "landed.json"
