"""Adding an imported backlog: all of it, or none."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from perpetuum.commands.importing.json_lists import UNLINKED
from perpetuum.commands.importing.listed import ListedWork
from perpetuum.commands.importing.reading import read_backlog
from perpetuum.errors import Refused
from perpetuum.formats.text import clipped
from perpetuum.formats.values import parse_choice
from perpetuum.harness.home import Project
from perpetuum.harness.stories.links import SOURCE, link_of
from perpetuum.harness.stories.store import add_stories, change_story, load_backlog
from perpetuum.harness.stories.story import BY_HAND, Priority, Status, Story
from perpetuum.i18n import translate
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
    if (count := sum(not work.is_history for work in listed)) > _MOST:
        raise Refused(f"That is {count:,} items, and one import takes {_MOST:,}. Split them.")
    report = ImportReport()
    with suppress(_DryRun), project.changing():
        _add_all(project, listed, wanted, report)
        if dry_run:
            raise _DryRun
    return report


def _add_all(project: Project, listed: list[ListedWork], wanted: Status | None, report: ImportReport) -> None:
    backlog, language = load_backlog(project, bodies=False), project.language()
    known = {link_of(story, SOURCE).lower(): story for story in backlog.stories}
    report.warnings += (
        f"{error} If it came from this backlog, it is there twice." for error in backlog.broken
    )
    by_source = {work.source.lower(): work for work in reversed(listed)}
    needed = {each.lower() for work in listed if work.status.is_open for each in work.after}
    needed -= {work.source.lower() for work in listed if not work.is_history}  # An archived id is used again.
    fresh: dict[str, ListedWork] = {}
    doubts: list[tuple[str, str]] = []  # each with what it is about
    for work in listed:
        source = work.source.lower()
        if story := known.get(source):
            report.known += 1
            if story.status.is_open and not work.status.is_open:
                doubts.append(("It is finished in the file, and its Story is still open", story.id))
            elif story.status.is_open:
                doubts += ((doubt, story.id) for doubt in _differences(work, story, known))
        elif source in fresh and not work.is_history:
            report.known += 1
            if work != fresh[source]:
                doubts.append(("It is listed twice, and only the first was read", work.title))
        elif work.is_history and (work.status.is_open or source not in needed or source in fresh):
            report.finished += 1
            if work.has_open_parts:
                doubts.append(("It is finished, so what is open under it was left out with it", work.title))
        else:
            fresh[source] = work
    fields = [_fields(_as_part(work, by_source, language), wanted) for work in fresh.values()]
    stories = dict(zip(fresh, add_stories(project, fields), strict=True))
    for source, work in fresh.items():
        story = stories[source]
        report.added.append(AddedStory(story.id, story.title, story.status, story.priority, work.source))
        doubts += ((doubt, story.id) for doubt in work.doubts)
        if work.odd_status:
            doubts.append((f"The status `{work.odd_status}` became {story.status}", story.id))
    if any(work.source.startswith(UNLINKED) and work.summary for work in fresh.values()):
        report.warnings.append(
            "These issues have no `url`, so a pull request will not close them, and labelling one makes a "
            "second Story. Add `url` to the fields after `gh issue list --json`."
        )
    report.warnings += _link(project, fresh, known | stories)
    about: dict[str, list[str]] = {}
    for doubt, name in dict.fromkeys(doubts):
        about.setdefault(doubt, []).append(name)
    report.warnings += (f"{doubt}: {', '.join(names)}." for doubt, names in about.items())


def _differences(work: ListedWork, story: Story, known: dict[str, Story]) -> Iterator[str]:
    """Return what the file says of a Story that an earlier import added, and the Story does not."""
    # P1 is also what a file gets by saying nothing.
    if work.priority not in (story.priority, Priority.P1):
        yield f"It is {work.priority} in the file, and its Story keeps another priority"
    if work.status is Status.CANDIDATE and story.status is Status.READY:
        yield "It is held back in the file, and its Story is still ready"
    for each in work.after:
        if not (other := known.get(each.lower())) or other.id not in story.depends_on:
            yield f"It depends on {each} in the file, and its Story does not"


def _as_part(work: ListedWork, by_source: dict[str, ListedWork], language: str) -> ListedWork:
    """Return it with a first line that names its parent, if it has one."""
    if not work.parent:
        return work
    parent = by_source.get(work.parent.lower())
    name = f"{parent.title} ({parent.source})" if parent else work.parent
    first_line = translate(language, "Part of: {parent}", parent=name)
    return replace(work, body=f"{first_line}\n\n{work.body}".strip())


def _link(project: Project, fresh: dict[str, ListedWork], stories: dict[str, Story]) -> Iterator[str]:
    """Give the new Stories their dependencies, and return warnings.

    A parent waits for its parts, and they wait for what it depends on, unless that would close a circle.
    """
    needs: dict[str, list[str]] = {}
    for source, work in fresh.items():
        needs[source] = [each.lower() for each in work.after if each.lower() in stories]
        if work.status.is_open and (lacking := [each for each in work.after if each.lower() not in stories]):
            yield f"{stories[source].id} depends on {', '.join(lacking)}, which is not imported."
    parts = {
        source: work.parent.lower() for source, work in fresh.items() if work.parent and work.status.is_open
    }
    stated = {source: tuple(each) for source, each in needs.items()}
    for source, parent in parts.items():
        if parent in fresh and fresh[parent].status.is_open and not _waits(needs, source, parent):
            needs[parent].append(source)
        else:
            yield f"{stories[source].id} is part of {fresh[source].parent}, which does not wait for it."
    for source, parent in parts.items():
        for ancestor in _ancestors(parts, parent):
            needs[source] += [each for each in stated.get(ancestor, ()) if not _waits(needs, each, source)]
    for source, sources in needs.items():
        if after := tuple(dict.fromkeys(stories[each].id for each in sources)):
            change_story(project, stories[source].id, partial(replace, depends_on=after))
    if any(needs.values()):
        added = {stories[source].id for source in fresh}
        problems = load_backlog(project, bodies=False).dependency_problems()
        yield from (f"{id} {problem}." for id, problem in problems if id in added)


def _ancestors(parts: dict[str, str], parent: str) -> list[str]:
    line = [parent]
    while line[-1] in parts and parts[line[-1]] not in line:
        line.append(parts[line[-1]])
    return line


def _waits(needs: dict[str, list[str]], source: str, other: str) -> bool:
    seen, left = {source}, [source]
    while left:
        new = set(needs.get(left.pop(), ())) - seen
        left += new
        seen |= new
    return other in seen


def _fields(work: ListedWork, wanted: Status | None) -> dict[str, object]:
    done = work.status is Status.DONE
    if done:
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
