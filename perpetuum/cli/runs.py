"""Starting, watching and ending a run."""

import os
import sys
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from perpetuum.cli.output import progress
from perpetuum.cli.parsing.options import arg, project_arg
from perpetuum.cli.speech import say
from perpetuum.commands import runs
from perpetuum.commands.jobs import open_job_ids
from perpetuum.errors import Refused
from perpetuum.harness.home import Project
from perpetuum.harness.schedule import read_schedule
from perpetuum.run.activation import activate
from perpetuum.run.forecast import forecast

_SOON = timedelta(minutes=15)


@project_arg
@arg("--foreground", help="run in this terminal and narrate; Ctrl-C stops the run")
def run(project: Project, *, foreground: bool = False) -> None:
    """Start a run now, or up to `parallel`, whatever the schedule, the budgets and a back-off say.

    Example:
      perpetuum project run shop --foreground
    """
    if foreground:
        activate(project, force=True)
    else:
        say(runs.run_now(project))


@project_arg
@arg("story", nargs="?", metavar="STORY", help="end only the run that serves this Story")
@arg("--night", help="also skip the rest of the window; `project resume` takes that back")
def stop(project: Project, story: str | None, *, night: bool = False) -> None:
    """End the project's runs and keep their work. Their Stories resume at a later tick.

    Example:
      perpetuum project stop shop
      perpetuum project stop shop S-20270104-002
    """
    name = story or project.id
    if night and (until := runs.stop_for_the_night(project)):
        say(f"No tick starts a run until {until.astimezone(read_schedule(project).timezone):%H:%M}.")
    with progress(f"Stopping the run of {name}"):
        stopped = runs.stop_story(project, story) if story else runs.stop_run(project)
    say(f"Stopped the run of {name}. Its work is kept." if stopped else f"No run of {name} is alive.")
    if jobs := open_job_ids(project):
        say(f"Its jobs go on: {jobs}. To end one, run `perpetuum job cancel {project.id} JOB`.")
    with suppress(Refused):
        now = datetime.now(UTC)
        soon = stopped and forecast(project, read_schedule(project), now).next_run
        if soon and soon < now + _SOON:
            say(f"The next starts at {soon:%H:%M}, unless you repeat this with --night.")


@project_arg
@arg("agent", nargs="?", metavar="AGENT", help="a name or a role (default: the agent that is at work)")
@arg("--write", help="let your keys reach the agent")
@arg("--story", help="of several runs, the one that serves this Story")
def attach(project: Project, agent: str | None, *, write: bool = False, story: str | None = None) -> None:
    """Watch an agent's terminal, read-only. Ctrl-b d leaves, and Ctrl-b ) shows the next agent.

    Example:
      perpetuum attach shop executor
    """
    command = runs.attach_command(project, agent, write, story)
    if not sys.stdin.isatty():
        raise Refused("Attaching needs a terminal. `perpetuum web` shows the same screens in a browser.")
    os.execvp(command[0], command)
