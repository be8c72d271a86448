"""activation.yaml: the settings of this machine."""

import re
from dataclasses import dataclass, field, replace
from datetime import time
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

import msgspec

from perpetuum.errors import Unreadable
from perpetuum.files import read_text
from perpetuum.formats.declared import Setting, hints_of, keys_of, read_declared
from perpetuum.formats.fields import Fields, read_fields
from perpetuum.formats.origins import parse_origin
from perpetuum.formats.values import local_zone, parse_zone
from perpetuum.harness.allowance import Allowance, allowance_in

# These have no effect. `projects` is the earlier perpetuum's.
_OTHER_KEYS = ("version", "projects", "created_at", "updated_at")


class ReportSettings(msgspec.Struct, frozen=True):
    enabled: bool = True
    at: Annotated[time, Setting(key="time")] = time(9)
    force: Annotated[None, Setting(read=lambda *_: None)] = None  # the earlier perpetuum's


class BoardSettings(msgspec.Struct, frozen=True):
    host: str = "127.0.0.1"
    port: Annotated[int, Setting(least=1, most=65535)] = 8765
    public_url: Annotated[str | None, Setting(parse_origin)] = None  # where the user's own proxy serves it


@dataclass(frozen=True)
class Settings:
    """All of activation.yaml but its `Allowance`."""

    stated_zone: Annotated[ZoneInfo | None, Setting(parse_zone, key="timezone")] = None
    report: ReportSettings = field(default_factory=ReportSettings)
    service: BoardSettings = field(default_factory=BoardSettings)
    notify: tuple[str, ...] = ()
    # The key is there, even if it is empty.
    states_notify: Annotated[bool, Setting(key="notify", read=lambda file, key: key in file.given)] = False
    answer_from_phone: Annotated[
        bool, Setting(hint="true  # buttons on a question, with an ntfy URL above")
    ] = False
    heartbeat: Annotated[
        str | None,
        Setting(hint="https://hc-ping.com/YOUR-UUID  # called daily; its monitor tells you when we cannot"),
    ] = None
    warnings: tuple[str, ...] = ()

    @property
    def timezone(self) -> ZoneInfo:
        return self.stated_zone or local_zone()


def read_settings(path: Path) -> Settings:
    keys = dict.fromkeys([*keys_of(Settings), *keys_of(Allowance), *_OTHER_KEYS])
    fields = read_fields(path, read_text(path, missing=""), keys)
    settings = read_declared(Settings, fields)
    warnings = settings.warnings
    if "projects" in fields.given:  # The earlier perpetuum had further keys under `service`.
        service = fields.section("service", keys_of(BoardSettings))
        warnings = tuple(each for each in warnings if each not in service.warnings) + service.typos
    if settings.heartbeat and not is_heartbeat(settings.heartbeat):
        warning = f"{path}: `heartbeat` has no effect. It takes one URL that starts with https:// or http://."
        settings, warnings = replace(settings, heartbeat=None), (*warnings, warning)
    return replace(settings, warnings=warnings + _allowance_warnings(fields))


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
{hints_of(Settings)}# Over all projects:
{hints_of(Allowance)}"""
