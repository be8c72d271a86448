"""Messages to agents, on disk: under `queued/` until the client confirms them, then under `delivered/`."""

from pathlib import Path

from perpetuum.files import read_text, write_atomic
from perpetuum.stored import LIMIT

KEPT_MESSAGES = 500


class Messages:
    def __init__(self, run_folder: Path) -> None:
        self._queued = run_folder / "messages" / "queued"
        self._delivered = run_folder / "messages" / "delivered"

    def enqueue(self, agent: str, number: int, text: str) -> None:
        write_atomic(self._queued / _name(agent, number), text)

    def read(self, agent: str, numbers: tuple[int, ...]) -> str:
        return "\n\n".join(read_text(self._queued / _name(agent, n), limit=LIMIT) for n in numbers)

    def confirm(self, agent: str, numbers: tuple[int, ...]) -> None:
        self._delivered.mkdir(exist_ok=True)
        for number in numbers:
            (self._queued / _name(agent, number)).replace(self._delivered / _name(agent, number))
        for old in sorted(self._delivered.iterdir())[:-KEPT_MESSAGES]:
            old.unlink()


def _name(agent: str, number: int) -> str:
    return f"{number:05}-{agent}.md"
