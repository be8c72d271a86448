"""Whether a project has a run under way."""

from perpetuum.agents.processes import is_alive
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.records import RunRecord, read_run
from perpetuum.harness.runtime.state import read_state


def live_run(project: Project) -> RunRecord | None:
    run = read_state(project).run
    record = read_run(project, run) if run else None
    return record if record and not record.outcome and is_alive(record.keeper) else None
