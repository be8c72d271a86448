"""team.md: how the team works. The prose is for the agents, the front matter for us."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum
from pathlib import Path, PurePosixPath

from perpetuum.errors import Refused, Unreadable
from perpetuum.formats.fields import Fields, read_fields
from perpetuum.formats.front_matter import Document, join_document, split_document
from perpetuum.formats.values import Language
from perpetuum.formats.yaml_edit import dump_yaml, edit_yaml
from perpetuum.harness.allow import Allow, read_allow
from perpetuum.harness.config import Config
from perpetuum.harness.defaults import CHECK_TIMEOUT
from perpetuum.harness.forge_settings import ForgeSettings, read_forge
from perpetuum.harness.job_settings import JobSettings, read_job_settings
from perpetuum.harness.models import Model, parse_effort, read_agent_choices, read_model
from perpetuum.phrases import phrase
from perpetuum.roles import Role

_KEYS = (
    "checks",
    "check_timeout",
    "language",
    "permissions",
    "allow",
    "workspace",
    "agents",
    "max_rounds",
    "stall_after",
    "delegate",
    "model",
    "effort",
    "prepare",
    "copy",
    "forge",
    "max_open_prs",
    "jobs",
    "supervision",
)
_DEFAULTS = """\
# check_timeout: 30m
# permissions: guarded         # or confined, behind walls; or full, with no rules at all
# workspace: folder            # or merge, branch or pr: a git worktree for each Story
# agents: {validator: codex}   # a client for each role, or {client: claude, model: opus, effort: high}
# prepare: [npm ci]            # readies a fresh checkout for the checks
# copy: [.env]                 # ignored files to bring into one
# supervision: full            # or lean: supervisors start only when there is something to judge
# max_rounds: 5
# stall_after: 20m
"""


class Permissions(StrEnum):
    CONFINED = "confined"
    GUARDED = "guarded"
    FULL = "full"


class WorkspaceKind(StrEnum):
    FOLDER = "folder"
    MERGE = "merge"
    BRANCH = "branch"
    PR = "pr"


class Delegate(StrEnum):
    BUILTIN = "builtin"
    CC_USE = "cc-use"


class Supervision(StrEnum):
    FULL = "full"
    LEAN = "lean"


@dataclass(frozen=True)
class Team:
    checks: tuple[str, ...] = ()
    check_timeout: timedelta = CHECK_TIMEOUT
    language: str = "zh"
    permissions: Permissions = Permissions.GUARDED
    workspace: WorkspaceKind = WorkspaceKind.FOLDER
    agents: Mapping[str, str] = field(default_factory=dict)  # by role, spelled as in `story-supervisor`
    max_rounds: int = 5
    stall_after: timedelta = timedelta(minutes=20)
    delegate: Delegate = Delegate.BUILTIN
    warnings: tuple[str, ...] = ()
    model: Model = field(default_factory=Model)  # for the whole team
    models: Mapping[str, Model] = field(default_factory=dict)  # by role
    prepare: tuple[str, ...] | None = None  # None: the key is absent, which allows checks in place
    copy: tuple[str, ...] = ()
    supervision: Supervision = Supervision.FULL
    forge: ForgeSettings | None = None
    jobs: JobSettings = field(default_factory=JobSettings)
    allow: Allow = field(default_factory=Allow)

    @property
    def confined(self) -> bool:
        return self.permissions is Permissions.CONFINED

    @property
    def checking(self) -> str:
        """The settings that decide how the checks run, as a text to compare with a later one."""
        policy = [self.allow] if self.confined else []
        return repr((self.checks, self.prepare, self.copy, self.workspace.value, *policy))


def read_team(path: Path, text: str) -> Team:
    if (document := split_document(path, text)) is None:
        _refuse_stray_settings(path, text)
        return Team()
    fields = read_fields(path, document.head, _KEYS)
    agents, allow = read_agent_choices(fields), read_allow(fields)
    workspace = fields.choice("workspace", WorkspaceKind, Team.workspace)
    forge = read_forge(fields, needed=workspace is WorkspaceKind.PR)
    jobs = read_job_settings(fields)
    return Team(
        checks=fields.texts("checks"),
        check_timeout=_timeout(fields, "check_timeout", Team.check_timeout),
        language=fields.choice("language", Language, Language.ZH).value,
        permissions=fields.choice("permissions", Permissions, Team.permissions),
        allow=allow,
        workspace=workspace,
        forge=forge,
        jobs=jobs,
        agents=agents.clients,
        max_rounds=fields.number("max_rounds", Team.max_rounds, least=1),
        stall_after=_timeout(fields, "stall_after", Team.stall_after),
        delegate=fields.choice("delegate", Delegate, Team.delegate),
        warnings=fields.warnings
        + agents.warnings
        + allow.warnings
        + (forge.warnings if forge else ())
        + jobs.warnings,
        model=read_model(fields),
        models=agents.models,
        prepare=fields.texts("prepare") if fields.raw("prepare") is not None else None,
        copy=_patterns(fields),
        supervision=fields.choice("supervision", Supervision, Team.supervision),
    )


def client_for(role: Role, config: Config, team: Team) -> str:
    """The client that a role gets. An Orchestrator is a delivery's Executor, and so follows that setting."""
    inherited = team.agents.get(Role.EXECUTOR) if role is Role.ORCHESTRATOR else None
    return team.agents.get(role) or inherited or config.client


