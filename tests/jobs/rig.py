"""What the tests of jobs share."""

import os
import shlex
import subprocess

import psutil

from perpetuum.agents.processes import command_line
from perpetuum.harness.runtime.jobs import read_jobs
from perpetuum.run.rules.commands import StartJob
from tests.run.puppets import play
from tests.shop import Shop
from tests.support import wait_for

NEVER = "0 3 29 2 *"


def shop_for_jobs(repo, jobs=None, **team):
    """Its agents leave as soon as only jobs are at work."""
    return Shop(repo, cron=NEVER, jobs={"grace": "0", **(jobs or {})}, **team)


def until(path, then=":"):
    """A script that goes on once the file exists."""
    return f"until test -e {shlex.quote(str(path))}; do sleep 0.2; done; {then}"


def leave_jobs(shop, *scripts, first=":", **options):
    """One run, whose Executor starts these and ends its turn. Returns the run, and the keeper's replies."""
    replies = []

    def executor(me):
        me.sh(first)
        for script in scripts:
            command = ("sh", "-c", script) if isinstance(script, str) else script
            replies.append((yield StartJob(command, **options)))

    return play(shop, executor=executor)[0], replies


def states(shop):
    """As recorded: nobody is asked."""
    return [job.state for job in read_jobs(shop.project)]


def systemctl(*words):
    return subprocess.run(["systemctl", "--user", *words], capture_output=True, text=True).stdout


def running(*words):
    """The processes whose command line starts with these words."""
    return [each for each in psutil.process_iter() if command_line(each)[: len(words)] == list(words)]


def kill_manager():
    """The sandbox's, which takes its units with it and starts again. Returns when it has."""
    assert os.environ.get("PERPETUUM_SANDBOX")
    [manager] = running("/usr/lib/systemd/systemd", "--user")
    manager.kill()
    manager.wait(30)
    wait_for(lambda: systemctl("is-active", "default.target").strip() == "active")
