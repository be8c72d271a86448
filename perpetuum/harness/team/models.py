"""The client, model and effort that team.md names, for the whole team and for each role."""

from dataclasses import dataclass, field
from functools import partial

from perpetuum.client_names import ALSO_TYPED, EFFORTS, ClientName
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
class Choice:
    """A client and its model: a role's first choice, or an entry of `fallback`."""

    client: str
    model: Model = Model()
    stands_in: bool = field(default=False, compare=False)

    def __str__(self) -> str:
        return " ".join(filter(None, [self.client, self.model.name, self.model.effort]))

    @property
    def limit_keys(self) -> tuple[str, ...]:
        """The entries of limits.json that hold it, and that its own limit makes.

        No client says whether a limit is one model's. So a stand-in that names a model gets its own try.
        """
        if not self.model.name:
            return (self.client,)
        own = f"{self.client} {self.model.name}"
        return (own,) if self.stands_in or ClientName(self.client).facts.model_form else (self.client, own)


@dataclass(frozen=True)
class RoleChoice:
    """One role's entry under `agents`."""

    client: str | None = None
    model: Model = Model()
    fallback: tuple[Choice, ...] | None = None  # None: the team's


def read_role_choices(fields: Fields, key: str) -> dict[str, RoleChoice]:
    """By role, spelled as in `story-supervisor`. A role that states nothing is left out."""
    agents, choices = fields.section(key, _ROLES), {}
    for name, role in _ROLES.items():
        entry = agents.section(name, (*ROLE_KEYS, "fallback"), shorthand="client")
        client = (
            agents.choice(name, ClientName) if agents.is_text(name) else entry.choice("client", ClientName)
        )
        effort = entry.parsed("effort", partial(parse_effort, client=client))
        model = Model(entry.parsed("model", parse_model), effort)
        fallback = None if entry.raw("fallback") is None else read_fallback(entry, "fallback")
        choices[role.value] = RoleChoice(client.value if client else None, model, fallback)
    return {role: choice for role, choice in choices.items() if choice != RoleChoice()}


def read_fallback(fields: Fields, key: str) -> tuple[Choice, ...]:
    """An entry is `{client, model, effort}`, or the same in words, of which the last two may be left out."""
    choices = []
    for entry in fields.sections(key, ROLE_KEYS, _by_words):
        if not (client := entry.choice("client", ClientName)):
            raise fields.error(
                key, "each entry needs a client, as in [codex, {client: claude, model: haiku}]."
            )
        name = entry.parsed("model", parse_model)
        if name and name.lower() in tuple(ClientName):  # The comma is missing.
            raise fields.error(key, f"{name} is a client, not a model. Put a comma before it.")
        if fault := model_fault(client, name):
            raise entry.error("model", fault)
        effort = entry.parsed("effort", partial(parse_effort, client=client))
        choices.append(Choice(client.value, Model(name, effort), stands_in=True))
    return tuple(choices)


def _by_words(text: str) -> dict[str, str]:
    client, *rest = text.split()
    if rest and (client + rest[0]).lower() in (*ClientName, *ALSO_TYPED):  # as in `Claude Code`
        client += rest.pop(0)
    effort = {"effort": rest.pop()} if rest and rest[-1].lower() in ANY_EFFORT else {}
    return {"client": client, "model": " ".join(rest), **effort}


def model_fault(client: str, name: str | None) -> str:
    """Return why a client that must be told its model cannot go by that name, or nothing."""
    if (form := ClientName(client).facts.model_form) and not all((name or "").partition("/")):
        return f"{client} needs a model, as {form}, since it would choose a provider by itself."
    return ""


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
