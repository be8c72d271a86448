"""A Story's own change, over all its attempts, and with none of the user's commits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from perpetuum.errors import Refused
from perpetuum.git.changes import Span
from perpetuum.git.diffs import commit_lines, exists, joined
from perpetuum.git.repository import Repository
from perpetuum.git.status import name_some
from perpetuum.harness.home import Project
from perpetuum.harness.stories.record import StoryRecord, StoryResult, read_record
from perpetuum.harness.stories.story import BY_HAND, Status, Story
from perpetuum.harness.stories.tries import read_search
from perpetuum.i18n import N_, translate
from perpetuum.work.workspaces import open_workspace
from perpetuum.work.workspaces.base import Workspace


@dataclass(frozen=True)
class CommittedWork:
    """What one attempt at a Story committed."""

    commits: tuple[str, ...]
    spans: tuple[Span, ...]
    branch: str = ""
    merged: bool = False


@dataclass(frozen=True)
class StoryChange:
    checkout: Repository
    commits: tuple[str, ...] = ()
    spans: tuple[Span, ...] = ()
    gaps: tuple[str, ...] = ()  # in words: what is missing from it, or why there is none
    reverted: bool = False


def story_change(
    project: Project, story: Story, language: str = "en", *, latest: bool = False
) -> StoryChange:
    """Return all of it, or with `latest` what changed since it was last sent back.

    Work that was reverted shows only until there is new work.
    """
    gettext = partial(translate, language)
    record, folder = read_record(project, story.id), Repository.open(project.config().path, project)
    if cause := why_no_record(story, record):
        return StoryChange(folder, gaps=(gettext(cause),))
    if not (checkout := folder.path.is_dir() and folder.top_level()):
        gap = gettext("The project is not in a git repository, so its change is unknown.")
        return StoryChange(folder, gaps=(gap,))
    workspace = _unfinished(project, story)
    if workspace and workspace.private and workspace.record.private:
        checkout = workspace.private.agents  # It alone has all, with what is uncommitted.
    attempts, gaps = unreverted_work(project, story, checkout), []
    loose = workspace.uncommitted() if workspace else []
    undone = [] if loose or attempts else [each for each in record.reversals if each.spans]
    if loose:
        gaps.append(gettext("This includes work that is not committed."))
    elif undone:
        attempts = [CommittedWork(undone[-1].commits, undone[-1].spans)]
        gaps.append(gettext("This change has been reverted."))
    if latest and not record.sent_back:
        gaps.append(gettext("It was never sent back, so this is its whole change."))
    elif latest and (later := _since_sent_back(checkout, record, attempts)) is None:
        gaps.append(gettext("Its earlier work cannot be told apart any more, so this is its whole change."))
    elif latest:
        attempts = later or []
        gaps += [] if attempts or loose else [gettext("Nothing has changed since you sent it back.")]
    spans = [span for attempt in attempts for span in attempt.spans]
    if lost := lost_ends(checkout, spans):
        gaps.append(describe_lost(lost, language))
    if record.result and record.result.uncommitted and not record.workplace:
        files = name_some(record.result.uncommitted)
        gaps.append(gettext("It committed nothing, and left these uncommitted: {files}", files=files))
    spans = [*(span for span in spans if not set(span) & set(lost)), *loose]
    if not spans and not gaps:
        gaps.append(gettext("It has changed nothing in the repository."))
    commits = tuple(dict.fromkeys(commit for attempt in attempts for commit in attempt.commits))
    return StoryChange(checkout, commits, joined(checkout, spans), tuple(gaps), bool(undone))


def why_no_record(story: Story, record: StoryRecord) -> str:
    """Return why no work of the Story is known, or nothing if some is."""
    if record.results or record.workplace or record.reversals:
        return ""
    if story.status is Status.DONE:
        return N_("No change is recorded for this Story: it was finished by hand, or by an earlier release.")
    return N_("No work on this Story is recorded.")


def try_change(project: Project, story: Story, number: int) -> StoryChange:
    """Return one try of an improving Story, kept or not. The keeper's repository has them all."""
    tries, keeper = read_search(project, story.id).tries, Repository(project.keeper_repository)
    if not 1 <= number <= len(tries):
        raise Refused(f"{story.id} has no try {number}. `perpetuum story show` lists its {len(tries)}.")
    span = (tries[number - 1].against, tries[number - 1].commit)
    if not keeper.path.is_dir() or lost_ends(keeper, [span]):
        raise Refused(f"{keeper} no longer has the commit of that try, {span[1][:10]}.")
    return StoryChange(keeper, tuple(keeper.commits([span[1], f"^{span[0]}"], "--reverse")), (span,))


