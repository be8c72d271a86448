"""Telling the human, once, of each question and escalation."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass

import msgspec

from perpetuum.errors import PerpetuumError, Unreadable
from perpetuum.files import locked, write_atomic
from perpetuum.formats.text import clipped
from perpetuum.harness.desk.actions import open_items, reply_command
from perpetuum.harness.desk.items import LABELS, Item
from perpetuum.harness.home import Project
from perpetuum.phrases import phrase

PART_CHARACTERS = 700


@dataclass(frozen=True)
class Notice:
    key: str  # a notice with the same key is sent once
    title: str
    body: str


@dataclass(frozen=True)
class _Ledger:
    """runtime/announced.json. Agents can read it, so a URL is kept only as a hash."""

    sent: dict[str, list[str]]
    warnings: list[str]
    report: Notice | None = None  # the latest, until every URL has it


def announce(project: Project, report: Notice | None = None) -> list[str]:
    """Send what has not reached every URL yet. What fails is a warning, and the next call tries it again."""
    try:
        if not (urls := project.home.settings().notify):
            return []
        with locked(project.runtime / "announce.lock"):
            return _announce(project, urls, report)
    except (PerpetuumError, OSError) as error:
        return [f"No notification was sent: {error}"]


def undelivered(project: Project) -> list[str]:
    """The warnings of the last attempt."""
    with suppress(Unreadable):
        if (warnings := _read(project).warnings) and project.home.settings().notify:
            return warnings
    return []


def _announce(project: Project, urls: Sequence[str], report: Notice | None) -> list[str]:
    before = _read(project)
    report = report or before.report
    notices = [*(_notice(project, item) for item in open_items(project)), *([report] if report else [])]
    sent = {notice.key: list(before.sent.get(notice.key, [])) for notice in notices}
    failed: dict[str, str] = {}
    for notice in notices:
        if targets := [url for url in urls if _hashed(url) not in sent[notice.key] and url not in failed]:
            from perpetuum.notify import send

            failed |= send(targets, notice.title, notice.body, project.home.environment())
            sent[notice.key] += [_hashed(url) for url in targets if url not in failed]
            # After each one, so that a process that is killed repeats nothing.
            _write(project, _Ledger(sent, list(failed.values()), report))
    if (after := _Ledger(sent, list(failed.values()), report if failed else None)) != before:
        _write(project, after)
    return after.warnings


def _notice(project: Project, item: Item) -> Notice:
    language = project.language()
    parts = asdict(item.ask) if item.ask else {}
    # A phone shows the first lines only, so the decision leads.
    order = sorted(parts, key=lambda name: (name != "decision", name != "recommendation"))
    texts = [f"{LABELS[name][language]}: {clipped(parts[name], PART_CHARACTERS)}" for name in order] or [
        clipped(item.prose, PART_CHARACTERS)
    ]
    texts.insert(2, reply_command(project, item))
    title = phrase(language, f"desk.{item.kind}.notice", project=project.id, title=item.title)
    ids = " · ".join(filter(None, [item.id, item.story]))
    return Notice(f"{item.id} {item.opened_at}", title, "\n\n".join([*texts, ids]))


def _hashed(url: str) -> str:
    from hashlib import sha256

    return sha256(url.encode()).hexdigest()[:12]


def _read(project: Project) -> _Ledger:
    try:
        return msgspec.json.decode((project.runtime / "announced.json").read_bytes(), type=_Ledger)
    except (OSError, msgspec.DecodeError):
        return _Ledger({}, [])


def _write(project: Project, ledger: _Ledger) -> None:
    write_atomic(project.runtime / "announced.json", msgspec.json.encode(ledger).decode() + "\n")
