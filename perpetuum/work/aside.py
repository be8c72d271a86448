"""Uncommitted files in the user's folder: a resting Story's are set aside, and the user's come back."""

import time
from collections.abc import Collection

from perpetuum.git.authorship import ref_moves
from perpetuum.git.program import git
from perpetuum.git.repository import changed_files, commit_of, empty_tree, head
from perpetuum.git.safekeeping import KEPT
from perpetuum.git.snapshot import fits, put_files, put_index, save_files, staged_in
from perpetuum.git.status import differing, unwatched
from perpetuum.work.site import Site


def aside_ref(site: Site) -> str:
    return f"refs/perpetuum/aside/{site.label}"


def set_aside(site: Site) -> list[str]:
    """Move the Story's leftovers under its ref, and return their names."""
    checkout, tip = site.checkout, _tip(site)
    names = [name for name in site.leftovers() if fits(checkout / name)]
    # A file that holds work of both goes back to how the user had it, if that still fits what is committed.
    shared = _unmoved(site, site.place.saved, [name for name in names if name in site.place.users_files])
    own = [name for name in names if name not in site.place.users_files]
    if not own and not shared:
        return []
    _keep(site)  # An earlier try at this may have been killed.
    save_files(checkout, [*own, *shared], aside_ref(site), f"Left uncommitted by {site.story}")
    hidden = "".join(f"{name}\0" for name in unwatched(checkout) if name in own)
    for flag in ("--no-assume-unchanged", "--no-skip-worktree") if hidden else ():
        git(checkout, "update-index", flag, "-z", "--stdin", stdin=hidden)
    put_index(checkout, tip, own)
    put_files(checkout, tip, own)
    _give_back(site, site.place.saved, shared)
    return [*own, *shared]


def bring_back(site: Site, saved_before: str) -> str:
    """Put what was set aside where the agents work. Returns a ref if some of it no longer fits there."""
    checkout, top = site.checkout, site.top
    if not (aside := commit_of(checkout, aside_ref(site))):
        return ""
    parent = commit_of(checkout, f"{aside}^") or empty_tree(checkout)
    names = changed_files(checkout, parent, aside)
    moved_on = differing(top, parent, [name for name in names if not (top / name).is_dir()])
    if saved_before and commit_of(checkout, saved_before):
        moved_on = differing(top, saved_before, moved_on)
    start = time.time() - 1
    put_files(top, aside, [name for name in names if name not in moved_on and not (top / name).is_dir()])
    site.change(turns=(*site.place.turns, (start, time.time())))
    if moved_on or any((top / name).is_dir() for name in names):
        return _keep(site)
    git(checkout, "update-ref", "-d", aside_ref(site))
    return ""


def restore_users_files(site: Site, spared: Collection[str] = ()) -> dict[str, list[str]]:
    """Bring back uncommitted work of the user's that a reset, a clean or an agent's stash has taken.

    Returns the names, by the ref that had them.
    """
    place = site.place
    if not place.turns or not (saves := site.saves):
        return {}
    stashes = ref_moves(site.checkout, "refs/stash")
    if any(site.mark not in move.by and move.time >= int(place.claimed) for move in stashes):
        return {}  # They have put it away themselves.
    newest = {name: ref for ref, names in reversed(saves) for name in names if name not in spared}
    gone = {
        ref: _restore(site, ref, [name for name in names if newest.get(name) == ref]) for ref, names in saves
    }
    return {ref: names for ref, names in gone.items() if names}


def _restore(site: Site, saved: str, names: list[str]) -> list[str]:
    checkout, tip = site.checkout, _tip(site)
    names = _unmoved(site, saved, [name for name in names if not (checkout / name).is_dir()])
    altered = differing(checkout, saved, names)
    dirty = differing(checkout, tip, altered)
    gone = [name for name in altered if name not in dirty]
    # Unstaged again, but otherwise as it was.
    staged = set(changed_files(checkout, tip, staged_in(checkout, saved))) if head(checkout) else set()
    still = set(git(checkout, "diff-index", "--cached", "--name-only", "-z", tip).split("\0"))
    unstaged = [name for name in names if name in staged - still and name not in altered]
    _give_back(site, saved, gone + unstaged)
    return gone


def _give_back(site: Site, saved: str, names: list[str]) -> None:
    if names:
        put_files(site.checkout, saved, names)
        put_index(site.checkout, staged_in(site.checkout, saved), names)


def _unmoved(site: Site, saved: str, names: list[str]) -> list[str]:
    """Those that no commit has changed since the user's work was saved."""
    checkout = site.checkout
    if not names or not commit_of(checkout, saved):
        return []
    then = commit_of(checkout, f"{saved}^2") and commit_of(checkout, f"{saved}^")
    committed = set(changed_files(checkout, then or empty_tree(checkout), _tip(site)))
    return [name for name in names if name not in committed]


def _keep(site: Site) -> str:
    """Move what is set aside to a ref that nothing replaces."""
    if not (aside := commit_of(site.checkout, aside_ref(site))):
        return ""
    git(site.checkout, "update-ref", ref := f"{KEPT}/{site.label}-{aside[:8]}", aside)
    git(site.checkout, "update-ref", "-d", aside_ref(site))
    return ref


def _tip(site: Site) -> str:
    return head(site.checkout) or empty_tree(site.checkout)
