"""One delivery: finding its folder, reading it, and changing it under its lock."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from perpetuum.delivery.approvals import Approval, Stage, approval_states, require_approved
from perpetuum.delivery.briefs import review_brief, task_brief
from perpetuum.delivery.merges import merges_gone, with_earlier_merges
from perpetuum.delivery.overview import MilestoneState, MilestoneView, Overview, TaskState, TaskView
from perpetuum.delivery.plan.cache import read_plan
from perpetuum.delivery.plan.parts import Plan
from perpetuum.delivery.progress import progress_page
from perpetuum.delivery.state import DeliveryState, read_state
from perpetuum.delivery.survey import Survey, with_fixes
from perpetuum.errors import Refused, Unreadable
from perpetuum.files import MIB, read_text, unless_read_only, write_atomic
from perpetuum.git import worktrees
from perpetuum.git.branches import PREFIX
from perpetuum.git.merged import holds_work
from perpetuum.git.program import locked_folder
from perpetuum.git.repository import Repository
from perpetuum.git.trials import made_for
from perpetuum.git.worktrees import Worktree
from perpetuum.stored import stored_text
from perpetuum.work.handover import FOLDER, STATE, keep_spare, read_reports, restore_from_spare


@dataclass(frozen=True)
class Delivery:
    checkout: Repository  # the main one

    @classmethod
    def at(cls, folder: Path) -> "Delivery":
        """The delivery that a folder belongs to: the main checkout, a subfolder or a worktree."""
        delivery = cls.near(folder)
        if not delivery.state_path.exists():
            raise Refused(
                f"There is no delivery in {delivery.root}. Start one: `perpetuum deliver init --check CMD`."
            )
        return delivery

    @classmethod
    def find(cls, folder: Path) -> "Delivery | None":
        delivery = cls.near(folder) if Repository.find(folder) else None
        return delivery if delivery and delivery.state_path.exists() else None

    @classmethod
    def near(cls, folder: Path) -> "Delivery":
        """Where this folder's delivery is, or else would be. Files that `git clean` took come back."""
        if not (top := Repository.find(folder)):
            raise Refused(
                f"{folder} is not in a git repository. Go to the project's folder, or run `git init`."
            )
        if top.path.parent.name == worktrees.FOLDER:
            top = top.at(top.path.parent.parent)
            restore_from_spare(top)
            return cls(top)
        restore_from_spare(top)
        if cls(top).state_path.exists():
            return cls(top)
        main = cls(
            Repository.open(original) if (original := made_for(top)) else top.at(next(iter(top.checkouts())))
        )
        restore_from_spare(main.checkout)
        return main if main.state_path.exists() else cls(top)

    @property
    def root(self) -> Path:
        return self.checkout.path

    @property
    def folder(self) -> Path:
        return self.root / FOLDER

    @property
    def state_path(self) -> Path:
        return self.folder / STATE

    def state(self) -> DeliveryState:
        self._refuse_links()
        return read_state(self.state_path)

    def _refuse_links(self) -> None:
        """Through one that a confined agent made, we would read or write outside its sandbox."""
        for path in (self.folder, *self.folder.glob("*")):
            if path.is_symlink() and self.checkout.sandbox:
                raise Unreadable(
                    path, "it is a link, and perhaps leads out of a confined project. Remove it."
                )

    def plan(self) -> Plan:
        self._refuse_links()
        return read_plan(self.folder / "plan.md")

    def overview(self, language: str = "en") -> Overview:
        """Takes no lock and changes nothing. An unreadable plan is its `problem`, not an error."""
        return Session(self, language=language).overview

    def assignment(self, task: str) -> tuple[Path, str]:
        """Return the worktree of a started task, and what its worker must know."""
        session = Session(self)
        return session.assignment(session.started(task))

    def review_brief(self, scope: str) -> str:
        """What the reviewer of a milestone, or of `final`, must know. Refused unless that review is due."""
        session = Session(self)
        return review_brief(session.overview, session.due(scope), self.folder)

    @contextmanager
    def changing(self, initial: DeliveryState | None = None) -> Iterator["Session"]:
        """Hold the lock on state that is fresh from disk. Leaving without an error updates progress.md."""
        with locked_folder(self.folder):
            session = Session(self, initial)
            yield session
            session.write_progress()
            keep_spare(self.checkout)


