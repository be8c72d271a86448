"""What perpetuum needs from a client, and what all of them share. To add one, see docs/architecture.md."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from types import MappingProxyType
from unicodedata import normalize

from perpetuum.agents.clients.protocol import ClientMissing, Environment, Launch
from perpetuum.agents.clients.transcripts import Json, Reader
from perpetuum.agents.screens import Dialog, open_by_hand
from perpetuum.files import same_file, write_atomic
from perpetuum.harness.team.models import Model
from perpetuum.harness.team.settings import Permissions
from perpetuum.problem import Problem
from perpetuum.subprocesses import run_captured


def script_command(path: str) -> list[str]:
    """Return the command for one of our hook scripts, by its path in `agents/`. It loads no package."""
    return [sys.executable, "-I", "-S", str(Path(__file__).parents[1] / path)]


HOOK_COMMAND = shlex.join(script_command("hook.py"))


class Client(ABC):
    """A program on PATH that has a version, a login and folders that it trusts."""

    name: str  # its program, and its name in project.yaml
    title: str
    sign_in: str  # the command that signs a person in
    install: str
    update = "update"  # its own command for that
    lasting_login = ""  # advice for a login that keeps getting lost
    oldest: tuple[int, ...]  # the oldest version that the tests have run
    variables: Environment = MappingProxyType({})  # what an unattended session needs in its environment
    routing: str  # a pattern for the names of the variables that send its requests through a gateway
    offline_when_guarded: bool  # whether `permissions: guarded` leaves its commands no network
    prompt_by_stdin = True  # or else it is pasted. As an argument, `ps` would show it to every user.
    dialogs: Sequence[Dialog]
    dialogs_float = False  # over an input box that stays in sight. Only the cursor then tells who gets a key
    draft_keys: tuple[Sequence[str], Sequence[str]]  # tmux keys: to set a draft aside, and to bring it back

    @abstractmethod
    def trusts(self, folder: Path, environment: Environment) -> bool: ...

    @abstractmethod
    def signed_in(self, environment: Environment) -> bool: ...

    @abstractmethod
    def damaged_settings(self, environment: Environment) -> Path | None:
        """The file of its own that it cannot read, which makes it look signed out and distrustful."""

    @abstractmethod
    def unsafe_settings(self, folder: Path, environment: Environment) -> list[Problem]:
        """The settings in the user's home or in that folder that would run something outside the sandbox."""

    @abstractmethod
    def key_variables(self, environment: Environment) -> tuple[str, ...]:
        """The names of the variables through which it may sign in."""

    @abstractmethod
    def skills_folder(self) -> Path: ...

    @abstractmethod
    def conversation(self, prompt: str, writable: Sequence[Path], model: Model) -> list[str]:
        """The command for a person's own terminal, where the client may ask them for approvals."""

    @abstractmethod
    def command(self, launch: Launch, environment: Environment) -> list[str]:
        """The command for an unattended session. Raises ClientMissing."""

    @abstractmethod
    def reader(self, environment: Environment) -> Reader: ...

    @abstractmethod
    def draft(self, styled_screen: str) -> str | None:
        """What is typed in the input box, or None if the screen shows no input box."""

    @abstractmethod
    def thinking(self, screen: str) -> str:
        """The part of a plain screen that changes while a reply streams in, and not with time alone."""

    @abstractmethod
    def session_of(self, transcript: Path) -> str | None:
        """What `chat` takes to go on with the conversation of that transcript. None if it cannot."""

    @abstractmethod
    def chat(self, command: Sequence[str], launch: Launch, session: str | None) -> list[str]:
        """`command` for a person's terminal, with the prompt, and on a copy of any session."""

    def input_rows(self, styled_screen: str) -> range:
        """The screen's rows that the input box takes up, if `dialogs_float`."""
        return range(0)

    def permission_problem(self, permissions: Permissions, environment: Environment) -> Problem | None:
        """Why it cannot work at that level on this machine."""
        return None

    def model_problem(self, model: Model, environment: Environment) -> Problem | None:
        """Why it cannot use that model, as far as it can tell without a request."""
        return None

    def program_for(self, launch: Launch, environment: Environment) -> str:
        program = self.program(environment)
        if problem := self.permission_problem(launch.permissions, environment):
            raise ClientMissing(problem)
        return program

    def find(self, path: str | None = None) -> Path | None:
        found = shutil.which(self.name, path=path)
        return Path(found).absolute() if found else None

    def program(self, environment: Environment) -> str:
        if found := self.find(environment.get("PATH")):
            return str(found)
        raise ClientMissing(
            Problem(
                f"{self.title} (`{self.name}`) is not on PATH.",
                f"Install it with `{self.install}`, then run `perpetuum install-units` "
                f"from a shell in which `{self.name}` works.",
            )
        )

    def run(self, environment: Environment, *words: str) -> subprocess.CompletedProcess[str]:
        command = [self.program(environment), *words]
        try:
            return run_captured(command, env=environment, cwd="/", timeout=30)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise self.broken(str(error)) from None

    def broken(self, reason: str) -> ClientMissing:
        problem = f"{self.title} does not run: {reason.strip().rstrip('.')}."
        return ClientMissing(Problem(problem, f"Install it again with `{self.install}`."))

    def problems(self, folder: Path, environment: Environment) -> list[Problem]:
        """What would stop a run in that folder: version, login and trust. Makes no model request."""
        try:
            if path := self.damaged_settings(environment):
                fix = f"Correct it or restore a backup. `{self.name}` says more when you start it by hand."
                return [Problem(f"{self.title} cannot read {path}: the file is damaged.", fix)]
            found = self._version_problems(environment)
            if not self.signed_in(environment):
                found.append(Problem(f"{self.title} is not signed in.", f"Run `{self.sign_in}`."))
        except ClientMissing as error:
            return [Problem(error.problem, error.fix)]
        if not self.trusts(folder, environment):
            found.append(Problem(f"{self.title} does not trust {folder}.", open_by_hand(self.name, folder)))
        return found

    def _version_problems(self, environment: Environment) -> list[Problem]:
        result = self.run(environment, "--version")
        if result.returncode:
            raise self.broken(result.stderr[-300:] or f"`--version` exits with {result.returncode}")
        found = re.search(r"\d+\.\d+\.\d+", result.stdout)
        if not found or tuple(map(int, found[0].split("."))) >= self.oldest:
            return []
        oldest = ".".join(map(str, self.oldest))
        problem = f"{self.title} {found[0]} is older than {oldest}, the oldest that perpetuum is tested with."
        return [Problem(problem, f"Run `{self.name} {self.update}`.")]


