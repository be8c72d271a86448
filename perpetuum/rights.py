"""Who gives a command, and which commands are refused to whom."""

import os
from typing import NamedTuple

from perpetuum.errors import Refused
from perpetuum.roles import Role

_PROPOSE = "Say what you propose, and leave it to them."
_ONLY_THE_HUMAN = "Only the human may {}. {}"


class Right(NamedTuple):
    """Which agent may give a command besides the human, and what any other is told."""

    refusal: str  # may hold {role}, the caller's
    role: Role | None = None


def _human(action: str, instead: str = _PROPOSE) -> Right:
    return Right(_ONLY_THE_HUMAN.format(action, instead))


def _in_delivery(role: Role | None, instead: str, *verbs: str) -> dict[str, Right]:
    refusal = "An unattended {{role}} may not run `deliver {}`. {}"
    return {f"deliver {verb}": Right(refusal.format(verb, instead), role) for verb in verbs}


# With these an agent would get round the schedule, the budgets or the human's yes, or end the human's runs.
HUMAN_ONLY = (
    *("install-units", "uninstall-units", "start", "stop", "restart", "activate", "poll", "sync"),
    *("project add", "project upgrade", "project resume", "project run", "project stop", "job settle"),
)
RIGHTS = {
    **{command: _human(f"run `perpetuum {command}`") for command in HUMAN_ONLY},
    "tell": _human("give instructions", "Write to your children with `perpetuum agent send`."),
    "answer": _human("answer a question", "Let its Story wait, and go on with other work."),
    "resolve": _human("resolve an escalation", "Say in your report that the fault is gone."),
    **{f"story {verb}": _human(f"{verb} a Story") for verb in ("approve", "reopen", "merge", "revert")},
    "story take": _human("take a Story from its agents"),
    "story chat": _human("talk with a Story's agents"),
    "story give": _human("give a Story back"),
    "rule propose": Right("Only an Explorer proposes a rule. Say it in your report.", Role.EXPLORER),
    "note story": Right("Only an Explorer makes a Story of a note. Leave it to the human.", Role.EXPLORER),
    "note dismiss": _human("dismiss a note", "Leave it: they will see it."),
    "project set": _human("change a project's settings", "Propose it with `perpetuum ask`."),
    "project accept": _human("accept another repository, or the loss of work"),
    "project remove": _human("remove a project", "Propose it with `perpetuum ask`."),
    # Not a command of its own: the agent of a set-up conversation may still run `setup --check`.
    "setting up": _human("set up a project"),
    "report": Right(
        "An agent cannot start the Reporter. The last report is reports/latest.md in the Harness."
    ),
    "absorb": Right(
        "Only the Project Supervisor absorbs the human's input. Say in your report what you did.",
        Role.PROJECT_SUPERVISOR,
    ),
    **_in_delivery(None, "Ask the human to: `perpetuum ask`.", "init", "approve", "run"),
    **_in_delivery(None, _PROPOSE, "reopen", "revert", "abandon"),
    **_in_delivery(
        Role.ORCHESTRATOR,
        "Put it in your report, and leave it to the orchestrator.",
        "start",
        "merge",
        "decide",
        "touches",
    ),
    # Those who steered or wrote the work do not judge it.
    **_in_delivery(
        Role.REVIEWER,
        "A reviewer records its own verdict: `perpetuum agent start reviewer --task MILESTONE`.",
        "review",
    ),
}


def agent_role() -> str:
    """The role of the agent that gives this command. Empty for the human, and for an agent of their own."""
    return os.environ.get("PERPETUUM_ROLE", "")


def require_right(command: str) -> None:
    """Refuse a command that the caller may never give. What depends on a run is in `run/rules/permits.py`."""
    if (right := RIGHTS.get(command)) and agent_role() not in ("", right.role):
        raise Refused(right.refusal.format(role=agent_role()))


def only_the_human(action: str, instead: str = _PROPOSE) -> None:
    if agent_role():
        raise Refused(_ONLY_THE_HUMAN.format(action, instead))
