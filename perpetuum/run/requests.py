"""An agent's commands, passed to the keeper as files: files pass Codex's sandbox, and sockets do not."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol, TypeVar

import msgspec

from perpetuum.errors import Failed, Refused
from perpetuum.files import unless_read_only, write_atomic
from perpetuum.run.rules.commands import Command, Request
from perpetuum.stored import read_stored, stored_or

PICK_UP_SECONDS = 60
ANSWER_SECONDS = 600


class Reply(msgspec.Struct, frozen=True):
    text: str
    status: int


class _Numbered(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def agent(self) -> str: ...


_Kind = TypeVar("_Kind", bound=_Numbered)


def submit(command: Command, project: str | None = None) -> str:
    """Have this agent's keeper carry out the command, and return what it says."""
    run, agent = os.environ.get("PERPETUUM_RUN"), os.environ.get("PERPETUUM_AGENT")
    if not run or not agent:
        raise Refused(
            "Only an agent inside a run can do this. A person uses `perpetuum tell`, "
            "`perpetuum story update` or `perpetuum project stop`."
        )
    own = os.environ.get("PERPETUUM_PROJECT")
    if project not in (None, own):
        raise Refused(f"You work on the project {own}, not {project}. Name that one.")
    reply = Mailbox(Path(run)).ask(Request(new_id(), agent, command))
    if reply.status:
        raise (Refused if reply.status == Refused.exit_code else Failed)(reply.text)
    return reply.text


def new_id() -> str:
    return f"{time.time_ns()}-{os.urandom(4).hex()}"


class Mailbox:
    """Each agent has a folder of requests. A confined one can write no other, and so speaks for no other."""

    def __init__(self, run_folder: Path) -> None:
        self._run = run_folder
        self._requests = run_folder / "requests"
        self._replies = run_folder / "replies"

    def ask(self, request: _Numbered, suffix: str = ".json") -> Reply:
        question = self._requests / request.agent / f"{request.id}{suffix}"
        answer = self._replies / f"{request.id}.json"
        self._require_run()
        with unless_read_only():
            write_atomic(question, msgspec.json.encode(request).decode())
            return self._await(question, answer)
        raise Refused(f"You are not {request.agent}. Leave PERPETUUM_AGENT as it was set for you.")

    def _await(self, question: Path, answer: Path) -> Reply:
        started = time.monotonic()
        while not answer.exists():
            waited = time.monotonic() - started
            if waited > (PICK_UP_SECONDS if question.exists() else ANSWER_SECONDS):
                question.unlink(missing_ok=True)
                raise Failed("The keeper of this run does not answer. End your turn; a later run takes over.")
            self._require_run()
            time.sleep(0.01)
        reply = read_stored(answer, Reply)
        with suppress(OSError):  # A confined agent may only read it.
            answer.unlink()
        return reply

    def take(self, mask: Callable[[Any], Any]) -> list[Request]:
        """Return the waiting requests, oldest first and with their texts masked. Each is handed out once."""
        fields = map(msgspec.to_builtins, self.take_of(Request, ".json"))
        return [msgspec.convert(each | {"command": mask(each["command"])}, Request) for each in fields]

    def take_of(self, kind: type[_Kind], suffix: str) -> list[_Kind]:
        requests = []
        with suppress(FileNotFoundError):
            for path in sorted(self._requests.glob(f"*/*{suffix}"), key=lambda path: path.name):
                request = stored_or(path, kind, None)
                # Its id becomes the name of the reply.
                if request and (request.agent, request.id) == (path.parent.name, path.stem):
                    requests.append(request)
                with suppress(IsADirectoryError):
                    path.unlink()
        return requests

    def answer(self, request: _Numbered, text: str, status: int = 0) -> None:
        write_atomic(self._replies / f"{request.id}.json", msgspec.json.encode(Reply(text, status)).decode())

    def _require_run(self) -> None:
        if not self._run.is_dir() or (self._run / "receipt.json").exists():
            raise Refused("This run has ended. End your turn; a later run takes over.")
