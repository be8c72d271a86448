"""Reopening a Story for what its pull request has met, within `max_rounds`; or telling the human instead."""

from collections.abc import Sequence

from perpetuum.forge.visit import Visit
from perpetuum.formats.text import abridged, fenced
from perpetuum.harness.desk.actions import escalate, open_items, recover
from perpetuum.harness.desk.items import Ask
from perpetuum.harness.stories import lifecycle
from perpetuum.harness.stories.record import change_record, read_record
from perpetuum.harness.stories.results import with_result
from perpetuum.harness.stories.store import change_story, load_story
from perpetuum.harness.stories.story import Section, Status

_LONGEST = 60_000


def stuck_key(story: str) -> str:
    return f"pull-request-{story}"


def send_back(visit: Visit, id: str, reasons: Sequence[str], keys: Sequence[str]) -> bool:
    """`keys` name the reasons, so that each counts once. False if the Story cannot take them now."""
    project, entry = visit.project, visit.ledger.pulls[id]
    url = entry.url or visit.address.page
    lead = visit.gettext(
        "The pull request needs more work. Add commits on this branch. Do not amend, rebase or push: "
        "perpetuum pushes them."
    )
    with visit.changing():
        status = load_story(project, id).status
        if status not in (Status.DONE, Status.READY):
            return False
        if entry.stuck:
            if any(item.key == stuck_key(id) for item in open_items(project)):
                return False
            entry.stuck, entry.rounds = False, 0
        if status is Status.DONE and entry.rounds >= visit.team.max_rounds:
            problem = visit.gettext(
                "{url} has sent {story} back {rounds} times, which is `max_rounds`, and needs more work.",
                url=url,
                story=id,
                rounds=entry.rounds,
            )
            fix = visit.gettext(
                "Mend, merge or close it yourself. Or resolve this escalation, and the team gets new rounds."
            )
            _escalate(visit, stuck_key(id), problem, url, fix)
            entry.stuck = True
            return False
        entry.rounds += status is Status.DONE
        entry.seen += keys
        entry.causes = [*(entry.causes if status is Status.READY else ()), *(keys or ["other"])]
        text = abridged("\n\n".join([lead, visit.preface(url), *reasons]), _LONGEST)
        lifecycle.send_back(project, id, text, text, by_forge=True)
        visit.lines.append(f"{id}: sent back by {url}")
    return True


def withdraw(visit: Visit, id: str) -> None:
    """Make a Story done again whose reasons have gone, unless a run or the human has taken it up."""
    project, entry = visit.project, visit.ledger.pulls[id]
    with visit.changing():
        record = read_record(project, id)
        answered = tuple(each for each in record.sent_back if each.results != len(record.results))
        by_forge = {each.by_forge for each in record.sent_back if each not in answered} == {True}
        begun = record.workplace and not record.workplace.accepted
        waits = load_story(project, id).status is Status.READY and entry.results == len(record.results)
        if waits and by_forge and not begun and (result := record.result):
            change_record(project, id, sent_back=answered)
            change_story(project, id, lambda story: with_result(story, result))
            note = visit.gettext(
                "What sent it back has gone from {url}, so it needs no more work.", url=entry.url
            )
            visit.note(id, note, Section.DECISIONS)
            entry.seen = [key for key in entry.seen if key not in entry.causes]
            entry.rounds = max(entry.rounds - 1, 0)
            visit.lines.append(f"{id}: done again, as what sent it back has gone from {entry.url}")
        entry.causes = []


def tell_human(visit: Visit, id: str, topic: str, problem: str, evidence: str, fix: str) -> None:
    """Escalate, once, what no agent can mend. With no evidence it is gone, and its escalation closes."""
    entry = visit.ledger.pulls[id]
    if not evidence:
        take_back(visit, id, topic)
    elif entry.told.get(topic) != evidence:
        with visit.changing():
            _escalate(visit, f"{stuck_key(id)}-{topic}", problem, fenced(abridged(evidence, 4000)), fix)
            entry.told[topic] = evidence


def take_back(visit: Visit, id: str, topic: str) -> None:
    """Close the escalation of `tell_human`, if there is one."""
    if topic in (told := visit.ledger.pulls[id].told):
        with visit.changing():
            note = visit.gettext("It no longer stands in the way.")
            recover(visit.project, f"{stuck_key(id)}-{topic}", note)
            del told[topic]


def _escalate(visit: Visit, key: str, problem: str, evidence: str, fix: str) -> None:
    impact = visit.gettext("The team leaves this pull request as it is.")
    escalate(visit.project, Ask(problem, impact, evidence, fix, problem), key=key)
    visit.lines.append(problem)
