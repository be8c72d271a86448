"""Answers from a phone: reading the taps, closing their items, and confirming them.

Every poll reads all that the server still holds. A tap counts only while its item is open, so to read one
again is harmless, and a poll that is killed at any step is finished by the next.
"""

import os
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from perpetuum.errors import PerpetuumError
from perpetuum.harness.desk import actions as desk
from perpetuum.harness.desk.items import Item, ItemState
from perpetuum.harness.desk.store import read_items
from perpetuum.harness.home import Home, Project
from perpetuum.harness.runtime.log import say
from perpetuum.notify.messages import Button, Message, Receipt, Verb
from perpetuum.problem import Problem
from perpetuum.run.announce import announce, follow_offers, notice_key
from perpetuum.run.announce.channels import Channels, read_channels
from perpetuum.run.announce.ledger import (
    Listening,
    Offer,
    ledger_lock,
    mark_of,
    read_ledger,
    read_listening,
    write_ledger,
    write_listening,
)
from perpetuum.run.announce.wording import Wording

_LONGEST_GAP = timedelta(hours=11)  # ntfy forgets a message after twelve
_CONFIRMED_WITHIN = timedelta(hours=1)  # or never, so that a dead server does not keep the timer


def poll_phone(home: Home) -> list[str]:
    """Act on the taps since the last look, and end the poll once no buttons are out. Returns warnings."""
    channels, before, now = read_channels(home), read_listening(home), datetime.now(UTC)
    warnings: list[str] = []
    if projects := [project for project in home.projects() if read_ledger(project).offers]:
        taps, deaf = _read_taps(channels, channels.phones)
        for project in projects:
            try:
                warnings += _follow(project, channels, taps, heard_at=now if deaf else before.heard_at)
            except (PerpetuumError, OSError) as error:
                warnings.append(f"A reply from the phone may be waiting for {project.id}: {error}")
        warnings += deaf
        write_listening(home, Listening(before.heard_at if deaf else now, tuple(dict.fromkeys(warnings))))
        warnings += (warning for project in projects for warning in announce(project))
    return list(dict.fromkeys(warnings + follow_offers(home)))


def phone_problems(home: Home, *, test: bool) -> Iterator[Problem]:
    """Why a tap would not arrive. With `test`, make one as a phone would, and look for it."""
    channels = read_channels(home)
    if channels.answer_from_phone and not channels.phones:
        problem = "`answer_from_phone` is on, but no URL under `notify` is ntfy's, so nothing has buttons."
        yield Problem(problem, f"Add one like ntfys://ntfy.sh/A-LONG-RANDOM-TOPIC to {home.settings_path}.")
    for url in channels.phones if test else ():
        button = Button("", f"test {os.urandom(8).hex()}")
        warnings = _warnings(channels.call([url], Verb.TAP, Message("", "", buttons=(button,))))
        taps, deaf = _read_taps(channels, [url])
        if not warnings and not deaf and button.reply not in taps:
            warnings = ["ntfy took a tap, but did not keep it. Its `cache-duration` must not be 0."]
        yield from (Problem(warning, "Until then, a tap answers nothing.") for warning in warnings + deaf)


def _read_taps(channels: Channels, urls: Sequence[str]) -> tuple[list[str], list[str]]:
    receipts = channels.call(urls, Verb.READ_REPLIES)
    return [tap for each in receipts for tap in each.replies], _warnings(receipts)


def _follow(project: Project, channels: Channels, taps: list[str], *, heard_at: datetime | None) -> list[str]:
    urls, now, warnings = channels.phones, datetime.now(UTC), []
    with ledger_lock(project):
        ledger, (items, unreadable) = read_ledger(project), read_items(project)
        by_key = {notice_key(item): item for item in items}
        for key, offer in list(ledger.offers.items()):
            answers = {offer.reply(number): answer for number, answer in enumerate(offer.answers)}
            item, answer = by_key.get(key), next((answers[tap] for tap in taps if tap in answers), None)
            if item and item.state is ItemState.OPEN and answer:
                item = desk.reply(project, item.kind, item.id, answer)
                say(project, f"{item.id}: the human tapped an answer on the phone")
            if not urls:
                del ledger.offers[key]
            elif item and item.state is ItemState.OPEN:
                if now - max(offer.made_at, heard_at or offer.made_at) > _LONGEST_GAP:
                    # A tap may have come and gone while this machine slept, so ask again.
                    marks = {mark_of(url, offer) for url in urls}
                    ledger.sent[key] = [mark for mark in ledger.sent.get(key, []) if mark not in marks]
            elif item or not unreadable:
                failed = _take_back(project, channels, offer, item, answer)
                warnings += failed
                if not (failed and item and item.closed_at and now - item.closed_at < _CONFIRMED_WITHIN):
                    del ledger.offers[key]
            write_ledger(project, ledger)
    return warnings


def _take_back(
    project: Project, channels: Channels, offer: Offer, item: Item | None, answer: str | None
) -> list[str]:
    """Clear a closed item's notification, however it closed, and confirm a tap."""
    receipts = channels.call(channels.phones, Verb.CLEAR, Message("", "", sequence=offer.nonce))
    if item and answer:
        message = Wording(project, project.language(), None).confirmation(item, offer, answer)
        receipts = channels.call(channels.phones, Verb.SEND, message)
    return _warnings(receipts)


def _warnings(receipts: list[Receipt]) -> list[str]:
    return [receipt.warning for receipt in receipts if receipt.warning]