def unreverted_work(project: Project, story: Story, checkout: Repository) -> list[CommittedWork]:
    """Oldest first, without what was reverted, or what a later attempt holds too."""
    record = read_record(project, story.id)
    found = [*map(_work_of, record.results)]
    if workspace := _unfinished(project, story):
        own = workspace.own_work()
        found.append(CommittedWork(own.commits, own.spans, workspace.branch))
    found = [each for each in found if each.spans and not _is_reverted(record, each)]
    return [
        each
        for number, each in enumerate(found)
        if not any(_continues(checkout, each, later) for later in found[number + 1 :])
    ]


def lost_ends(checkout: Repository, spans: Sequence[Span]) -> list[str]:
    """Those that git has collected, as it may once history is rewritten or a branch deleted."""
    return [end for end in dict.fromkeys(end for span in spans for end in span) if not exists(checkout, end)]


def describe_lost(commits: list[str], language: str) -> str:
    return translate(
        language,
        "Commit {commits} no longer exists in the repository, so that part of the change cannot be shown.",
        commits=", ".join(id[:10] for id in commits),
    )


def _work_of(result: StoryResult) -> CommittedWork:
    return CommittedWork(result.commits, result.spans, result.branch or "", bool(result.merged))


def _since_sent_back(
    checkout: Repository, record: StoryRecord, attempts: list[CommittedWork]
) -> list[CommittedWork] | None:
    """Return the attempts without what the human had seen then, or None if that cannot be told."""
    seen = [_work_of(each) for each in record.results[: record.sent_back[-1].results] if each.spans]
    seen = [each for each in seen if not _is_reverted(record, each)]
    found = []
    for attempt in (each for each in attempts if all(each.spans != old.spans for old in seen)):
        earlier = next((each for each in reversed(seen) if _continues(checkout, each, attempt)), None)
        if not (later := _beyond(checkout, earlier, attempt) if earlier else attempt):
            return None
        found.append(later)
    return found


def _beyond(checkout: Repository, earlier: CommittedWork, later: CommittedWork) -> CommittedWork | None:
    """Return what a later attempt adds to an earlier one that it holds.

    It may have been rebased, so the earlier work is first put on its base: the user's commits are not its.
    """
    if lost_ends(checkout, [*earlier.spans, *later.spans]):
        return None
    [(base, end), *apart] = joined(checkout, later.spans)
    [(_, seen), *unfitting] = joined(checkout, [(base, base), *earlier.spans])
    if apart or unfitting:
        return None
    rebased = [id for id in earlier.commits if id not in later.commits]
    subjects = [each.subject for each in commit_lines(checkout, rebased)]
    commits = []
    for commit in commit_lines(checkout, [id for id in later.commits if id not in earlier.commits]):
        if commit.subject in subjects:
            subjects.remove(commit.subject)
        else:
            commits.append(commit.id)
    return replace(later, commits=tuple(commits), spans=((seen, end),))


def _is_reverted(record: StoryRecord, work: CommittedWork) -> bool:
    gone = {commit for reversal in record.reversals for commit in reversal.commits}
    return bool(gone) and set(work.commits) <= gone


def _continues(checkout: Repository, earlier: CommittedWork, later: CommittedWork) -> bool:
    if earlier.commits and set(earlier.commits) <= set(later.commits):
        return True
    # The same unmerged branch, perhaps rebased since.
    ours = earlier.branch == later.branch and earlier.branch.startswith("perpetuum/") and not earlier.merged
    return ours and not checkout.is_ancestor(earlier.spans[-1][1], later.spans[-1][0])


def _unfinished(project: Project, story: Story) -> Workspace | None:
    """The attempt that has no result yet."""
    accepted = story.status is Status.DONE and story.verdict not in (None, BY_HAND)
    workspace = None if accepted else open_workspace(project, story.id)
    return workspace if workspace and workspace.in_git and not workspace.record.accepted else None
