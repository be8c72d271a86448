"""The client, model and effort that team.md names, for the whole team and for each role."""

from dataclasses import dataclass
from functools import partial

from perpetuum.client_names import EFFORTS, ClientName
from perpetuum.errors import Refused
from perpetuum.formats.fields import Fields
from perpetuum.formats.values import plain_word
from perpetuum.roles import Role

ROLE_KEYS = ("client", "model", "effort")
_ROLES = {role.replace("-", "_"): role for role in Role}
ANY_EFFORT = tuple(dict.fromkeys(effort for efforts in EFFORTS.values() for effort in efforts))


@dataclass(frozen=True)
class Model:
    """What a client is told to think with. None leaves it to the client's own settings."""

    name: str | None = None
    effort: str | None = None

    def over(self, other: "Model") -> "Model":
        return Model(self.name or other.name, self.effort or other.effort)


@dataclass(frozen=True)
class RoleChoice:
    """One role's entry under `agents`."""

    client: str | None = None
    model: Model = Model()


def read_role_choices(fields: Fields, key: str) -> dict[str, RoleChoice]:
    """By role, spelled as in `story-supervisor`. A role that states nothing is left out."""
    agents, choices = fields.section(key, _ROLES), {}
    for name, role in _ROLES.items():
        entry = agents.section(name, ROLE_KEYS, shorthand="client")
        client = (
            agents.choice(name, ClientName) if agents.is_text(name) else entry.choice("client", ClientName)
        )
        effort = entry.parsed("effort", partial(parse_effort, client=client), None)
        model = Model(entry.parsed("model", parse_model, None), effort)
        choices[role.value] = RoleChoice(client.value if client else None, model)
    return {role: choice for role, choice in choices.items() if choice != RoleChoice()}


def parse_effort(text: str, client: str | None = None) -> str:
    """Neither client refuses a misspelt effort: one ignores it, and the other sends it to its server."""
    known = EFFORTS[ClientName(client)] if client else ANY_EFFORT
    if (effort := plain_word(text).replace("_", "")) not in known:
        whose = f", the efforts that {client} knows" if client else ""
        raise Refused(f"`{text[:40]}` is not one of {', '.join(known)}{whose}.")
    return effort


def parse_model(text: str) -> str:
    if len(text.split()) > 1 or text.startswith("-") or not text.isprintable():
        raise Refused("give one word, as the client's --model takes it, such as opus.")
    return text
