"""runtime/tries/ID.json: every try of an improving Story, and how its search stands. It is never pruned."""

from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from pathlib import Path

from perpetuum.formats.markdown import one_line
from perpetuum.formats.text import clipped, first_line
from perpetuum.harness.home import Project
from perpetuum.harness.stories.measurements import Measurement, describe_figures
from perpetuum.i18n import NC_, translate


class TryVerdict(StrEnum):
    KEPT = "kept"
    DROPPED = "dropped"
    UNCLEAR = "unclear"  # The noise hid the answer.
    FAILED = "failed"  # at the yardstick, a gate, a check, a guard or its own measurement


VERDICT_WORDS = {
    TryVerdict.KEPT: NC_("try", "kept"),
    TryVerdict.DROPPED: NC_("try", "dropped"),
    TryVerdict.UNCLEAR: NC_("try", "unclear"),
    TryVerdict.FAILED: NC_("try", "failed"),
}


@dataclass(frozen=True)
class Try:
    number: int
    idea: str
    commit: str
    against: str  # the commit that it is compared with
    time: datetime
    run: str
    verdict: TryVerdict = TryVerdict.FAILED
    figures: Measurement | None = None
    reason: str = ""  # why it failed
    seconds: float = 0
    meanwhile: str = ""  # a commit with what its agent changed during it, which the worktree has lost


@dataclass(frozen=True)
class Search:
    """A Story's tries. A reopened Story, or one with another metric, searches anew and keeps the old ones."""

    metric: str = ""
    began: float = 0  # as the workspace's record has it, which tells one attempt from the next
    base: str = ""
    best: str = ""
    tries: tuple[Try, ...] = ()
    earlier: int = 0  # how many of them belong to earlier searches
    pending: Try | None = None  # it has begun, and has no verdict yet
    final: Measurement | None = None  # the best against the base, afresh. With it, the search has ended
    ended_at: datetime | None = None
    inherited: Measurement | None = None  # the end of an earlier search, whose unmerged work it builds on

    @property
    def own(self) -> tuple[Try, ...]:
        return self.tries[self.earlier :]

    @property
    def kept(self) -> list[Try]:
        return [each for each in self.own if each.verdict is TryVerdict.KEPT]

    @property
    def counts(self) -> tuple[int, int]:
        """How many tries lie between the base and now, and how many of them were kept."""
        tries, kept = (self.inherited.tries or 0, self.inherited.kept) if self.inherited else (0, 0)
        return tries + len(self.own), kept + len(self.kept)

    @property
    def without_gain(self) -> int:
        """How many tries have followed the last that was kept."""
        return len(self.tries) - (self.kept[-1].number if self.kept else self.earlier)

    @property
    def so_far(self) -> Measurement | None:
        """The final figures, or until then the first of the base and the last that was kept."""
        measured = [each.figures for each in self.own if each.figures]
        if self.final or not measured:
            return self.final
        first, last = measured[0], self.kept[-1].figures if self.kept else None
        after = last.after if last else first.before
        return replace(first, after=after, tries=len(self.own), kept=len(self.kept))


def tries_path(project: Project, story: str) -> Path:
    return project.runtime / "tries" / f"{story}.json"


def read_search(project: Project, story: str) -> Search:
    return project.load(tries_path(project, story), Search, Search())


def write_search(project: Project, story: str, search: Search) -> Search:
    project.store(tries_path(project, story), search)
    return search


def describe_try(tried: Try, language: str = "en") -> str:
    """Return one line, as in `3 kept: Cache the parser (p95 41 ms to 33 ms)`."""
    facts = first_line(tried.reason, 160) or (tried.figures and describe_figures(tried.figures, language))
    verdict, idea = translate(language, VERDICT_WORDS[tried.verdict]), clipped(one_line(tried.idea), 120)
    return f"{tried.number} {verdict}: {idea}" + (f" ({facts})" if facts else "")
