"""Collisions: work that is sound alone, and fails only beside Stories that have landed first."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from perpetuum.git.program import readable
from perpetuum.git.status import name_some, read_status
from perpetuum.harness.stories.file import STORY_ID
from perpetuum.harness.stories.record import read_record
from perpetuum.work.checks.checker import Checker
from perpetuum.work.checks.result import Proof
from perpetuum.work.merging import catch_up_message
from perpetuum.work.workspaces.base import Workspace
from perpetuum.work.workspaces.merge import MergeWorkspace

MOST_COLLISIONS = 5  # of one attempt at a Story; further ones count as rounds
_MOST_NAMED = 8
# What writes each lock file anew from its manifest, and upgrades nothing else.
_RELOCKING = {
    "package-lock.json": "npm install",
    "pnpm-lock.yaml": "pnpm install --no-frozen-lockfile",
    "yarn.lock": "yarn install",
    "bun.lock": "bun install",
    "uv.lock": "uv lock",
    "poetry.lock": "poetry lock",
    "Cargo.lock": "cargo update --workspace",
    "Gemfile.lock": "bundle lock",
    "go.sum": "go mod tidy",
}


@dataclass(frozen=True)
class Collision:
    """The Stories that a piece of work has run into."""

    stories: tuple[str, ...]
    advice: str  # for the Executor
    is_free: bool  # it costs no round


def find_collision(workspace: Workspace, checker: Checker, proof: Proof) -> Collision | None:
    """Return it, if that is why the work has just failed. For a red proof, the checks run once more."""
    if not isinstance(workspace, MergeWorkspace) or not workspace.worktree.exists:
        return None
    worktree, records = workspace.worktree, workspace.records
    alone, conflicted = worktree.collect(), read_status(worktree.repository).conflicted
    if not conflicted:
        caught_up = records.git("log", "-1", "--format=%s", alone) == catch_up_message(worktree)
        if not proof.red or proof.red_on_base or not caught_up:
            return None
        alone = records.git("rev-parse", f"{alone}^")
    landed = _landed_since(workspace, alone, list(conflicted))
    record = read_record(workspace.project, workspace.story)
    earlier = [
        verdict.collided_with
        for verdict in record.verdicts
        if verdict.collided_with and verdict.time.timestamp() >= workspace.record.began
    ]
    if not {*landed} - {story for stories in earlier for story in stories}:
        return None
    # Where the checks need the worktree's own files, the work cannot be tried alone, and gets the benefit.
    if not conflicted and not proof.why_in_place and not checker.prover.once(alone, checker.commands).passed:
        return None
    if conflicted:
        lines = [f"It collides in {name_some(conflicted)} with what has landed first. Keep both sides' work:"]
    else:
        lines = [
            "It is red only together with what has landed first, which your branch now has. Make both work:"
        ]
    lines += [*landed.values()][:_MOST_NAMED]
    lines += [
        f"Do not merge {name} by hand: take theirs with `git checkout --theirs`, run `{command}` in its "
        "folder, and redo any upgrade of yours."
        for name in conflicted
        if (command := _RELOCKING.get(PurePosixPath(name).name))
    ]
    return Collision(tuple(landed), readable("\n".join(lines)), len(earlier) < MOST_COLLISIONS)


def _landed_since(workspace: MergeWorkspace, commit: str, files: list[str]) -> dict[str, str]:
    """Return a line for each other Story that the target has and the commit lacks. `files` narrows them."""
    span = f"{commit}..refs/heads/{workspace.record.target}"
    log = workspace.records.git("log", "--first-parent", "--reverse", "--format=%H %s", span, "--")
    landed = {}
    for merge, _, subject in (line.partition(" ") for line in log.split("\n")):
        story, _, title = subject.partition(": ")
        if not title or not STORY_ID.fullmatch(story) or story == workspace.story:
            continue
        if not files or {*files} & {*workspace.records.changed_files(f"{merge}^", merge)}:
            landed[story] = f"{story} “{title}”: git diff {merge[:12]}^ {merge[:12]}"
    return landed
