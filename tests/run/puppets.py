"""Whole runs in this process: the real keeper, rules, files and git, over a Crew with no terminals.

A part is a generator function that takes a Puppet. It yields commands, each of which is sent back its Reply,
and WAIT, which ends its turn and is sent back the message that wakes it.
"""

import os
import shlex
import subprocess
import sys
from dataclasses import dataclass, replace
from itertools import chain, count, repeat

import msgspec

from perpetuum.agents.processes import identify
from perpetuum.agents.signals import Delivered, Idle
from perpetuum.harness.runtime.records import RunRecord, write_run
from perpetuum.harness.runtime.state import add_run
from perpetuum.harness.stories.claim import stories_in_hand
from perpetuum.harness.stories.store import load_backlog
from perpetuum.run.keeper.loop import Keeper
from perpetuum.run.requests import Reply
from perpetuum.run.rules.commands import Accept, Report, Request, Send, Start

WAIT = object()
PERPETUUM = shlex.join([sys.executable, "-m", "perpetuum"])  # No launcher puts it on a puppet's PATH.
WORK = 'f=$PERPETUUM_STORY.txt; echo done >> $f; git add $f; git commit -qm "$PERPETUUM_STORY" -- $f'


@dataclass
class Puppet:
    shop: object
    launch: object

    @property
    def folder(self):
        return self.launch.folder

    def sh(self, script, check=True):
        """In its folder and with its variables, as its client would."""
        environment = os.environ | self.launch.variables
        done = subprocess.run(
            ["sh", "-c", script], cwd=self.folder, env=environment, capture_output=True, errors="replace"
        )
        assert not (check and done.returncode), done.stderr
        return done.stdout

    @property
    def story(self):
        return self.launch.variables["PERPETUUM_STORY"]


def project_supervisor(me):
    project = me.shop.project
    if runnable := replace(load_backlog(project), in_hand=stories_in_hand(project)).runnable:
        reply = yield Start("story-supervisor", "Go.", runnable[0].id)
        if not reply.status:
            yield WAIT
    yield Report("That is all.")


def story_supervisor(me):
    yield Start("executor", "Build it.")
    yield WAIT
    yield Start("validator", "Judge it.")
    while "was rejected" in (message := (yield WAIT)).partition("\n")[0]:
        yield Send("executor", message)
        yield WAIT
        yield Send("validator", "Judge it again.")
    if not (yield Start("explorer", "Look around.")).status:
        yield WAIT
    yield Report("It is settled.")


def executor(me):
    return doing(WORK)(me)


def doing(*rounds):
    """An Executor that runs one script in each round, and then only reports. A round may be a function."""

    def part(me):
        for script in chain(rounds, repeat(":")):
            script(me) if callable(script) else me.sh(script)
            yield Report("Built.")
            yield WAIT

    return part


def validator(me):
    while True:
        yield Accept(me.story, "It works.")
        yield WAIT


def explorer(me):
    yield Report("Nothing to add.")


class PuppetCrew:
    def __init__(self, shop, run_folder, parts):
        usual = (project_supervisor, story_supervisor, executor, validator, explorer)
        self.parts = {part.__name__: part for part in usual} | parts
        self.shop, self.folder, self.launches, self.messages = shop, run_folder, {}, []
        self._playing, self._due, self._asked, self._signals, self._ids = {}, {}, {}, [], count()

    def start(self, launch):
        part = self.parts[launch.variables["PERPETUUM_ROLE"].replace("-", "_")]
        self._playing[launch.name], self._due[launch.name] = part(Puppet(self.shop, launch)), None
        self.launches[launch.name] = launch

    def send(self, name, message_id, text):
        self.messages.append((name, text))
        self._signals.append(Delivered(name, message_id))
        self._due[name] = text

    def poll(self):
        for name, answer in list(self._asked.items()):
            if answer.exists():
                self._due[name] = msgspec.json.decode(self._asked.pop(name).read_bytes(), type=Reply)
        while self._due:
            self._play(*self._due.popitem())
        signals, self._signals = self._signals, []
        return signals

    def _play(self, name, heard):
        try:
            move = self._playing[name].send(heard)
        except StopIteration:
            move = WAIT
        if move is WAIT:
            self._signals.append(Idle(name))
            return
        id = f"{next(self._ids):06}"
        (requests := self.folder / "requests" / name).mkdir(parents=True, exist_ok=True)
        (requests / f"{id}.json").write_bytes(msgspec.json.encode(Request(id, name, move)))
        self._asked[name] = self.folder / "replies" / f"{id}.json"

    def stop(self, name, keep_scratch=False):
        self._due.pop(name, None)
        self._asked.pop(name, None)

    def forget(self, name):
        pass

    def close(self):
        pass

    def environment(self, variables):
        return os.environ | variables

    def process(self, name):
        return None

    def screen(self, name):
        return ""

    def tokens(self, name):
        return 0

    def counts(self, name):
        return {}

    def quota(self, name):
        return ()


def announced(context):
    """Put a run on record as alive, for a test that needs no keeper for it."""
    keeper = identify(os.getpid())
    write_run(
        context.project, RunRecord(context.id, context.started_at, "tick", keeper, "", slot=context.slot)
    )
    add_run(context.project, context.id)
    return context


def play(shop, slot=None, **parts):
    """One run. Returns its record, and the Crew, which knows every launch and message."""
    context = replace(shop.context(), slot=slot)
    crew = PuppetCrew(shop, context.folder, parts)
    return Keeper(context, crew).keep(), crew
