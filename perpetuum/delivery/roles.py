"""Who may make which move in an unattended run. A person, or an agent talking with one, may make all."""

from perpetuum.errors import Refused
from perpetuum.harness.caller import agent_role

_ORCHESTRATOR = ({"orchestrator"}, "Put it in your report, and leave it to the orchestrator.")
_HUMAN: tuple[set[str], str] = (set(), "Ask the human to: `perpetuum ask`.")
_RULES = {
    "init": _HUMAN,
    "approve": _HUMAN,
    "run": _HUMAN,
    "start": _ORCHESTRATOR,
    "merge": _ORCHESTRATOR,
    "decide": _ORCHESTRATOR,
    # Those who steered or wrote the work do not judge it.
    "review": (
        {"reviewer"},
        "A reviewer records its own verdict: `perpetuum agent start reviewer --task MILESTONE`.",
    ),
}


def require_role(command: str) -> None:
    allowed, way_out = _RULES[command]
    if (role := agent_role()) and role not in allowed:
        raise Refused(f"An unattended {role} may not run `deliver {command}`. {way_out}")
