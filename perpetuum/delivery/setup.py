"""Before the work: `init` and `approve`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from perpetuum.delivery.amendments import plan_changes, spec_changes, with_amendment
from perpetuum.delivery.approvals import (
    INTENT_LINES,
    Stage,
    digests,
    has_intent,
    has_spec,
    intent_gaps,
    require_approved,
)
from perpetuum.delivery.archive import archive, inheritance
from perpetuum.delivery.checking import check_commit, with_known_issues
from perpetuum.delivery.delivery import Delivery
from perpetuum.delivery.overview import Overview
from perpetuum.delivery.plan.criteria import acceptance_of, weaknesses
from perpetuum.delivery.plan.parts import Plan
from perpetuum.delivery.state import DeliveryState
from perpetuum.delivery.survey import with_fixes
from perpetuum.errors import Refused
from perpetuum.files import read_text, write_atomic
from perpetuum.formats.yes import is_explicit_yes
from perpetuum.git.program import locked_folder
from perpetuum.git.repository import Repository
from perpetuum.git.status import name_some, read_status
from perpetuum.rights import require_right
from perpetuum.templates import SKILLS
from perpetuum.work.handover import DOCUMENTS, FOLDER

_ANEW = "To begin another, run `perpetuum deliver abandon` first."


def init(folder: Path, checks: Sequence[str], prepare: str | None) -> tuple[Delivery, list[str]]:
    """Begin a delivery, and return it with warnings. Until the plan is approved, it may be run anew."""
    require_right("deliver init")
    require_commands(checks)
    if not Repository.find(folder) and not any(folder.iterdir()):
        Repository.open(folder).git("init", "--quiet")
    delivery = Delivery.near(folder)
    with delivery.checkout.merge_lock():
        old = delivery.state() if delivery.state_path.exists() else None
        if old and not old.is_over and (old.planned or old.work):
            if (old.checks, old.prepare) != (tuple(checks), prepare):
                raise Refused(
                    f"A delivery is under way in {delivery.root}. "
                    "To change its checks, log why: `perpetuum deliver decide … --check CMD`. " + _ANEW
                )
            warning = f"The delivery that was begun earlier goes on, with its spec and plan. {_ANEW}"
            with delivery.changing():
                return delivery, [warning]
        target = delivery.checkout.require_branch()
        base = _first_commit(delivery.checkout)
        empty = not delivery.checkout.git("ls-tree", base)
        state = DeliveryState(target, base, tuple(checks), prepare, began_empty=empty, story="")
        delivery.checkout.exclude(FOLDER)
        _write(delivery, with_known_issues(state, check_commit(state, delivery.checkout, base)))
    moved = [f"The last delivery's files were moved into {delivery.folder / 'archive'}."]
    return delivery, (moved if old and old.is_over else []) + _unseen_work(delivery)


def _first_commit(checkout: Repository) -> str:
    """Return HEAD, made as an empty commit if there is none: what to track is the user's choice."""
    if commit := checkout.head():
        return commit
    commit = checkout.new_commit(checkout.empty_tree(), [], "Start the project")
    checkout.git("update-ref", "HEAD", commit, "")
    return commit


def require_commands(checks: Sequence[str]) -> None:
    if not checks or not all(check.strip() for check in checks):
        raise Refused(
            "A check is missing or empty. Give the test, lint and type commands, each with --check."
        )


def _write(delivery: Delivery, state: DeliveryState) -> None:
    delivery.folder.mkdir(exist_ok=True)
    with locked_folder(delivery.folder):
        old = delivery.state() if delivery.state_path.exists() else None
        if old and old.is_over:
            archive(delivery)
        elif old:
            state = replace(state, approvals=old.approvals, approved_spec=old.approved_spec)
        state = replace(state, inherited=inheritance(delivery))
        for name in DOCUMENTS:
            if not (delivery.folder / name).exists():
                write_atomic(delivery.folder / name, read_text(SKILLS / "arianna" / "templates" / name))
        with delivery.changing(state) as session:
            session.save(state)


def approve(delivery: Delivery, stage: Stage, answer: str) -> tuple[Sequence[str], Overview, list[str]]:
    """Record the human's yes. Return what has changed since the last one first, and warnings last."""
    require_right("deliver approve")
    with delivery.changing() as session:
        if session.state.finished:
            session.require_open()
        require_approved(session.approvals, before=stage)
        if not is_explicit_yes(answer):
            raise Refused(
                f"{answer[:80]!r} is not an explicit yes, so the {stage} is not approved. "
                "Settle what is open, ask again, and pass the human's answer once it is a plain yes."
            )
        spec, state, warnings = session.spec, session.state, []
        if stage is Stage.INTENT and not has_intent(spec):
            raise Refused(
                f"The intent is blank, so there is nothing to approve. Under `## Confirmed Intent` in "
                f"{delivery.folder / 'spec.md'}, write its six lines: {', '.join(INTENT_LINES)}."
            )
        if stage is Stage.SPEC and not has_spec(spec):
            warnings.append("spec.md has nothing but the intent. Adding the rest later voids this approval.")
        if stage is Stage.INTENT and (gaps := intent_gaps(spec)):
            warnings.append(
                f"`## Confirmed Intent` in spec.md has no line for: {', '.join(gaps)}. "
                "Adding one later voids this approval."
            )
        changes = spec_changes(state, spec)
        if stage is Stage.SPEC:
            state = replace(with_amendment(state, stage, changes), approved_spec=spec)
        if stage is Stage.PLAN:
            session.require_plan()
            changes = plan_changes(state, session.plan)
            state = with_amendment(state, stage, changes)
            state = replace(state, planned_acceptance={t.id: acceptance_of(t) for t in session.plan.tasks})
            titles = {task.id: task.title for task in session.plan.tasks}
            state = replace(state, planned=tuple(titles), planned_titles=titles, planned_checks=state.checks)
            warnings += plan_warnings(session.plan) + _unseen_work(delivery)
        session.save(replace(state, approvals={**state.approvals, stage.value: digests(spec)[stage]}))
    return changes, session.overview, warnings


def plan_warnings(plan: Plan) -> list[str]:
    return [f"plan.md: {warning}" for warning in (*plan.warnings, *weaknesses(plan))]


def current_plan(delivery: Delivery) -> Plan:
    """The plan with its fix tasks. It can be read before `init`, too."""
    if not delivery.state_path.exists():
        return delivery.plan()
    with delivery.changing() as session:
        session.require_plan()
    scopes = with_fixes(session.plan, session.state)
    return replace(session.plan, milestones=tuple(each for each in scopes if each.tasks))


def _unseen_work(delivery: Delivery) -> list[str]:
    names = [name for name in read_status(delivery.checkout).uncommitted if not name.startswith(f"{FOLDER}/")]
    warning = f"Workers and checks see only what is committed, and these are not: {name_some(names)}."
    return [f"{warning} Commit any that they need."] if names else []
