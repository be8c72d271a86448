"""What a worker or a reviewer is told, beside its parent's own words."""

from collections.abc import Iterator
from pathlib import Path

from perpetuum.delivery.overview import MilestoneView, Overview, TaskState, short
from perpetuum.delivery.plan.parts import Task
from perpetuum.delivery.state import FINAL, MOST_ROUNDS, TAKE_OUT, Inheritance
from perpetuum.formats.markdown import quoted
from perpetuum.formats.text import abridged
from perpetuum.git.worktrees import Worktree
from perpetuum.templates import SKILLS

PLAYBOOKS = SKILLS / "arianna" / "playbooks"


def task_brief(overview: Overview, task: Task, memory: Path, worktree: Worktree) -> str:
    role = "fixer" if task.id.startswith("fix-") else "implementer"
    lines = [
        f"Task {task.id}: {short(task.title)}",
        quoted(task.text),
        "",
        f"Playbook: {PLAYBOOKS / f'{role}.md'}",
        f"Read first: standards.md and implement.md, in {memory}. spec.md and plan.md are there too.",
        f"Work only in {worktree.path}, and commit to its branch, {worktree.branch}.",
        f"`perpetuum deliver verify {task.id}` runs the checks: {'; '.join(overview.checks)}",
    ]
    view = overview.task(task.id)
    if view.comments:
        lines.append(
            f"It was merged before, and sent back. `perpetuum deliver diff {task.id}` shows that work."
        )
        lines += [f"Do what this says:\n{quoted(comment)}" for comment in view.comments]
    if reverted := ", ".join(each.id for each in overview.tasks_in(TaskState.REVERTED)):
        lines.append(f"Task {reverted} was reverted. Do not bring its work back.")
    if overview.inherited != Inheritance():
        lines.append("progress.md there has the architecture and decisions of the last delivery.")
    if overview.prepare:
        lines.append(f"A fresh checkout is readied with: {overview.prepare}")
    if overview.empty:
        lines.append("The project is empty, and nothing merges until a task makes those checks pass.")
    if red := [issue.command for issue in overview.open_issues]:
        lines.append(f"Red before any work, and nothing merges until it is green: {'; '.join(red)}")
    return "\n".join(lines)


def review_brief(overview: Overview, scope: MilestoneView, memory: Path) -> str:
    head = (overview.head or overview.target)[:12]
    lines = [
        f"Review {scope.name} in {overview.root}: round {scope.next_round} of {MOST_ROUNDS}.",
        f"Playbook: {PLAYBOOKS / 'reviewer.md'}",
        f"Judge by standards.md and spec.md, in {memory}. progress.md there has the earlier rounds.",
        f"{'All that this delivery changed' if scope.id == FINAL else 'The work'}: "
        f"`git diff {scope.base[:12]} {head}`",
    ]
    if scope.reviews:
        lines.append(f"Since the last round: `git diff {scope.reviews[-1].commit[:12]} {head}`")
    lines += _cautions(overview, scope)
    if scope.architecture:
        lines.append("This architecture summary stands. Give --architecture only to correct it:")
        lines.append(quoted(scope.architecture))
    elif scope.id == FINAL and any(each.architecture for each in overview.milestones):
        lines.append(
            "The milestones' architecture summaries stand. Give --architecture only for what they lack."
        )
    else:
        lines.append("There is no architecture summary yet: give one with --architecture.")
    lines.append(f"Record your verdict with `perpetuum deliver review {scope.id} --commit {head} …`.")
    return "\n".join(lines)


def _cautions(overview: Overview, scope: MilestoneView) -> Iterator[str]:
    """Yield what the diff does not show."""
    for task in overview.tasks if scope.id == FINAL else scope.tasks:
        if task.state is TaskState.NO_CHANGE:
            yield f"Task {task.id} made no change. Judge whether its reason holds:\n{quoted(task.note)}"
        elif task.state is TaskState.REVERTED:
            yield f"Task {task.id} is reverted, and is not to be built again:\n{quoted(task.note)}"
            if task.comments and task.comments[-1].startswith(TAKE_OUT):
                yield f"A worker took task {task.id} out. See that none is left, and later work is kept."
            continue
        elif task.state is TaskState.MERGED and task.note:
            yield f"Task {task.id}:\n{quoted(task.note)}"
        if task.lost_tests:
            names = abridged("\n".join(task.lost_tests), 1500)
            yield f"Task {task.id} lost these tests. That is a finding, unless the plan meant it:"
            yield quoted(names)
        for comment in task.comments:
            yield f"Task {task.id} was sent back. See that this was done:\n{quoted(abridged(comment, 2000))}"
        for doubt in task.doubts if task in scope.tasks else ():
            yield f"The worker on task {task.id} said:\n{quoted(doubt)}"
    if any(task.reports for task in scope.tasks):
        yield "Read each worker's report for what it left unverified: `perpetuum deliver diff TASK --stat`."
    if overview.changes:
        yield "The human has not approved this:\n" + quoted(abridged("\n".join(overview.changes), 3000))
    if found := overview.inherited.open:
        listed = abridged("\n".join(f"{number}. {text}" for number, text in found.items()), 3000)
        yield "An earlier delivery deferred these. For each that no longer holds, add --mended N:"
        yield quoted(listed)
