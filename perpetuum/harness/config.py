"""project.yaml: which folder a project works in, and with which client."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from perpetuum.client_names import ClientName
from perpetuum.errors import Unreadable
from perpetuum.formats.fields import read_fields
from perpetuum.formats.yaml_edit import dump_yaml

_KEYS = ("version", "id", "name", "path", "agent", "created_at", "updated_at")


@dataclass(frozen=True)
class Config:
    name: str
    path: Path
    client: str
    warnings: tuple[str, ...] = ()


def read_config(path: Path, text: str) -> Config:
    fields = read_fields(path, text, _KEYS)
    folder = Path(fields.text("path", ""))
    if folder.parts[:1] == ("~",):
        folder = folder.expanduser()
    if not folder.is_absolute():
        raise Unreadable(path, "`path` must be the project folder's full path, as in /home/me/shop.")
    agent = fields.section("agent", ("kind",), shorthand="kind")
    client = agent.choice("kind", ClientName)
    if client is None:
        raise Unreadable(
            path, f"`agent.kind` is missing. Write `agent: {{kind: NAME}}`, with {' or '.join(ClientName)}."
        )
    return Config(fields.text("name", folder.name), folder, client.value, fields.warnings + agent.warnings)


def new_config_text(id: str, config: Config, now: datetime) -> str:
    values = {"version": 1, "id": id, "name": config.name, "path": str(config.path)}
    return dump_yaml(values | {"agent": {"kind": config.client}, "created_at": now})
