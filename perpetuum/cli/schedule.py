"""When a project runs."""

from dataclasses import replace
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from perpetuum.cli.output import print_json, warn
from perpetuum.cli.parsing.options import arg, json_flag, project_arg
from perpetuum.cli.speech import LANGUAGE, named, say, spoken
from perpetuum.commands import schedule as commands
from perpetuum.commands.configure import save_schedule
from perpetuum.commands.edits import Edit
from perpetuum.cron.windows import find_window
from perpetuum.errors import Refused
from perpetuum.harness.home import Project
from perpetuum.harness.schedule import read_schedule
from perpetuum.i18n import translate
from perpetuum.run.forecast import coming_ticks, forecast
from perpetuum.run.gate import ProjectState

_MOST_RUNS = 10_000


@project_arg
@arg("expressions", metavar="EXPR", nargs="+", help="a cron line or plain words, in quotes")
@arg("--timezone", metavar="ZONE", help="an IANA name, such as Europe/Berlin (default: as it is)")
def schedule(project: Project, expressions: list[str], *, timezone: str | None = None) -> None:
    """Replace a project's schedule.

    Example:
      perpetuum project schedule shop '30 2 * * *' '0 13 * * 1-5' --timezone Europe/Berlin
      perpetuum project schedule shop 'every night from 23:00 to 06:00'
    """
    edit = Edit({"when": "\n".join(expressions), "timezone": timezone or ""})
    _confirm(project, save_schedule(project, edit))


@project_arg
def pause(project: Project) -> None:
    """Start no run until the project is resumed. A live run goes on.

    Example:
      perpetuum project pause shop
    """
    warn(*commands.pause(project))
    say(f"{project.id} is paused. `perpetuum project resume {project.id}` lets it run again.")


@project_arg
def resume(project: Project) -> None:
    """Let a paused or disabled project run again, from its next tick.

    Example:
      perpetuum project resume shop
    """
    _confirm(project, commands.resume(project))


@project_arg
@arg("--count", metavar="N", type=int, help="how many runs, or nights of a window (default: 5)")
@arg("--after", metavar="ISO-TIME", help="look from here; with no offset, it is in the project's zone")
@json_flag
def next_runs(project: Project, *, count: int = 5, after: str | None = None, json: bool = False) -> None:
    """Show a project's schedule in words, the runs that will start, and why other ticks will not.

    Example:
      perpetuum project next shop --count 3 --after 2027-03-27
    """
    if not 1 <= count <= _MOST_RUNS:
        raise Refused(f"--count must be from 1 to {_MOST_RUNS}.")
    now = datetime.now(UTC)
    schedule = read_schedule(project)
    ahead = forecast(project, schedule, now)
    deferred = [hold for hold in ahead.holds if hold.state is ProjectState.DEFERRED]
    lasting = [hold for hold in ahead.holds if not hold.until and hold not in deferred]
    # From a time that is named, the schedule is shown as it will run once those have ended.
    ahead = replace(ahead, holds=tuple(hold for hold in ahead.holds if hold.until))
    # Programs get every tick, and a person one line for each night.
    window = find_window(schedule.crons) if schedule.is_frequent and not json else None
    try:
        start = _moment(after, schedule.timezone)
        coming, ticks = coming_ticks(project, schedule, now, ahead=ahead, after=start), []
        while count:
            ticks.append(next(coming))
            count -= not ticks[-1].hold
            if window and not ticks[-1].hold:
                coming = coming_ticks(
                    project, schedule, now, ahead=ahead, after=window.end_after(ticks[-1].time)
                )
    except (ValueError, OverflowError):
        raise Refused("Those runs lie outside the years 1 to 9999. Change --after or --count.") from None
    warn(*schedule.warnings, *(f"No tick starts a run of {project.id} for now: {h.reason}." for h in lasting))
    warn(*(f"{project.id} is deferred: {hold.reason}." for hold in deferred))
    held = lasting[0] if lasting and after is None else None
    if json:
        # Callers read the schedule of a paused project from this list, so only a budget of 0 empties it.
        barred = held and any(hold.state is ProjectState.OVER_BUDGET for hold in lasting)
        print_json([] if barred else [tick.time for tick in ticks if not tick.hold])
        return
    print(schedule.in_words(LANGUAGE.get()))
    for tick in ticks:
        why = spoken(f"  skipped: {named(held.state)}") if held else ""
        if tick.hold and tick.hold.until:
            until = tick.hold.until.astimezone(schedule.timezone)
            why = spoken(f"  skipped, as is any before {until:%a %H:%M}: {tick.hold.remark}")
        day = spoken(f"{tick.time:%a}")
        if window and not tick.hold:
            end = spoken(f"{window.end_after(tick.time):%a %H:%M}")
            day = translate(LANGUAGE.get(), "{day} to {end}", day=day, end=end)
        print(f"  {tick.time.isoformat()}  {day}{why}")


def _moment(text: str | None, zone: ZoneInfo) -> datetime:
    try:
        moment = datetime.now(UTC) if text is None else datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise Refused(
            f"--after {text!r} is not an ISO time. Write it as in 2027-03-27T09:30+01:00."
        ) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)


def _confirm(project: Project, warnings: list[str]) -> None:
    schedule = read_schedule(project)
    warn(*dict.fromkeys([*warnings, *schedule.warnings]))
    print(f"{project.id}: {schedule.in_words(LANGUAGE.get())}")
    say(commands.next_run_in_words(project))
