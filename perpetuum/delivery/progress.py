"""progress.md, the summary and `deliver next`: a delivery as a person reads it."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from perpetuum.delivery.amendments import describe_amendment
from perpetuum.delivery.approvals import STAGE_NAMES, Approval, Stage, awaited_stage
from perpetuum.delivery.architecture import debt
from perpetuum.delivery.overview import (
    MilestoneState,
    MilestoneView,
    Move,
    Overview,
    TaskState,
    TaskView,
    short,
)
from perpetuum.delivery.plan.parts import Milestone, Plan
from perpetuum.delivery.state import FINAL, Review
from perpetuum.delivery.steps import OwnStep
from perpetuum.delivery.unverified import is_silent
from perpetuum.formats.markdown import one_line, quoted
from perpetuum.formats.text import clipped
from perpetuum.git.status import name_some
from perpetuum.i18n import N_, translate
from perpetuum.templates import SKILLS, render

NOTES = "<!-- perpetuum rewrites everything above this line, and keeps everything below it. -->"
_OPEN_STATES = {
    MilestoneState.WAITING: N_("waiting"),
    MilestoneState.BUILDING: N_("building"),
    MilestoneState.FIXING: N_("fixing"),
    MilestoneState.REVIEW_DUE: N_("review due"),
}
_NOTES = {
    TaskState.MERGED: N_("Task {id}: {note}"),
    TaskState.NO_CHANGE: N_("Task {id} made no change: {note}"),
    TaskState.REVERTED: N_("Task {id} is reverted: {note}"),
}
_VERDICTS = {
    "approve": N_("Review, round {round}: approved{rest}"),
    "request-changes": N_("Review, round {round}: changes requested{rest}"),
}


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


def headline(overview: Overview, language: str = "en") -> str:
    gettext = partial(translate, language)
    counts = {"done": len(overview.tasks_in(TaskState.MERGED)), "all": len(overview.tasks)}
    merged = gettext("{done} of {all} tasks merged into {target}", **counts, target=overview.target)
    asides = {
        N_("{so_far}, a branch that no longer exists"): overview.target_gone,
        N_("{so_far}, {count} with no change"): len(overview.tasks_in(TaskState.NO_CHANGE)),
        N_("{so_far}, {count} reverted"): len(overview.tasks_in(TaskState.REVERTED)),
        N_("{so_far}, {count} taken out of the plan"): len(overview.dropped),
        N_("{so_far}, with changed checks"): overview.checks_changed,
    }
    for aside, count in asides.items():
        if count:
            merged = gettext(aside, so_far=merged, count=count)
    if overview.finished:
        return gettext("Finished: {merged}.", merged=merged)
    if stage := awaited_stage(overview.approvals):
        name = gettext(STAGE_NAMES[stage])
        if overview.approvals[stage] is Approval.VOID:
            return gettext("Waiting for the human to approve the {stage} again.", stage=name)
        return gettext("Waiting for the human to approve the {stage}.", stage=name)
    if overview.problem:
        return gettext("plan.md cannot be read.")
    if not (current := overview.current):
        return gettext("Ready to finish: {merged}.", merged=merged)
    values = {"state": gettext(_OPEN_STATES[current.state]), "merged": merged}
    if current.id == FINAL:
        return gettext("Final review, {state}: {merged}.", **values)
    return gettext(
        "Milestone {id} of {all}, {state}: {merged}.", id=current.id, all=len(overview.milestones), **values
    )


def next_lines(steps: Sequence[OwnStep], moves: Sequence[Move] = ()) -> Iterator[str]:
    """What to do now, and the page of the skill to read for it."""
    commands = [f"{move.command}  # {move.why}" for move in moves]
    if steps:
        yield from (f"Next: {step.text}  # read {step.guide}" for step in steps)
        yield from (f"Then: {line}" for line in ([steps[-1].then] if steps[-1].then else commands))
    elif moves:
        yield from (f"Next: {line}" for line in commands)
        yield f"Read: {moves[0].guide}"


def glance(overview: Overview) -> Iterator[str]:
    """The lines of `deliver next`. Only a milestone that is under way lists all its tasks."""
    yield headline(overview)
    if overview.problem and overview.approvals[Stage.SPEC] is Approval.GIVEN and not overview.steps:
        yield overview.problem
    for scope in overview.scopes if overview.milestones else ():
        merged = sum(task.state is TaskState.MERGED for task in scope.tasks)
        share = f", {merged}/{len(scope.tasks)}" if scope.tasks else ""
        yield f"\n{_heading(scope)} ({scope.state}{share})"
        if scope.state in {MilestoneState.BUILDING, MilestoneState.FIXING}:
            width = max(len(task.id) for task in scope.tasks)
            yield from (_task_line(task, width) for task in scope.tasks)
        else:
            undelivered = (TaskState.NO_CHANGE, TaskState.REVERTED)
            yield from (_task_line(task, 0) for task in scope.tasks if task.state in undelivered)
        yield from (f"  {outcome(review)}" for review in scope.reviews)
    yield from _section("Known issues", [f"`{each.command}` fails" for each in overview.open_issues])
    latest = [f"{one_line(each.choice)} ({one_line(each.reason)})" for each in overview.decisions[-3:]]
    yield from _section("Latest decisions", latest)
    if overview.steps:
        yield from ("", *next_lines(overview.steps, overview.moves))
    elif overview.moves:
        yield from _section("Moves", [f"{move.command}  # {move.why}" for move in overview.moves])
        yield f"Read: {overview.moves[0].guide}"


def summary(overview: Overview) -> Iterator[str]:
    yield headline(overview)
    commit, checks = (overview.head or "")[:12], "; ".join(overview.checks)
    yield f"The checks passed in a fresh checkout of {commit}: {checks}"
    for scope in overview.scopes:
        yield f"\n{_heading(scope)}"
        for task in scope.tasks:
            aside = "" if task.state is TaskState.MERGED else f" ({task.state})"
            yield f"  {task.id}: {short(task.title)}{aside}"
        yield from (f"  {outcome(review)}" for review in scope.reviews)
        yield from (f"  Deferred: {text}" for text in deferred(scope))
        if scope.architecture and not debt(scope.architecture):
            yield f"  Architecture: {one_line(scope.architecture)}"
    nothing = "Only the findings deferred above." if any(map(deferred, overview.scopes)) else "None recorded."
    yield from _section("Known limits", list(known_limits(overview)) or [nothing])


def plan_lines(plan: Plan) -> Iterator[str]:
    width = max(len(task.id) for task in plan.tasks)
    for milestone in plan.milestones:
        yield _heading(milestone)
        for task in milestone.tasks:
            after = f"  (after {', '.join(task.depends_on)})" if task.depends_on else ""
            yield f"  {task.id:<{width}}  {task.size or '-':<2}  {short(task.title)}{after}"
            for checkpoint in (each for each in plan.checkpoints if each.tasks[-1] == task.id):
                yield f"  {clipped(one_line(checkpoint.text).lstrip('#- '), 200)}"


def outcome(review: Review, language: str = "en") -> str:
    rest = ""
    if fixes := ", ".join(finding.task for finding in review.findings if finding.task):
        rest = translate(language, " ({fixes})", fixes=fixes)
    elif review.findings:
        rest = translate(language, ", {count} deferred", count=len(review.findings))
    return translate(language, _VERDICTS[review.verdict], round=review.round, rest=rest)


def deferred(scope: MilestoneView) -> list[str]:
    findings = (finding for review in scope.reviews for finding in review.findings if not finding.task)
    return [finding.line for finding in findings]


def known_limits(overview: Overview, language: str = "en") -> Iterator[str]:
    gettext = partial(translate, language)
    for decision in overview.decisions:
        yield f"{one_line(decision.choice)}: {one_line(decision.trade_off)} {decision.change}".rstrip()
    if overview.dropped:
        titles = "; ".join(map(short, overview.dropped_titles.values()))
        tasks = ", ".join(overview.dropped) + (f" ({titles})" if titles else "")
        yield gettext("Taken out of the plan, and not merged: task {tasks}.", tasks=tasks)
    for id, path in overview.left_behind.items():
        yield gettext("The unmerged work of task {id} stays in {folder}.", id=id, folder=path)
    yield from (describe_amendment(amendment, language) for amendment in overview.amendments)
    yield from overview.changes
    for text in overview.inherited.open.values():
        yield gettext("Deferred by an earlier delivery: {text}", text=text)
    for scope in overview.scopes:
        text = debt(scope.architecture)
        if text and scope.id == FINAL:
            yield gettext("Debt in the whole codebase: {text}", text=text)
        elif text:
            yield gettext("Debt in milestone {id}: {text}", id=scope.id, text=text)
    for command in dict.fromkeys(run.command for run in overview.flaky):
        yield gettext("`{command}` is flaky: it failed and then passed on one commit.", command=command)
    yield from overview.remarks
    for task in (task for task in overview.tasks if task.state.settled):
        if task.note:
            yield gettext(_NOTES[task.state], id=task.id, note=task.note)
        if task.state is TaskState.REVERTED:
            continue
        if task.lost_tests:
            yield gettext("Task {id} lost tests: {names}", id=task.id, names=name_some(task.lost_tests))
        for doubt in task.doubts:
            yield gettext("The worker on task {id} said: {text}", id=task.id, text=doubt)
    if silent := [task.id for task in overview.tasks_in(TaskState.MERGED) if is_silent(task.reports)]:
        yield gettext(
            "The reports on task {ids} do not say what is unverified. See `perpetuum deliver diff TASK`.",
            ids=", ".join(silent),
        )


def _heading(scope: Milestone | MilestoneView) -> str:
    return scope.title if scope.id == FINAL else f"Milestone {scope.id}: {scope.title}"


def _task_line(task: TaskView, width: int) -> str:
    note = f"  ({task.note})" if task.note else ""
    return f"  {task.state:<8} {task.id:<{width}}  {short(task.title)}{note}"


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
    text = re.sub(r"(?m)<|^ *#", lambda match: f"\\{match[0].strip()}", text).replace("<!--", "<\\!--")
    return quoted(text) if text else ""
