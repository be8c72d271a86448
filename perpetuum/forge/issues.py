"""Labelled issues become Stories."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cache

from perpetuum.forge.ledger import IssueEntry
from perpetuum.forge.server import Issue, Labelling
from perpetuum.forge.visit import Visit
from perpetuum.formats.markdown import one_line, quoted
from perpetuum.formats.text import clipped
from perpetuum.harness.stories.links import SOURCE, issues_needed, link_of, priority_among
from perpetuum.harness.stories.record import read_record
from perpetuum.harness.stories.store import add_story, change_story, find_story, load_backlog
from perpetuum.harness.stories.story import Section, Status, Story, blank_body

_LONGEST_TEXT = 200_000


def take_issues(visit: Visit, issues: Sequence[Issue]) -> None:
    @cache
    def sources() -> dict[str, str]:
        """The Stories by their `source`, imported ones too."""
        stories = load_backlog(visit.project, bodies=False).stories
        return {link_of(story, SOURCE).lower(): story.id for story in stories}

    for issue in _dependencies_first(issues):
        entry = visit.ledger.issues.get(str(issue.number))
        wanted = issue.is_open and visit.settings.label.lower() in map(str.lower, issue.labels)
        with visit.step():
            if not wanted:
                if entry:
                    _withdraw(visit, str(issue.number), entry)
            elif not entry or ((not entry.story or entry.withdrawn) and entry.stamp != issue.updated_at):
                _consider(visit, issue, entry or IssueEntry(issue.url), sources())


def withdraw_gone(visit: Visit) -> None:
    """An issue that was deleted or moved is in no list of changes. It counts as closed."""
    if not (entries := {n: e for n, e in visit.ledger.issues.items() if not (e.withdrawn or e.gone)}):
        return
    unfinished = {each.id for each in load_backlog(visit.project, bodies=False).open}
    if not (entries := {n: e for n, e in entries.items() if e.doubted or e.story in unfinished}):
        return
    listed = {str(issue.number) for issue in visit.server.issues(visit.settings.label, None)}
    for number, entry in entries.items():
        if number not in listed and not visit.server.has_issue(int(number)):
            with visit.changing():
                entry.gone = True
                if entry.story:
                    note = visit.gettext("{url} was deleted, or moved to another repository.", url=entry.url)
                    visit.note(entry.story, note)
                    visit.lines.append(f"{entry.story}: {note}")
                _withdraw(visit, number, entry)


def issue_number(visit: Visit, story: Story) -> int | None:
    """Return the number of the issue of this repository that the Story came from."""
    for number, entry in visit.ledger.issues.items():
        if entry.story == story.id:
            return None if entry.gone else int(number)
    found = re.fullmatch(rf"(?i)http.*/{re.escape(visit.address.repo)}/issues/(\d+)", link_of(story, SOURCE))
    return int(found[1]) if found else None


def _needed(issue: Issue) -> list[str]:
    return issues_needed(issue.body[:_LONGEST_TEXT])


def _dependencies_first(issues: Sequence[Issue]) -> Iterator[Issue]:
    left = {str(issue.number): issue for issue in issues}
    while left:
        stack = [left.pop(next(iter(left)))]
        while stack:
            if needed := next((number for number in _needed(stack[-1]) if number in left), None):
                stack.append(left.pop(needed))
            else:
                yield stack.pop()


def _consider(visit: Visit, issue: Issue, entry: IssueEntry, sources: dict[str, str]) -> None:
    labelling = visit.server.labelling(issue.number, visit.settings.label)
    if labelling and not visit.server.is_writer(labelling.by):
        labelling = None
    imported = "" if entry.story else sources.get(issue.url.lower(), "")
    doubted = bool(labelling and not imported and _may_have_changed(visit, issue, labelling))
    with visit.changing():
        if doubted and not entry.doubted:
            visit.lines.append(
                visit.gettext(
                    "{url} was not taken up: its author, who is no writer, may have changed it after it was "
                    "labelled.",
                    url=issue.url,
                )
            )
        entry.stamp, entry.doubted = visit.settled(issue.updated_at), doubted
        visit.ledger.issues[str(issue.number)] = entry
        if labelling and imported:
            _adopt(visit, issue, entry, imported)
        elif labelling and not doubted:
            _make_story(visit, issue, labelling, entry, sources)


def _adopt(visit: Visit, issue: Issue, entry: IssueEntry, id: str) -> None:
    """`story import` has made its Story, whose text stays."""
    entry.story = id
    if (story := find_story(visit.project, id)) and story.status is Status.CANDIDATE:
        change_story(visit.project, id, lambda story: replace(story, status=Status.READY))
        visit.lines.append(f"{id}: ready, as {issue.url} is labelled")


def _may_have_changed(visit: Visit, issue: Issue, labelling: Labelling) -> bool:
    """A writer approved the text as it stood at the labelling, and its author can edit it afterwards."""
    if issue.updated_at <= labelling.at or visit.server.is_writer(issue.author):
        return False
    if edited := visit.server.edited_at(issue.number):
        return edited > labelling.at
    return issue.updated_at > labelling.at + timedelta(seconds=1)


def _make_story(
    visit: Visit, issue: Issue, labelling: Labelling, entry: IssueEntry, sources: dict[str, str]
) -> None:
    project, language = visit.project, visit.team.language
    text = f"{visit.preface(issue.url)}\n\n{quoted(clipped(issue.body, _LONGEST_TEXT))}"
    title = clipped(one_line(labelling.title or issue.title), 200) or f"#{issue.number}"
    if story := find_story(project, entry.story) if entry.story else None:
        if story.status is Status.CANCELLED:
            visit.note(story.id, text, Section.BACKGROUND, status=Status.READY, title=title)
            visit.lines.append(f"{story.id}: ready again, as {issue.url} is")
    else:
        earlier = (sources.get(f"{issue.url.rpartition('/')[0]}/{n}".lower()) for n in _needed(issue))
        heading, _, rest = blank_body(language).partition("\n\n")
        entry.story = add_story(
            project,
            title=title,
            summary=visit.gettext(
                "Issue #{number} of {repo}, labelled by {by}. The title and the text are quoted from it.",
                number=issue.number,
                repo=visit.address.repo,
                by=labelling.by,
            ),
            body=f"{heading}\n\n{text}\n\n{rest}",
            priority=priority_among(issue.labels),
            labels=tuple(one_line(each) for each in issue.labels if each != visit.settings.label),
            depends_on=tuple(dict.fromkeys(filter(None, earlier))),
            unknown={SOURCE: issue.url},
        ).id
        sources[issue.url.lower()] = entry.story
        visit.lines.append(f"{entry.story}: ready, from {issue.url}")
    entry.withdrawn = False


def _withdraw(visit: Visit, number: str, entry: IssueEntry) -> None:
    with visit.changing():
        if not entry.story:
            del visit.ledger.issues[number]
            return
        story, record = find_story(visit.project, entry.story), read_record(visit.project, entry.story)
        begun = record.workplace or record.results
        entry.doubted = False
        if story and story.status in (Status.READY, Status.CANDIDATE) and not begun:
            note = visit.gettext("Cancelled: {url} was closed, or lost its label.", url=entry.url)
            visit.note(story.id, note, Section.DECISIONS, status=Status.CANCELLED)
            entry.withdrawn, entry.stamp = True, None
            visit.lines.append(f"{story.id}: cancelled, as {entry.url} was closed or lost its label")
