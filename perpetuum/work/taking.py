"""Taking a Story's workplace up, for the first time or again."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

from perpetuum.errors import Refused
from perpetuum.forge import MIRROR
from perpetuum.forge.branches import fresh_target, take_in_pushed
from perpetuum.git.authorship import switched_by
from perpetuum.git.merged import is_merged
from perpetuum.git.program import ask
from perpetuum.git.repository import (
    branch_tip,
    commit_of,
    current_branch,
    head,
    is_ancestor,
    ref_name,
    renamed_to,
    require_at_rest,
    require_branch,
    require_unignored,
    top_level,
)
from perpetuum.git.safekeeping import watch
from perpetuum.git.snapshot import Saved, save_uncommitted
from perpetuum.git.status import changed_at
from perpetuum.git.worktrees import (
    FOLDER,
    create,
    record_owner,
    recorded_owner,
    recorded_target,
    reserve_name,
)
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.jobs import read_jobs
from perpetuum.harness.stories.record import WorkspaceRecord, read_record
from perpetuum.harness.team import WorkspaceKind
from perpetuum.work.aside import bring_back
from perpetuum.work.site import Site


@dataclass(frozen=True)
class Taken:
    site: Site
    saved: Saved | None = None  # the user's uncommitted work
    stranded: str = ""  # the ref of leftovers that no longer fit, and so have not come back


def take_up(project: Project, folder: Path, story: str, workspace: WorkspaceKind, *, resumed: bool) -> Taken:
    """Refused if the repository is in no state for it. A worktree that exists stays the Story's."""
    now, before = time.time(), read_record(project, story).workplace
    site = Site(project, story, folder, before or WorkspaceRecord(workspace, now, now))
    if not (checkout := top_level(folder)):
        if workspace is not WorkspaceKind.FOLDER:
            raise Refused(
                f"{folder} is not in a git repository. Run `git init` there, and make a first commit."
            )
        site.place = WorkspaceRecord(workspace, now, now)
        return Taken(site)
    saved = None
    if workspace is WorkspaceKind.FOLDER and not site.place.worktree:
        saved = _take_folder(site, checkout)
    else:
        require_unignored(folder)
        _take_worktree(site, checkout, workspace, resumed)
    site.change(claimed=now, put_away=False, resaved=(), accepted=False)
    watch(checkout, site.label, site.mark, now)
    return Taken(site, saved, bring_back(site, before.saved if before else ""))


def _take_folder(site: Site, checkout: Path) -> Saved | None:
    place = site.place
    # What its own agents left half done, they are told to mend.
    theirs = site.in_git and not place.put_away and switched_by(checkout, site.mark, place.claimed)
    if not theirs or site.users_operation():
        target, tip = require_at_rest(checkout), head(checkout) or ""
        site.place = replace(place, target=target)
        keeps_base = (
            place.target
            and site.own_work().commits
            and (not place.base or is_ancestor(checkout, place.base, tip))
        )
        site.place = replace(site.place, base=place.base if keeps_base else tip)
    own = set() if place.put_away or not place.turns else set(site.leftovers()) - set(place.users_files)
    saved = save_uncommitted(checkout, site.story)
    users = tuple(name for name in (*saved.files, *saved.skipped) if name not in own) if saved else ()
    site.place = replace(
        site.place,
        saved=saved.ref if saved else "",
        users_files=users,
        job_files=_written_during_jobs(site, users),
        turns=site.place.turns if own else (),
    )
    return saved


def _written_during_jobs(site: Site, names: tuple[str, ...]) -> tuple[str, ...]:
    """The job's or the user's, which nothing can tell. So they are kept as safe as the user's."""
    spans = [
        (job.created_at.timestamp(), job.ended_at.timestamp())
        for job in read_jobs(site.project)
        if job.story == site.story and job.ended_at
    ]
    times = {name: changed_at(site.checkout / name) or 0 for name in names} if spans else {}
    return tuple(
        name for name, at in times.items() if any(start - 1 <= at <= end + 1 for start, end in spans)
    )


def _take_worktree(site: Site, checkout: Path, workspace: WorkspaceKind, resumed: bool) -> None:
    fresh = fresh_target(site.project, checkout) if workspace is WorkspaceKind.PR else None
    if not site.place.worktree:
        name = _earlier_branch(site, checkout, resumed)
        if not name or not (target := recorded_target(checkout, name)):
            branch_tip(checkout, target := fresh or require_branch(checkout))
            name = reserve_name(checkout, site.project.id, site.story, target)
        else:
            target = fresh or _living(checkout, target)
            record_owner(checkout, name, site.project.id, site.story, target)
        tip = branch_tip(checkout, target)
        base = ask(checkout, "merge-base", tip, f"refs/heads/perpetuum/{name}") or tip
        inside = (path := checkout / FOLDER / name).is_dir() and current_branch(path) == f"perpetuum/{name}"
        site.place = WorkspaceRecord(
            workspace, site.place.began, site.place.claimed, target, base, name, inside
        )
    elif (target := _living(checkout, site.place.target)) != site.place.target:
        record_owner(checkout, site.place.worktree, site.project.id, site.story, target)
        site.place = replace(site.place, target=target)
    if site.place.target.startswith(MIRROR):  # Work that was merged into that copy would be fetched over.
        workspace = WorkspaceKind.PR
    if workspace is not WorkspaceKind.FOLDER:
        site.place = replace(site.place, workspace=workspace)
    assert site.worktree
    if not site.worktree.exists:  # One that must be made again is made outside, and prepared anew.
        site.place = replace(site.place, inside=False, prepared=0)
    create(site.worktree)
    if fresh:
        take_in_pushed(site.project, site.story, site.worktree)


def _living(checkout: Path, target: str) -> str:
    """The target, or if that is gone its new name, or else the branch that the user is on."""
    if commit_of(checkout, f"refs/heads/{target}"):
        return target
    branch_tip(checkout, target := renamed_to(checkout, target) or require_at_rest(checkout))
    return target


def _earlier_branch(site: Site, checkout: Path, resumed: bool) -> str | None:
    """The name of a branch that already holds unmerged work of this Story, or that was made for it."""
    project, story = site.project, site.story
    result = read_record(project, story).result
    if result and result.branch and result.branch.startswith("perpetuum/"):
        return None if is_merged(checkout, result.branch) else result.branch.removeprefix("perpetuum/")
    for name in () if result else (ref_name(story), ref_name(f"{project.id}-{story}")):
        if commit_of(checkout, f"refs/heads/perpetuum/{name}"):
            owner, owners_story = recorded_owner(checkout, name)
            if (owner, owners_story) == (project.id, story) or (not owner and (resumed or _is_alone(site))):
                return name
    return None


def _is_alone(site: Site) -> bool:
    """Whether no other project has a Story of this id, to which a branch of format 1 could belong."""
    others = (each for each in site.project.home.projects() if each != site.project)
    return not any((each.stories_folder / f"{site.story}.md").exists() for each in others)
