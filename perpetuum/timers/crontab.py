"""The crontab lines for a machine with neither manager."""

import shlex
from pathlib import Path

from perpetuum.files import write_atomic
from perpetuum.harness.home import Home
from perpetuum.timers.calendars import minute_hints
from perpetuum.timers.installation import capture, crontab_python
from perpetuum.timers.jobs import POLL, plan_jobs


def crontab_lines(home: Home) -> list[str]:
    """A project is asked every minute, so its line stays right whatever its schedule and zone become.

    PATH is saved to a file that the lines read: cron takes no more than about 1,000 bytes in a line.
    So is Python's place, so that we can see when it has moved, and mend that without touching the crontab.
    """
    installation = capture(home)
    home.create()
    saved = Path(installation.home, "crontab.path")
    write_atomic(saved, installation.path + "\n")
    python = crontab_python(Path(installation.home))
    write_atomic(python, installation.python + "\n")
    start = f'PATH="$(cat {_quote(str(saved))})" "$(cat {_quote(str(python))})"'
    lines = []
    for job in plan_jobs(home).jobs.values():
        if job.crons and job.id != POLL:  # Each project's line polls too.
            minutes = "*" if job.is_project else ",".join(map(str, minute_hints(job.crons, job.zone)))
            command = " ".join(map(_quote, installation.command(*job.arguments)[1:]))
            lines.append(f"{minutes} * * * * {start} {command} >/dev/null 2>&1")
    return lines


def _quote(word: str) -> str:
    r"""cron reads a bare % as a line break. Outside quotes, `\%` is right for both it and the shell."""
    return "\\%".join(shlex.quote(part) if part else "" for part in word.split("%"))
