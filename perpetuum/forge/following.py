"""Following an open pull request: its end, its reviews, its CI and its conflicts."""

from dataclasses import replace
from datetime import datetime

from perpetuum.forge import MIRROR, branches
from perpetuum.forge.ci import ci_failures, passed_keys
from perpetuum.forge.issues import issue_number
from perpetuum.forge.ledger import PullState
from perpetuum.forge.sending_back import send_back, stuck_key, take_back, withdraw
from perpetuum.forge.server import PullRequest, Remark
from perpetuum.forge.visit import Visit
from perpetuum.forge.web_api import ForgeFault
from perpetuum.formats.markdown import printable
from perpetuum.formats.text import fenced
from perpetuum.harness.desk.actions import recover
from perpetuum.harness.stories.claim import read_claim
from perpetuum.harness.stories.record import StoryRecord, change_record, read_record
from perpetuum.harness.stories.results import with_result
from perpetuum.harness.stories.reviewing import mark_seen
from perpetuum.harness.stories.store import change_story, find_story
from perpetuum.harness.stories.story import Section, Status
from perpetuum.i18n import N_

_HUNK_LINES = 6


def settle(visit: Visit, id: str, pull: PullRequest) -> None:
    """The base has been fetched since the pull request ended, so the next Story starts from the merge."""
    project, entry = visit.project, visit.ledger.pulls[id]
    left_open = _close_issue(visit, id, pull) if pull.merged else ""
    with visit.changing():
        if read_claim(project, id):
            return  # Its run ends first.
        entry.state = PullState.MERGED if pull.merged else PullState.CLOSED
        entry.head, entry.stuck = pull.head, False
        ended = N_("{url} was merged.") if pull.merged else N_("Cancelled: {url} was closed without a merge.")
        note, record = visit.gettext(ended, url=entry.url), read_record(project, id)
        recover(project, stuck_key(id), note)
        for topic in list(entry.told):
            take_back(visit, id, topic)
        if left_open:
            visit.note(id, left_open)
            visit.lines.append(f"{id}: {left_open}")
        mark_seen(project, id)
        if (story := find_story(project, id)) and story.status.is_open and _human_wants_more(record):
            again = (
                N_("{url} was merged. The further work goes to a new pull request.")
                if pull.merged
                else N_("{url} was closed without a merge. The further work goes to a new pull request.")
            )
            visit.note(id, visit.gettext(again, url=entry.url))
        elif story and not pull.merged:
            entry.cancelled = story.status is not Status.CANCELLED
            visit.note(id, note, Section.DECISIONS, status=Status.CANCELLED, waiting_on=None, recheck_at=None)
        elif story:
            if story.status is not Status.DONE and (result := record.result):
                change_story(project, id, lambda story: with_result(story, result))
            visit.note(id, note, waiting_on=None, recheck_at=None)
        if pull.merged:
            entry.seen, ours = [], entry.published(record)
            results = (
                replace(each, merged=pull.head) if each.commit == ours else each for each in record.results
            )
            change_record(project, id, results=tuple(results))
        visit.lines.append(f"{id}: {entry.url} was {entry.state}")
    if pull.merged:
        taken = pull.head if visit.folder.commit_of(pull.head) else entry.published(record) or ""
        branches.drop_branches(project, id, taken)


def _close_issue(visit: Visit, id: str, pull: PullRequest) -> str:
    """`Closes #N` works only for a merge into the default branch. Return why the issue stays open, if so."""
    number = issue_number(visit, story) if (story := find_story(visit.project, id)) else None
    if not number or pull.base == branches.default_branch(visit.folder, visit.address):
        return ""
    try:
        if visit.server.has_issue(number):
            visit.server.close_issue(number)
    except ForgeFault as fault:
        return visit.gettext("Issue #{number} could not be closed: {cause}", number=number, cause=fault)
    return ""


def revive(visit: Visit, id: str) -> None:
    """A closed pull request is open again, so its Story is as it was before we cancelled it."""
    project, entry = visit.project, visit.ledger.pulls[id]
    with visit.changing():
        story, record = find_story(project, id), read_record(project, id)
        if entry.cancelled and story and story.status is Status.CANCELLED and (result := record.result):
            if not record.comments:
                change_story(project, id, lambda story: with_result(story, result))
            status = Status.READY if record.comments else Status.DONE
            note = visit.gettext("{url} is open again.", url=entry.url)
            visit.note(id, note, Section.DECISIONS, status=status)
        entry.state, entry.cancelled = PullState.OPEN, False
        visit.lines.append(f"{id}: {entry.url} is open again")


def follow(visit: Visit, id: str, changed: datetime | None) -> None:
    """`changed` is the time of its last change, if its comments need reading."""
    entry, server = visit.ledger.pulls[id], visit.server
    entry.head = visit.folder.commit_of(branches.fetched_ref(entry.branch)) or entry.head
    reasons: dict[str, str] = {}
    if changed:
        entry.stamp = None
        for remark in (*server.reviews(entry.number), *server.comments(entry.number)):
            if remark.key in entry.seen or not remark.asks_for_work:
                continue
            if server.is_writer(remark.author):
                reasons[remark.key] = _told(visit, remark)
            else:
                entry.seen.append(remark.key)
    faults = len(visit.faults)
    passed: set[str] = set()
    with visit.step():  # A token that may not read CI must not hide the reviews.
        checks = server.checks(entry.head)
        passed = passed_keys(entry.head, checks)
        reasons |= ci_failures(visit, id, checks)
    said = branches.conflicts(visit.folder, entry.base, entry.head)
    entry.conflicts = bool(said)
    key = f"conflict:{entry.head}"
    gone = passed if entry.conflicts else {*passed, key}
    if entry.causes and gone.issuperset(entry.causes):
        withdraw(visit, id)
    if said and key not in entry.seen:
        lead = N_("It conflicts with {base}. Run `git merge {ref}`, and resolve this:")
        reasons[key] = f"{visit.gettext(lead, base=entry.base, ref=MIRROR + entry.base)}\n{fenced(said)}"
    pushed = entry.results == len(read_record(visit.project, id).results)
    if entry.stuck and not reasons and pushed and len(visit.faults) == faults:
        recover(visit.project, stuck_key(id), visit.gettext("waits for review"))
        entry.stuck = False
    if (not reasons or send_back(visit, id, list(reasons.values()), list(reasons))) and changed:
        entry.stamp = visit.settled(changed)


def _human_wants_more(record: StoryRecord) -> bool:
    """Whether they have reopened the Story themselves, which the end of its pull request does not undo."""
    unanswered = (each for each in record.sent_back if each.results == len(record.results))
    return record.undone is not None or any(not each.by_forge for each in unanswered)


def _told(visit: Visit, remark: Remark) -> str:
    if not remark.text.strip():
        return visit.gettext("{author} requests changes.", author=remark.author)
    lead = N_("{author} wrote, on this line:") if remark.where else N_("{author} wrote:")
    parts = [visit.gettext(lead, author=remark.author)]
    if remark.where:
        parts.append(fenced("\n".join([remark.where, *remark.lines.splitlines()[-_HUNK_LINES:]])))
    return printable("\n".join([*parts, fenced(remark.text)]))
