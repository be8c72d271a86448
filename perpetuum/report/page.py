"""A report as Markdown. Its three parts follow what the human should do, know and check."""

import re
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from perpetuum.formats.markdown import one_line, quoted
from perpetuum.formats.text import clipped
from perpetuum.harness.runtime.counts import NO_MODEL
from perpetuum.harness.runtime.records import describe_tokens
from perpetuum.harness.stories.measurements import describe_measurement
from perpetuum.harness.stories.record import StoryRecord
from perpetuum.harness.stories.results import (
    describe_agents,
    describe_attempts,
    describe_proof,
    review_cautions,
)
from perpetuum.health.pending import Timers
from perpetuum.i18n import NC_, passed_on, translate
from perpetuum.report.facts import Facts
from perpetuum.run.spending.prices import Cost
from perpetuum.templates import render

LINE_CHARACTERS = 500
QUOTE_CHARACTERS = 3000
_TEMPLATE = Path(__file__).with_name("report.md.j2")


@dataclass(frozen=True)
class Reading:
    """The Reporter agent's words, or else why there are none."""

    text: str = ""
    missing: str = ""
    tokens: int | None = 0


@dataclass(frozen=True)
class Page:
    facts: Facts
    language: str
    zone: ZoneInfo
    timers: Timers

    @property
    def day(self) -> date:
        return self.facts.until.astimezone(self.zone).date()

    def render(self, reading: Reading | None) -> str:
        """Without a reading, the facts alone, as the agent is shown them."""
        woken = self.timers is not Timers.STOPPED  # With none installed, a crontab may do it.
        needs = [replace(n, item=n.item and n.item.shown_in(self.language)) for n in self.facts.needs]
        values = {
            **vars(self.facts),
            "needs": needs,
            "tokens": self.facts.tokens,
            "cost": self.facts.cost,
            "unpriced": [model for model in self.facts.cost.unpriced if model != NO_MODEL],
            "day": self.day,
            "zone": self.zone.key,
            "timers": self.timers,
            "next_tick": self._next_tick() if woken else None,
            "reading": reading,
            "searches": [(id, describe_measurement(each, self.language)) for id, each in self.facts.searches],
            "remarks": self._remarks,
            "_": self.gettext,
            "pgettext": lambda context, message, **values: self.gettext(NC_(context, message), **values),
        }
        text = render(
            _TEMPLATE,
            values,
            line=_line,
            quote=_quote,
            cause=self._cause,
            time=self.time,
            amount=self._amount,
            money=self._money,
        )
        return re.sub(r"\n{3,}", "\n\n", text).rstrip() + "\n"

    def gettext(self, message: str, /, **values: object) -> str:
        return translate(self.language, message, **values)

    def _remarks(self, record: StoryRecord | None) -> list[str]:
        describers = (describe_attempts, describe_proof, describe_agents, review_cautions)
        return [line for describe in describers for line in describe(record, self.language)] if record else []

    def time(self, moment: datetime) -> str:
        return f"{moment.astimezone(self.zone):%Y-%m-%d %H:%M}"

    def _next_tick(self) -> str | None:
        """Return it as the schedule names it, in the project's own zone."""
        tick, schedule = self.facts.health.next_run, self.facts.health.schedule
        if not tick or not schedule:
            return None
        zone = "" if schedule.timezone.key == self.zone.key else f" ({schedule.timezone.key})"
        return f"{tick.astimezone(schedule.timezone):%Y-%m-%d %H:%M}{zone}"

    def _cause(self, text: str) -> str:
        return _line(passed_on(self.language, text))

    def _money(self, cost: Cost) -> str:
        return cost.in_words(self.language)

    def _amount(self, tokens: int | None) -> str:
        return self.gettext("unknown") if tokens is None else describe_tokens(tokens)


def _line(text: str) -> str:
    """Anyone's text within a line of ours, where it opens no tag and no link."""
    return clipped(one_line(text), LINE_CHARACTERS).replace("<", "\\<").replace("](", "]\\(")


def _quote(text: str) -> str:
    return quoted(clipped(text, QUOTE_CHARACTERS))
