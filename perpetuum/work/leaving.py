"""Leaving a Story's workplace when its run ends, so that the user and the next Story find their own state."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256

from perpetuum.errors import PerpetuumError
from perpetuum.git.authorship import switched_by
from perpetuum.git.program import ask, git
from perpetuum.git.repository import current_branch, head, is_ancestor, unfinished_operation
from perpetuum.git.safekeeping import KEPT, end_watch, is_watched, keep_lost
from perpetuum.git.snapshot import expire_saved
from perpetuum.git.status import name_some
from perpetuum.git.worktrees import retire
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.jobs import open_jobs, read_jobs
from perpetuum.harness.runtime.log import say
from perpetuum.harness.runtime.records import read_runs
from perpetuum.harness.runtime.state import log_event
from perpetuum.harness.stories.record import change_record, read_record
from perpetuum.harness.stories.store import change_story, load_story
from perpetuum.harness.stories.story import BY_HAND, Section, Status, Story, WaitingOn, noted
from perpetuum.harness.team import WorkspaceKind
from perpetuum.jobs.occupancy import jobs_in
from perpetuum.phrases import phrase
from perpetuum.work.aside import aside_ref, restore_users_files, set_aside
from perpetuum.work.site import Site
from perpetuum.work.turns import save_again

# The agents of a keeper that died may have gone on for a moment.
_AFTERMATH_SECONDS = 15


def leave(project: Project, id: str, ended: float | None = None) -> None:
    """Safe to repeat. `ended` is when a run whose keeper died was last seen. A fault only warns."""
    try:
        if site := Site.of(project, id):
            _leave(site, load_story(project, id), ended)
    except (PerpetuumError, OSError) as error:
        say(project, f"warning: the workplace of {id} was not tidied: {error}")


def leave_earlier(project: Project, current: str | None) -> None:
    """The last Story to be worked on may have been cancelled or put back since, with its work lying about.

    So may one that was left as it stood, for its jobs.
    """
    ids = [run.story for run in read_runs(project, 10) if run.story and run.story != current][:1]
    with suppress(PerpetuumError):
        ids += [job.story for job in read_jobs(project) if job.story != current]
    for id in dict.fromkeys(ids):
        with suppress(PerpetuumError):
            place = read_record(project, id).workplace
            rests = place and not place.put_away and load_story(project, id).status is not Status.IN_PROGRESS
            if rests and not open_jobs(project, id):
                leave(project, id)


def team_digest(project: Project) -> str:
    return sha256(project.read(project.team_path, missing="").encode()).hexdigest()[:16]


def _leave(site: Site, story: Story, ended: float | None) -> None:
    project, now = site.project, datetime.now(UTC).timestamp()
    last = min(now, ended + _AFTERMATH_SECONDS) if ended else now
    # Once the human has been asked, team.md as they leave it is their word.
    asked = story.status is Status.WAITING and story.waiting_on is not WaitingOn.EXTERNAL
    turns = tuple((start, end or last) for start, end in site.place.turns)
    site.change(turns=turns, team_digest="" if asked else team_digest(project))
    done = story.status is Status.DONE or site.place.accepted
    occupied = bool(open_jobs(project, story.id) or (not site.worktree and jobs_in(project.home, site.top)))
    if site.in_git and site.home_folder.is_dir():
        if is_watched(site.checkout, site.label):
            for kept in keep_lost(site.checkout, site.label, site.mark, site.place.claimed):
                _tell(site, "kept", what=kept.what, ref=kept.ref)
            end_watch(site.checkout, site.label)
            expire_saved(site.checkout)
        if not site.worktree and not site.place.put_away and not site.users_operation():
            _leave_folder(site, Status.DONE if done else story.status, occupied)
    if occupied:
        return None  # `leave_earlier` comes back to it.
    if not done:
        return site.change(put_away=story.status is not Status.IN_PROGRESS)
    keep_branch = site.place.workspace in (WorkspaceKind.BRANCH, WorkspaceKind.PR)
    if (worktree := site.worktree) and not retire(
        worktree, keep_branch=keep_branch, spare=site.place.readied
    ):
        say(project, f"kept {worktree.folder}, which holds files that are not committed")
    if story.verdict == BY_HAND:  # They may yet take that back.
        return site.change(put_away=True)
    change_record(project, story.id, workplace=None)
    return None


def _leave_folder(site: Site, status: Status, occupied: bool) -> None:
    """Under a job, all that is done is to put back what agents took from the user."""
    if site.place.turns:
        save_again(site)  # What follows writes to their files and their index.
    if status is Status.DONE and (names := site.swept_in(site.own_work())):
        _tell(site, "swept_in", files=name_some(names))
    if status not in (Status.IN_PROGRESS, Status.DONE) and not occupied:
        if names := set_aside(site):
            _tell(site, "set_aside", files=name_some(names), ref=aside_ref(site))
        if switched_by(site.checkout, site.mark, site.place.began):
            for note in _return_to_target(site):
                _tell(site, "returned", left=note, target=site.place.target)
    at_home = current_branch(site.checkout) == site.place.target and not unfinished_operation(site.checkout)
    spared = site.place.job_files if occupied else ()  # An earlier job's output would spoil this one's.
    for ref, names in restore_users_files(site, spared).items() if at_home else ():
        _tell(site, "restored", files=name_some(names), ref=ref)


def _return_to_target(site: Site) -> Iterator[str]:
    """Undo the agents' switch or half-done operation.

    Gives the name of what holds the work that was there.
    """
    checkout, target = site.checkout, site.place.target
    tip, left = head(checkout), current_branch(checkout)
    if tip and not left and not is_ancestor(checkout, tip, f"refs/heads/{target}"):
        git(checkout, "update-ref", left := f"{KEPT}/{site.label}-{tip[:8]}", tip)
    if command := unfinished_operation(checkout):
        ask(checkout, command, "reset" if command == "bisect" else "--abort")
    if (
        current_branch(checkout) != target
        and ask(checkout, "switch", "--quiet", "--no-guess", target) is not None
        and left
    ):
        yield left


def _tell(site: Site, key: str, **values: object) -> None:
    """In the log, the Story and the next report."""
    project, language = site.project, site.project.language()
    note = phrase(language, f"run.{key}", **values)
    say(project, f"{site.story}: {phrase('en', f'run.{key}', **values)}")
    log_event(project, "repository_note", story=site.story, text=note)
    change_story(
        project,
        site.story,
        lambda story: noted(story, Section.PROGRESS, note, language=language, now=datetime.now(UTC)),
    )
