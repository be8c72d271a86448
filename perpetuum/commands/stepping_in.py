"""Taking a Story from the agents, and giving it back."""

import time
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from perpetuum.commands.review.replies import fitting
from perpetuum.commands.runs import stop_story
from perpetuum.errors import PerpetuumError, Refused
from perpetuum.files import locked_or_refused
from perpetuum.git.status import read_status
from perpetuum.harness.desk.approval import void_acceptance
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.jobs import job_ids, open_jobs
from perpetuum.harness.stories.claim import read_claim, release_claim
from perpetuum.harness.stories.lifecycle import send_back
from perpetuum.harness.stories.record import read_record
from perpetuum.harness.stories.store import change_story, load_story
from perpetuum.harness.stories.story import Section, Status, Story, StoryKind, WaitingOn, noted
from perpetuum.i18n import N_, translate
from perpetuum.rights import require_right
from perpetuum.run.liveness import live_runs
from perpetuum.secrecy.known import mask_secrets
from perpetuum.work import taking
from perpetuum.work.known_repository import repository_problem
from perpetuum.work.leaving import leave
from perpetuum.work.workspaces import kind_for, open_workspace

_PATIENCE_SECONDS = 60


def take_story(project: Project, id: str) -> Path:
    """End the Story's agents, keep runs off it, and return the folder with its work. A repeat is harmless."""
    require_right("story take")
    with _alone(project, id):
        with project.changing():
            before = load_story(project, id)
            claim = read_claim(project, before.id)
            story = _mark_taken(project, before)
        _end_run(project, story.id, claim.run if claim else "")
        try:
            _lend(project, story)
        except (PerpetuumError, OSError):
            if not before.taken_to:
                change_story(project, story.id, lambda now: _as_it_was(now, before))
            raise
    return taking.folder_of(project, story)


def give_story(project: Project, id: str, comment: str = "", *, discard: bool = False) -> taking.HandWork:
    """Make a taken Story ready, with the person's work and fresh rounds. Their folder stays as theirs."""
    require_right("story give")
    comment, work = fitting(comment, "comment"), taking.HandWork()
    with _alone(project, id):
        story = load_story(project, id)
        if not story.taken_to:
            raise Refused(
                f"{story.id} is not taken. `perpetuum story take {project.id} {story.id}` takes it."
            )
        clone = taking.clone_of(project, story)
        if not discard or comment:
            void_acceptance(project, story.id)
        if clone and not discard:
            work = taking.take_back(taking.own_worktree(project, story), clone, f"{story.id}: work by hand")
        elif not clone and discard:
            raise Refused(f"{story.id} is worked on in your own folder. Undo there what you do not want.")
        elif not clone and (workspace := open_workspace(project, story.id)) and workspace.in_git:
            work = taking.HandWork(uncommitted=read_status(workspace.checkout).uncommitted)
        _mark_given(project, story.id, comment, "" if discard else _resume_note(project, clone, work))
    return work


def _alone(project: Project, id: str) -> AbstractContextManager[None]:
    id = load_story(project, id).id
    busy = f"{id} is being taken or given just now. Try again in a moment."
    return locked_or_refused(project.runtime / "stories" / f"{id}.lock", busy)


def _mark_taken(project: Project, story: Story) -> Story:
    if story.taken_to:
        return story
    id, begun = story.id, read_record(project, story.id).workplace
    if not story.status.is_open and not read_claim(project, id):
        raise Refused(f"{id} is {story.status}. First run `perpetuum story reopen {project.id} {id}`.")
    if story.kind == StoryKind.DELIVERY:
        raise Refused(
            f"{id} is a delivery, whose work lies in many worktrees. Steer it with `perpetuum tell`."
        )
    if gone := repository_problem(project):
        raise Refused(str(gone))
    if jobs := open_jobs(project, id):
        raise Refused(
            f"Jobs are at work on {id}: {job_ids(jobs)}. Wait for them, or end them with "
            f"`perpetuum job cancel {project.id} JOB`."
        )
    apart = bool(begun.worktree) if begun else kind_for(project.team()).has_worktree
    if not apart and (others := [run.story for run in live_runs(project) if run.story not in (None, id)]):
        raise Refused(
            f"The agents of {others[0]} are at work in your folder. End them with "
            f"`perpetuum project stop {project.id}`."
        )
    folder = taking.new_clone_path(project, id) if apart else project.config().path
    release_claim(project, id)  # From here on its keeper settles nothing.
    return change_story(
        project,
        id,
        lambda story: replace(
            story, status=Status.WAITING, waiting_on=WaitingOn.HUMAN, recheck_at=None, taken_to=str(folder)
        ),
    )


def _as_it_was(story: Story, before: Story) -> Story:
    status = Status.READY if before.status is Status.IN_PROGRESS else before.status
    return replace(
        story, status=status, waiting_on=before.waiting_on, recheck_at=before.recheck_at, taken_to=None
    )


def _end_run(project: Project, id: str, run: str) -> None:
    """A keeper that has lost its claim ends by itself. Only a late one is stopped, which may kill it."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while any(each.id == run for each in live_runs(project)) and time.monotonic() < deadline:
        time.sleep(0.1)
    stop_story(project, id)


def _lend(project: Project, story: Story) -> None:
    if not (clone := taking.clone_of(project, story)):
        leave(project, story.id)
        if workspace := open_workspace(project, story.id):
            taking.lend_in_place(workspace)
    elif not clone.exists():
        taking.lend_clone(taking.own_worktree(project, story), clone)


def _resume_note(project: Project, clone: Path | None, work: taking.HandWork) -> str:
    if clone and not work.commits:
        return ""
    message = N_(
        "The human has worked on this Story by hand, up to {commit}. Keep that work, build on it, and "
        "finish only what is left."
    )
    return translate(project.language(), message, commit=work.commits[-1][:10] if work.commits else "HEAD")


def _mark_given(project: Project, id: str, comment: str, resume: str) -> None:
    language = project.language()

    def given(story: Story) -> Story:
        story = replace(story, status=Status.READY, waiting_on=None, taken_to=None, rounds=None)
        return noted(story, Section.RESUME, resume, language=language) if resume else story

    with project.changing():
        if not load_story(project, id).taken_to:
            raise Refused(f"{id} was cancelled or completed meanwhile.")
        change_story(project, id, given)
        if comment := mask_secrets(project, comment):
            note = translate(language, "The human gave this Story back: {text}", text=comment)
            send_back(project, id, comment, note)
