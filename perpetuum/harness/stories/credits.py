"""Which clients and models built and judged a Story."""

from collections.abc import Iterable, Mapping, Sequence

from perpetuum.harness.runtime.records import Stint
from perpetuum.i18n import translate
from perpetuum.roles import BUILDERS, WORKERS, Role

_TASK_MAKERS = (Role.IMPLEMENTER, Role.FIXER)
_MAKERS = (*BUILDERS, *_TASK_MAKERS)


def credited(stints: Iterable[Stint]) -> tuple[Stint, ...]:
    """Return those that worked on the result. One that was ended before its first reply did nothing."""
    roles = (*BUILDERS, *WORKERS, Role.VALIDATOR)
    return tuple(each for each in stints if each.role in roles and (each.tokens or not each.ended_by))


def own_judge(stints: Sequence[Stint], first_clients: Mapping[str, str]) -> str:
    """Return a client that a fallback has made judge its own work, where team.md asks for two, or nothing."""
    validators = [each for each in stints if each.role == Role.VALIDATOR]
    pairs: list[tuple[Stint, Sequence[Role]]] = [(judge, _MAKERS) for judge in validators[-1:]]
    pairs += [(judge, _TASK_MAKERS) for judge in stints if judge.role == Role.REVIEWER]
    for judge, roles in pairs:
        for maker in (each for each in stints if each.role in roles and each.client == judge.client):
            fell_back = judge.stands_in or maker.stands_in
            if fell_back and first_clients[judge.role] != first_clients[maker.role]:
                return judge.client
    return ""


def describe_credits(stints: Sequence[Stint], language: str) -> str:
    """Return a line, or nothing if one client did it all and nobody stood in."""
    if len({each.client for each in stints}) < 2 and not any(each.stands_in for each in stints):
        return ""
    names: dict[str, dict[str, None]] = {}
    for each in stints:
        names.setdefault(each.role, {})[each.client + (f" ({each.model})" if each.model else "")] = None
    agents = "; ".join(f"{role}: {' → '.join(clients)}" for role, clients in names.items())
    return translate(language, "Who did what: {agents}.", agents=agents)
