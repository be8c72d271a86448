"""Editing goal.md, team.md and schedule.yaml. Only a file that then reads whole is written."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from operator import attrgetter
from pathlib import Path
from typing import Any

from perpetuum.commands.edits import Edit, FieldValue
from perpetuum.commands.units import apply_if_installed
from perpetuum.cron.plain_words import read_plain
from perpetuum.errors import Refused, Unreadable
from perpetuum.files import MIB
from perpetuum.formats.declared import settings_of
from perpetuum.formats.front_matter import join_document, split_document
from perpetuum.formats.values import plain_word
from perpetuum.formats.yaml_read import load_mapping
from perpetuum.harness.desk.rules import rules_path, save_rules
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.state import update_state
from perpetuum.harness.schedule import (
    Schedule,
    edit_schedule,
    new_schedule_text,
    read_schedule,
    schedule_text,
)
from perpetuum.harness.team.allow import Allow
from perpetuum.harness.team.models import ROLE_KEYS
from perpetuum.harness.team.settings import Team, check_efforts, edited_team_text
from perpetuum.health.doctor.lacks import lacks_of
from perpetuum.health.doctor.nights import window_problems
from perpetuum.roles import Role

SCHEDULE_LIMITS = tuple(each.key for each in settings_of(Schedule).values() if each.form)
TEAM_FORM = {each.key: each for each in settings_of(Team).values() if each.form}
TEAM_LISTS = tuple(key for key, each in TEAM_FORM.items() if each.is_list)
TEAM_VALUES = tuple(key for key in TEAM_FORM if key not in TEAM_LISTS)
ALLOW_LISTS = {f"allow.{key}": key for key, each in settings_of(Allow).items() if each.is_list}
ALLOW_GPU = "allow.gpu"
NO_PREPARE = "no_prepare"  # A field, since a list of boxes cannot tell `prepare: []` from an absent key.
NOTHING_NEEDED = "nothing"
ROLE_FIELDS = {f"agents.{role}.{key}": (role, key) for role in Role for key in ROLE_KEYS}

Typed = dict[str, FieldValue]  # a file's values by field, as they are typed there


class _TakenBack(Exception):
    pass


def save_goal(project: Project, edit: Edit) -> None:
    with _tried(project, project.goal_path):
        _save_text(project, project.goal_path, edit)
        if not project.goal():
            raise Refused("Without a goal no run starts. Write one, or pause the project.")


def edit_rules(project: Project, edit: Edit) -> None:
    with _tried(project, rules_path(project)):
        if merged := _merged(edit, {"text": project.read(rules_path(project), missing="")}):
            save_rules(project, str(merged["text"]))


def team_fields(project: Project) -> Typed:
    given, prose = _team_file(project)
    roles, allow = _roles(given), _section(given, "allow")
    lists = {key: _texts(given.get(key)) for key in TEAM_LISTS}
    lists |= {name: _texts(allow.get(key)) for name, key in ALLOW_LISTS.items()}
    gpu = _text(allow.get("gpu"))
    with suppress(Unreadable):  # Where it can be, as a run reads them: `copy: a, b` names two files.
        team = project.team()
        lists = {name: tuple(map(str, attrgetter(name)(team) or ())) for name in lists}
        gpu = "true" if team.allow.gpu else ""
    return {
        **{key: _text(given.get(key)) for key in TEAM_VALUES},
        **lists,
        ALLOW_GPU: gpu,
        NO_PREPARE: NOTHING_NEEDED if "prepare" in given and not _texts(given["prepare"]) else "",
        **{
            name: _text(roles.get(plain_word(role), {}).get(key)) for name, (role, key) in ROLE_FIELDS.items()
        },
        "prose": prose,
    }


def save_team(project: Project, edit: Edit, language: str = "en") -> tuple[str, ...]:
    """Save the fields of `team_fields`, or the whole file as `text`.

    Returns the warnings of the result, and what it asks for that the folder or the machine lacks.
    """
    with _tried(project, project.team_path):
        if "text" in edit.values:
            _save_text(project, project.team_path, edit)
        else:
            _write(project, project.team_path, _edited_team(project, edit))
        warnings = _team_warnings(project)
    project.note_team()
    return (*warnings, *lacks_of(project, language))


def _edited_team(project: Project, edit: Edit) -> str:
    """Return the text of team.md with the edited fields."""
    path, saved = project.team_path, team_fields(project)
    values = _merged(edit, saved)
    given = _team_file(project)[0]
    changes = {key: _stored(values[key]) for key in TEAM_FORM if key in values}
    if "checks" in changes and not changes["checks"]:
        changes["checks"] = []  # An absent key would count as lost.
    text = project.read(path, missing="")
    if values.keys() & {"prepare", NO_PREPARE}:
        if saved[NO_PREPARE]:  # An edit takes a bare `prepare:` for absent, and would leave it.
            text = edited_team_text(path, text, {"prepare": []})
        after = saved | values
        changes["prepare"] = _stored(after["prepare"]) or ([] if after[NO_PREPARE] else None)
    if by_role := {name: value for name, value in values.items() if name in ROLE_FIELDS}:
        changes["agents"] = _with_roles(_section(given, "agents"), by_role)
    if values.keys() & {*ALLOW_LISTS, ALLOW_GPU}:
        changes["allow"] = _with_allowed(_section(given, "allow"), values)
    changes = {key: _as_given(given.get(key), value) for key, value in changes.items()}
    text = edited_team_text(path, text, changes)
    if "prose" in values:
        prose, document = str(values["prose"]).strip("\n"), split_document(path, text)
        text = join_document(document.head if document else "", f"\n\n{prose}")
    return text


def _with_allowed(allow: dict[str, Any], values: Typed) -> dict[str, object] | None:
    """Return `allow` with these fields set. An empty one takes its key out."""
    edited = {key: _stored(values[name]) for name, key in ALLOW_LISTS.items() if name in values}
    if "ports" in edited:
        edited["ports"] = [*map(_stored, values["allow.ports"])]
    if ALLOW_GPU in values:
        edited["gpu"] = True if values[ALLOW_GPU] == "true" else values[ALLOW_GPU]
    return {key: each for key, each in (allow | edited).items() if each or key not in edited} or None


def _team_warnings(project: Project) -> tuple[str, ...]:
    """A fault raises."""
    team = project.team()
    try:
        config = project.config()
    except Unreadable:
        return team.warnings  # That file's fault is no reason to refuse this one.
    check_efforts(project.team_path, config, team)
    return team.warnings


def schedule_fields(project: Project) -> Typed:
    """`when` holds the cron lines. A file with a wrong value gives its fields too, to be mended."""
    path = project.schedule_path
    given = _by_plain_key(load_mapping(path, schedule_text(project))) if path.exists() else {}
    limits = {key: _text(given.get(key)) for key in ("timezone", *SCHEDULE_LIMITS)}
    return {"when": "\n".join(_texts(given.get("cron"))), **limits}


def save_schedule(project: Project, edit: Edit) -> list[str]:
    """The fields of `schedule_fields`, or the whole file as `text`. Returns warnings."""
    with _tried(project, project.schedule_path):
        before = _ticks_named(project)
        if "text" in edit.values:
            _save_text(project, project.schedule_path, edit)
        else:
            _edit_schedule(project, _merged(edit, schedule_fields(project)))
        schedule = read_schedule(project)
        if _ticks_named(project) != before:
            update_state(project, handled_until=datetime.now(UTC))  # A change causes no run.
    return [
        *schedule.warnings,
        *apply_if_installed(project.home),
        *map(str, window_problems(project, schedule)),
    ]


def preview_schedule(project: Project, edit: Edit) -> Schedule:
    """What `save_schedule` would leave. It is the very edit, taken back before it lands."""
    with suppress(_TakenBack), project.changing():
        _edit_schedule(project, _merged(edit, schedule_fields(project)))
        schedule = read_schedule(project)
        raise _TakenBack
    return schedule


def _edit_schedule(project: Project, values: Typed) -> None:
    crons = read_plain(str(values.pop("when"))) if "when" in values else None
    if not project.read(project.schedule_path, missing="").strip():
        zone = str(values.get("timezone") or project.home.settings().timezone)
        project.write(project.schedule_path, new_schedule_text(crons or (), zone))
    if not values.get("timezone"):
        values.pop("timezone", None)
    edit_schedule(project, crons=crons, **{key: _stored(value) for key, value in values.items()})


def _ticks_named(project: Project) -> object:
    try:
        schedule = read_schedule(project)
    except Unreadable:
        return None
    return [cron.text for cron in schedule.crons], schedule.timezone, schedule.active


@contextmanager
def _tried(project: Project, path: Path) -> Iterator[None]:
    """A change whose fault lies in what was typed, and not in the file, which stays as it is."""
    try:
        with project.changing():
            yield
    except Unreadable as error:
        if error.path != path:  # Another file's fault is named as what it is.
            raise
        raise Refused(f"{path.name} was not saved: {error.cause}") from None


def _merged(edit: Edit, saved: Typed) -> Typed:
    for name, value in edit.values.items():
        if type(value) is not type(saved.get(name)):
            raise Refused(f"{name!r} is not a field that takes {value!r:.80}.")
    return edit.onto(saved)


def _save_text(project: Project, path: Path, edit: Edit) -> None:
    if text := _merged(edit, {"text": project.read(path, missing="")}):
        _write(project, path, str(text["text"]))


def _write(project: Project, path: Path, text: str) -> None:
    if len(text.encode()) >= MIB:
        raise Refused(f"{path.name} would be larger than 1 MiB. Put the bulk in another file.")
    project.write(path, text.removesuffix("\n") + "\n")


def _team_file(project: Project) -> tuple[dict[str, Any], str]:
    text = project.read(project.team_path, missing="")
    if (document := split_document(project.team_path, text)) is None:
        return {}, text.strip("\n")
    return _by_plain_key(load_mapping(project.team_path, document.head)), document.body


def _section(given: Mapping[str, Any], key: str) -> dict[str, Any]:
    """A mapping, or a list of them."""
    value = given.get(key)
    mappings = [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]
    return {name: entry for mapping in mappings for name, entry in _by_plain_key(mapping).items()}


def _roles(given: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    return {
        role: _by_plain_key(own) if isinstance(own, dict) else {"client": own}
        for role, own in _section(given, "agents").items()
    }


def _with_roles(agents: dict[str, Any], values: Typed) -> dict[str, object] | None:
    """Return `agents` with these fields set. A role keeps its form: a client's name alone, or a mapping."""
    for name, value in values.items():
        role, key = plain_word(ROLE_FIELDS[name][0]), ROLE_FIELDS[name][1]
        before = agents.get(role)
        is_mapping = isinstance(before, dict)
        own = (_by_plain_key(agents[role]) if is_mapping else {"client": before}) | {key: _stored(value)}
        own = {key: value for key, value in own.items() if value or value == []}
        agents[role] = own["client"] if [*own] == ["client"] and not is_mapping else own
        if not own:
            del agents[role]
    return agents or None


def _as_given(given: object, value: object) -> object:
    """Return the value with the file's own items where the form has only trimmed them."""
    if isinstance(given, list) and isinstance(value, list):
        typed = {_text(item): item for item in given}
        return [typed.get(_text(item), item) for item in value]
    return value


def _by_plain_key(mapping: Mapping[str, Any]) -> dict[str, Any]:
    return {plain_word(key): value for key, value in mapping.items()}


def _text(value: object) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value).strip()


def _texts(value: object) -> tuple[str, ...]:
    return tuple(filter(None, map(_text, value if isinstance(value, list) else [value])))


def _stored(value: FieldValue) -> object:
    """An empty field takes its key out of the file."""
    if not isinstance(value, str):
        return list(value) or None
    text = value.strip()
    return int(text) if text.isascii() and text.isdigit() and len(text) < 19 else text or None
