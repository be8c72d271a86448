"""The files that a run cannot do without. A run reads them before it starts, and so does `pending`."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import lru_cache, partial

from perpetuum.errors import Unreadable
from perpetuum.files import Stamp, file_stamp
from perpetuum.git.branches import recorded_branches
from perpetuum.harness.allowance import read_allowance
from perpetuum.harness.desk.items import ItemKind
from perpetuum.harness.desk.proposals import read_proposals
from perpetuum.harness.desk.rules import read_rules
from perpetuum.harness.history import read_history
from perpetuum.harness.home import Project
from perpetuum.harness.noticed import noticed_for_explorer
from perpetuum.harness.runtime.charges import charges_since
from perpetuum.harness.runtime.jobs import read_jobs
from perpetuum.harness.runtime.usage import read_limits, read_usage
from perpetuum.harness.stories.backlog import Backlog
from perpetuum.harness.stories.claim import read_claims
from perpetuum.harness.stories.pins import pinned_checks
from perpetuum.harness.stories.record import read_record
from perpetuum.harness.stories.store import ids_path, recorded_ids
from perpetuum.run.red_base import holding_question
from perpetuum.run.spending.story_bound import asked_about


def unreadable_inputs(project: Project, backlog: Backlog) -> Iterator[Unreadable]:
    """Yield the fault of each, beyond the settings and the desk, which have readers of their own."""
    now = datetime.now(UTC)
    readers: list[Callable[[Project], object]] = [
        *(_check_long_texts, _check_marks, read_claims, pinned_checks, read_usage, read_jobs),
        *(recorded_branches, asked_about, holding_question),
        *(noticed_for_explorer, read_rules, read_proposals),
        partial(charges_since, moment=now),
        lambda _: read_allowance(project.home.settings_path),
        lambda _: read_limits(project.home, now),
        *(partial(read_record, story=story.id) for story in backlog.open),
    ]
    for read in readers:
        try:
            read(project)
        except Unreadable as error:
            yield error


def _check_marks(project: Project) -> None:
    for name in ("explored", *(f"last-{kind}" for kind in ItemKind)):
        project.read(project.runtime / name, missing="")


def _check_long_texts(project: Project) -> None:
    """They grow for ever, so a process that lives on reads them again only once they have changed."""
    _read_long_texts(project, file_stamp(project.history_path), file_stamp(ids_path(project)))


@lru_cache(maxsize=128)
def _read_long_texts(project: Project, *_stamps: Stamp | None) -> None:
    read_history(project)
    recorded_ids(project)
