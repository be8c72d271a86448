"""A task's acceptance and verification, and the warnings for a plan that lacks them."""

import re
from collections.abc import Iterator

from perpetuum.delivery.plan.parts import Plan, Task
from perpetuum.git.status import name_some
from perpetuum.i18n import typed

_ACCEPTANCE = rf"acceptance(?: criteria)?|done when|{typed.ACCEPTANCE}"
_VERIFICATION = rf"verification|verify|(?:independent )?tests?|{typed.VERIFICATION}"
_OTHER = (
    rf"size|(?:estimated )?scope|depends(?: on)?|dependencies|files[\w ]*|status|{typed.SIZE}|{typed.DEPENDS}"
)
_LABEL = re.compile(
    rf"^[ \t>#*_-]*(?:(?P<acceptance>{_ACCEPTANCE})|(?P<verification>{_VERIFICATION})|{_OTHER})"
    r"[*_ ]*(?:[:：][*_]*|$)",
    re.I | re.M,
)
_MARKER = re.compile(r"(?m)^\s*[-*+]\s+(?:\[[ xX]\]\s*)?")


def acceptance_of(task: Task) -> str:
    """Return it on one line, without the boxes that get ticked. With no label, it is the task's prose."""
    if labelled := _labelled(task, "acceptance"):
        return labelled
    return _flat("\n".join(line for line in task.text.splitlines()[1:] if not _LABEL.match(line)))


def weaknesses(plan: Plan) -> Iterator[str]:
    kinds = {
        "XL, which is too much for one worker. Split it": [t.id for t in plan.tasks if t.size == "XL"],
        "no `Acceptance:`, so nobody can tell when it is done": [
            task.id for task in plan.tasks if not _labelled(task, "acceptance")
        ],
        "no `Verification:`, so its worker is not told what to try": [
            task.id for task in plan.tasks if not _labelled(task, "verification")
        ],
    }
    for fault, ids in kinds.items():
        if ids:
            yield f"task {name_some(ids, 10)}: {fault}."


def _labelled(task: Task, kind: str) -> str:
    labels = list(_LABEL.finditer(task.text))
    stops = [*(label.start() for label in labels[1:]), None]
    parts = (task.text[label.end() : stop] for label, stop in zip(labels, stops, strict=False) if label[kind])
    return _flat("\n".join(parts))


def _flat(text: str) -> str:
    return " ".join(_MARKER.sub("", text).split())
