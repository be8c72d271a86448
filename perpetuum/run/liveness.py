"""The runs that a project has under way."""

from perpetuum.agents.processes import is_alive
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.records import RunRecord
from perpetuum.harness.runtime.state import uncleared_runs


def live_runs(project: Project) -> list[RunRecord]:
    """Return them oldest first. Only `parallel` makes more than one."""
    return [record for record in uncleared_runs(project) if not record.outcome and is_alive(record.keeper)]


def live_run(project: Project, story: str | None = None) -> RunRecord | None:
    """Return the run that serves that Story. Without a Story, return the oldest."""
    return next((record for record in live_runs(project) if story in (None, record.story)), None)
