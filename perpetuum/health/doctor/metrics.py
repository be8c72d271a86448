"""Whether a project's metrics can be measured, and how noisy they are."""

from collections.abc import Iterator, Mapping
from statistics import fmean

from perpetuum.errors import PerpetuumError, Refused, Unreadable
from perpetuum.git.repository import Repository
from perpetuum.git.status import name_some
from perpetuum.harness.home import Project
from perpetuum.harness.stories.measurements import describe_value, read_points
from perpetuum.harness.stories.store import load_outline
from perpetuum.harness.stories.tries import read_search
from perpetuum.harness.team.metrics import Metric, find_metric
from perpetuum.harness.team.settings import Team
from perpetuum.health.doctor.repository import note
from perpetuum.jobs.launching import place_for
from perpetuum.jobs.local import local_manager
from perpetuum.problem import Problem
from perpetuum.work.checks.first_try import commit_to_try
from perpetuum.work.checks.proving import Prover
from perpetuum.work.checks.runner import CheckRunner
from perpetuum.work.metrics.bench import Bench
from perpetuum.work.metrics.rule import Finding, noise_of, simulate
from perpetuum.work.metrics.yardstick import is_named_by, yardstick_at
from perpetuum.work.workspaces import kind_for

_SAMPLES, _SECONDS = 10, 60
_SIMULATED, _GOOD_ENOUGH = 200, 90


def metric_problems(project: Project, team: Team) -> Iterator[Problem]:
    """Yield what stops a search or a guard, without measuring anything."""
    fix = f"Change the Story, or {project.team_path}."
    for story in load_outline(project).stories:
        if story.improve and story.status.is_open:
            try:
                find_metric(team.metrics, story.improve)
                if not kind_for(team).has_worktree:
                    raise Refused("its tries need `workspace: merge`, `branch` or `pr`.")
                read_search(project, story.id)
            except Refused as error:
                yield Problem(f"{story.id} is to improve {story.improve}, but {error}", fix, project.id)
    try:
        read_points(project)
    except Unreadable as error:
        yield Problem(str(error), "No metric is drawn until that is done.", project.id)
    if team.metrics and not Repository.of(project):
        problem = "Metrics are measured in fresh checkouts, and the project is in no git repository."
        yield Problem(problem, "Run `git init` there, and make a first commit.", project.id)
    for name, metric in team.metrics.items():
        try:
            if metric.job and place_for(team, metric.job) == "local":
                local_manager()
        except PerpetuumError as error:
            problem = f"No try of {name} could start as a job. {error}"
            yield Problem(problem, f"Change {project.team_path}.", project.id)


def noise_problems(project: Project, team: Team, environment: Mapping[str, str]) -> Iterator[Problem]:
    """Measure each metric several times on the target, as a run would."""
    checkout = Repository.of(project) if team.metrics else None
    if not checkout or not (commit := commit_to_try(checkout, team)):
        return
    subfolder = checkout.subfolder_of(project.config().path)
    runner = CheckRunner.of(project, environment, team)
    bench = Bench(project, Prover.of(team, runner, checkout, subfolder, project.id))
    files, fix = checkout.files_in(commit), f"Mend it, or change it in {project.team_path}."
    for name, metric in team.metrics.items():
        for pattern in (*metric.files, *metric.editable):
            if not any(is_named_by(file, [pattern], subfolder) for file in files):
                yield note(project, f"The metric {name} names {pattern}, which git does not have.", fix)
        fixed = name_some(yardstick_at(metric, checkout, commit, subfolder)) or "none"
        yardstick = f"Its yardstick, which tries may not edit: {fixed}."
        if metric.job:
            yield note(project, f"The metric {name} runs as a job, and was not measured.", yardstick)
            continue
        try:
            values = bench.sample(metric, commit, commit, _SAMPLES, _SECONDS)
            yield _noise(project, name, metric, values, yardstick)
        except PerpetuumError as error:
            yield Problem(f"The metric {name} cannot be measured: {error}", fix, project.id)


def _noise(project: Project, name: str, metric: Metric, values: list[float], yardstick: str) -> Problem:
    noise, measured = noise_of(values), f"The metric {name} is {describe_value(fmean(values), metric.unit)}"
    if not noise:
        return note(project, f"{measured}, with no noise in {len(values)} runs.", yardstick)
    measured += f", with {noise:.1%} noise in {len(values)} runs"
    if metric.exact:
        fix = f"Take `exact` out of {project.team_path}."
        return Problem(f"{measured}, so luck would be kept.", fix, project.id)
    gains = sum(found is Finding.GAIN for found, _ in simulate(metric, noise, 0.1, _SIMULATED))
    kept = 100 * gains // _SIMULATED
    advice = "Have its command do more work, or print a median. " * (kept < _GOOD_ENOUGH)
    measured += f". A true gain of 10% would be kept {kept} times in 100."
    return note(project, measured, advice + yardstick)
