"""What the clients last said is left of a subscription. It is one account for every project of a home."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class Quota:
    """One of a client's windows."""

    minutes: int  # its length: 300 for five hours, 10080 for a week
    used: float  # per cent
    resets_at: datetime
