"""Faults at random moments. The seed fixes their kinds and pauses; what they meet depends on the machine."""

import math
import random
import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from perpetuum.commands.runs import run_now
from perpetuum.errors import PerpetuumError
from perpetuum.harness.runtime.jobs import open_jobs
from perpetuum.harness.runtime.state import read_state
from perpetuum.harness.schedule import edit_schedule, read_schedule
from perpetuum.harness.stories.store import load_backlog
from perpetuum.run.activation import run_lock
from perpetuum.run.liveness import live_runs
from tests.chaos import invariants
from tests.chaos.faults import WEIGHTS, Course
from tests.chaos.user import User
from tests.chaos.world import TEAMS, chaos_world
from tests.support import git, wait_for

PATIENCE_SECONDS = 900
# A fault waits a while for a run in its phase. Left to chance, most would meet a run's start.
AIMS = {"choosing": 1, "planning": 2, "executing": 4, "validating": 4, "checking": 6, "exploring": 3}
# A run is hit at most once in each earlier phase. Otherwise, on a busy machine, none would reach its checks.
_LATE = ("checking", "exploring", "finishing")
_AIM_SECONDS, _MOST_AIMED = 8, 6
# A storm that falls behind this pace takes any phase, and hits it again: up to so often, and so soon.
_PACE_SECONDS, _MOST_HITS, _SECONDS_APART = 3.3, 3, 2
_SPARED = 1 / 3  # of the runs, or on a slow machine no Story would come to land
_TALLY_EVERY = 50  # faults
_MOST_MISSES = 20  # in a row


@dataclass(eq=False)
class Blow:
    fault: Callable
    phase: str
    since: float
    user: User | None = None
    course: Callable[[], Course] | None = None
    beside: str = ""  # how many runs its project had


def storm(
    tally, count, seed, minutes=math.inf, *, teams=TEAMS, longest_calm=4, most_slips=math.inf, requests=False
):
    """Every kind of fault comes once, and the rest by their weights. None comes after `minutes`.

    Only the timers start runs, unless the user may make `requests`, which saves waiting for ticks.
    """
    dice = random.Random(seed)
    plan = [*WEIGHTS, *dice.choices(list(WEIGHTS), list(WEIGHTS.values()), k=count - len(WEIGHTS))]
    dice.shuffle(plan)
    with chaos_world(seed, teams) as world:
        try:
            world.executor.most_slips = most_slips
            weather = Weather(world, tally, dice, requests)
            weather.gather()
            weather.rage(plan[:count], longest_calm, time.monotonic() + 60 * minutes)
            weather.report()
            weather.clear_up()
        finally:
            tally.count_up(world)
    assert requests or not tally["Runs started"]["by request"]


