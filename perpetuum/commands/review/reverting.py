"""Taking out all that a Story landed."""

from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from perpetuum.commands.review.change import CommittedWork, lost_ends, unreverted_work, why_no_record
from perpetuum.commands.review.replies import fitting
from perpetuum.commands.stories import cancel_story, create_story
from perpetuum.errors import Refused
from perpetuum.forge.pull_status import pull_of
from perpetuum.formats.markdown import quoted
from perpetuum.git.changes import Span
from perpetuum.git.merged import holds_work
from perpetuum.git.repository import Repository
from perpetuum.harness.desk.rules import add_rule, require_room
from perpetuum.harness.history import add_history
from perpetuum.harness.home import Project
from perpetuum.harness.stories.record import Reversal, change_record, read_record
from perpetuum.harness.stories.reviewing import add_objection, mark_reverted
from perpetuum.harness.stories.store import load_backlog, load_story, note_story
from perpetuum.harness.stories.story import Section, Status, Story
from perpetuum.i18n import N_, translate
from perpetuum.rights import require_right
from perpetuum.run.liveness import live_run
from perpetuum.work.by_hand import Landed, NeedsWork, require_checkout, revert_spans, target_of


def revert_story(project: Project, id: str, reason: str = "", *, remember: bool = False) -> Landed:
    """By a new commit, on which the team's checks must pass. The Story's own checks go with its work.

    With `remember`, the reason becomes a lasting rule.
    """
    story, reason, checkout = _revertible(project, id), fitting(reason, "reason"), require_checkout(project)
    _check_rule(project, story, reason, remember)
    if pull_of(project, story):
        raise Refused(
            f"{story.id} was merged on the forge, so only another pull request can take it out. "
            f"To have the team open one: `perpetuum story revert {project.id} {story.id} --as-story`"
        )
    work = _work_to_revert(project, story, checkout)
    target = _target(project, checkout, work)
    try:
        spans = _landed_spans(checkout, work, target)
        message = f"Revert {story.id}: {story.title}\n\n{reason}".strip()
        landed = revert_spans(project, story, target, spans, message) if spans else Landed(story.id, target)
    except NeedsWork as error:
        raise NeedsWork(
            f"{story.id} was not reverted, and nothing has changed. {error}\n"
            f"To make a Story of the job: `perpetuum story revert {project.id} {story.id} --as-story`"
        ) from None
    commits = tuple(commit for each in work if set(each.spans) & set(spans) for commit in each.commits)
    _record(project, story, target, Reversal(datetime.now(UTC), reason, landed.commit or "", commits, spans))
    _learn(project, story, reason, remember)
    current = checkout.current_branch()
    elsewhere = spans and current != target and holds_work(checkout, "HEAD", spans[-1][1])
    return replace(landed, dependents=dependents_of(project, story), still_on=current if elsewhere else None)


def revert_by_story(project: Project, id: str, reason: str = "", *, remember: bool = False) -> Story:
    """Leave the job to the team, as a new Story. The old one is cancelled, so that nothing builds on it."""
    story, reason, language = _revertible(project, id), fitting(reason, "reason"), project.language()
    _check_rule(project, story, reason, remember)
    work = _work_to_revert(project, story, require_checkout(project))
    if not (commits := [commit for each in work for commit in each.commits]):
        raise Refused(f"{story.id} committed nothing, so there is no job. Leave out --as-story.")
    gettext = partial(translate, language, project=project.id, id=story.id, commits=" ".join(commits))
    title = gettext("Take out {id}: {title}", title=story.title)
    summary = gettext(
        "The human wants all that {id} landed taken out, with later work kept and the checks green."
    )
    paragraphs = (
        f"# {Section.BACKGROUND.heading(language)}",
        gettext("`perpetuum story diff {project} {id}` shows what to take out. Its commits: {commits}"),
        reason and quoted(gettext("Reason: {text}", text=reason)),
        f"# {Section.ACCEPTANCE.heading(language)}",
        gettext("- Nothing that {id} added or changed is left.\n- Later work is kept, and still works."),
    )
    with project.changing():
        open_stories = load_backlog(project, bodies=False).open
        if earlier := next((each for each in open_stories if each.title == title), None):
            raise Refused(f"{earlier.id} already has the job of taking out {story.id}.")
        job = create_story(project, title=title, summary=summary, body="\n\n".join(filter(None, paragraphs)))
        _cancel(project, story)
        note = gettext("The human wants this taken out, by {id}.", id=job.id)
        note_story(project, story.id, Section.DECISIONS, note)
        mark_reverted(project, story, reason)
        _learn(project, story, reason, remember)
    return job


def dependents_of(project: Project, story: Story) -> tuple[str, ...]:
    stories = load_backlog(project, bodies=False).stories
    others = (each for each in stories if each.status is not Status.CANCELLED)
    return tuple(each.id for each in others if story.id.lower() in map(str.lower, each.depends_on))


