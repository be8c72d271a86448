"""Random sequences of slips, played against the keeper's own claim, verdict and leaving, with real git.

A sequence is one Executor's turn of one to three moves, with up to three moves of the user's before, in and
after it. It ends in a verdict, or else the run is stopped or the Story cancelled. Then both promises are
tested. With a private repository the second is stronger: but for what has landed, all of the user's is as
they left it. A walk is ten sequences in one repository, each starting from what the last ones left.

Under `parallel`, each sequence falls to one of three runs, which all have a Story in hand. None may claim
another's Story, or change its worktree, branch or stashes.
"""

import os
import re
import shlex
import shutil
import subprocess
import time
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pytest

from perpetuum.agents.own_places import write_git_shim
from perpetuum.commands.desk import resolve
from perpetuum.commands.stories import cancel_story, update_story
from perpetuum.errors import Refused
from perpetuum.git import sandboxed
from perpetuum.harness.home import Home
from perpetuum.harness.runtime.state import update_state, without_run
from perpetuum.harness.stories.claim import release_claim
from perpetuum.run.alarms import Blocked
from perpetuum.run.keeper.story_checks import StoryChecks
from perpetuum.run.keeper.story_work import StoryWork
from perpetuum.run.rules.events import Obstructed
from perpetuum.sandbox.building import policy_for
from perpetuum.sandbox.dirs import project_dirs
from perpetuum.sandbox.policy import SCRIPT
from perpetuum.work.leaving import leave
from tests.done import moves
from tests.done.belongings import Belongings, as_left
from tests.done.rig import green_in_a_clone, sh
from tests.run.puppets import announced
from tests.shop import Shop
from tests.support import new_repository

SEQUENCES = 10
# The first is what a project gets with no setting touched.
TEAMS = {
    "default": {"workspace": None, "permissions": None},
    "folder": {"workspace": "folder"},
    "merge": {"workspace": "merge"},
    "branch": {"workspace": "branch"},
    "parallel": {"workspace": "merge", "parallel": 3},
}
_ROUNDS = 3
_ADVICE = re.compile(r"`(git (merge|reset|rebase|stash) [^`]+)`")


def walks(seeds, workspaces, due=()):
    """Each seed's Walk, once it has been played. One that broke a promise has a `failure`.

    The moves in the list `due`, such as "user resets", are drawn before any other, and taken off it.
    """
    memory = "/dev/shm" if "default" not in workspaces and os.access("/dev/shm", os.W_OK) else None
    with TemporaryDirectory(dir=memory) as name:
        scratch = Path(name).resolve()
        template = new_repository(scratch / "template")
        sh(template, f"rm -r .git/hooks; {moves.START}; git add -A; git commit -qm Before")
        sh(template, "git switch -qc idea; echo b > shared; git commit -qam Idea; git switch -q main")
        sh(template, "git commit -q --allow-empty -m Unpushed; git config maintenance.auto false")
        for seed in seeds:
            # Always the same path, so that the sandbox's command lines are rendered once for all walks.
            (folder := scratch / "walk").mkdir()
            sandboxed._policy.cache_clear()
            sandboxed._offline.cache_clear()
            with patch("tempfile.tempdir", str(folder)):
                walk = Walk(
                    seed, workspaces[seed % len(workspaces)], shutil.copytree(template, folder / "shop"), due
                )
                try:
                    with redirect_stdout(None), redirect_stderr(None):
                        walk.play()
                except Exception as error:
                    walk.failure = error
            shutil.rmtree(folder)
            yield walk


