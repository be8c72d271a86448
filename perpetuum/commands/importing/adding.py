"""Adding an imported backlog: all of it, or none."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from perpetuum.commands.importing.reading import UNLINKED, ListedWork, read_backlog
from perpetuum.errors import Refused
from perpetuum.formats.text import clipped
from perpetuum.formats.values import parse_choice
from perpetuum.harness.home import Project
from perpetuum.harness.stories.links import SOURCE, link_of
from perpetuum.harness.stories.store import add_stories, change_story, load_backlog
from perpetuum.harness.stories.story import BY_HAND, Status
from perpetuum.rights import only_the_human

_MOST = 2000
_LONGEST_TITLE = 200


@dataclass(frozen=True)
class AddedStory:
    id: str
    title: str
    status: str
    priority: str
    source: str


@dataclass
class ImportReport:
    added: list[AddedStory] = field(default_factory=list)
    known: int = 0
    finished: int = 0
    warnings: list[str] = field(default_factory=list)


class _DryRun(Exception):
    """Leaves the project's lock without writing."""


def import_backlog(
    project: Project, paths: Sequence[Path], status: str | None = None, *, dry_run: bool = False
) -> ImportReport:
    wanted = parse_choice(status, Status) if status else None
    if wanted not in (None, Status.READY, Status.CANDIDATE):
        raise Refused(f"An imported Story cannot start as {wanted}. Give --status ready or candidate.")
    listed = [work for path in paths for work in read_backlog(path, project.language())]
    if len(listed) > _MOST:
        raise Refused(f"That is {len(listed):,} items, and one import takes {_MOST:,}. Split them.")
    report = ImportReport()
    with suppress(_DryRun), project.changing():
        _add_all(project, listed, wanted, report)
        if dry_run:
            raise _DryRun
    return report


def _add_all(project: Project, listed: list[ListedWork], wanted: Status | None, report: ImportReport) -> None:
    backlog = load_backlog(project, bodies=False)
    ids = {link_of(story, SOURCE).lower(): story.id for story in backlog.stories}
    report.warnings += (
        f"{error} If it came from this backlog, it is there twice." for error in backlog.broken
    )
    fresh: dict[str, ListedWork] = {}
    for work in listed:
        if work.source.lower() in ids or work.source.lower() in fresh:
            report.known += 1
        elif work.is_history:
            report.finished += 1
        else:
            fresh[work.source.lower()] = work
    stories = add_stories(project, [_fields(work, wanted) for work in fresh.values()])
    new = list(zip(stories, fresh.values(), strict=True))
    for story, work in new:
        ids[work.source.lower()] = story.id
        report.added.append(AddedStory(story.id, story.title, story.status, story.priority, work.source))
    if any(work.source.startswith(UNLINKED) and work.summary for _, work in new):
        report.warnings.append(
            "These issues have no `url`, so a pull request will not close them, and labelling one makes a "
            "second Story. Add `url` to the fields after `gh issue list --json`."
        )
    for story, work in new:
        if lacking := [source for source in work.after if source.lower() not in ids]:
            report.warnings.append(f"{story.id} depends on {', '.join(lacking)}, which is not imported.")
        if after := tuple(dict.fromkeys(ids[each.lower()] for each in work.after if each not in lacking)):
            change_story(project, story.id, partial(replace, depends_on=after))
    if any(work.after for _, work in new):
        added = {story.id for story, _ in new}
        problems = load_backlog(project, bodies=False).dependency_problems()
        report.warnings += (f"{id} {problem}." for id, problem in problems if id in added)


def _fields(work: ListedWork, wanted: Status | None) -> dict[str, object]:
    if done := work.status is Status.DONE:
        only_the_human("import a task that is done", "Import the files of the open tasks alone.")
    return {
        "title": clipped(work.title, _LONGEST_TITLE),
        "summary": work.title if len(work.title) > _LONGEST_TITLE else work.summary,
        "body": work.body or None,
        "status": wanted if wanted and work.status.is_open else work.status,
        "priority": work.priority,
        "labels": work.labels,
        "verdict": BY_HAND if done else None,
        "done_at": datetime.now(UTC).replace(microsecond=0) if done else None,
        "unknown": {SOURCE: work.source},
    }
