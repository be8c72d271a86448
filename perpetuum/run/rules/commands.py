"""The commands that an agent can give its keeper."""

import msgspec


class _Command(msgspec.Struct, frozen=True, tag=True):
    pass


class Start(_Command, frozen=True):
    role: str
    brief: str
    story: str | None = None
    task: str | None = None


class Send(_Command, frozen=True):
    name: str
    text: str


class Screen(_Command, frozen=True):
    name: str


class Stop(_Command, frozen=True):
    name: str


class Report(_Command, frozen=True):
    text: str
    blocked: bool = False


class Accept(_Command, frozen=True):
    story: str
    evidence: str
    users_files: tuple[str, ...] = ()


class Reject(_Command, frozen=True):
    story: str
    reason: str


class Wait(_Command, frozen=True):
    story: str
    waiting_on: str
    reason: str
    resume: str
    recheck: str | None = None


class TryIdea(_Command, frozen=True):
    idea: str


class StartJob(_Command, frozen=True):
    command: tuple[str, ...]
    name: str = ""
    timeout: str = ""
    on: str = ""


class CancelJob(_Command, frozen=True):
    job: str


Command = Start | Send | Screen | Stop | Report | Accept | Reject | Wait | TryIdea | StartJob | CancelJob


class Request(msgspec.Struct, frozen=True):
    id: str
    agent: str
    command: Command
