"""team.md: how the team works. The prose is for the agents, the front matter for us."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Annotated

from perpetuum.client_names import EFFORTS, ClientName
from perpetuum.errors import Refused, Unreadable
from perpetuum.formats.declared import Setting, hints_of, keys_of, read_declared
from perpetuum.formats.fields import Fields, read_fields
from perpetuum.formats.front_matter import Document, join_document, split_document
from perpetuum.formats.values import Language, parse_branch
from perpetuum.formats.yaml_edit import dump_yaml, edit_yaml
from perpetuum.harness.config import Config
from perpetuum.harness.defaults import CHECK_TIMEOUT
from perpetuum.harness.team.allow import Allow
from perpetuum.harness.team.forge import ForgeSettings
from perpetuum.harness.team.jobs import JobSettings
from perpetuum.harness.team.metrics import Metric, read_metrics
from perpetuum.harness.team.models import (
    Choice,
    Model,
    RoleChoice,
    parse_effort,
    parse_model,
    read_fallback,
    read_role_choices,
)
from perpetuum.i18n import translate
from perpetuum.roles import Role

MOST_PARALLEL = 16


class Permissions(StrEnum):
    CONFINED = "confined"
    GUARDED = "guarded"
    FULL = "full"


class WorkspaceKind(StrEnum):
    FOLDER = "folder"
    MERGE = "merge"
    BRANCH = "branch"
    PR = "pr"


# What an absent key meant up to 3b2f52e.
FORMER_DEFAULTS = {"workspace": WorkspaceKind.FOLDER.value, "permissions": Permissions.GUARDED.value}


class Delegate(StrEnum):
    BUILTIN = "builtin"
    CC_USE = "cc-use"


class TestChanges(StrEnum):
    ASK = "ask"
    VALIDATOR = "validator"


class Supervision(StrEnum):
    FULL = "full"
    LEAN = "lean"


def check_pattern(pattern: str) -> str:
    """An entry of `copy`, spelled as in .gitignore or in a shell."""
    path = PurePosixPath(pattern)
    if path.is_absolute() or pattern.startswith("~") or ".." in path.parts or not path.parts:
        raise Refused(
            f"{pattern!r} is not inside the project's folder. Name a file from there, such as .env."
        )
    if any("**" in part and part != "**" for part in path.parts):
        raise Refused(f"In {pattern!r}, ** must be a whole part of the path, as in **/.env.")
    return pattern


def check_protected(pattern: str) -> str:
    """An entry of `protect`, spelled as in .gitignore."""
    check_pattern(pattern.removeprefix("!").removeprefix("/"))
    return pattern


def _forge(fields: Fields, key: str) -> ForgeSettings | None:
    """None for a project without a forge."""
    if fields.raw(key) is None and fields.choice("workspace", WorkspaceKind) is not WorkspaceKind.PR:
        return None
    return read_declared(ForgeSettings, fields.section(key, keys_of(ForgeSettings), shorthand="kind"))


def _parallel(fields: Fields, key: str) -> int | None:
    number = fields.number(key, least=1, most=MOST_PARALLEL)
    if number and number > 1 and fields.choice("workspace", WorkspaceKind) is WorkspaceKind.FOLDER:
        raise fields.error(
            key,
            "with `workspace: folder` all Stories share one checkout. Make it 1, or use merge, branch or pr.",
        )
    return number


@dataclass(frozen=True)
class Team:
    """The settings of team.md. A new one needs a field here, its label on the board, and a row in the manual.

    The parts of the board's form are `limits`, `work` and `models`. Its template places each `custom` one.
    """

    checks: Annotated[tuple[str, ...], Setting(form="custom")] = ()
    check_timeout: Annotated[timedelta, Setting(least=1, hint="30m", form="limits")] = CHECK_TIMEOUT
    max_rounds: Annotated[int, Setting(least=1, hint="5", form="limits")] = 5
    max_tokens_per_story: Annotated[int, Setting(least=1, hint="5000000", form="limits")] = 5_000_000
    stall_after: Annotated[timedelta, Setting(least=1, hint="20m", form="limits")] = timedelta(minutes=20)
    workspace: Annotated[
        WorkspaceKind,
        Setting(hint="merge  # or branch or pr; or folder, to work in your own checkout", form="work"),
    ] = WorkspaceKind.MERGE
    target: Annotated[str | None, Setting(parse_branch, form="work")] = None  # None: a run records it
    parallel: Annotated[int, Setting(read=_parallel, hint="1  # Stories at once", form="limits")] = 1
    serial_checks: Annotated[bool, Setting(form="work")] = False
    supervision: Annotated[
        Supervision,
        Setting(hint="full  # or lean: supervisors start only when there is something to judge", form="work"),
    ] = Supervision.FULL
    permissions: Annotated[
        Permissions,
        Setting(hint="confined  # or guarded, with no sandbox; or full, with no rules at all", form="work"),
    ] = Permissions.CONFINED
    language: Annotated[Language, Setting(form="work")] = Language.ZH
    allow: Allow = field(default_factory=Allow)
    agents: Annotated[
        Mapping[str, RoleChoice],
        Setting(
            read=read_role_choices,
            hint="{validator: codex}  # by role; also {client: claude, model: opus, effort: high}",
        ),
    ] = field(default_factory=dict)
    model: Annotated[str | None, Setting(parse_model, form="models")] = None
    effort: Annotated[str | None, Setting(parse_effort, form="custom")] = None
    fallback: Annotated[
        tuple[Choice, ...],
        Setting(read=read_fallback, hint="[]  # who goes on at a usage limit, as in [codex]", form="models"),
    ] = ()
    delegate: Delegate = Delegate.BUILTIN
    prepare: Annotated[  # None: the key is absent, which allows checks in place
        tuple[str, ...] | None,
        Setting(hint="[npm ci]  # readies a fresh checkout for the checks", form="custom"),
    ] = None
    copy: Annotated[
        tuple[str, ...],
        Setting(check_pattern, hint="[.env]  # ignored files to bring into one", form="custom"),
    ] = ()
    test_changes: Annotated[
        TestChanges, Setting(hint="ask  # or validator: who may let an old test go", form="work")
    ] = TestChanges.ASK
    test_report: Annotated[tuple[str, ...], Setting(check_pattern)] = ()
    protect: Annotated[
        tuple[str, ...],
        Setting(check_protected, hint="[]  # files that change only with your yes, as in [migrations/]"),
    ] = ()
    forge: Annotated[ForgeSettings | None, Setting(read=_forge)] = None
    max_open_prs: Annotated[int, Setting(least=1)] = 5
    jobs: Annotated[JobSettings, Setting(shorthand="on")] = field(default_factory=JobSettings)
    metrics: Annotated[Mapping[str, Metric], Setting(read=read_metrics)] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()

    @property
    def confined(self) -> bool:
        return self.permissions is Permissions.CONFINED

    @property
    def has_private_repository(self) -> bool:
        """This and the next are for code that cannot import the Workspace kinds, which all else asks."""
        return self.workspace is not WorkspaceKind.FOLDER

    @property
    def opens_pull_requests(self) -> bool:
        return self.workspace is WorkspaceKind.PR

    @property
    def checking(self) -> str:
        """The settings that decide how the checks run, as a text to compare with a later one."""
        policy = [self.allow] if self.confined else []
        return repr((self.checks, self.prepare, self.copy, self.workspace.value, *policy))


@lru_cache(maxsize=8)  # A run asks dozens of times for each Story.
def read_team(path: Path, text: str) -> Team:
    if (document := split_document(path, text)) is None:
        _refuse_stray_settings(path, text)
        return Team()
    return read_declared(Team, read_fields(path, document.head, keys_of(Team)))


def absent_keys(path: Path, text: str, keys: Iterable[str]) -> list[str]:
    """Return those of the keys that the file gives no value."""
    document = split_document(path, text)
    fields = read_fields(path, document.head if document else "", keys_of(Team))
    return [key for key in keys if fields.raw(key) is None]


def client_for(role: Role, config: Config, team: Team) -> str:
    """The client that a role gets. An Orchestrator is a delivery's Executor, and so follows that setting."""
    inherited = client_for(Role.EXECUTOR, config, team) if role is Role.ORCHESTRATOR else config.client
    return team.agents.get(role, RoleChoice()).client or inherited


