"""The daily report."""

from perpetuum.cli.output import print_json, progress, warn
from perpetuum.cli.parsing.options import arg, json_flag
from perpetuum.cli.speech import say, spoken
from perpetuum.errors import Failed
from perpetuum.harness.home import Home
from perpetuum.report.daily import send_heartbeat, write_reports


@arg("project", metavar="PROJECT", nargs="?", help="only this project (default: all)")
@arg(
    "--scheduled",
    help="for the timer: write only the reports that are due, print their paths, call the heartbeat",
)
@json_flag
def report(project: str | None = None, *, scheduled: bool = False, json: bool = False) -> None:
    """Write each project's report now: the facts, and an agent's reading of them.

    Example:
      perpetuum report
    """
    home = Home.current()
    projects = home.projects(only=project)
    with progress("Writing the report. Ctrl-C keeps the facts, and skips the agent's reading."):
        reports = write_reports(home, projects, scheduled=scheduled)
    for each in reports:
        if not json:
            saved = spoken(f"Saved as {each.path}") if each.path else ""
            print(saved if scheduled and saved else f"{each.text}\n{saved}", flush=True)
        for warning in each.warnings:
            warn(f"{each.project}: {warning}")
    # Not by hand, which would hide from the monitor that the timers are dead.
    if scheduled and (warning := send_heartbeat(home)):
        warn(warning)
    if json:
        print_json(reports)
    elif not reports:
        say("No report is due." if projects else "There is no project. Add one with `perpetuum setup PATH`.")
    if unsaved := [each.project for each in reports if each.path is None]:
        raise Failed(f"No report was saved for {', '.join(unsaved)}. Mend the cause above, and try again.")
