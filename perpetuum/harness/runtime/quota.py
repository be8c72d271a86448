"""What the clients last said is left of a subscription. It is one account for every project of a home."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from perpetuum.files import locked
from perpetuum.harness.home import Home
from perpetuum.stored import stored_if_present, stored_or, write_stored

# A reset that is given as "in so many seconds" moves a little from one reading to the next.
_SAME_RESET = timedelta(minutes=2)


@dataclass(frozen=True)
class Quota:
    """One of a client's windows."""

    minutes: int  # its length: 300 for five hours, 10080 for a week
    used: float  # per cent
    resets_at: datetime

    @property
    def left(self) -> float:
        return round(max(100 - self.used, 0), 3)

    @property
    def span(self) -> str:
        """Such as `5h` or `7d`."""
        size, unit = next(each for each in ((1440, "d"), (60, "h"), (1, "m")) if self.minutes % each[0] == 0)
        return f"{self.minutes // size}{unit}"


def read_quotas(home: Home, now: datetime, *, strict: bool = False) -> dict[str, list[Quota]]:
    """By client, the windows that have not reset since they were reported.

    With `strict`, for `leave_quota`, a damaged file raises. Otherwise the next reading replaces it.
    """
    read = stored_if_present if strict else stored_or
    stored = read(home.path / "quota.json", dict[str, list[Quota]], dict[str, list[Quota]]())
    current = {client: [each for each in stored[client] if each.resets_at > now] for client in sorted(stored)}
    return {client: windows for client, windows in current.items() if windows}


def note_quota(home: Home, client: str, readings: Iterable[Quota], now: datetime) -> None:
    """Use only grows within a window, so a lower figure for it is an older one, from another agent."""
    with locked(home.path / "limits.lock"):
        quotas = read_quotas(home, now)
        windows = {each.minutes: each for each in quotas.get(client, ())}
        for new in (reading for reading in readings if reading.resets_at > now):
            old = windows.get(new.minutes)
            if not old or new.used > old.used or abs(new.resets_at - old.resets_at) > _SAME_RESET:
                windows[new.minutes] = new
        if (after := [windows[minutes] for minutes in sorted(windows)]) != quotas.get(client, []):
            write_stored(home.path / "quota.json", quotas | {client: after})
