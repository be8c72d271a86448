"""Watching the user's refs and files while agents can reach them, and telling whose a file is."""

import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from perpetuum.errors import PerpetuumError
from perpetuum.git.status import changed_at
from perpetuum.harness.runtime.log import say
from perpetuum.i18n import N_
from perpetuum.work.workspaces.base import Workspace
from perpetuum.work.workspaces.folder.aside import bring_back
from perpetuum.work.workspaces.folder.safekeeping import end_watch, is_watched, keep_lost, watch
from perpetuum.work.workspaces.folder.snapshot import Saved, expire_saved, save_uncommitted

_MOST_TURNS = 200
_CLOCK_LAG = 0.02  # A file's time may lag behind the clock by a tick of the kernel's.


@dataclass
class WatchedWorkspace(Workspace):
    """The half of `FolderWorkspace` that follows what happens while agents are at work."""

    _reflog_times: tuple[float | None, ...] = ()

    def begin_watch(self, saved_before: str) -> None:
        self.change(claimed=time.time(), put_away=False, resaved=(), accepted=False)
        watch(self.checkout, self.label, self.mark, self.record.claimed)
        self.stranded = bring_back(self, saved_before)

    def watch(self) -> None:
        before, self._reflog_times = self._reflog_times, tuple(map(changed_at, self._reflogs))
        if before != self._reflog_times:
            with suppress(PerpetuumError, OSError):
                watch(self.checkout, self.label, self.mark, self.record.claimed)

    def note_turn(self, building: bool) -> None:
        """What is written in the user's folder while no Executor is at work is the user's."""
        turns, resaved = self.record.turns, self.record.resaved
        if building == bool(turns and turns[-1][1] is None):
            return
        if not building:
            self.change(turns=(*turns[:-1], (turns[-1][0], time.time())))
            return
        self._reflog_times = ()
        self.watch()
        saved = self.save_again()
        if saved:
            times = {name: changed_at(self.checkout / name) or 0 for name in saved.files}
            names = tuple(n for n, at in times.items() if at > self.record.claimed and not self.in_a_turn(at))
            resaved = tuple(dict.fromkeys((*resaved, (saved.ref, names)))) if names else resaved
        self.change(turns=(*turns, (time.time() - _CLOCK_LAG, None))[-_MOST_TURNS:], resaved=resaved)

    def save_again(self) -> Saved | None:
        """Copy what the user's checkout holds now."""
        try:
            return save_uncommitted(self.checkout, self.story, modest=True)
        except (PerpetuumError, OSError) as error:
            say(self.project, f"warning: the uncommitted files in {self.checkout} were not saved: {error}")
            return None

    def in_a_turn(self, moment: float | None) -> bool:
        return any(moment is None or start <= moment <= (end or moment) for start, end in self.record.turns)

    @cached_property
    def _reflogs(self) -> list[Path]:
        folders = self.checkout.git_folders()
        return [folder / "logs" / name for folder in folders for name in ("HEAD", "refs/stash")]


def keep_what_was_lost(workspace: Workspace) -> None:
    """End the watch, and give a ref to whatever of the user's is now on none."""
    checkout, label = workspace.checkout, workspace.label
    if is_watched(checkout, label):
        for kept in keep_lost(checkout, label, workspace.mark, workspace.record.claimed):
            message = N_("Something of yours was on no ref any more ({what}), and is kept as {ref}.")
            workspace.tell(message, what=kept.what, ref=kept.ref)
        end_watch(checkout, label)
        expire_saved(checkout)