class Weather:
    def __init__(self, world, tally, dice, requests):
        self.world, self.tally, self.dice, self.requests = world, tally, dice, requests
        self.chance = random.Random(dice.random())  # for what depends on the machine's timing anyway
        self.aimed, self.struck, self.seen_at_rest = [], [], {}
        self.hits, self.last_hits, self.misses = Counter(), {}, Counter()
        self.began = time.monotonic()

    def gather(self):
        """Wait until the first project has a Story at work in each of its slots."""
        user, deadline = self.world.users[0], time.monotonic() + PATIENCE_SECONDS
        slots = user.shop.project.team().parallel
        while sum(bool(run.story) for run in live_runs(user.shop.project)) < slots:
            assert time.monotonic() < deadline, _explain("its slots stay empty", user)
            if not read_state(user.shop.project).run:  # Its dispatcher is to fill them unasked.
                self._tend(more_stories=True)
            time.sleep(0.5)
        show = ["systemctl", "--user", "show", "--property=StatusText", "perpetuum-a.service"]
        wait_for(lambda: subprocess.check_output(show, text=True).count("] S-a-") == slots, 60)
        self.world.all_at_work.set()

    def rage(self, plan, longest_calm, end):
        calm_until = last_hit = time.monotonic()
        while plan or self.aimed or self.struck:
            now, live = time.monotonic(), self._live()
            self.began = self.began if self.hits else now  # The pace counts from the first fault.
            if now > end:
                plan, self.aimed = [], []
            if plan and live and (now > calm_until or self._is_behind()) and len(self.aimed) < _MOST_AIMED:
                self.aimed.append(
                    Blow(plan.pop(), self.dice.choices(list(AIMS), list(AIMS.values()))[0], now)
                )
                calm_until = now + self.dice.uniform(0, longest_calm)
            last_hit = now if self._strike(live) else last_hit
            plan += self._follow_up()
            assert now < last_hit + PATIENCE_SECONDS, _explain("no run comes", *self.world.users)
            for user, _ in live:
                if (roll := self.chance.random()) < 0.012:
                    user.commit() if roll < 0.01 else user.tell()
            if self.chance.random() < 0.25:
                self._tend(more_stories=True)
            time.sleep(0.25)

    def clear_up(self):
        self.world.executor.slip_share = self.world.executor.job_share = 0
        deadline = time.monotonic() + 2 * PATIENCE_SECONDS
        while busy := self._tend(more_stories=False):
            assert time.monotonic() < deadline, _explain("work is left", *busy)
            time.sleep(0.5)
        for user in self.world.users:
            with _explained(user):
                invariants.check(self.world, user)
                assert user.reviewed >= set(user.stories) and not user.shop.processes()
                for id in user.reviewed:
                    invariants.check_result(user.shop, id, "main")
                invariants.check_target(user)

    def report(self):
        """Print the counts so far, so that a storm that is killed has reported too."""
        self.tally.count_up(self.world)
        minutes, used = (time.monotonic() - self.began) / 60, shutil.disk_usage(self.world.disk).used
        _say(f"After {minutes:.1f} minutes, with {used >> 20} MiB of the disk in use:\n{self.tally}")

    def _is_behind(self):
        """Runs that the user requests come at once, so such a storm is short anyway."""
        dealt = self.tally["Faults"].total() + len(self.struck)
        return not self.requests and dealt < (time.monotonic() - self.began) / _PACE_SECONDS

    def _is_pressed(self, run):
        return self._is_behind() and random.Random(run.id).random() > _SPARED

    def _may_hit(self, user, run):
        hits = self.hits[user, run.id, run.phase]
        if not hits or run.phase in _LATE:
            return True
        rested = time.monotonic() > self.last_hits[user] + _SECONDS_APART
        return rested and hits < _MOST_HITS and self._is_pressed(run)

    def _live(self):
        runs = ((user, run) for user in self.world.users for run in live_runs(user.shop.project))
        return [
            (user, run)
            for user, run in runs
            if any(agent.process and agent.state != "ended" for agent in run.agents)
        ]

    def _strike(self, live):
        """At most one blow, since it outdates what is known of the runs."""
        for blow in self.aimed:
            tired = time.monotonic() > blow.since + _AIM_SECONDS
            phases = (blow.phase, "executing", "validating", *_LATE) if tired else (blow.phase,)
            fitting = [
                (user, run)
                for user, run in live
                if (run.phase in phases or (tired and self._is_pressed(run))) and self._may_hit(user, run)
            ]
            if fitting:
                blow.user, run = self.chance.choice(fitting)
                blow.course = blow.fault(self.world, blow.user, run, self.chance)
                blow.beside = f"with {sum(user is blow.user for user, _ in live)}"
                blow.phase, blow.since = run.phase, time.monotonic()
                self.hits[blow.user, run.id, run.phase] += 1
                self.last_hits[blow.user] = blow.since
                self.aimed.remove(blow)
                self.struck.append(blow)
                return True
        return False

    def _follow_up(self):
        """Count the blows that have been got over. Returns the faults that missed, to be tried again."""
        missed = []
        for blow in list(self.struck):
            name, project = blow.fault.__name__.replace("_", " "), blow.user.shop.project
            with _explained(blow.user):
                if (course := blow.course()) is Course.OPEN:
                    assert time.monotonic() < blow.since + PATIENCE_SECONDS, f"no recovery from: {name}"
                    continue
                self.struck.remove(blow)
                invariants.check(self.world, blow.user)
            blow.user.make_room()
            if course is Course.MISSED:
                self.misses[name] += 1
                assert self.misses[name] < _MOST_MISSES, f"it never hits: {name}"
                missed.append(blow.fault)
                continue
            del self.misses[name]
            team = project.team()
            self.tally["Faults"][name] += 1
            self.tally["Runs of the project when hit"][blow.beside] += 1
            self.tally["Phases hit"][blow.phase] += 1
            self.tally["Projects hit"][f"{team.workspace}/{team.permissions}/{team.supervision}"] += 1
            _say(f"fault {(count := self.tally['Faults'].total())}: {name}, {project.id} {blow.phase}")
            if count % _TALLY_EVERY == 0:
                self.report()
        return missed

    def _tend(self, *, more_stories):
        """The users' round. Returns those with work left."""
        busy = []
        for user in self.world.users:
            project = user.shop.project
            with _explained(user):
                user.see_to_things()
                if read_state(project).run or not self._review(user, more_stories):
                    busy.append(user)
                    if self.requests and _needs_a_run(project):
                        with suppress(PerpetuumError, OSError):
                            run_now(project)
        return busy

    def _review(self, user, more_stories):
        """Between two runs, look at the repository and at what is done. True if the project has finished."""
        shop, project = user.shop, user.shop.project
        stories = load_backlog(project).stories
        all_done = all(story.status == "done" for story in stories)
        if self.seen_at_rest.get(user) != (last := read_state(project).last_activity_at):
            with run_lock(project) as held:
                if held is None or read_state(project).run:
                    return False
                self.seen_at_rest[user] = last
                invariants.check_at_rest(user, all_done=all_done)
                for story in load_backlog(project).stories:
                    if story.status == "done" and story.id not in user.reviewed:
                        result = invariants.check_result(shop, story.id)
                        if result.branch != "main":
                            user.merge(result.branch)
                        user.reviewed.add(story.id)
                        self.tally["Stories done"][f"checked {result.checked_in}"] += 1
                        _say(f"{story.id} is done after {result.rounds} rounds, {result.checked_in}")
        if all_done and more_stories:
            user.fill_slots()
            return False
        if not all_done:
            return False
        if not read_schedule(project).paused:
            edit_schedule(project, paused=True)
            return False
        with run_lock(project) as held:  # A tick from before the pause may be about to start a run.
            return held is not None and user.reviewed >= {story.id for story in stories}


def _needs_a_run(project):
    """Say whether a dead run is to be cleared away, or an unfinished Story is in no run's hands."""
    runs = live_runs(project)
    unfinished = {story.id for story in load_backlog(project).stories if story.status != "done"}
    has_died = read_state(project).run and not runs
    return not open_jobs(project) and bool(has_died or unfinished - {run.story for run in runs})


def _say(line):
    print(time.strftime("%H:%M:%S"), line, file=sys.stderr, flush=True)


@contextmanager
def _explained(user):
    try:
        yield
    except Exception as error:
        error.add_note(_explain("its project", user))
        raise


def _explain(title, *users):
    parts = [title]
    for shop in (user.shop for user in users):
        log = shop.project.runtime / "run.log"
        parts += [f"--- {log}", log.read_text()[-8000:] if log.exists() else ""]
        parts += [git(shop.folder, "log", "--all", "--graph", "-30", "--format=%h %d %s, %cn")]
        parts += [git(shop.folder, "reflog", "-20", "--date=iso"), git(shop.folder, "status", "-sb")]
    return "\n".join(parts)