def _check_rule(project: Project, story: Story, reason: str, remember: bool) -> None:
    if remember and not reason:
        raise Refused("The reason becomes the rule, and there is none. Say what should always hold.")
    if remember:
        require_room(project, reason, story.id)


def _learn(project: Project, story: Story, reason: str, remember: bool) -> None:
    if remember:
        add_rule(project, reason, story.id, bounded=False)  # There was room before the revert.
    else:
        add_objection(project, story.id, reason)


def _revertible(project: Project, id: str) -> Story:
    require_right("story revert")
    story = load_story(project, id)
    record, run = read_record(project, story.id), live_run(project, story.id)
    if story.status is Status.IN_PROGRESS:
        raise Refused(
            f"{story.id} is in progress. Run `perpetuum story cancel {project.id} {story.id}` first."
        )
    if (pull := pull_of(project, story)) and pull.state != "merged":
        way = "Close that on the forge" if pull.url else "Use `perpetuum story cancel`"
        advice = "" if pull.state == "closed" else f"\n{way} to drop the work."
        raise Refused(
            f"There is nothing to revert while the pull request of {story.id} is not merged: {pull}{advice}"
        )
    at_work = record.workplace and not record.workplace.put_away and story.status is not Status.DONE
    if at_work and run:
        raise Refused(f"The run that worked on {story.id} has not ended yet. Try again when it has.")
    if cause := why_no_record(story, record):
        raise Refused(f"{cause} Use `git revert` on any commits of {story.id}, and `perpetuum story cancel`.")
    return story


def _work_to_revert(project: Project, story: Story, checkout: Repository) -> list[CommittedWork]:
    work, record = unreverted_work(project, story, checkout), read_record(project, story.id)
    if (place := record.workplace) and place.private and not place.accepted:
        # What has never left the private repository needs no taking out.
        own = f"perpetuum/{place.worktree}"
        work = [each for each in work if each.branch != own or not lost_ends(checkout, each.spans)]
    if not work and story.status is Status.CANCELLED and record.reversals:
        raise Refused(f"{story.id} has already been reverted.")
    return work


def _target(project: Project, checkout: Repository, work: list[CommittedWork]) -> str:
    """The branch that it was meant for, unless the user took its branch into the current one instead."""
    meant, current = target_of(project, checkout, work[-1].branch if work else ""), checkout.current_branch()
    if work and current and not current.startswith("perpetuum/"):
        tip = work[-1].spans[-1][1]
        if not holds_work(checkout, f"refs/heads/{meant}", tip) and holds_work(checkout, "HEAD", tip):
            return current
    return meant


def _landed_spans(checkout: Repository, work: list[CommittedWork], target: str) -> tuple[Span, ...]:
    """All but what is only on a branch of ours. The user may have squashed or rebased the rest."""
    spans, ref = [span for each in work for span in each.spans], f"refs/heads/{target}"
    if lost := lost_ends(checkout, spans):
        raise NeedsWork(f"Its commit {lost[0][:10]} no longer exists in the repository.")

    def is_apart(tip: str) -> bool:
        if checkout.is_ancestor(tip, ref):
            return False
        ours = checkout.git("for-each-ref", f"--contains={tip}", "refs/heads/perpetuum/")
        return bool(ours) and not holds_work(checkout, ref, tip)

    return tuple(span for span in spans if not is_apart(span[1]))


def _record(project: Project, story: Story, target: str, reversal: Reversal) -> None:
    message = (
        N_("The human reverted this Story, by commit {commit} on {target}. Do not bring it back.")
        if reversal.commit
        else N_("The human reverted this Story. None of it was on {target}. Do not bring it back.")
    )
    note = translate(project.language(), message, commit=reversal.commit[:10], target=target)
    if reversal.reason:
        note += f"\n\n{translate(project.language(), 'Reason: {text}', text=reversal.reason)}"
    with project.changing():
        _cancel(project, story)
        record = read_record(project, story.id)
        # A later attempt in the user's folder starts from a new base, so that these commits are not its own.
        place = record.workplace
        place = None if place and place.put_away and not place.worktree else place
        change_record(project, story.id, reversals=(*record.reversals, reversal), workplace=place)
        note_story(project, story.id, Section.DECISIONS, note)
        add_history(project, f"{story.id} {story.title}", note, reversal.time)
        mark_reverted(project, story, reversal.reason)


def _cancel(project: Project, story: Story) -> None:
    """Comments that no result has answered were about the work that goes, so no later agent gets them."""
    cancel_story(project, story.id)
    record = read_record(project, story.id)
    answered = tuple(each for each in record.sent_back if each.results < len(record.results))
    change_record(project, story.id, sent_back=answered, undone=None)
