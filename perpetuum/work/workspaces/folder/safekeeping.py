"""Keeping the user's commits, branches and stashes within reach, whatever the agents delete.

While a Story is worked on, one private commit has them all as parents, and names each in its message.
"""

from dataclasses import dataclass
from itertools import pairwise

from perpetuum.git.authorship import RefMove, list_stashes, ref_moves
from perpetuum.git.program import readable
from perpetuum.git.repository import Repository
from perpetuum.work.workspaces.folder.snapshot import SAVED

KEPT = "refs/perpetuum/kept"
_MAKING = ("commit", "cherry-pick", "revert", "merge", "am", "pull", "rebase (finish)")
_GIVING_UP = ("reset", "commit (amend)", "rebase", "pull")
_OURS = "refs/heads/perpetuum/"
_AGENTS_STASH = "a stash of the agents"
_WHO = "perpetuum <perpetuum@localhost> 0 +0000"


@dataclass(frozen=True)
class Kept:
    what: str
    ref: str


def watch(checkout: Repository, label: str, mark: str, since: float) -> None:
    """Add what the repository holds now, and what the user has committed since then, to what is watched."""
    before = _watched(checkout, label)
    moves, stashes = ref_moves(checkout, "HEAD"), list_stashes(checkout)
    if (watched := _holdings(checkout, mark, since, moves, stashes) | before) == before:
        return
    # Not commit-tree: there may be more parents than fit on a command line.
    lines = [f"tree {checkout.empty_tree()}", *(f"parent {commit}" for commit in watched)]
    lines += [f"author {_WHO}", f"committer {_WHO}", ""]
    lines += [f"{commit} {what}" for commit, what in watched.items()]
    anchor = checkout.git("hash-object", "-t", "commit", "-w", "--stdin", stdin="\n".join(lines) + "\n")
    checkout.git("update-ref", _ref(label), anchor)


def keep_lost(checkout: Repository, label: str, mark: str, since: float) -> list[Kept]:
    """Give a ref to whatever was watched and is now on none, and return those that are new.

    What the user has amended or reset away, the branch of another Story, which they may have squashed, and
    an agent's stash get a ref that expires, and no mention.
    """
    moves, stashes = ref_moves(checkout, "HEAD"), list_stashes(checkout)
    watched = _holdings(checkout, mark, since, moves, stashes) | _watched(checkout, label)
    revisions = [*watched, *(f"^{move.commit}" for move in stashes)]
    held = ("--not", "--branches", "--tags", "--remotes", f"--glob={KEPT}/*", "--not")
    lost = [commit for commit in checkout.commits(revisions, "--topo-order", *held) if commit in watched]
    left = {before.commit: move for move, before in reversed(list(pairwise(moves)))}
    kept: list[Kept] = []
    covered: list[str] = []
    for commit in lost:
        if covered and not checkout.commits([commit, *(f"^{other}" for other in covered)], "-1"):
            continue
        covered.append(commit)
        move, name = left.get(commit), f"{label}-{commit[:8]}"
        is_given_up = move and mark not in move.by and move.action.startswith(_GIVING_UP)
        if is_given_up or watched[commit].startswith((_OURS, _AGENTS_STASH)):
            _save(checkout, name, commit, watched[commit])
        else:
            kept.append(Kept(watched[commit], f"{KEPT}/{name}"))
            checkout.git("update-ref", kept[-1].ref, commit)
    # In the user's checkout, a commit that the agents make and then drop may have swept up a file of the
    # user's.
    dropped = [
        commit
        for commit, move in left.items()
        if move.time >= int(since) and mark in move.by and move.action.startswith(_GIVING_UP)
    ]
    for commit in set(dropped) & set(checkout.commits(dropped, *held)) if dropped else ():
        _save(checkout, f"{label}-{commit[:8]}", commit, left[commit].action)
    return kept


def _save(checkout: Repository, name: str, commit: str, what: str) -> None:
    """Under a ref that expires, by the date of a commit on top."""
    dated = checkout.new_commit(f"{commit}^{{tree}}", [commit], f"Dropped: {readable(what)}")
    checkout.git("update-ref", f"{SAVED}/{name}", dated)


def is_watched(checkout: Repository, label: str) -> bool:
    return checkout.resolve(_ref(label)) is not None


def end_watch(checkout: Repository, label: str) -> None:
    checkout.git("update-ref", "-d", _ref(label))


def _holdings(
    checkout: Repository, mark: str, since: float, moves: list[RefMove], stashes: list[RefMove]
) -> dict[str, str]:
    found = {}
    for move in moves:
        if move.time >= int(since) and mark not in move.by and move.action.startswith(_MAKING):
            found[move.commit] = readable(move.action)
    for move in stashes:
        # An agent's stash may have swept up what the user had staged, which a pop does not bring back.
        found[move.commit] = _AGENTS_STASH if mark in move.by else readable(f"stash: {move.action}")
    # The peeled fields come first, and are empty unless it is an annotated tag.
    fields = ("*objecttype", "objecttype", "*objectname", "objectname", "committername", "refname")
    form = "--format=" + "%00".join(f"%({field})" for field in fields)
    for line in checkout.git("for-each-ref", form, "refs/heads", "refs/tags").splitlines():
        peeled_kind, kind, peeled, id, committer, name = line.split("\0")
        if (peeled_kind or kind) != "commit" or (name.startswith(_OURS) and mark in committer):
            continue
        if mark in committer:  # They may amend their own work, but not what lies below it.
            id = _first_other(checkout, id, mark)
        if id and not (name.startswith(_OURS) and id in found):
            found[peeled or id] = readable(name)
    return found


def _first_other(checkout: Repository, tip: str, mark: str) -> str:
    lines = checkout.git("log", "--first-parent", "-500", "--format=%H %cn", tip, "--").split("\n")
    return next((line.partition(" ")[0] for line in lines if mark not in line), "")


def _watched(checkout: Repository, label: str) -> dict[str, str]:
    text = checkout.git("cat-file", "commit", _ref(label)) if is_watched(checkout, label) else ""
    message = text.partition("\n\n")[2]
    return {commit: what for commit, _, what in (line.partition(" ") for line in message.split("\n") if line)}


def _ref(label: str) -> str:
    return f"refs/perpetuum/watched/{label}"
