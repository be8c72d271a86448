"""Noticing what people and agents write in the Harness during a run."""

import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from perpetuum.errors import Refused
from perpetuum.files import Stamp, file_stamp
from perpetuum.formats.text import fenced
from perpetuum.harness.desk.actions import unabsorbed
from perpetuum.harness.desk.items import Item, ItemKind
from perpetuum.harness.desk.rules import rules_path
from perpetuum.harness.history import HISTORY_BYTES
from perpetuum.harness.runtime.log import say
from perpetuum.harness.schedule import read_schedule
from perpetuum.harness.stories.claim import beside_runs
from perpetuum.harness.stories.store import load_backlog
from perpetuum.harness.stories.story import Status
from perpetuum.harness.waiting import refresh
from perpetuum.run.alarms import notify_human
from perpetuum.run.fingerprint import fingerprint
from perpetuum.run.keeper.context import RunContext
from perpetuum.run.keeper.prompts.briefing import describe_items
from perpetuum.run.rules.events import HumanWrote
from perpetuum.secrecy.known import mask_secrets


class HarnessEdits:
    """What has changed on disk since a run began, or since it was last asked."""

    def __init__(self, context: RunContext) -> None:
        self._project = project = context.project
        self._desk = tuple(project.folder / kind.file for kind in ItemKind)
        self._stamps: dict[tuple[Path, ...], object] = {}
        self._notifying = threading.Lock()
        self._lead = context.lead
        self._shown = {(item.id, item.reply) for item in self._lead.inputs()}
        self.backlog = beside_runs(project, load_backlog(project, history=False))
        self._runnable = {story.id for story in self.backlog.runnable}
        self._heard = False
        self._began_ns = time.time_ns()
        self._masked: dict[Path, Stamp] = {}
        self._contract = self._read_contract()

    def touched(self, *paths: Path) -> bool:
        """Whether any of them has changed since the last call with these paths."""
        stamps = [file_stamp(path) for path in paths]
        before, self._stamps[paths] = self._stamps.get(paths), stamps
        return stamps != before

    def human_input(self) -> HumanWrote | None:
        """Also sends out new questions, since an agent's sandbox may have no network."""
        if self.touched(*self._desk):
            threading.Thread(target=self.notify, daemon=True).start()
        elif not (self._lead.is_awaited and self._lead.take()):
            return None
        try:
            for line in refresh(self._project, datetime.now(UTC)):
                say(self._project, line)
            items = self._unshown()
        except Refused as error:
            say(self._project, f"warning: {error}")
            return None
        if not items:
            return None
        self._heard = True
        self._shown |= {(item.id, item.reply) for item in items}
        say(self._project, f"the human wrote: {', '.join(item.id for item in items)}")
        words = fenced(describe_items(items))
        return HumanWrote(f"The human has written. Absorb it as your playbook says:\n{words}")

    def mask_secrets(self, *stories: Path) -> None:
        """Mask what agents have written with their own tools, into the history or these Stories."""
        project = self._project
        for path in (project.history_path, *stories):
            if (stamp := file_stamp(path)) and stamp[3] > self._began_ns and stamp != self._masked.get(path):
                self._masked[path] = stamp
                with suppress(Refused, OSError), project.changing():
                    text = project.read(path, limit=HISTORY_BYTES)
                    if (masked := mask_secrets(project, text)) != text:
                        project.write(path, masked)

    def notify(self) -> None:
        with self._notifying:
            notify_human(self._project)

    def changed_files(self) -> tuple[str, ...]:
        """What may have been the human's edit or an agent's, so that the report shows it."""
        names, backlog = self._changed_contract(), load_backlog(self._project, history=False)
        # One that was open may be among the finished by now, which a current backlog does not list.
        ids = dict.fromkeys(story.id for each in (backlog, self.backlog) for story in each.stories)
        for story in filter(None, map(backlog.get, ids)):
            before = self.backlog.get(story.id)
            unearned = story.status is Status.DONE and not story.verdict
            has_lost_checks = before and {*before.checks} - {*story.checks}
            if has_lost_checks or (unearned and (not before or before.status.is_open)):
                names.append(f"stories/{story.path.name}")
        return tuple(names)

    def idle_fingerprint(self) -> str | None:
        """None if something came up during the run that the next one should look at."""
        with suppress(Refused):
            backlog = load_backlog(self._project, history=False)
            runnable = {story.id for story in beside_runs(self._project, backlog).runnable}
            # A message that was queued for the Project Supervisor may never have reached it.
            unread = self._unshown() or self._lead.is_awaited or (self._heard and unabsorbed(self._project))
            edited = {"goal.md", "team.md"} & {*self._changed_contract()}
            if runnable <= self._runnable and not unread and not edited:
                return fingerprint(self._project, backlog)
        return None

    def _unshown(self) -> list[Item]:
        return [item for item in self._lead.inputs() if (item.id, item.reply) not in self._shown]

    def _changed_contract(self) -> list[str]:
        return [name for name, now in self._read_contract().items() if now != self._contract[name]]

    def _read_contract(self) -> dict[str, object]:
        project = self._project
        contract: dict[str, object] = dict.fromkeys(("goal.md", "team.md", "rules.md", "schedule.yaml"))
        for path in (project.goal_path, project.team_path, rules_path(project)):
            with suppress(Refused):
                contract[path.name] = project.read(path, missing="")
        with suppress(Refused):
            contract["schedule.yaml"] = vars(read_schedule(project)) | {"force_run": None}
        return contract
