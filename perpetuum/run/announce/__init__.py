"""Telling the human, once, of each question, escalation and report."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from perpetuum.errors import PerpetuumError, Unreadable
from perpetuum.harness.desk.actions import open_items
from perpetuum.harness.desk.items import Item
from perpetuum.harness.home import Home, Project
from perpetuum.notify.messages import Message, Verb
from perpetuum.run.announce.channels import Channels, read_channels, remember_channels
from perpetuum.run.announce.ledger import (
    Ledger,
    Offer,
    ledger_lock,
    mark_of,
    read_ledger,
    read_listening,
    write_ledger,
)
from perpetuum.run.announce.ledger import Notice as Notice
from perpetuum.run.announce.wording import Wording
from perpetuum.timers import keep_polling

PHONE = "phone"  # the name of its poll
_MOST_MISSES = 3  # in one call, after which a service counts as down


def announce(project: Project, report: Notice | None = None) -> list[str]:
    """Send what has not reached every URL yet. What fails is a warning, and the next call tries it again."""
    remember_channels(project.home)
    try:
        channels = read_channels(project.home)
        if not channels.notify:
            return []
        with ledger_lock(project):
            ledger = read_ledger(project)
            ledger.report = report or ledger.report
            _announce(project, channels, ledger)
    except (PerpetuumError, OSError) as error:
        return [f"No notification was sent: {error}"]
    return ledger.warnings + (follow_offers(project.home) if ledger.offers else [])


def undelivered(project: Project) -> list[str]:
    """The warnings of the last attempt to send, and to read replies."""
    ledger = read_ledger(project)
    warnings = ledger.warnings + (list(read_listening(project.home).warnings) if ledger.offers else [])
    with suppress(Unreadable):
        if warnings and read_channels(project.home).notify:
            return warnings
    return []


def follow_offers(home: Home) -> list[str]:
    """Poll for taps as long as any project has buttons out. Returns warnings."""
    try:
        keep_polling(home, PHONE, lambda: any(read_ledger(project).offers for project in home.projects()))
    except (PerpetuumError, OSError) as error:
        return [f"The timer that reads replies from the phone could not be changed: {error}"]
    return []


def notice_key(item: Item) -> str:
    return f"{item.id} {item.opened_at}"


def _announce(project: Project, channels: Channels, ledger: Ledger) -> None:
    wording, phones = Wording(project, project.language(), channels.public_url), channels.phones
    notices = {notice_key(item): item for item in open_items(project)}
    for key, item in notices.items():
        if phones and key not in ledger.offers and (answers := wording.answers(item)):
            ledger.offers[key] = Offer(item.id, os.urandom(12).hex(), answers, datetime.now(UTC))
    plain = {key: wording.item(item) for key, item in notices.items()}
    if ledger.report:
        plain[ledger.report.key] = wording.report(ledger.report)
    ledger.sent = {key: ledger.sent.get(key, []) for key in plain}
    ledger.misses = {key: count for key, count in ledger.misses.items() if key in plain}
    warnings, misses = list[str](), Counter[str]()  # the latter by URL, in this call

    def send(key: str, urls: Sequence[str], message: Message, offer: Offer | None) -> None:
        sent = ledger.sent[key]
        owed = [url for url in dict.fromkeys(urls) if mark_of(url, offer) not in sent]
        if not (owed := [url for url in owed if misses[url] < _MOST_MISSES]):
            return
        # Before each one, so that a process that is killed repeats little, and forgets no button.
        write_ledger(project, ledger)
        for url, receipt in zip(owed, channels.call(owed, Verb.SEND, message), strict=True):
            if receipt.warning:
                warnings.append(receipt.warning)
                misses[url] += _MOST_MISSES if receipt.silent else 1
                ledger.misses[key] = ledger.misses.get(key, 0) + 1
            else:
                sent += {mark_of(url), mark_of(url, offer)}.difference(sent)

    # What has failed goes last, so that a notice which a service will never take blocks no other.
    for key in sorted(plain, key=lambda key: ledger.misses.get(key, 0)):
        offer = ledger.offers.get(key)
        send(key, [url for url in channels.notify if not (offer and url in phones)], plain[key], None)
        if offer:
            send(key, phones, wording.item(notices[key], offer), offer)
    ledger.warnings = list(dict.fromkeys(warnings))
    ledger.report = ledger.report if ledger.warnings else None
    write_ledger(project, ledger)
