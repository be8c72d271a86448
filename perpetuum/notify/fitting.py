"""Cutting a message to what its service takes. Apprise would pass it on whole, to be refused."""

import json
from bisect import bisect_left
from dataclasses import replace

from apprise import NotifyBase, NotifyFormat, OverflowMode
from apprise.conversion import convert_between
from apprise.plugins.ntfy import NotifyNtfy
from apprise.plugins.wecombot import NotifyWeComBot

from perpetuum.formats.text import clipped
from perpetuum.notify.messages import Message

# These count bytes, where Apprise counts characters. ntfy takes 4,095, but Android's push service only 4,000
# for the whole message with its buttons.
_MOST_BYTES = {NotifyNtfy: 3600, NotifyWeComBot: 2000}
_BUTTON_BYTES = 300
_NTFY_JSON_BYTES = 7500  # with each Chinese character as an escape of six
_TITLE_MARKUP = 16


def fitted(message: Message, service: NotifyBase) -> Message:
    """The whole message if it fits, and else its start and where the rest is."""
    title = clipped(message.title, service.title_maxlen or max(service.body_maxlen // 4, 2))
    whole = replace(message, title=title)
    splits = service.overflow_mode == OverflowMode.SPLIT and type(service) not in _MOST_BYTES
    if splits or _fits(whole, service):
        return whole
    # Where there is little room, the start matters more.
    rest = f"\n\n{message.rest}" if 0 < len(message.rest) < service.body_maxlen // 2 else ""

    def cut(size: int) -> Message:
        return replace(whole, body=clipped(message.body, size) + rest)

    sizes = range(1, min(len(message.body), service.body_maxlen) + 1)
    return cut(max(bisect_left(sizes, True, key=lambda size: not _fits(cut(size), service)), 1))


def _fits(message: Message, service: NotifyBase) -> bool:
    text = f"{message.title}\n{message.body}"  # Many services send both as one.
    if most := _MOST_BYTES.get(type(service)):
        size = len((text + message.link).encode()) + _BUTTON_BYTES * len(message.buttons)
        return size <= most and len(json.dumps(text)) <= _NTFY_JSON_BYTES
    if 0 < service.body_max_line_count <= text.count("\n"):
        return False
    if service.resolve_format(NotifyFormat.TEXT) == NotifyFormat.MARKDOWN:
        text = convert_between(NotifyFormat.TEXT, NotifyFormat.MARKDOWN, text)  # type: ignore[no-untyped-call]
    # Telegram and Discord count an emoji as two.
    return bool(len(text.encode("utf-16-le")) // 2 + _TITLE_MARKUP <= service.body_maxlen)