def model_for(role: Role, config: Config, team: Team) -> Model:
    """A role's own choice, over what it inherits. A model's name means nothing to another client."""
    if role is Role.ORCHESTRATOR:
        client, inherited = client_for(Role.EXECUTOR, config, team), model_for(Role.EXECUTOR, config, team)
    else:
        client, inherited = config.client, Model(team.model, team.effort)
    if client != client_for(role, config, team):
        inherited = Model(effort=team.effort)
    return team.agents.get(role, RoleChoice()).model.over(inherited)


def choices_for(role: Role, config: Config, team: Team) -> tuple[Choice, ...]:
    """The role's first choice, and then who stands in for it, in order."""
    roles = (role, Role.EXECUTOR) if role is Role.ORCHESTRATOR else (role,)
    lists = (team.agents.get(each, RoleChoice()).fallback for each in roles)
    choices = [Choice(client_for(role, config, team), model_for(role, config, team))]
    for entry in next((own for own in lists if own is not None), team.fallback):
        name = team.model if entry.client == config.client else None
        effort = team.effort if team.effort in EFFORTS[ClientName(entry.client)] else None
        model = entry.model.over(Model(name, effort))
        choices.append(Choice(entry.client, model, stands_in=True))
    return tuple(dict.fromkeys(choices))