class Walk:
    def __init__(self, seed, workspace, repo, due):
        self.seed, self.repo, self.random = seed, repo, Random(seed)
        self.workspace, self.due = workspace, due
        team = {"prepare": []} if self.random.random() < 0.5 else {}
        home = Home(repo.with_name("home"))
        self.shop = Shop(repo, home=home, target="main", checks=[moves.CHECK], **TEAMS[workspace], **team)
        self.mine, self.numbers = Belongings(repo), count(1)
        self.work, self.checks, self.round, self.open = None, None, 0, []
        self.slots, self.others = self.shop.project.team().parallel, []
        self.left = as_left(repo)
        self.tally, self.steps, self.failure = Counter(), [], None

    def __str__(self):
        return "\n  ".join([f"seed {self.seed}, {self.workspace}: {self.failure!r}", *self.steps])

    def play(self):
        for left in reversed(range(SEQUENCES)):
            self._perhaps_user(0.35)
            if not self.work:
                self._claim()
            if self.slots > 1:
                self._change_runs()
            before = self._work_of_others()
            self._turn()
            assert self._work_of_others() == before, "a run has changed the work of another"
            self._perhaps_user(0.15)
            self._end_sequence()
            while not left and (self.work or self.others):
                if not self.work:
                    self.work, self.checks, self.round = self.others.pop()
                self._close("stopped at the end")
            assert not (lost := self.mine.lost()), f"the user has lost {lost}"
            self._test_untouched()
            self.tally["sequences"] += 1

    def _change_runs(self):
        """Fill every slot, and go on with any of the runs."""
        while len(self.others) < self.slots - 1:
            self.others.append((self.work, self.checks, self.round))
            self.work = None
            self._claim()
        self.others.append((self.work, self.checks, self.round))
        self.work, self.checks, self.round = self.others.pop(self.random.randrange(self.slots))
        self.steps.append(f"the run of {self.work.story.id}")

    def _work_of_others(self):
        stashes = "git stash list --format='%H %gn' | grep -F '{0.mark}' || :"
        look = "git rev-parse HEAD {0.branch}; git status -s; " + stashes
        return [sh(work.folder, look.format(work.workspace)) for work, *_ in self.others]

    def _open_run(self):
        """Return its context. Beside others it is on record, as its keeper would put it."""
        if self.slots == 1:
            return self.shop.context()
        slot = min({1, 2, 3} - {work.context.slot for work, *_ in self.others})
        context = announced(replace(self.shop.context(), slot=slot))
        for work, *_ in self.others:
            with pytest.raises(Refused, match=r"Another run has|goes first"):
                StoryWork.claim(context, work.story.id)
        return context

    def _claim(self):
        """A Story in progress, or one that has rested, or a new one."""
        free = [id for id in self.open if all(work.story.id != id for work, *_ in self.others)]
        shop, stories, context = self.shop, [self.shop.story(id) for id in free], self._open_run()
        id = next((story.id for story in stories if story.status == "in_progress"), None)
        if not id and stories and self.random.random() < 0.4:
            id = self.random.choice(free)
            for item in (item for item in shop.open_items if id in item.stories):
                resolve(shop.project, item.id, "Go on.")
            update_story(shop.project, id, status="ready")
        if not id:
            self.open.append(id := shop.add_story())
        self.steps.append(f"claim {id}")
        try:
            self.work = StoryWork.claim(context, id)
        except Blocked as error:
            self._note("blocked", error)
            self._user("tidies up", moves.TIDY)
            self.work = StoryWork.claim(context, id)
        self.checks, self.round = StoryChecks(self.work, os.environ, list), 0
        self.checks.prepare()

    def _turn(self):
        random, workspace = self.random, self.work.workspace
        script = [moves.MEND] if self.round and random.random() < 0.6 else []
        possible = moves.of_agents(self.workspace)
        names = random.choices(possible, k=random.choice([0, 1] if script else [1, 1, 2, 3]))
        names = [
            self._due_or("agent", name, possible) if random.random() < 0.7 else "works" for name in names
        ]
        names = ["mends"] * bool(script) + names
        users_moment = random.randrange(len(names)) if random.random() < 0.2 else None
        self.work.workspace.note_turn(True)
        fleeting = set()
        for number, name in enumerate(names):
            if number == users_moment:
                fleeting = self._perhaps_user(1)
            self.steps.append(f"agent {name}")
            variables = {
                "ADVICE": self._advice(),
                "GIT_COMMITTER_NAME": f"Test {workspace.mark}",
                "BRANCH": workspace.branch,
            }
            if self.slots > 1:
                write_git_shim(shims := self.work.context.folder / "bin")
                variables["PATH"] = f"{shims}{os.pathsep}{os.environ['PATH']}"
            self._run(
                moves.AGENT.get(name, moves.MEND),
                workspace.folder,
                variables,
                self.shop.project.team().confined,
            )
        self.work.workspace.note_turn(False)
        if fleeting and self.workspace == "folder":
            # The stated limit: what the user makes and an agent destroys within one turn, nobody has seen.
            unseen = fleeting - self.mine.reachable()
            self.mine.owned -= unseen
            self.tally["made and destroyed within one turn"] += bool(unseen)

    def _due_or(self, who, drawn, possible):
        if not (waiting := [name for name in possible if f"{who} {name}" in self.due]):
            return drawn
        name = self.random.choice(waiting)
        self.due.remove(f"{who} {name}")
        return name

    def _advice(self):
        problem = self.work.judgement.problem
        if "conflicts with" in problem:
            return f"git merge -q -X ours {self.work.workspace.record.target}"
        return advice[1] if (advice := _ADVICE.search(problem)) else ":"

    def _end_sequence(self):
        work, luck = self.work, self.random.random()
        if luck < 0.05:
            return self._close("stopped")
        if luck < 0.1:
            cancel_story(self.shop.project, work.story.id)
            return self._close("cancelled")
        self.round += 1
        self._test_untouched()
        verdict = self.checks.check(())
        self._allow_landing(work.judgement.result)
        if isinstance(verdict, Obstructed):
            self._wait(work.judgement.problem)
            self._user("tidies up", moves.TIDY)
        elif work.judgement.result:
            work.complete(self.round, "It works.", "Built.")
            self.open.remove(work.story.id)
            self._close("done")
            self._test_done(self.shop.story(work.story.id))
        else:
            self._note("rejected", verdict.problem or verdict.remarks)
            self.tally["collisions"] += bool(verdict.collided_with)
            if self.round == _ROUNDS or verdict.base_is_red:
                self._wait("out of rounds")
        return None

    def _test_untouched(self):
        if self.workspace != "folder":
            changed = {name for name, _ in as_left(self.repo).items() ^ self.left.items()}
            assert not changed, f"the user's {changed} has changed"

    def _allow_landing(self, result):
        """The branch has moved to the result, and with it the files that differ, if it is checked out."""
        if not result or self.workspace == "folder":
            return
        ref, now = f"refs/heads/{result.branch}", as_left(self.repo)
        assert now[ref] == result.commit
        moved = []
        if sh(self.repo, "git branch --show-current") == result.branch:
            moved = sh(self.repo, f"git diff --name-only --no-renames {self.left[ref]} {ref}").split()
            assert not moved or not sh(self.repo, f"git status --porcelain -- {' '.join(moved)}")
        folders = [str(folder) for name in moved for folder in Path(name).parents[:-1]]
        landed = {ref, *moved, *folders, *(f"index:{name}" for name in moved)}
        self.left = {name: value for name, value in self.left.items() if name not in landed}
        self.left |= {name: now[name] for name in landed if name in now}

    def _test_done(self, story):
        self.tally[f"done, checked in {story.checked_in}"] += 1
        if story.checked_in == "fresh":
            sh(self.repo, f"git merge-base --is-ancestor {story.commit} refs/heads/{story.branch}")
            assert green_in_a_clone(self.repo, story.commit, [moves.CHECK]), f"{story.id} is red in a clone"

    def _wait(self, reason):
        self.work.escalate(reason)
        self._close("waiting", reason)

    def _close(self, how, why=""):
        project = self.shop.project
        self._note(how, why)
        release_claim(project, self.work.story.id)
        leave(project, self.work.story.id, datetime.now(UTC).timestamp())
        update_state(project, **without_run(project, self.work.context.id))
        log = project.runtime / "run.log"
        assert not log.exists() or "was not tidied" not in log.read_text(), log.read_text()
        self.work = None

    def _note(self, how, why):
        self.tally[how] += 1
        self.steps.append(f"-> {how} {why}")

    def _perhaps_user(self, chance):
        if self.random.random() >= chance:
            return set()
        name = self._due_or("user", self.random.choice(list(moves.USER)), moves.USER)
        return self._user(name, moves.USER[name])

    def _user(self, name, script):
        """Returns the lines that this made. What it destroyed, the user threw away themselves."""
        self.steps.append(f"user {name}")
        before = self.mine.reachable(ours=False)
        self._test_untouched()
        self._run(script, self.repo, {})
        self.left = as_left(self.repo)
        after = self.mine.reachable(ours=False)
        self.mine.owned = (self.mine.owned | (after - before)) - (before - after)
        if self.work:  # as the keeper does when a reflog changes
            self.work.workspace.watch()
            time.sleep(0.025 * (self.workspace == "folder"))  # Who wrote a file is told by its time.
        return {line for line in after - before if line.startswith("mine")}

    def _run(self, script, folder, variables, confined=False):
        number = next(self.numbers)
        variables |= {"N": str(number), "MINE": f"mine-{number}-", "REPO": str(self.repo), "GIT_EDITOR": ":"}
        if confined:
            project = self.shop.project
            policy = policy_for(project_dirs(project), project.team().allow, folder, os.environ)
            variables |= {**policy.variables, SCRIPT: f"cd {shlex.quote(str(folder))} && {{ {script}; }}"}
            script = policy.offline()
        subprocess.run(["sh", "-c", script], cwd=folder, env=os.environ | variables, capture_output=True)
