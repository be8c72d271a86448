"""project.yaml: which folder a project works in, and with which client."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated

from perpetuum.client_names import ClientName
from perpetuum.errors import Unreadable
from perpetuum.formats.declared import Setting, keys_of, read_declared
from perpetuum.formats.fields import Fields, read_fields
from perpetuum.formats.yaml_edit import dump_yaml


def _folder(fields: Fields, key: str) -> Path:
    folder = Path(fields.text(key, ""))
    if folder.parts[:1] == ("~",):
        folder = folder.expanduser()
    if not folder.is_absolute():
        raise Unreadable(fields.path, "`path` must be the project folder's full path, as in /home/me/shop.")
    return folder


def _name(fields: Fields, key: str) -> str:
    return fields.text(key) or _folder(fields, "path").name


def _client(fields: Fields, key: str) -> str:
    if client := fields.section(key, ("kind",), shorthand="kind").choice("kind", ClientName):
        return client.value
    raise Unreadable(
        fields.path,
        f"`agent.kind` is missing. Write `agent: {{kind: NAME}}`, with {' or '.join(ClientName)}.",
    )


@dataclass(frozen=True)
class Config:
    """The settings of project.yaml. Its other keys are only for the record."""

    name: Annotated[str, Setting(read=_name)]
    path: Annotated[Path, Setting(read=_folder)]
    client: Annotated[str, Setting(read=_client, key="agent")]
    warnings: tuple[str, ...] = ()


def read_config(path: Path, text: str) -> Config:
    keys = ("version", "id", *keys_of(Config), "created_at", "updated_at")
    return read_declared(Config, read_fields(path, text, keys))


def new_config_text(id: str, config: Config, now: datetime) -> str:
    values = {"version": 1, "id": id, "name": config.name, "path": str(config.path)}
    return dump_yaml(values | {"agent": {"kind": config.client}, "created_at": now})