def every_choice(config: Config, team: Team) -> list[Choice]:
    """Those of all roles, with the entries of `fallback`."""
    return list(dict.fromkeys(choice for role in Role for choice in choices_for(role, config, team)))


def check_efforts(path: Path, config: Config, team: Team) -> None:
    """Which client an effort goes to may depend on project.yaml, so team.md alone cannot tell."""
    for role in Role:
        if effort := model_for(role, config, team).effort:
            try:
                parse_effort(effort, client_for(role, config, team))
            except Refused as error:
                raise Unreadable(path, f"the `effort` of {role}: {error}") from None


def clients_of(config: Config, team: Team, *, stand_ins: bool = True) -> list[str]:
    """Every client that a run of the project may launch, or only the first choices."""
    clients = (each.client for each in every_choice(config, team) if stand_ins or not each.stands_in)
    first = (client_for(role, config, team) for role in Role)
    return list(dict.fromkeys([config.client, *first, *clients]))


def new_team_text(checks: Sequence[str], language: str, settings: Mapping[str, object] = {}) -> str:
    head = dump_yaml({"checks": list(checks), "language": language, **settings}) + hints_of(Team, settings)
    prose = translate(
        language,
        "# Team\n\n<!-- How should the agents work? Conventions, what to verify, what to leave alone. -->",
    )
    return join_document(head, f"\n\n{prose}\n")


def edited_team_text(path: Path, text: str, changes: Mapping[str, object]) -> str:
    document = split_document(path, text) or Document("", f"\n\n{text}")
    return join_document(edit_yaml(path, document.head, changes), document.rest) if changes else text


def _refuse_stray_settings(path: Path, text: str) -> None:
    """Prose alone is fine. But checks that the person believes in must never be passed over in silence."""
    if stray := re.search(
        rf"(?:\A\s*|^---\n(?:#.*\n)*)({'|'.join(keys_of(Team))}):", text, re.MULTILINE | re.IGNORECASE
    ):
        raise Unreadable(
            path,
            f"`{stray[1]}` is outside the front matter. Put the settings first, between two `---` lines.",
        )
