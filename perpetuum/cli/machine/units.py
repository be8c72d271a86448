"""The timers' life cycle, and the account of a project's runs."""

import argparse
import sys
from datetime import UTC, datetime
from pathlib import Path

from perpetuum.cli.output import print_json, print_table, progress, warn
from perpetuum.cli.parsing.options import arg, json_flag, project_arg
from perpetuum.cli.speech import LANGUAGE, named, say, spoken, spoken_log_line
from perpetuum.commands import units
from perpetuum.commands.jobs import open_job_ids, poll_jobs
from perpetuum.commands.logs import read_log
from perpetuum.errors import Refused
from perpetuum.harness.home import Home, Project
from perpetuum.run.forecast import forecast
from perpetuum.run.jobs.settling import HERE
from perpetuum.timers.crontab import crontab_lines
from perpetuum.timers.jobs import REPORT, WEB


@arg("--target", choices=["systemd", "launchd"], help="only render, for this manager")
@arg("--output", metavar="DIR", help="where --target puts the files")
@arg("--from-watch", help=argparse.SUPPRESS)
def install_units(*, target: str | None = None, output: str | None = None, from_watch: bool = False) -> None:
    """Install and enable the timers of all projects, the daily report and the board.

    Example:
      perpetuum install-units
      perpetuum install-units --target launchd --output ./agents
    """
    home = Home.current()
    if bool(target) != bool(output):
        raise Refused("--target and --output go together, and only render. To install, give neither.")
    if target and output:
        files, warnings = units.render_units(home, target, Path(output).expanduser())
        warn(*warnings)
        print(*files, sep="\n")
    elif from_watch:
        warn(*units.apply_edits(home))
        warn(*poll_jobs(home, HERE))  # The watch also runs at login, and so finds what a reboot has cost.
    else:
        _start(home)


def uninstall_units() -> None:
    """Remove this home's units, and end their runs. Projects and their work stay.

    Example:
      perpetuum uninstall-units
    """
    with progress("Removing the units"):
        count = units.uninstall_units(Home.current())
    say(f"Removed {count} unit files." if count else "This home has no units.")


@arg("--host", help="the board's loopback address, saved in activation.yaml")
@arg("--port", metavar="N", type=int, help="the board's port, saved in activation.yaml")
def start(*, host: str | None = None, port: int | None = None) -> None:
    """Install the units and start the timers.

    Example:
      perpetuum start --port 8770
    """
    home = Home.current()
    units.place_board(home, host=host, port=port)
    _start(home)


@arg("--force", help="also end live runs; their Stories resume later")
def stop(*, force: bool = False) -> None:
    """Disable the timers and the board until `perpetuum start`. Live runs go on.

    Example:
      perpetuum stop --force
    """
    with progress("Stopping"):
        stopped = units.stop(Home.current(), force=force)
    warn(*stopped.warnings)
    say("The timers are stopped until `perpetuum start`." if stopped.timers else "No timers are installed.")
    for project in stopped.runs:
        say(f"{project}: " + ("its run was ended." if force else "its run goes on. --force would end it."))
    for each in Home.current().projects_with_jobs():
        if jobs := open_job_ids(each):
            say(f"{each.id}: its jobs go on: {jobs}. To end one, run `perpetuum job cancel JOB`.")


def restart() -> None:
    """Install the units afresh, and restart the timers and the board. Live runs go on.

    Example:
      perpetuum restart
    """
    home = Home.current()
    units.stop(home)
    _start(home)


@project_arg
@arg("-f", "--follow", help="keep printing new lines")
@arg("-n", "--lines", metavar="N", type=int, help="how many past lines (default: 200)")
@json_flag
def logs(project: Project, *, follow: bool = False, lines: int = 200, json: bool = False) -> None:
    """Show the account of a project's runs, and of the ticks that it skipped.

    Example:
      perpetuum logs shop -f
    """
    if lines < 0 or (json and follow):
        raise Refused("--lines cannot be negative." if lines < 0 else "Give --json or --follow, not both.")
    if json:
        print_json(list(read_log(project, lines)))
        return
    line = None
    for line in read_log(project, lines, follow=follow):
        print(spoken_log_line(line), flush=True)
    if line is None and lines:
        hint = f"{project.id} has not been woken yet. `perpetuum project run {project.id}` runs it now."
        say(hint, file=sys.stderr)


def _start(home: Home) -> None:
    try:
        with progress("Installing the units"):
            applied = units.install_units(home)
    except units.NoManager:
        say("# Add these lines with `crontab -e`:", *crontab_lines(home), sep="\n")
        raise
    now, rows = datetime.now(UTC), []
    for id, schedule in applied.plan.schedules.items():
        ahead = forecast(Project(home, id), schedule, now)
        state = f"{ahead.next_run:%a %Y-%m-%d %H:%M %Z}" if ahead.next_run else ahead.holds[0].state
        rows.append([applied.units[id].name, named(state), schedule.in_words(LANGUAGE.get())])
    kept = (id for id in applied.plan.unreadable if id in applied.units and id not in (REPORT, WEB))
    rows += [
        [applied.units[id].name, spoken("none"), spoken("unreadable; its timer stays as it was")]
        for id in kept
    ]
    if rows:
        print_table(["TIMER", "NEXT RUN", "SCHEDULE"], rows)
    elif not applied.plan.unreadable:
        say("No project yet. One that you add with `perpetuum setup PATH` gets its timer at once.")
    if report := applied.plan.jobs.get(REPORT):
        say(f"Daily report: {next(report.crons[0].after(now, report.zone)):%H:%M} ({report.zone.key})")
    if board := applied.plan.jobs.get(WEB):
        say(f"Board: {board.address}, opened by `perpetuum web`")
    warn(*applied.warnings)
