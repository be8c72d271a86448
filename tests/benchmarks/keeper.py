"""What the keeper adds to the clients: delays, memory, processor time and model requests."""

import os
import statistics
import subprocess
import time

import psutil

from perpetuum.commands.runs import stop_run
from perpetuum.scripted import roles
from perpetuum.scripted.model import Hang
from tests.benchmarks.bench import scripted_shops
from tests.benchmarks.row import Row
from tests.clients import CLIENT_NAMES
from tests.support import new_repository, wait_for

ROUNDS = 7
WORK_SECONDS = 30
BARE = {"claude": ["claude", "--", "hello"], "codex": ["codex", "--no-daemon", "--", "hello"]}


def measure():
    rows = []
    for client in CLIENT_NAMES:
        for each in (_start_up, _at_work):
            with scripted_shops() as (scripted, folder):
                rows += each(scripted, scripted.shop(new_repository(folder / "shop"), client), client)
    return rows


def _start_up(scripted, shop, client):
    scripted.model.script = lambda turn: Hang()
    tmux = ["tmux", "-L", "bare", "-f", os.devnull]

    def first_request(begin):
        seen, started = len(scripted.model.turns), time.time()
        process = begin()
        return wait_for(lambda: scripted.model.turns[seen:])[0].at - started, process

    bare, ours = [], []
    for _ in range(ROUNDS):
        command = [*tmux, "new-session", "-d", "-x", "120", "-y", "40", "-c", shop.folder, *BARE[client]]
        environment = os.environ | shop.home.environment()
        bare.append(first_request(lambda c=command, e=environment: subprocess.run(c, env=e, check=True))[0])
        subprocess.run([*tmux, "kill-server"], check=True)
        shop.make_tick_due()
        seconds, keeper = first_request(lambda: shop.spawn("activate", "shop"))
        ours.append(seconds)
        stop_run(shop.project)
        shop.finish(keeper)
    alone = statistics.median(bare)
    note = f"median of {ROUNDS}; the bare client takes {alone:.2f} s"
    return [
        Row(
            f"activation to first request, beyond bare {client}",
            statistics.median(ours) - alone,
            "s",
            1,
            note,
        )
    ]


def _at_work(scripted, shop, client):
    stamps = shop.folder / "stamps"

    def executor(agent):
        if len(agent.turn.prompts) <= ROUNDS:
            return [f"sleep 2; date +%s.%N >> stamps; {roles.report('Step taken.')}"]
        return ["sleep 1"] * 1000

    def story_supervisor(agent):
        return roles.story_supervisor(agent) if agent.opening else [roles.send("executor", "Go on.")]

    def supervisor_requests():
        return len(scripted.turns("project-supervisor") + scripted.turns("story-supervisor"))

    scripted.script(executor=executor, story_supervisor=story_supervisor)
    shop.add_story()
    keeper = psutil.Process((spawned := shop.spawn()).pid)
    shop.wait_for(
        lambda: len(scripted.prompts("executor")) > ROUNDS and len(scripted.turns("executor")[-1].results) > 2
    )
    requests, spent = supervisor_requests(), sum(keeper.cpu_times()[:4])
    time.sleep(WORK_SECONDS)
    share = 100 * (sum(keeper.cpu_times()[:4]) - spent) / WORK_SECONDS
    requests, memory = supervisor_requests() - requests, keeper.memory_info().rss / 2**20
    stop_run(shop.project)
    shop.finish(spawned)
    woken = [turn.at for turn in scripted.turns("story-supervisor")[1:] if not turn.results]
    delays = [at - float(stamp) for at, stamp in zip(woken, stamps.read_text().split(), strict=True)]
    window = f"{WORK_SECONDS} s in which the Executor runs a command a second"
    return [
        Row(
            f"a child's report to its parent's next request, {client}",
            max(delays),
            "s",
            1,
            f"worst of {ROUNDS}",
        ),
        Row(f"model requests by waiting supervisors, {client}", requests, "", 0, window),
        Row(
            f"keeper's processor time, {client}", share, "% of a core", 1, "the same window, with its helpers"
        ),
        Row(f"keeper's memory, {client}", memory, "MiB", 40, "resident, at the end of that window"),
    ]
