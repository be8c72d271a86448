"""activation.yaml: the settings of this machine."""

import re
from dataclasses import dataclass
from datetime import time
from pathlib import Path
from zoneinfo import ZoneInfo

from perpetuum.errors import Unreadable
from perpetuum.files import read_text
from perpetuum.formats.fields import Fields, read_fields
from perpetuum.formats.origins import parse_origin
from perpetuum.formats.values import local_zone
from perpetuum.harness.allowance import ALLOWANCE_KEYS, allowance_in

# `projects` and `report.force` are the earlier perpetuum's, as are further keys under `service`.
_KEYS = ("version", "timezone", "report", "service", "notify", "projects", "created_at", "updated_at")


@dataclass(frozen=True)
class Settings:
    stated_zone: ZoneInfo | None
    report_enabled: bool
    report_time: time
    host: str
    port: int
    notify: tuple[str, ...]
    warnings: tuple[str, ...]
    answer_from_phone: bool = False
    public_url: str | None = None  # where the user's own proxy serves the board
    heartbeat: str | None = None  # the URL that the daily report calls
    states_notify: bool = False  # The key is there, even if it is empty.

    @property
    def timezone(self) -> ZoneInfo:
        return self.stated_zone or local_zone()


def read_settings(path: Path) -> Settings:
    fields = read_fields(
        path,
        read_text(path) if path.exists() else "",
        (*_KEYS, "answer_from_phone", "heartbeat", *ALLOWANCE_KEYS),
    )
    report = fields.section("report", ("enabled", "time", "force"))
    service = fields.section("service", ("host", "port", "public_url"))
    service_warnings = service.typos if "projects" in fields.given else service.warnings
    heartbeat, warnings = fields.text("heartbeat", None), fields.warnings
    if heartbeat and not is_heartbeat(heartbeat):
        warning = f"{path}: `heartbeat` has no effect. It takes one URL that starts with https:// or http://."
        heartbeat, warnings = None, (*warnings, warning)
    return Settings(
        stated_zone=fields.zone("timezone"),
        report_enabled=report.flag("enabled", True),
        report_time=report.clock("time", time(9)),
        host=service.text("host", "127.0.0.1"),
        port=service.number("port", 8765, least=1, most=65535),
        notify=fields.texts("notify"),
        warnings=warnings + report.warnings + service_warnings + _allowance_warnings(fields),
        answer_from_phone=fields.flag("answer_from_phone", False),
        public_url=service.parsed("public_url", parse_origin, None),
        heartbeat=heartbeat or None,
        states_notify="notify" in fields.given,
    )


def is_heartbeat(url: str) -> bool:
    return bool(re.fullmatch(r"https?://[^\s/]\S*", url, re.IGNORECASE))


def _allowance_warnings(fields: Fields) -> tuple[str, ...]:
    """A limit that cannot be read stops runs, but not the board and the notification that tell of it."""
    try:
        return allowance_in(fields).warnings
    except Unreadable as error:
        return (str(error),)


def new_settings_text(*, had_notify: bool) -> str:
    """Return a new file. In place of a lost one it must not say `notify: []`, which only a person may."""
    return f"""\
version: 1
# timezone: {local_zone().key}  # without it, the report goes by your projects' zone
report:
  enabled: true
  time: "09:00"
service:  # the board
  host: 127.0.0.1
  port: 8765
{"# " * had_notify}notify: []  # Apprise URLs for reports, questions and escalations
# answer_from_phone: true  # buttons on a question, with an ntfy URL above
# heartbeat: https://hc-ping.com/YOUR-UUID  # called daily; its monitor tells you when we cannot
# Over all projects:
# max_concurrent_runs: 1
# leave_quota: 30%  # of each window of a subscription
# max_tokens_per_day: 10000000
# max_cost_per_day: 50  # US dollars at API list prices
# day_starts: "12:00"  # so that one night is one budget day
"""