def model_for(role: Role, config: Config, team: Team) -> Model:
    """A role's own choice, over what it inherits. A model's name means nothing to another client."""
    if role is Role.ORCHESTRATOR:
        client, inherited = client_for(Role.EXECUTOR, config, team), model_for(Role.EXECUTOR, config, team)
    else:
        client, inherited = config.client, team.model
    if client != client_for(role, config, team):
        inherited = Model(effort=team.model.effort)
    return team.models.get(role, Model()).over(inherited)


def check_efforts(path: Path, config: Config, team: Team) -> None:
    """Which client an effort goes to may depend on project.yaml, so team.md alone cannot tell."""
    for role in Role:
        if effort := model_for(role, config, team).effort:
            try:
                parse_effort(effort, client_for(role, config, team))
            except Refused as error:
                raise Unreadable(path, f"the `effort` of {role}: {error}") from None


def clients_of(config: Config, team: Team) -> list[str]:
    """Every client that a run of the project may launch."""
    return list(dict.fromkeys([config.client, *team.agents.values()]))


def new_team_text(checks: Sequence[str], language: str, settings: Mapping[str, object] = {}) -> str:
    hints = (
        line for line in _DEFAULTS.splitlines(keepends=True) if line[2:].partition(":")[0] not in settings
    )
    head = dump_yaml({"checks": list(checks), "language": language, **settings}) + "".join(hints)
    return join_document(head, f"\n\n{phrase(language, 'harness.team.prose')}\n")


def edited_team_text(path: Path, text: str, changes: Mapping[str, object]) -> str:
    document = split_document(path, text) or Document("", f"\n\n{text}")
    return join_document(edit_yaml(path, document.head, changes), document.rest) if changes else text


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


def _patterns(fields: Fields) -> tuple[str, ...]:
    names = fields.texts("copy")
    if len(names) == 1 and not fields.is_list("copy"):
        names = tuple(filter(None, map(str.strip, names[0].split(","))))
    try:
        return tuple(map(check_pattern, names))
    except Refused as error:
        raise fields.error("copy", str(error)) from None


def _timeout(fields: Fields, key: str, default: timedelta) -> timedelta:
    if not (length := fields.duration(key, default)):
        raise fields.error(key, "it must be longer than 0, as in 30m.")
    return length


def _refuse_stray_settings(path: Path, text: str) -> None:
    """Prose alone is fine. But checks that the person believes in must never be passed over in silence."""
    if stray := re.search(
        rf"(?:\A\s*|^---\n(?:#.*\n)*)({'|'.join(_KEYS)}):", text, re.MULTILINE | re.IGNORECASE
    ):
        raise Unreadable(
            path,
            f"`{stray[1]}` is outside the front matter. Put the settings first, between two `---` lines.",
        )
