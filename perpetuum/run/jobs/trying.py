"""The program of a job that is a try: `python -m perpetuum.run.jobs.trying PROJECT STORY`.

It does what a keeper does for a quicker try, and like a keeper it confines each command that it runs.
"""

import os
import sys
from dataclasses import replace

from perpetuum.errors import PerpetuumError, Refused
from perpetuum.harness.home import Home, Project
from perpetuum.harness.stories.store import load_story
from perpetuum.harness.team.jobs import JobPlace
from perpetuum.sandbox.dirs import shield_path
from perpetuum.work.checks.runner import CheckRunner
from perpetuum.work.metrics.search import Searcher
from perpetuum.work.metrics.wording import describe_outcome
from perpetuum.work.workspaces import open_workspace


def settle_try(project: Project, id: str) -> str:
    """Judge the Story's pending try, and return what its Executor is told."""
    team, story, environment = project.team(), load_story(project, id), dict(os.environ)
    shield_path(project.home)
    if not (workspace := open_workspace(project, id)):
        raise Refused(f"{id} is no longer worked on.")
    runner, metric = CheckRunner.of(project, environment, team), team.metrics.get(story.improve or "")
    if metric and metric.job is JobPlace.SLURM and metric.job in team.jobs.unconfined:
        runner = replace(runner, sandbox=None)
    if metric and not metric.timeout:  # `check_timeout` is too short for what needs a job.
        patient = replace(metric, timeout=team.jobs.timeout)
        team = replace(team, metrics={**team.metrics, str(story.improve): patient})
    searcher = Searcher.of(workspace, team, story, runner)
    return describe_outcome(searcher, searcher.read(), searcher.settle())


if __name__ == "__main__":
    try:
        print(settle_try(Home.current().project(sys.argv[1]), sys.argv[2]))
    except PerpetuumError as error:
        sys.exit(f"{error}\nNo try can mend that. Say so with `perpetuum agent report --blocked TEXT`.")
