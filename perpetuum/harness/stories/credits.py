"""Which clients and models built and judged a Story."""

from collections.abc import Iterable, Sequence

from perpetuum.harness.runtime.records import Stint
from perpetuum.i18n import translate
from perpetuum.roles import BUILDERS, WORKERS, Role

_MAKERS = (*BUILDERS, Role.IMPLEMENTER, Role.FIXER)


def credited(stints: Iterable[Stint]) -> tuple[Stint, ...]:
    """Return those that worked on the result. One that was ended before its first reply did nothing."""
    roles = (*BUILDERS, *WORKERS, Role.VALIDATOR)
    return tuple(each for each in stints if each.role in roles and (each.tokens or not each.ended_by))


def own_judge(stints: Sequence[Stint]) -> str:
    """Return the last Validator's client if it also built, and else nothing."""
    judge = next((each.client for each in reversed(stints) if each.role == Role.VALIDATOR), "")
    return judge if any(each.client == judge and each.role in _MAKERS for each in stints) else ""


def describe_credits(stints: Sequence[Stint], language: str) -> str:
    """Return a line, or nothing if one client did it all and nobody stood in."""
    if len({each.client for each in stints}) < 2 and not any(each.ended_by for each in stints):
        return ""
    names: dict[str, dict[str, None]] = {}
    for each in stints:
        names.setdefault(each.role, {})[each.client + (f" ({each.model})" if each.model else "")] = None
    agents = "; ".join(f"{role}: {' → '.join(clients)}" for role, clients in names.items())
    return translate(language, "Who did what: {agents}.", agents=agents)