def command_hook(command: str, **more: str) -> list[Json]:
    """Return an event's entry in the `hooks` settings, whose form Claude Code and Codex share."""
    return [{**more, "hooks": [{"type": "command", "command": command}]}]


def gate_command(
    folder: Path, read: Sequence[Path], write: Sequence[Path], frozen: Sequence[Path], hosts: Sequence[str]
) -> list[str]:
    """Return the command that judges a client's own tools by these places, which it keeps in `folder`."""
    places = {"read": read, "write": write, "frozen": frozen, "hosts": hosts}
    write_atomic(folder / "policy.json", json.dumps(places, default=str))
    return [*script_command("clients/claude_gate.py"), str(folder / "policy.json")]


def user_home(environment: Environment) -> Path:
    return Path(environment.get("HOME") or Path.home())


def is_repository(folder: Path) -> bool:
    """While a command runs in Codex's sandbox, each folder that it may write holds an empty `.git`."""
    return (folder / ".git").is_file() or (folder / ".git" / "HEAD").exists()


def keys_for(scope: Iterable[str], keys: Collection[str]) -> Iterator[str]:
    """The keys that name these folders, in their order. A disk may ignore case and Unicode form."""

    def folded(path: str) -> str:
        return normalize("NFC", path).casefold()

    for path in scope:
        alike = (key for key in keys if folded(key) == folded(path))
        yield from (key for key in alike if same_file(Path(key), Path(path)))


def trust_scope(folder: Path) -> list[str]:
    """The folders whose trust covers this one: those above it, but none above its repository."""
    scope = []
    for above in (folder.resolve(), *folder.resolve().parents):
        scope.append(above)
        if (above / ".git").is_file():
            git_folder = above / os.fsdecode((above / ".git").read_bytes()).removeprefix("gitdir:").strip()
            if git_folder.parent.name == "worktrees":
                scope.append(git_folder.resolve().parents[2])
        if is_repository(above):
            break
    return [str(path) for path in scope]
