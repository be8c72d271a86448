"""How to reach the human: by the present settings, or else by the last ones that could be read.

A bad line in activation.yaml or `env` stops every run, which is just when a notification is needed.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from perpetuum.errors import Unreadable
from perpetuum.formats.hosts import PROXY_VARIABLES
from perpetuum.harness.home import Home
from perpetuum.notify import run_notifier_jobs, takes_replies
from perpetuum.notify.messages import Message, NotifierJob, Receipt, Verb
from perpetuum.stored import stored_or, write_stored

# Of `env`, only what a request needs is kept a second time, and so no key.
_ROUTING = re.compile(rf"{PROXY_VARIABLES}|(REQUESTS|CURL)_CA_BUNDLE")


@dataclass(frozen=True)
class Channels:
    """channels.json, in the home. It is as secret as activation.yaml."""

    notify: tuple[str, ...] = ()
    answer_from_phone: bool = False
    public_url: str | None = None
    heartbeat: str | None = None
    environment: dict[str, str] = field(default_factory=dict)

    @property
    def phones(self) -> list[str]:
        """The URLs that get buttons."""
        return list(filter(takes_replies, dict.fromkeys(self.notify))) if self.answer_from_phone else []

    def call(self, urls: Iterable[str], verb: Verb, message: Message | None = None) -> list[Receipt]:
        """Do that at all these URLs at once, and return a receipt for each."""
        jobs = [NotifierJob(url, verb, message or Message("", "")) for url in urls]
        return run_notifier_jobs(jobs, self.environment)


def read_channels(home: Home) -> Channels:
    """Raises only if activation.yaml cannot be read, and never named a channel while it could."""
    channels = kept = _kept(home)
    try:
        if home.settings_path.exists():
            now = home.settings()
            urls = now.notify if now.states_notify else kept.notify
            channels = Channels(urls, now.answer_from_phone, now.service.public_url, now.heartbeat)
    except (Unreadable, OSError):
        if not _reaches_anyone(kept):
            raise
    if not _reaches_anyone(channels):
        return Channels(answer_from_phone=channels.answer_from_phone)
    with suppress(Unreadable, OSError):
        if home.env_path.exists():
            return replace(channels, environment=home.environment())
    return replace(channels, environment=kept.environment)


def remember_channels(home: Home) -> None:
    """Keep the present ones for a day when their files cannot be read. A URL that was taken out goes."""
    with suppress(Unreadable, OSError):
        channels = read_channels(home)
        routing = {name: value for name, value in channels.environment.items() if _ROUTING.fullmatch(name)}
        if not _reaches_anyone(channels):
            home.channels_path.unlink(missing_ok=True)
        elif (channels := replace(channels, environment=routing)) != _kept(home):
            write_stored(home.channels_path, channels, mode=0o600)


def lost_notify(home: Home) -> bool:
    """Whether notifications go to URLs that activation.yaml no longer has a key for."""
    return bool(_kept(home).notify) and not home.settings().states_notify


def _kept(home: Home) -> Channels:
    return stored_or(home.channels_path, Channels, Channels())


def _reaches_anyone(channels: Channels) -> bool:
    return bool(channels.notify or channels.heartbeat)
