"""The program that masks a job's output on its way to the log: `log_filter HOME PROJECT PIPE`."""

import os
import select
import sys
from pathlib import Path

from perpetuum.harness.home import Home, Project
from perpetuum.secrecy.known import known_secrets

_PATIENCE = 0.3  # for the rest of a line, in seconds
_LONGEST_LINE = 1 << 16


def main(home: str, project: str, pipe: str) -> None:
    secrets = known_secrets(Project(Home(Path(home)), project))
    source, held, ended = os.open(pipe, os.O_RDONLY), b"", False  # The job starts only now.
    while not ended:
        cut = len(held)
        if select.select([source], [], [], _PATIENCE if held else None)[0]:
            more = os.read(source, _LONGEST_LINE)
            held += more
            ended, cut = not more, max(held.rfind(b"\n"), held.rfind(b"\r")) + 1
            cut = len(held) if ended or len(held) - cut > _LONGEST_LINE else cut
        sys.stdout.buffer.write(secrets.mask_bytes(held[:cut]))
        sys.stdout.buffer.flush()
        held = held[cut:]


if __name__ == "__main__":
    main(*sys.argv[1:])
