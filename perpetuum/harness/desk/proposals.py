"""A rule that an Explorer proposes, as a question. Only the human's answer puts it into rules.md."""

import re
from pathlib import Path

from perpetuum.formats.yes import is_yes_to_rule
from perpetuum.harness.desk.items import Item, ItemKind
from perpetuum.harness.desk.rules import add_rule
from perpetuum.harness.home import Project
from perpetuum.i18n import typed

_ALWAYS = re.compile(rf"\s*(?:always|{typed.ALWAYS})\s*[:：](.+)", re.IGNORECASE | re.DOTALL)


def read_proposals(project: Project) -> dict[str, str]:
    """Each rule that was ever proposed, by the id of its question."""
    return project.load(_path(project), dict[str, str], {})


def note_proposal(project: Project, question: str, rule: str) -> None:
    project.store(_path(project), read_proposals(project) | {question: rule})


def accepted_rule(project: Project, item: Item) -> str | None:
    """The rule that a closed item accepts. Empty for a proposal that it does not, and None for no proposal.

    A plain yes takes it as proposed, and `Always: …` in the human's words. "Yes, but …" could mean anything.
    """
    if item.kind is not ItemKind.QUESTION or not item.ask or not _ALWAYS.match(item.ask.recommendation):
        return None
    if (proposed := read_proposals(project).get(item.id)) is None:
        return None
    if worded := _ALWAYS.match(item.reply):
        return worded[1].strip()
    return proposed if is_yes_to_rule(item.reply) else ""


def adopt_rules(project: Project, closed: list[Item]) -> None:
    """An answer may have come from a file or a phone, where no refusal is seen. So none is made."""
    for item in closed:
        if rule := accepted_rule(project, item):
            add_rule(project, rule, item.id, bounded=False)


def _path(project: Project) -> Path:
    return project.runtime / "proposed-rules.json"
