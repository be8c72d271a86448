"""What each merge of a task changed, and whether the target still has that. Only git is believed."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from perpetuum.delivery.state import DeliveryState, Merge
from perpetuum.formats.markdown import one_line
from perpetuum.formats.text import clipped
from perpetuum.git.merged import commit_marks, holds_work, would_change
from perpetuum.git.program import readable
from perpetuum.git.repository import Repository

_MOST_FILES = 50
_MOST_COMPARED = 10  # commits for each merge, at several git commands each


def merge_subject(task: str) -> str:
    """Return how the message of a task's merge begins."""
    return f"Merge task {task}: "


def read_merge(checkout: Repository, task: str, base: str, commit: str) -> Merge:
    files = checkout.changed_files(base, commit)
    commits = checkout.commits([commit, f"^{base}"], "--reverse", "--topo-order", "--no-merges")
    said = "" if files else checkout.git("log", "--reverse", "--no-merges", "--format=%B", commit, f"^{base}")
    marks, why = commit_marks(checkout, commits), clipped(one_line(readable(said)), 500)
    return Merge(task, base, commit, tuple(commits), marks, tuple(files[:_MOST_FILES]), why)


def find_merges(checkout: Repository, tasks: Sequence[str], since: str, head: str) -> Iterator[Merge]:
    """Yield those of these tasks, oldest first, for when a kill or an earlier release has not noted them."""
    options = ("--ignore-missing", "--merges", "--reverse", "--topo-order", "--format=%H %P%x00%s")
    for line in checkout.git("log", *options, head, f"^{since}", "--").split("\n"):
        ids, _, subject = line.partition("\0")
        for task in (task for task in tasks if subject.startswith(merge_subject(task))):
            commit, base, *_ = ids.split()
            yield read_merge(checkout, task, base, commit)


def with_earlier_merges(checkout: Repository, state: DeliveryState, head: str | None) -> DeliveryState:
    noted = {merge.task for merge in state.merges}
    if head and (tasks := [task for task, work in state.work.items() if work.merged and task not in noted]):
        return replace(state, merges=(*find_merges(checkout, tasks, state.base, head), *state.merges))
    return state


def with_undone(checkout: Repository, merge: Merge, earlier: Sequence[Merge]) -> Merge:
    """Return a new merge with the earlier ones that it takes out whole."""
    within = [each for each in earlier if each.files and {*each.files} <= {*merge.files}]
    undone = (
        each.commit
        for each in within[-_MOST_COMPARED:]
        if checkout.is_ancestor(each.commit, merge.base)
        and not would_change(checkout, (each.commit, each.base), merge.commit)
        and would_change(checkout, (each.commit, each.base), merge.base)
    )
    return replace(merge, undoes=tuple(undone))


def with_taken_out(checkout: Repository, merge: Merge, state: DeliveryState) -> Merge:
    """Return a new merge, marked if it only removes its task's earlier work, as asked or to the letter."""
    own = [each for each in state.merges_of(merge.task) if each.delivers]
    if not (own and merge.files):
        return merge
    if not any(reply.asks_to_take_out for reply in state.last_replies(merge.task)[-1:]):
        if not checkout.is_ancestor(own[0].commit, merge.base):
            return merge
        touched = {name for each in (*own, merge) for name in each.files}
        if touched.intersection(checkout.changed_files(own[0].base, merge.commit)):
            return merge
    undoes = dict.fromkeys((*merge.undoes, *(each.commit for each in own)))
    return replace(merge, undoes=tuple(undoes), takes_out=True)


def lost_tasks(state: DeliveryState, gone: Collection[str]) -> set[str]:
    """Return the tasks whose latest work the target no longer has."""
    latest = {merge.task: merge.commit for merge in state.merges if merge.delivers}
    return {task for task, commit in latest.items() if commit in gone}


def merges_gone(checkout: Repository, state: DeliveryState, head: str | None) -> frozenset[str]:
    """Return the commits of the merges whose change the target no longer has."""
    return _gone(checkout, state.merges, head) if head and state.merges else frozenset()