class Session:
    """The files as read at one moment, and what follows from them."""

    def __init__(self, delivery: Delivery, state: DeliveryState | None = None, language: str = "en") -> None:
        self.delivery, self._language = delivery, language
        state = state or delivery.state()
        self.plan, self.problem = Plan(), ""
        try:
            self.plan = _with_all_unreviewed(delivery, state)
        except Unreadable as error:
            self.problem = str(error)
        self.spec = read_text(delivery.folder / "spec.md", missing="")
        self.approvals = approval_states(state.approvals, self.spec)
        state = _following_merge(delivery.checkout, state)
        # A task added under the same spec reopens a finished delivery, as when a Validator rejects it.
        same_spec = self.approvals[Stage.PLAN] is Approval.GIVEN
        if state.finished and same_spec and any(task.id not in state.work for task in self.plan.tasks):
            state = state.reopened()
        if state.approved_spec is None and self.approvals[Stage.SPEC] is Approval.GIVEN:
            state = replace(state, approved_spec=self.spec)  # An earlier release kept none.
        self.tip = delivery.checkout.tip(state.target)
        self.state = with_earlier_merges(delivery.checkout, state, self.tip)
        self._reports = read_reports(delivery.root)
        self._overview: Overview | None = None

    @property
    def overview(self) -> Overview:
        """It is made when first needed after a change, since `gone` takes git."""
        if not self._overview:
            files = (self.state, self.plan, self.problem, self.approvals, self._reports)
            survey = Survey(self.delivery.root, *files, self.tip, self.gone, self._language)
            self._overview = survey.overview()
        return self._overview

    @property
    def gone(self) -> frozenset[str]:
        return merges_gone(self.delivery.checkout, self.state, self.tip)

    def save(self, state: DeliveryState) -> None:
        """One atomic write is the whole of a change, so a kill leaves all of it or none."""
        if state.work != self.state.work:
            state = replace(state, cancelled=False)
        write_atomic(self.delivery.state_path, stored_text(state))
        if state.approvals != self.state.approvals:
            self.approvals = approval_states(state.approvals, self.spec)
        self.state, self._overview = state, None

    def update_work(self, task: str, **changes: Any) -> None:
        if (new := replace(self.state.work[task], **changes)) != self.state.work[task]:
            self.save(self.state.with_work(task, new))

    def write_progress(self) -> None:
        path = self.delivery.folder / "progress.md"
        old = read_text(path, missing="", limit=64 * MIB)
        with unless_read_only():  # A worker may write only its own worktree.
            for scrap in self.delivery.folder.glob(".*.????????.tmp"):
                scrap.unlink()
            if (new := progress_page(self.overview, old)) != old:
                write_atomic(path, new)

    def require_open(self) -> None:
        """Refuse unless the plan is readable and approved, and the delivery still goes on."""
        if self.state.finished:
            raise Refused(
                "This delivery is finished. Reopen it by adding a task to plan.md, "
                "or start the next with `perpetuum deliver init --check CMD`."
            )
        require_approved(self.approvals)
        self.require_plan()

    def require_plan(self) -> None:
        if self.problem:
            raise Refused(self.problem)

    def unmerged(self, name: str) -> TaskView:
        self.require_open()
        task = self.overview.task(name)
        if task.state is TaskState.REVERTED:
            raise Refused(
                f"Task {task.id} is reverted. Only the human has it built again, with "
                f"`perpetuum deliver reopen {task.id} --comment TEXT`."
            )
        if task.state.settled:
            raise Refused(f"Task {task.id} is merged already. For more work, add a task to plan.md.")
        return task

    def started(self, name: str) -> str:
        task = self.unmerged(name)
        if task.state is not TaskState.STARTED:
            raise Refused(f"Task {task.id} is not started. Run `perpetuum deliver start {task.id}` first.")
        if not self.worktree(task.id).exists:
            raise Refused(
                f"Task {task.id} has no worktree. `perpetuum deliver start {task.id}` brings it back."
            )
        return task.id

    def due(self, name: str) -> MilestoneView:
        self.require_open()
        scope = self.overview.scope(name)
        if scope.state is MilestoneState.REVIEW_DUE:
            return scope
        if scope.state.closed:
            raise Refused(
                f"The review of {scope.name} is over: {scope.state}. For more work, add a task to plan.md."
            )
        first = self.overview.current or scope
        unmerged = ", ".join(task.id for task in first.tasks if not task.state.settled)
        way = f"Merge task {unmerged} first" if unmerged else f"Have {first.name} reviewed first"
        raise Refused(f"The review of {scope.name} is not due. {way}.")

    def worktree(self, task: str) -> Worktree:
        return Worktree(self.delivery.checkout, self.state.work[task].worktree, self.state.target)

    def assignment(self, task: str) -> tuple[Path, str]:
        tasks = (each for scope in with_fixes(self.plan, self.state) for each in scope.tasks)
        found, worktree = next(each for each in tasks if each.id == task), self.worktree(task)
        return worktree.path, task_brief(self.overview, found, self.delivery.folder, worktree)


def _with_all_unreviewed(delivery: Delivery, state: DeliveryState) -> Plan:
    """The plan, unless merged work has left it unreviewed: a milestone's review would go with its tasks."""
    plan = delivery.plan()
    listed = {task.id for scope in with_fixes(plan, state) for task in scope.tasks}
    listed.update(task for review in state.reviews if review.closes for task in review.tasks)
    merged = {task: work.title for task, work in state.work.items() if work.merged}
    # One that was sent back has its earlier work on the target, and no review covers that any more.
    sent_back = (merge.task for merge in state.merges if merge.delivers and merge.task not in merged)
    merged |= {task: state.planned_titles.get(task, "its title") for task in sent_back}
    if gone := [f"`### Task {task}: {merged[task]}`" for task in merged if task not in listed]:
        raise Unreadable(
            delivery.folder / "plan.md",
            f"a merged task must stay in it until it is reviewed. Put back {', '.join(gone)}.",
        )
    return plan


def _following_merge(checkout: Repository, state: DeliveryState) -> DeliveryState:
    """Once the user has merged or squashed the Story's finished branch, their branch is the target."""
    finished = state.finished and state.target.startswith(PREFIX) and checkout.commit_of(state.finished)
    current = finished and checkout.current_branch()
    if finished and current and not current.startswith(PREFIX) and holds_work(checkout, "HEAD", finished):
        return replace(state, target=current)
    return state
