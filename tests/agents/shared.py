"""One agent that serves several tests in turn, since a client's start costs more than most cases."""

import json
import tempfile
import uuid
from contextlib import ExitStack
from pathlib import Path

from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.agents.environment import agent_environment
from perpetuum.git.repository import Repository
from perpetuum.harness.team.models import Model
from tests.agents.rig import AGENT, Rig, in_order
from tests.support import git

CHINESE = "\n".join(
    f"第{n}行：“订单”导出为 CSV，别动 $HOME、`pwd` 和 'x'；请逐字保留这一行的全部内容。" for n in range(200)
)
AWKWARD_PROMPT = f"!touch ran\n{CHINESE}"


def outside_folder():
    """A place beyond the temp folders, which Codex may always write."""
    return tempfile.TemporaryDirectory(prefix="订单 [a] (b)'s ", dir="/var/tmp")


def move_to(rig, outside, *, worktree):
    """Give the rig a trusted clone there to work in, and return what else a run would let it write."""
    main, harness = outside / "shop", outside / ".perpetuum" / "shop"
    harness.mkdir(parents=True)
    git(outside, "clone", "-q", "-c", "user.name=T", "-c", "user.email=t@example.invalid", rig.folder, main)
    rig.folder = outside / "story" if worktree else main
    if worktree:
        git(main, "worktree", "add", "-q", rig.folder)
    rig.prepare([main])
    assert CLIENTS[rig.client].trusts(rig.folder, agent_environment(rig.variables))
    return (harness, *Repository(rig.folder).git_folders())


class SharedRig(Rig):
    """A guarded agent in a worktree, which has answered its start prompt.

    A test leaves it idle, with an empty input box, or else stops it. The screen keeps the words of earlier
    tests, so each waits for words of its own.
    """

    def __enter__(self):
        with ExitStack() as stack:
            self.outside = Path(stack.enter_context(outside_folder()))
            super().__enter__()
            stack.callback(super().__exit__)
            writable = move_to(self, self.outside, worktree=True)
            model = Model("scripted/other", "xhigh") if self.client == "opencode" else self.usual_model
            self.run(prompt=AWKWARD_PROMPT, writable=writable, model=model)
            self.first_turns, self.first_signals = [*self.model.turns], [*self.signals]
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    @property
    def _terminal(self):
        return self.crew._terminals.get(AGENT)

    def is_idle(self):
        return self._terminal and not (self._terminal._faulted or self._terminal._turn.busy)

    def forget_last_test(self):
        self.model.script = in_order()
        self.model.turns, self.signals, self._unread = [], [], []
        self.tokens_before = self.crew.tokens(AGENT)

    def tell(self, script, text="Carry on."):
        self.model.script = script
        self.crew.send(AGENT, "m-0", text)

    def gate(self):
        """A command that lasts until the function beside it is called."""
        name = f"go-{uuid.uuid4().hex[:8]}"
        return f"until test -e {name}; do sleep 0.2; done", (self.folder / name).touch

    def forgive(self, *, turn_is_over=False):
        """Listen again after a Fault, where a keeper would have stopped the agent."""
        if turn_is_over:
            self.until(self._has_wound_down)
            self._terminal._turn.busy = False
        self._terminal._faulted, self._terminal._turn.heard = False, self.now()

    def _has_wound_down(self):
        if self.client != "opencode":
            return self.at_work not in self.crew.screen(AGENT)
        # It says so at the error, and again when it is ready for a prompt.
        [transcript] = self._terminal.reader.transcripts
        whole_lines = transcript.path.read_bytes().split(b"\n")[:-1]
        return [json.loads(line)["type"] for line in whole_lines[-2:]] == ["idle", "idle"]
