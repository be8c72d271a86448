"""`project set`: one value of team.md or schedule.yaml, named by its dotted key."""

import re
from collections.abc import Sequence
from dataclasses import is_dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from perpetuum.commands import configure
from perpetuum.commands.edits import Edit
from perpetuum.errors import Refused
from perpetuum.formats.declared import Setting, settings_of
from perpetuum.formats.front_matter import split_document
from perpetuum.formats.values import plain_word
from perpetuum.formats.yaml_edit import edit_yaml
from perpetuum.formats.yaml_read import load_mapping
from perpetuum.harness.home import Project
from perpetuum.harness.schedule import Schedule, schedule_text
from perpetuum.harness.team.settings import Team, edited_team_text, read_team
from perpetuum.rights import require_right


def set_setting(project: Project, key: str, values: Sequence[str]) -> tuple[Path, Sequence[str]]:
    """Write the value if the file then reads whole, and return the file and its warnings.

    Several values make a list, and an empty one takes the key out.
    """
    require_right("project set")
    key, values = key.strip().lower(), [value.strip() for value in values if value.strip()]
    if f"{key}.client" in configure.ROLE_FIELDS:
        key += ".client"
    path = key.split(".")
    if key == "cron":
        return project.schedule_path, configure.save_schedule(project, Edit({"when": "\n".join(values)}))
    if len(path) == 1 and (declared := _declared(Schedule, path)):
        text, value = schedule_text(project), _typed(key, values, declared[0].is_list)
        edit = Edit({"text": edit_yaml(project.schedule_path, text, {key: value})}, {"text": text})
        return project.schedule_path, configure.save_schedule(project, edit)
    if key in (*configure.TEAM_LISTS, *configure.ALLOW_LISTS):
        edit = Edit({key: tuple(values)})
    elif key in configure.ROLE_FIELDS:
        edit = Edit({key: str(_typed(key, values, False) or "")})
    else:
        edit = _team_edit(project, path, values)
    return project.team_path, configure.save_team(project, edit)


def _team_edit(project: Project, path: list[str], values: list[str]) -> Edit:
    key, file, declared = ".".join(path), project.team_path, _declared(Team, path)
    if not declared or path[0] == "agents":
        raise _unknown(key)
    text = project.read(file, missing="")
    document = split_document(file, text)
    given = load_mapping(file, document.head) if document else {}
    is_list = declared[-1].is_list if len(declared) == len(path) else len(values) > 1
    changed = _with_value(given, path, declared, _typed(key, values, is_list))
    edited = edited_team_text(file, text, {path[0]: changed.get(path[0])})
    if len(declared) < len(path):  # Only the reader knows these keys, and of a wrong one it only warns.
        for warning in read_team(file, edited).warnings:
            if values and re.search(rf"[`.']{re.escape(path[-1])}[`']", warning):
                raise _unknown(key)
    return Edit({"text": edited}, {"text": text})


def _declared(kind: Any, path: Sequence[str]) -> list[Setting]:
    """Return the setting of each part of the key, as far as they are declared. Empty for a wrong key."""
    setting = next((each for each in settings_of(kind).values() if each.key == path[0]), None)
    if not setting or len(path) == 1:
        return [setting] if setting else []
    if is_dataclass(setting.kind):
        return [setting, *below] if (below := _declared(setting.kind, path[1:])) else []
    return [setting] if setting.read and not setting.is_list else []


def _with_value(
    given: object, path: Sequence[str], declared: Sequence[Setting], value: object
) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise Refused(f"What holds `{path[0]}` in team.md is not a mapping. Edit that file by hand.")
    name = next((each for each in given if plain_word(each) == path[0]), path[0])
    if path[1:]:
        inner = given.get(name) or {}
        if declared and declared[0].shorthand and not isinstance(inner, dict | list):
            inner = {declared[0].shorthand: inner}
        value = _with_value(inner, path[1:], declared[1:], value) or None
    changed = {path[0] if each == name else each: entry for each, entry in given.items()} | {path[0]: value}
    return {each: entry for each, entry in changed.items() if each != path[0] or value is not None}


def _typed(key: str, values: list[str], is_list: bool) -> object:
    """Return the value as a person would write it in YAML, where a number or a flag has no quotes."""
    if is_list or not values:
        return values or None
    if len(values) > 1:
        raise Refused(f"`{key}` takes one value. Put it in quotes if it has spaces.")
    if re.fullmatch(r"0|[1-9][0-9]{0,17}", values[0]):
        return int(values[0])
    return {"true": True, "false": False}.get(values[0], values[0])


def _unknown(key: str) -> Refused:
    known = [*configure.ROLE_FIELDS, *(each.key for each in settings_of(Schedule).values())]
    for each in settings_of(Team).values():
        below = settings_of(each.kind).values() if is_dataclass(each.kind) else ()  # type: ignore[arg-type]
        known += [f"{each.key}.{inner.key}" for inner in below] or [each.key]
    if close := get_close_matches(key, [each for each in known if each != key], 1):
        return Refused(f"`{key}` is no setting of team.md or schedule.yaml. Did you mean `{close[0]}`?")
    return Refused(f"`{key}` is no setting of team.md or schedule.yaml.")
