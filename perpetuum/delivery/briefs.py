"""What a worker or a reviewer is told, beside its parent's own words."""

from pathlib import Path

from perpetuum.delivery.overview import MilestoneView, Overview, short
from perpetuum.delivery.plan.parts import Task
from perpetuum.delivery.state import FINAL, MOST_ROUNDS
from perpetuum.formats.markdown import quoted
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
