"""The lead: of a project's runs, one at a time absorbs what the human has written, and explores."""

from contextlib import ExitStack

from perpetuum.files import locked
from perpetuum.harness.desk.actions import unabsorbed
from perpetuum.harness.desk.items import Item
from perpetuum.harness.home import Project


class Lead:
    """A lock that a run takes when it has such work, and that ends with its keeper. A lone run needs none."""

    def __init__(self, project: Project, *, alone: bool) -> None:
        self._project, self._alone = project, alone
        self._held: ExitStack | None = None
        self.is_awaited = False  # the human has written, and another run had the lead

    def take(self) -> bool:
        """Return whether this run has it now."""
        if not self._alone and not self._held:
            stack = ExitStack()
            try:
                stack.enter_context(locked(self._project.runtime / "lead.lock", wait=False))
            except BlockingIOError:
                return False
            self._held = stack
        return True

    def inputs(self) -> list[Item]:
        """Return what this run is to absorb: all that is new, or nothing while another has the lead."""
        if self._alone:
            return unabsorbed(self._project)
        has_news = bool(unabsorbed(self._project))
        self.is_awaited = has_news and not self.take()
        # Read anew, since the last holder may have absorbed some just before it let go.
        return unabsorbed(self._project) if has_news and not self.is_awaited else []

    def release_if_idle(self, *, explores: bool) -> None:
        if self._held and not explores and not unabsorbed(self._project):
            self.release()

    def release(self) -> None:
        if self._held:
            self._held.close()
            self._held = None