@lru_cache(maxsize=8)
def _gone(checkout: Repository, merges: tuple[Merge, ...], head: str) -> frozenset[str]:
    parents = _parents(checkout, head, merges)
    own = {commit for merge in merges for commit in merge.commits}
    others = _files_by_commit(checkout, [id for id in parents if len(parents[id]) < 2 and id not in own])
    touched = {name for names in others.values() for name in names}
    gone: set[str] = set()
    undone: set[str] = set()
    later: set[str] = set()  # the files that later tasks changed
    for number, merge in reversed(list(enumerate(merges))):
        files, earlier = {*merge.files}, merges[:number]
        if not files:
            continue
        if merge.commit not in parents:
            is_gone = not _was_rewritten(checkout, merge, merges[-1], head)
        elif files & touched and files <= touched | later:
            suspects = [commit for commit, names in others.items() if names & files]
            is_gone = _was_reverted(checkout, merge, earlier, suspects)
        else:
            is_gone = False
        if is_gone or merge.commit in undone:
            gone.add(merge.commit)
        else:
            undone.update(merge.undoes)
        later |= files
    return frozenset(gone)


def _parents(checkout: Repository, head: str, merges: Sequence[Merge]) -> dict[str, list[str]]:
    """Return the target's commits since before the first merge, newest first."""
    words = ("rev-list", "--ignore-missing", "--topo-order", "--parents", head, f"^{merges[0].base}", "--")
    return {commit: parents for commit, *parents in map(str.split, checkout.git(*words).splitlines())}


def _files_by_commit(checkout: Repository, commits: Sequence[str]) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {commit: set() for commit in commits}
    words = ("diff-tree", "--stdin", "-r", "-z", "--name-only", "--no-renames")
    names: set[str] = set()
    for field in checkout.git(*words, stdin="\n".join(commits) + "\n").split("\0") if commits else ():
        if field in found:
            names = found[field]
        elif field:
            names.add(field)
    return found


def _was_reverted(
    checkout: Repository, merge: Merge, earlier: Sequence[Merge], suspects: Sequence[str]
) -> bool:
    """The newest commit that has all of the change, or none of it, decides. An edit of it is neither."""
    files = {*checkout.changed_files(merge.base, merge.commit)}
    first = next((each for each in earlier if files.intersection(each.files)), None)
    latest, older = suspects[:_MOST_COMPARED], suspects[_MOST_COMPARED:]
    for commit in (*latest, *_named_reverts(checkout, older)):
        if not checkout.is_ancestor(merge.commit, commit):
            continue
        if not would_change(checkout, (merge.base, merge.commit), commit):
            return False
        if not (left := would_change(checkout, (merge.commit, merge.base), commit)):
            return True
        # git takes a like file of another task's for one of these, renamed.
        differing = files & {*checkout.changed_files(merge.base, commit)}
        if not left & differing and not any(_renames(checkout, each, files) for each in latest):
            return True
        if f"This reverts commit {merge.commit}" in checkout.git("log", "-1", "--format=%B", commit, "--"):
            return True  # with a conflict, which somebody resolved
        # It may have gone with what it built on.
        if first and checkout.is_ancestor(first.commit, merge.commit):
            beside = {*checkout.changed_files(first.base, merge.commit)} - files
            if would_change(checkout, (merge.commit, first.base), commit) <= beside:
                return True
    return False


def _named_reverts(checkout: Repository, commits: Sequence[str]) -> list[str]:
    """Return the first of these whose message calls them a revert, or the revert of one."""
    words = ("log", "--no-walk=unsorted", "--stdin", "--format=%H", "-i", "--grep=revert", "--grep=reappl")
    return checkout.git(*words, stdin="\n".join(commits) + "\n").split()[:_MOST_COMPARED] if commits else []


def _renames(checkout: Repository, commit: str, names: set[str]) -> bool:
    words = ("diff-tree", "-r", "-z", "-M", "--diff-filter=R", "--name-status", "--no-commit-id")
    return not names.isdisjoint(checkout.git(*words, commit).split("\0")[1::3])


def _was_rewritten(checkout: Repository, merge: Merge, newest: Merge, head: str) -> bool:
    """Say whether a merge that has left the target's history was squashed or rebased, and not dropped."""
    if not checkout.commit_of(merge.commit):
        return {*merge.marks} <= {*commit_marks(checkout, [head], ancestors=True)}
    if not would_change(checkout, (merge.base, merge.commit), head):
        return True
    if not would_change(checkout, (merge.commit, merge.base), head):
        return False
    holders = (each for each in (merge, newest) if checkout.is_ancestor(merge.commit, each.commit))
    return any(holds_work(checkout, head, each.commit) for each in holders)
