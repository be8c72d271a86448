"""The human's three approvals, and what voids one."""

import re
from collections.abc import Mapping
from enum import StrEnum
from functools import lru_cache

from perpetuum.delivery.plan.outline import read_outline
from perpetuum.errors import Refused
from perpetuum.i18n import N_
from perpetuum.work.handover import spec_digest

INTENT_LINES = ("Outcome", "User", "Why now", "Success", "Constraint", "Out of scope")
_PLACEHOLDER = re.compile(r"(?<=[:：|]) ?(?:tbd|todo|<[^>]*>|[^\w]*)\W*$", re.I)


class Stage(StrEnum):
    INTENT = "intent"
    SPEC = "spec"
    PLAN = "plan"


STAGE_NAMES = {Stage.INTENT: N_("intent"), Stage.SPEC: N_("spec"), Stage.PLAN: N_("plan")}


class Approval(StrEnum):
    MISSING = "not approved"
    GIVEN = "approved"
    VOID = "void"  # spec.md changed after it


def digests(spec: str) -> dict[Stage, str]:
    """The plan's approval hangs on the spec, not on plan.md, which gains the tasks found on the way."""
    whole = spec_digest(spec)
    return {Stage.INTENT: spec_digest(_intent(spec)), Stage.SPEC: whole, Stage.PLAN: whole}


def approval_states(given: Mapping[str, str], spec: str) -> dict[Stage, Approval]:
    # A yes to this very spec covers its intent. To find that section takes a Markdown parser.
    if given.keys() >= {*Stage} and given[Stage.SPEC] == given[Stage.PLAN] == spec_digest(spec):
        return dict.fromkeys(Stage, Approval.GIVEN)
    states = dict.fromkeys(Stage, Approval.MISSING)
    for stage, digest in digests(spec).items():
        if stage in given:
            states[stage] = Approval.GIVEN if given[stage] == digest else Approval.VOID
    return states


def awaited_stage(approvals: Mapping[Stage, Approval]) -> Stage | None:
    """Return the first stage that the human has yet to approve."""
    return next((stage for stage, approval in approvals.items() if approval is not Approval.GIVEN), None)


def require_approved(approvals: Mapping[Stage, Approval], *, before: Stage | None = None) -> None:
    for stage, approval in approvals.items():
        if stage is before:
            return
        if approval is not Approval.GIVEN:
            cause = f"The {stage} is not approved"
            if approval is Approval.VOID:
                cause = f"spec.md changed after the {stage} was approved, which voids the approval"
            raise Refused(
                f"{cause}. Show it to the human, and record their own answer: "
                f"`perpetuum deliver approve {stage} --answer TEXT`."
            )


def intent_gaps(spec: str) -> list[str]:
    """Which of the six lines are absent or blank."""
    text = "\n".join(_PLACEHOLDER.sub("", line.text) for line in read_outline(_intent(spec)).lines[1:])
    return [label for label in INTENT_LINES if not re.search(rf"{label}s? ?[:：|] ?\S", text, re.I)]


def has_intent(spec: str) -> bool:
    """Whether the section says anything, in whatever form, besides the template's labels."""
    labels = re.compile(rf"^(?:{'|'.join(INTENT_LINES)})\b", re.I)
    lines = read_outline(_intent(spec)).lines[1:]
    return any(re.search(r"[^\W_]", labels.sub("", _PLACEHOLDER.sub("", line.text))) for line in lines)


def has_spec(spec: str) -> bool:
    """Whether anything but headings and comments stands outside the intent."""
    whole, intent = (
        sum(not line.level for line in outline.lines) + len(outline.fences)
        for outline in map(read_outline, (spec, _intent(spec)))
    )
    return whole > intent


@lru_cache(maxsize=1)  # One `approve` asks many times.
def _intent(spec: str) -> str:
    outline = read_outline(spec)
    headings = [line for line in outline.lines if line.level]
    if not (start := next((line for line in headings if "confirmed intent" in line.text.casefold()), None)):
        return ""
    later = (line.number for line in headings if line.number > start.number and line.level <= start.level)
    return outline.between(start.number, next(later, None))
