"""Looking at an accepted Story before its checks. Each refusal tells the Executor what to mend."""

import os
from collections.abc import Collection

from perpetuum.client_names import SETTINGS_NAMES
from perpetuum.errors import Refused
from perpetuum.forge.branches import refuse_unpushed
from perpetuum.git.authorship import dropped_by, marked_commits, marked_stashes, ref_moves, switched_by
from perpetuum.git.changes import files_changed
from perpetuum.git.program import git, sandbox_around
from perpetuum.git.repository import (
    commit_of,
    commits,
    current_branch,
    describe_commits,
    require_at_rest,
    unfinished_operation,
)
from perpetuum.git.status import name_some, unwatched
from perpetuum.git.worktrees import Worktree
from perpetuum.harness.team import WorkspaceKind
from perpetuum.work.checks.proving import NeedsHuman
from perpetuum.work.checks.readiness import (
    LooseFiles,
    refuse_hidden,
    refuse_unpublished,
    refuse_untracked,
    require_committed,
    require_sound_history,
)
from perpetuum.work.site import OwnWork, Site


def inspect(site: Site, users_files: Collection[str] = ()) -> str:
    """Returns the user's branch that has the work, or is to get it."""
    checkout, place = site.checkout, site.place
    if worktree := site.worktree:
        if not commit_of(checkout, f"refs/heads/{place.target}"):
            raise NeedsHuman(
                f"The work is meant for {place.target}, and {checkout} no longer has that branch. When the "
                "Story resumes, it goes to that branch's new name, or else to the branch that you are on."
            )
        refuse_untracked(
            worktree, [name for name in require_committed(worktree) if name not in place.readied]
        )
        require_sound_history(worktree, place.base)
    branch = place.target if worktree else _folder_branch(site)
    _refuse_rewritten(site, branch)
    if stashes := marked_stashes(checkout, site.mark, place.began):
        raise Refused(
            f"You have put work into the stash, as {', '.join(stashes)}. Bring it back with `git stash pop`, "
            "and commit what is yours. Drop it only if it is yours alone, and not needed."
        )
    if worktree and place.workspace == WorkspaceKind.BRANCH:
        _refuse_strayed(site, worktree)
    if worktree and place.workspace == WorkspaceKind.PR:
        refuse_unpushed(worktree, site.mark)
    own = site.own_work(branch)
    if sandbox_around(checkout):
        _refuse_client_settings(site, own)
    if not own.commits:
        _refuse_work_elsewhere(site, branch)
    elif not worktree:
        _refuse_leftovers(site, users_files)
        for old, new in own.spans:
            refuse_unpublished(checkout, old, new)
    return branch


def _refuse_client_settings(site: Site, own: OwnWork) -> None:
    """The files are frozen, but a commit can be made without them, and a client runs their hooks outside."""
    changed = (file.name for file in files_changed(site.checkout, own.spans))
    if names := [name for name in changed if {*name.casefold().split("/")} & {*SETTINGS_NAMES}]:
        raise Refused(
            f"The work changes the clients' own settings, which only the human may: {name_some(names)}. "
            "Take that out of your commits, and say in your report what you propose."
        )


def _folder_branch(site: Site) -> str:
    checkout, target = site.checkout, site.place.target
    current, command = current_branch(checkout), unfinished_operation(checkout)
    if current == target and not command:
        return target
    if site.users_operation() or (
        current != target and not switched_by(checkout, site.mark, site.place.began)
    ):
        # The user's checkout is theirs to move, and the agents had no choice but to follow.
        try:
            current = require_at_rest(checkout)
        except Refused as error:
            raise NeedsHuman(str(error)) from None
        elsewhere = marked_commits(
            checkout, site.mark, "HEAD", f"^refs/heads/{target}", f"^{site.place.base}"
        )
        return current if elsewhere or not site.own_work().commits else target
    if command:
        raise Refused(f"A `git {command}` is half done in {checkout}. Finish it or abort it, on {target}.")
    switch = "git switch" if commit_of(checkout, f"refs/heads/{target}") else "git switch -c"
    raise Refused(
        f"The work belongs on {target}, but {checkout} is on {current or 'a detached HEAD'}. Run "
        f"`{switch} {target}` there, and bring your commits over with `git merge` or `git cherry-pick`."
    )


def _refuse_strayed(site: Site, worktree: Worktree) -> None:
    """Commits on the user's branch that the Story's own lacks would never be checked."""
    outside = (f"refs/heads/{worktree.target}", f"^refs/heads/{worktree.branch}", f"^{site.place.base}")
    if strayed := marked_commits(site.checkout, site.mark, *outside):
        raise Refused(
            f"You have committed {describe_commits(site.checkout, strayed)} to {worktree.target}, which is "
            f"the user's. Work only in {worktree.path}. Run `git merge {worktree.target}` there, so that it "
            "is checked, and say in your report what happened."
        )


def _refuse_rewritten(site: Site, branch: str) -> None:
    checkout, place, ref = site.checkout, site.place, f"refs/heads/{branch}"
    lost = dropped_by(checkout, branch, site.mark, place.began)
    if (
        not site.worktree and place.base and not ref_moves(checkout, ref)
    ):  # Without a reflog, who did it is unknown.
        lost = commits(checkout, [place.base, f"^{ref}"])
    if lost:
        raise Refused(
            f"History was rewritten below the start of the work: {branch} no longer has "
            f"{describe_commits(checkout, lost)}, which is not yours. Bring it back with "
            f"`git merge {lost[0][:12]}` on {branch}, and never reset or amend past your own commits."
        )


def _refuse_work_elsewhere(site: Site, branch: str) -> None:
    """Beside work in the right place, another branch may be a backup. Alone, it is the work."""
    names = (
        git(
            site.checkout,
            "for-each-ref",
            "--format=%(refname)",
            f"--no-merged=refs/heads/{branch}",
            "refs/heads",
        )
        if site.place.base
        else ""
    )
    base, wanted = f"^{site.place.base}", site.worktree.branch if site.worktree else branch
    if (
        marked := marked_commits(site.checkout, site.mark, *names.split(), base, f"^refs/heads/{branch}")
        if names
        else []
    ):
        holders = git(
            site.checkout,
            "for-each-ref",
            "--format=%(refname:lstrip=2)",
            "--contains",
            marked[-1],
            "refs/heads",
        )
        raise Refused(
            f"{wanted} has none of the work, which is on {name_some(holders.split())}. "
            f"Merge it into {wanted}, or delete that branch if it was only an experiment."
        )


def _refuse_leftovers(site: Site, users_files: Collection[str]) -> None:
    """A file that was already uncommitted when the Story was claimed holds the user's work, whoever added to
    it.
    """
    if users_files:
        spellings = (
            os.path.relpath(start / name, site.checkout)
            for name in users_files
            for start in (site.checkout, site.checkout / site.subfolder)
        )
        site.change(disowned=tuple(dict.fromkeys([*site.place.disowned, *spellings])))
    spared = {*site.place.users_files, *site.place.readied}
    names = [name for name in site.leftovers() if name not in spared]
    refuse_hidden(
        site.checkout, [name for name in unwatched(site.checkout) if name in names] if names else []
    )
    if names:
        raise LooseFiles(
            f"{site.checkout} has uncommitted changes: {name_some(names)}. Only commits count: commit those "
            "that are yours, or remove or ignore them. If one is the user's own work, leave it, and have the "
            "Validator accept with `--users-file FILE`.",
            names,
        )
