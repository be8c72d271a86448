"""Adopting a child that its parent starts through the user's cc-use skill.

cc-use opens a tmux session and types the bare name of a client into its shell. On our socket that name
leads to our launcher, so the child gets the same hooks, environment and clean-up as any other.
"""

import shlex
from collections.abc import Iterable
from pathlib import Path

from perpetuum.agents.environment import TERMINAL_MARKER
from perpetuum.files import write_atomic

SOCKET_VARIABLE = "CC_USE_TMUX_SOCKET_NAME"

_SHELL = """\
name=$(tmux display-message -p -t "$TMUX_PANE" '#S')
export {marker}={agents}/"$name"
if [ ! -d "${marker}/bin" ]; then
    echo "perpetuum expects no session $name. Use the name that 'perpetuum agent start' printed."
    exit 1
fi
PATH="${marker}/bin:$PATH" HISTFILE=/dev/null exec bash --noprofile --norc
"""


def write_shell(agents: Path) -> str:
    """The command for new sessions. A login shell would put the real client first on PATH again."""
    path = agents.with_name("cc-use.sh")
    write_atomic(path, _SHELL.format(marker=TERMINAL_MARKER, agents=shlex.quote(str(agents))))
    return shlex.join(["/bin/sh", str(path)])


def write_stand_ins(folder: Path, programs: Iterable[str], launcher: list[str]) -> None:
    """Whichever client cc-use asks for, team.md decides."""
    script = f"#!/bin/sh\necho $$ > {shlex.quote(str(folder / 'pid'))}\nexec {shlex.join(launcher)}\n"
    for program in programs:
        write_atomic(folder / "bin" / program, script, mode=0o755)


def write_prompt(folder: Path, prompt: str) -> str:
    """One line, because cc-use would send Claude Code each line as a prompt of its own."""
    write_atomic(folder / "prompt.md", prompt)
    return f"Read all of {folder / 'prompt.md'} and do what it says."
