"""Questions are posted on a Story's issue, and a writer's reply there answers them."""

import re
from hashlib import sha256

from perpetuum.forge.issues import issue_number
from perpetuum.forge.visit import Visit
from perpetuum.formats.markdown import quoted
from perpetuum.formats.text import abridged, fenced
from perpetuum.harness.desk.actions import open_items, reply
from perpetuum.harness.desk.items import LABELS, Item, ItemKind
from perpetuum.harness.stories.store import find_story
from perpetuum.i18n import N_

# Ours end in this. The token may be the user's own, or no writer's, so the author does not tell.
_MARK = re.compile(r"\n<!-- perpetuum (\w+) -->\s*\Z")
_ID = re.compile(r"\bQ-\d{8}-\d+\b")


def exchange_questions(visit: Visit) -> None:
    for item in open_items(visit.project):
        stories = (find_story(visit.project, id) for id in item.stories if item.kind is ItemKind.QUESTION)
        if number := next(filter(None, (issue_number(visit, story) for story in stories if story)), None):
            with visit.step():
                if visit.server.has_issue(number):
                    _exchange(visit, item, number)


def _exchange(visit: Visit, item: Item, number: int) -> None:
    """The issue itself says what has been posted, so a kill makes no second comment."""
    server, url = visit.server, f"{visit.address.page}/issues/{number}"
    mark = sha256(f"{visit.project.id} {item.id} {item.opened_at}".encode()).hexdigest()[:16]
    posted = False
    for comment in server.comments(number):
        if found := _MARK.search(comment.text):
            posted = posted or found[1] == mark
        elif (
            posted
            and comment.text.strip()
            and item.id in (_ID.findall(comment.text) or [item.id])
            and server.is_writer(comment.author)
        ):
            text = quoted(abridged(comment.text, 50_000))
            lead = visit.gettext("{author} replied on {url}. Quoted:", author=comment.author, url=url)
            reply(visit.project, ItemKind.QUESTION, item.id, f"{lead}\n\n{text}")
            visit.lines.append(f"{item.id}: answered by {comment.author} on {url}")
            return
    if not posted:
        server.comment(number, f"{_worded(visit, item)}\n\n<!-- perpetuum {mark} -->")
        visit.lines.append(f"{item.id}: posted on {url}")


def _worded(visit: Visit, item: Item) -> str:
    """Without the evidence, which may hold a command's output."""
    texts = {"decision": item.prose or item.title}
    if item.ask:
        texts = {name: getattr(item.ask, name) for name in ("decision", "background", "recommendation")}
    texts |= {f"option{number}": option for number, option in enumerate(item.options, 1)}
    parts = (
        f"{LABELS[name][visit.team.language]}\n{fenced(abridged(text, 8000))}" for name, text in texts.items()
    )
    lead = N_("**{id}: perpetuum has a question.** A reply from someone with write access answers it.")
    return "\n\n".join([visit.gettext(lead, id=item.id), *parts])
