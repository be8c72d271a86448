"""activation.yaml: the settings of this machine."""

from dataclasses import dataclass
from datetime import time
from pathlib import Path
from zoneinfo import ZoneInfo

from perpetuum.files import read_text
from perpetuum.formats.fields import read_fields
from perpetuum.formats.values import local_zone

# `projects` and `report.force` are the earlier perpetuum's, as are further keys under `service`.
_KEYS = ("version", "timezone", "report", "service", "notify", "projects", "created_at", "updated_at")


@dataclass(frozen=True)
class Settings:
    timezone: ZoneInfo
    report_enabled: bool
    report_time: time
    host: str
    port: int
    notify: tuple[str, ...]
    warnings: tuple[str, ...]


def read_settings(path: Path) -> Settings:
    fields = read_fields(path, read_text(path) if path.exists() else "", _KEYS)
    report = fields.section("report", ("enabled", "time", "force"))
    service = fields.section("service", ("host", "port"))
    service_warnings = service.typos if "projects" in fields.given else service.warnings
    return Settings(
        timezone=fields.zone("timezone") or local_zone(),
        report_enabled=report.flag("enabled", True),
        report_time=report.clock("time", time(9)),
        host=service.text("host", "127.0.0.1"),
        port=service.number("port", 8765, least=1, most=65535),
        notify=fields.texts("notify"),
        warnings=fields.warnings + report.warnings + service_warnings,
    )


def new_settings_text() -> str:
    return f"""\
version: 1
timezone: {local_zone().key}
report:
  enabled: true
  time: "09:00"
service:  # the board
  host: 127.0.0.1
  port: 8765
notify: []  # Apprise URLs for reports, questions and escalations
"""
