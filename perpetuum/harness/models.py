"""The client, model and effort that team.md names, for the whole team and for each role."""

from collections.abc import Mapping
from dataclasses import dataclass

from perpetuum.client_names import EFFORTS, ClientName
from perpetuum.errors import Refused
from perpetuum.formats.fields import Fields
from perpetuum.formats.values import plain_word
from perpetuum.roles import Role

_ROLES = {role.replace("-", "_"): role for role in Role}
_ANY_EFFORT = tuple(dict.fromkeys(effort for efforts in EFFORTS.values() for effort in efforts))


@dataclass(frozen=True)
class Model:
    """What a client is told to think with. None leaves it to the client's own settings."""

    name: str | None = None
    effort: str | None = None

    def over(self, other: "Model") -> "Model":
        return Model(self.name or other.name, self.effort or other.effort)


@dataclass(frozen=True)
class AgentChoices:
    """The `agents` setting. Its mappings are by role, spelled as in `story-supervisor`."""

    clients: Mapping[str, str]
    models: Mapping[str, Model]
    warnings: tuple[str, ...]


def read_agent_choices(fields: Fields) -> AgentChoices:
    agents = fields.section("agents", _ROLES)
    clients, models, warnings = {}, {}, agents.warnings
    for key, role in _ROLES.items():
        entry = agents.section(key, ("client", "model", "effort"), shorthand="client")
        where, name = (agents, key) if agents.is_text(key) else (entry, "client")
        if client := where.choice(name, ClientName, None):
            clients[role.value] = client.value
        if (model := read_model(entry, client)) != Model():
            models[role.value] = model
        warnings += entry.warnings
    return AgentChoices(clients, models, warnings)


def read_model(fields: Fields, client: str | None = None) -> Model:
    return Model(
        fields.parsed("model", _parse_name, None),
        fields.parsed("effort", lambda text: parse_effort(text, client), None),
    )


def parse_effort(text: str, client: str | None) -> str:
    """Neither client refuses a misspelt effort: one ignores it, and the other sends it to its server."""
    known = EFFORTS[ClientName(client)] if client else _ANY_EFFORT
    if (effort := plain_word(text).replace("_", "")) not in known:
        whose = f", the efforts that {client} knows" if client else ""
        raise Refused(f"`{text[:40]}` is not one of {', '.join(known)}{whose}.")
    return effort


def _parse_name(text: str) -> str:
    if len(text.split()) > 1 or text.startswith("-") or not text.isprintable():
        raise Refused("give one word, as the client's --model takes it, such as opus.")
    return text
