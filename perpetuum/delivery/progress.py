"""progress.md, the summary and `deliver next`: a delivery as a person reads it."""

import re
from collections.abc import Iterator

from perpetuum.delivery.approvals import Approval, Stage
from perpetuum.delivery.overview import MilestoneState, MilestoneView, Overview, TaskState, TaskView
from perpetuum.delivery.plan.reading import Milestone, Plan
from perpetuum.delivery.state import FINAL, Decision, Review, ReviewVerdict
from perpetuum.formats.markdown import one_line, quoted
from perpetuum.templates import SKILLS, render

NOTES = "<!-- perpetuum rewrites everything above this line, and keeps everything below it. -->"


def progress_page(overview: Overview, old: str) -> str:
    """The new page. What is below the marker stays, as does the whole of a page that we did not write."""
    notes = old.partition(NOTES)[2] if NOTES in old else f"\n{old}"
    values = {
        "overview": overview,
        "headline": headline(overview),
        "scopes": [scope for scope in overview.scopes if overview.milestones],
        "deferred": deferred,
        "limits": list(known_limits(overview)),
    }
    template = SKILLS / "arianna" / "templates" / "progress.md.j2"
    page = render(template, values, plain=_plain, code=_code, quote=_quote, heading=_heading, outcome=outcome)
    return page + NOTES + notes


def headline(overview: Overview) -> str:
    done = len(overview.tasks_in(TaskState.MERGED))
    merged = f"{done} of {len(overview.tasks)} tasks merged into {overview.target}"
    if overview.finished:
        return f"Finished: {merged}."
    for stage, approval in overview.approvals.items():
        if approval is not Approval.GIVEN:
            return f"Waiting for the human to approve the {stage}{' again' * (approval is Approval.VOID)}."
    if overview.problem:
        return "plan.md cannot be read."
    current = next((scope for scope in overview.scopes if not scope.state.closed), None)
    if not current:
        return f"Ready to finish: {merged}."
    where = "Final review" if current.id == FINAL else f"Milestone {current.id} of {len(overview.milestones)}"
    return f"{where}, {current.state}: {merged}."


def glance(overview: Overview) -> Iterator[str]:
    """The lines of `deliver next`. Only a milestone that is under way lists its tasks."""
    yield headline(overview)
    if overview.problem and overview.approvals[Stage.SPEC] is Approval.GIVEN:
        yield overview.problem
    for scope in overview.scopes if overview.milestones else ():
        merged = sum(task.state is TaskState.MERGED for task in scope.tasks)
        yield f"\n{_heading(scope)} ({scope.state}" + (
            f", {merged}/{len(scope.tasks)})" if scope.tasks else ")"
        )
        if scope.state in {MilestoneState.BUILDING, MilestoneState.FIXING}:
            width = max(len(task.id) for task in scope.tasks)
            yield from (_task_line(task, width) for task in scope.tasks)
        yield from (f"  {outcome(review)}" for review in scope.reviews)
    yield from _section("Known issues", [f"`{each.command}` fails" for each in overview.open_issues])
    yield from _section(
        "Latest decisions", [_decision_line(decision) for decision in overview.decisions[-3:]]
    )
    yield from _section("Moves", [f"{move.command}  # {move.why}" for move in overview.moves])


def summary(overview: Overview) -> Iterator[str]:
    yield headline(overview)
    for scope in overview.scopes:
        yield f"\n{_heading(scope)}"
        yield from (f"  {task.id}: {task.title}" for task in scope.tasks)
        yield from (f"  {outcome(review)}" for review in scope.reviews)
        yield from (f"  Deferred: {text}" for text in deferred(scope))
    yield from _section("Known limits", list(known_limits(overview)) or ["None recorded."])


def plan_lines(plan: Plan) -> Iterator[str]:
    width = max(len(task.id) for task in plan.tasks)
    for milestone in plan.milestones:
        yield _heading(milestone)
        for task in milestone.tasks:
            after = f"  (after {', '.join(task.depends_on)})" if task.depends_on else ""
            yield f"  {task.id:<{width}}  {task.size or '-':<2}  {task.title}{after}"


def outcome(review: Review) -> str:
    fixes = ", ".join(finding.task for finding in review.findings if finding.task)
    verdict = "approved" if review.verdict is ReviewVerdict.APPROVE else "changes requested"
    rest = f" ({fixes})" if fixes else f", {len(review.findings)} deferred" if review.findings else ""
    return f"Review, round {review.round}: {verdict}{rest}"


def deferred(scope: MilestoneView) -> list[str]:
    findings = (finding for review in scope.reviews for finding in review.findings if not finding.task)
    return [" ".join(finding.text.split()).removeprefix("- ") for finding in findings]


def known_limits(overview: Overview) -> Iterator[str]:
    for decision in overview.decisions:
        yield f"{one_line(decision.choice)}: {one_line(decision.trade_off)} {decision.change}".rstrip()
    if overview.dropped:
        yield f"Taken out of the plan, and not merged: task {', '.join(overview.dropped)}."
    for task in overview.tasks_in(TaskState.MERGED):
        if task.note:
            yield f"Task {task.id}: {task.note}"


def _heading(scope: Milestone | MilestoneView) -> str:
    return scope.title if scope.id == FINAL else f"Milestone {scope.id}: {scope.title}"


def _task_line(task: TaskView, width: int) -> str:
    return f"  {task.state:<8} {task.id:<{width}}  {task.title}" + (f"  ({task.note})" if task.note else "")


def _decision_line(decision: Decision) -> str:
    return f"{one_line(decision.choice)} ({one_line(decision.reason)})"


def _section(title: str, lines: list[str]) -> list[str]:
    return [f"\n{title}:", *(f"  {line}" for line in lines)] if lines else []


def _plain(text: str) -> str:
    """One line that can end no table cell, and open no comment or link."""
    return re.sub(r"[\\|<\[]|^[#>]", r"\\\g<0>", one_line(text)).replace("<!--", "<\\!--")


def _code(text: str) -> str:
    text = one_line(text).replace(NOTES, "")
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _quote(text: str) -> str:
    """As many lines, none of which is a heading or HTML."""
    return (
        quoted(re.sub(r"(?m)<|^ *#", lambda match: f"\\{match[0].strip()}", text).replace("<!--", "<\\!--"))
        if text
        else ""
    )
