"""A delivery that a Story has taken into the private repository, as the user and the keeper see it."""

from dataclasses import dataclass, replace
from pathlib import Path

from perpetuum.delivery.approvals import require_approved
from perpetuum.delivery.delivery import Delivery, Session
from perpetuum.errors import Refused
from perpetuum.git.repository import Repository
from perpetuum.harness.home import Home, Project
from perpetuum.harness.runtime.state import read_state
from perpetuum.sandbox import is_inside
from perpetuum.work.checks.checker import Checker
from perpetuum.work.checks.proving import NeedsHuman
from perpetuum.work.handover import Handover, handover_path, read_handover, refresh_handover

# It passes only after the final review, and only if the delivery's own checks do.
FINISH = "perpetuum deliver finish"


@dataclass(frozen=True)
class Away:
    """The delivery of a user's folder, while its one true copy is in a Story's worktree."""

    project: Project
    handover: Handover

    @classmethod
    def of(cls, project: Project) -> "Away | None":
        """Nothing is changed."""
        handover = read_handover(project)
        return cls(project, handover) if handover else None

    @classmethod
    def with_story(cls, project: Project, story: str) -> "Away":
        """Return it with the user's latest edits, or say why that Story has not been given it."""
        if not (handover := refresh_handover(project)):
            Delivery.at(project.config().path).state()
            raise Refused(f"The delivery in {project.config().path} was not there when {story} was claimed.")
        if handover.story != story:
            raise Refused(f"{cls(project, handover).note} Cancel {story}, or that one.")
        return cls(project, handover)

    @classmethod
    def settled(cls, folder: Path) -> "Away | None":
        """Return it with the user's latest edits. If its Story has ended, the files come back instead."""
        projects = () if is_inside() else Home.current().projects()
        for project in (each for each in projects if handover_path(each).exists()):
            if project.works_in(Delivery.near(folder).root if Repository.find(folder) else folder):
                from perpetuum.work.workspaces import return_delivery

                if not read_state(project).run:
                    return_delivery(project)
                refresh_handover(project)
                return cls.of(project)
        return None

    @property
    def delivery(self) -> Delivery:
        delivery = Delivery(Repository.open(self.handover.top(self.project), self.project))
        if not delivery.state_path.exists():
            raise Refused(f"{self.note} Its files are missing there, and come back when the Story resumes.")
        return delivery

    @property
    def note(self) -> str:
        return f"The Story {self.handover.story} has this delivery, in {self.handover.top(self.project)}."

    @property
    def clashes(self) -> list[str]:
        return self.handover.clashes(self.project)

    def landing_checker(self, checker: Checker) -> Checker:
        """Refuse an unfinished delivery, and return the Story's checks with the delivery's own for `finish`.

        A check's clone cannot reach the worktree, which that command would have to read and write.
        """
        if clashes := self.clashes:
            raise NeedsHuman(" ".join(clashes))
        session = Session(self.delivery)
        try:
            require_approved(session.approvals)
        except Refused as error:
            raise NeedsHuman(str(error)) from None
        session.require_plan()
        state = session.state
        if not state.finished:
            raise Refused(
                f"The delivery is not finished. Go on as `perpetuum deliver next` says, to `{FINISH}`."
            )
        commands = (*state.checks, *(command for command in checker.commands if command != FINISH))
        prepare = dict.fromkeys(filter(None, (*checker.prover.prepare, state.prepare)))
        return Checker(replace(checker.prover, prepare=tuple(prepare)), tuple(dict.fromkeys(commands)))


def delivery_of(project: Project) -> Delivery:
    """Return a project's delivery, wherever it lies now."""
    away = Away.of(project)
    return away.delivery if away else Delivery.at(project.config().path)


def require_delivery_of(project: Project, story: str) -> Delivery:
    """Return the delivery that a Story has built, or refuse if another has taken its place."""
    delivery = delivery_of(project)
    if delivery.state().story not in (None, story):
        raise Refused(
            f"The delivery in {delivery.root} is no longer that of {story}. Make a new Story of what should "
            "be different."
        )
    return delivery
