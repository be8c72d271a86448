"""Replies to merged work: sending a task back, reverting it, and reopening the whole."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from perpetuum.delivery.checking import DeliveryChecks, failures
from perpetuum.delivery.delivery import Delivery, Session
from perpetuum.delivery.overview import Overview, TaskState, TaskView, short
from perpetuum.delivery.state import DeliveryState, Reply, Work
from perpetuum.delivery.tasks import clear_away
from perpetuum.errors import Refused
from perpetuum.git.changes import Span
from perpetuum.git.reverting import temporary_worktree
from perpetuum.git.worktrees import Worktree
from perpetuum.harness.home import Home
from perpetuum.harness.stories.record import StoryRecord
from perpetuum.rights import require_right
from perpetuum.work.by_hand import NeedsWork, commit_reverse
from perpetuum.work.landing import Destination
from perpetuum.work.merging import checked_merge

# How the comment on a Story begins that is reopened for the sake of one task.
SENT_BACK = "The human sent back task "
# Lands the reverse of ranges under a message, and returns the commit, or None if that changes nothing.
TakeOut = Callable[[Sequence[Span], str], str | None]


def reopen(delivery: Delivery, name: str, comment: str) -> tuple[TaskView, Overview]:
    """Make a merged or reverted task ready again. Its work stays, and its reviews are due anew."""
    require_right("deliver reopen")
    with delivery.checkout.merge_lock(), delivery.changing() as session:
        session.require_plan()
        task = session.overview.task(name)
        if task.state.settled:
            _send_back(session, task.id, comment)
        elif comment not in task.comments:
            if not task.comments or task.state is TaskState.STARTED:
                raise Refused(
                    f"Task {task.id} is {task.state}, and only a merged or reverted one can be sent back. "
                    "To add to it, edit plan.md."
                )
            session.save(_with_reply(session.state, task.id, comment))
    return session.overview.task(task.id), session.overview


def touches(delivery: Delivery, names: Sequence[str], reason: str) -> Overview:
    """Record which merged tasks the human's changes touch, and send those back."""
    require_right("deliver touches")
    with delivery.checkout.merge_lock(), delivery.changing() as session:
        session.require_open()
        if not (changes := [each for each in session.state.amendments if each.touches is None]):
            raise Refused("No change of the spec or the plan waits for this. See `perpetuum deliver next`.")
        tasks = {task.id: task for task in map(session.overview.task, names)}
        lines = "\n".join(line for change in changes for line in change.lines)
        comment = f"{reason}\n\nThe human has approved this change:\n{lines}"
        untold = [task for task in tasks.values() if comment not in task.comments]
        for task in untold:
            if task.state not in (TaskState.MERGED, TaskState.NO_CHANGE):
                raise Refused(f"Task {task.id} is {task.state}. Name only merged tasks, or none.")
        for task in untold:
            _send_back(session, task.id, comment)
        answered = (
            replace(each, touches=tuple(tasks), reason=reason) if each.touches is None else each
            for each in session.state.amendments
        )
        session.save(replace(session.state, amendments=tuple(answered)))
    return session.overview


def hear(delivery: Delivery, story: str, record: StoryRecord) -> None:
    """Take in the comments on the delivery's Story that no command has, such as those of a pull request."""
    state = delivery.state()
    heard = state.heard if state.story == story else 0
    # The count alone will not do, since a comment leaves the record when it is withdrawn.
    texts = [
        each.text
        for number, each in enumerate(record.sent_back)
        if each.results == len(record.results) and not each.text.startswith(SENT_BACK)
        if number >= heard or each.text not in state.requests
    ]
    if texts or (state.story, state.heard) != (story, len(record.sent_back)):
        request_change(delivery, story, texts, len(record.sent_back))


def request_change(delivery: Delivery, story: str, comments: Sequence[str], heard: int) -> None:
    """Make a task `change-N` of each comment. With these, its Story has had `heard` comments."""
    with delivery.changing() as session:
        state = session.state
        if comments and (state.story, state.heard, state.requests[-1:]) != (story, heard, (comments[-1],)):
            state = replace(state.reopened(), requests=(*state.requests, *comments))
        session.save(replace(state, story=story, heard=heard))


def revert(
    delivery: Delivery, name: str, reason: str, take_out: TakeOut | None = None
) -> tuple[TaskView, Overview, str | None]:
    """Take a task's change out by a new commit, on which the checks must pass. Returns that commit last."""
    require_right("deliver revert")
    with delivery.checkout.merge_lock():
        session = Session(delivery)
        session.require_plan()
        task, commit = session.overview.task(name), None
        merges = [each for each in session.state.merges_of(task.id) if each.delivers]
        if task.state is TaskState.STARTED or not merges:
            raise Refused(_nothing_to_revert(task))
        if spans := [(each.base, each.commit) for each in merges if each.commit not in session.gone]:
            message = f"Revert task {task.id}: {short(task.title)}\n\n{reason}".strip()
            try:
                commit = take_out(spans, message) if take_out else _take_out(session, spans, message)
            except NeedsWork as error:
                raise NeedsWork(
                    f"Task {task.id} was not reverted, and nothing has changed. {error}\n"
                    f"To have a worker take it out: `perpetuum deliver revert {task.id} --by-worker`"
                ) from None
        with delivery.changing() as session:
            state = session.state
            if task.id not in state.work:  # It was sent back, and now is not wanted at all.
                state = state.with_work(task.id, Work(task.title, "reverted", merges[0].base, merged=True))
            if commit or reason not in (each.text for each in state.last_replies(task.id) if each.reverted):
                state = _with_reply(state, task.id, reason, reverted=True)
            session.save(state)
    return session.overview.task(task.id), session.overview, commit


def _nothing_to_revert(task: TaskView) -> str:
    if task.state is TaskState.MERGED:
        return f"The merge of task {task.id} is not in the target's history. Use `git revert` on its commits."
    if task.state is TaskState.NO_CHANGE:
        return f"Task {task.id} changed nothing, so there is nothing to revert."
    return f"Task {task.id} is {task.state}, and only a merged one can be reverted. To drop it, edit plan.md."


def _take_out(session: Session, spans: Sequence[Span], message: str) -> str | None:
    checkout, target = session.delivery.checkout, session.state.target
    worktree = Worktree(checkout, "revert-task", target)
    with temporary_worktree(worktree, session.tip or checkout.require_tip(target)):
        checks = DeliveryChecks(checkout, session.state, worktree)
        checks.compares_tests = False  # A revert takes the task's tests out with it.
        if not commit_reverse(worktree, spans, message, checks.prover.runner.environment):
            return None
        destination = Destination(checkout, target, Home.current())
        landing = checked_merge(worktree, destination, checks, message, by_agents=False)
    if red := failures(landing.proof.red):
        raise NeedsWork(red + f"\n{target} fails by itself too." * bool(landing.proof.red_on_base))
    return landing.commit


def _send_back(session: Session, task: str, comment: str) -> None:
    if session.state.work[task].note:
        clear_away(session, task)
    state = _with_reply(session.state, task, comment).reopened()
    if kept := state.work[task].note:
        state = replace(state, remarks=(*state.remarks, f"Task {task}: {kept}"))
    reviews = (replace(each, tasks=tuple(id for id in each.tasks if id != task)) for each in state.reviews)
    work = {id: each for id, each in state.work.items() if id != task}
    session.save(replace(state, work=work, reviews=tuple(reviews)))


def _with_reply(state: DeliveryState, task: str, text: str, *, reverted: bool = False) -> DeliveryState:
    return replace(state, replies=(*state.replies, Reply(task, text, len(state.merges_of(task)), reverted)))
