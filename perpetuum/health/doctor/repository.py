"""Whether a Story can start in a project's repository, and whether its checks pass in a fresh checkout."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from perpetuum.errors import PerpetuumError
from perpetuum.git.checkouts import ignored_matches
from perpetuum.git.repository import Repository
from perpetuum.git.trials import trial
from perpetuum.harness.config import Config
from perpetuum.harness.home import Project
from perpetuum.harness.team import Team
from perpetuum.health.doctor.sandbox import hosts_problem
from perpetuum.problem import Problem
from perpetuum.run.liveness import live_run
from perpetuum.work.checks.borrowing import find_outside_use
from perpetuum.work.checks.first_try import commit_to_try, run_once, watching_hosts
from perpetuum.work.checks.proving import ChecksUsersCopy, Prover, refuse_users_copy
from perpetuum.work.checks.result import Check, Proof
from perpetuum.work.checks.runner import CheckRunner
from perpetuum.work.workspaces import kind_for

Environment = Mapping[str, str]
NOTE = "note"  # the key of what `check_problems` finds that stops no run
_PREPARE = "Install what git does not hold with `prepare`, and bring ignored files with `copy`, in {}."


def repository_problems(
    project: Project, config: Config, team: Team, environment: Environment
) -> Iterator[Problem]:
    try:
        checkout = Repository.of(project)
        if not kind_for(team).has_worktree:
            if checkout and not live_run(project):
                checkout.require_at_rest()
        elif checkout and checkout.head():
            kind_for(team).require_startable(project, checkout)
            checkout.require_unignored(config.path)
            refuse_users_copy(project, team.checks, environment)
        else:
            problem = f"`workspace: {team.workspace}` needs a git repository with a commit in {config.path}."
            yield Problem(
                problem, f"Make one, or set `workspace: folder` in {project.team_path}.", project.id
            )
        if checkout and (commit := checkout.head()) and _has_filters(checkout):
            with trial(checkout, commit, project.id):
                pass
    except ChecksUsersCopy as error:
        yield _users_copy(project, error)
    except PerpetuumError as error:
        yield Problem(f"No Story can start: {error}", "Mend the repository as that says.", project.id)


def repository_advice(
    project: Project, config: Config, team: Team, environment: Environment
) -> Iterator[Problem]:
    """Where a further checkout will not behave as the user's does."""
    if not config.path.is_dir() or not (checkout := Repository.of(project)):
        return
    for pattern in (
        pattern for pattern in team.copy if not ignored_matches(checkout.at(config.path), pattern)
    ):
        problem = f"`copy` names {pattern}, but {config.path} has no such file that git ignores."
        yield Problem(
            problem, f"Correct it in {project.team_path}, or add the file to .gitignore.", project.id
        )
    for name in (
        name for pattern in team.copy for name in ignored_matches(checkout.at(config.path), pattern)
    ):
        if (config.path / name / "pyvenv.cfg").exists():
            problem = f"`copy` brings {name}, a virtual environment. Its programs go on using the original."
            yield Problem(problem, f"Have `prepare` make it instead, in {project.team_path}.", project.id)
    runner = CheckRunner.of(project, environment, team)
    runner = runner if team.prepare is None else runner.moved(checkout.path, project.worktrees)
    if use := find_outside_use(runner, team.checks, project.worktrees / ".none", checkout):
        yield Problem(f"{use.what}, so a fresh checkout cannot prove it.", use.fix, project.id)


def check_problems(
    project: Project, config: Config, team: Team, environment: Environment
) -> Iterator[Problem]:
    """Run the checks as a run would."""
    if not (team.checks or team.confined) or any(repository_problems(project, config, team, environment)):
        return
    if not team.confined:
        yield from _run_checks(project, config, team, CheckRunner.of(project, environment, team))
        return
    with watching_hosts(project, team, environment) as watch:
        found = list(_run_checks(project, config, team, watch.runner)) if team.checks else []
        if not team.checks:
            with suppress(ChecksUsersCopy):
                run_once(project, watch)
        if watch.hosts:
            passed = team.checks and all(each.key == NOTE for each in found)
            yield replace(hosts_problem(project, watch), key=NOTE if passed else "")
        yield from found


def _run_checks(project: Project, config: Config, team: Team, runner: CheckRunner) -> Iterator[Problem]:
    checkout, fresh = Repository.of(project), Proof()
    if checkout and (commit := commit_to_try(checkout, team)):
        runner = replace(runner, names_tests=bool(team.test_report), base=commit)
        prover = Prover.of(team, runner, checkout, checkout.subfolder_of(config.path), project.id)
        try:
            fresh = prover.prove(commit, team.checks)
            if fresh.passed:
                if team.test_report and not any(check.tests for check in fresh.checks):
                    problem = (
                        f"No check wrote JUnit XML to {', '.join(team.test_report)}, so tests have no names."
                    )
                    yield _note(project, problem, f"Correct `test_report` in {project.team_path}.")
                yield from (
                    _note(
                        project,
                        f"The check `{each.command}` is flaky: it failed once.\n{each.tail(8)}",
                        "Mend it.",
                    )
                    for each in fresh.flaky
                )
                return
        except ChecksUsersCopy as error:
            if kind_for(team).has_worktree:
                yield _users_copy(project, error)
                return
        if fresh.red and (team.prepare is not None or kind_for(team).has_worktree):
            yield from (_red(project, check, fresh=True) for check in fresh.red)
            return
    if red := [check for check in runner.run(team.checks, config.path) if not check.passed]:
        yield from (_red(project, check, fresh=False) for check in red)
    elif fresh.red:
        problem = f"Stories will be checked in place: in a fresh checkout, {fresh.red[0].summary}."
        yield _note(project, f"{problem}\n{fresh.red[0].tail(8)}".strip(), _PREPARE.format(project.team_path))


def _note(project: Project, problem: str, fix: str) -> Problem:
    return Problem(problem, fix, project.id, key=NOTE)


def _red(project: Project, check: Check, *, fresh: bool) -> Problem:
    fix = (
        f"No Story is done while it fails. Mend it, or change it in {project.team_path}. "
        "If it passes in your shell, run `perpetuum install-units` from there, "
        f"or put the variables that it needs in {project.home.env_path}."
    )
    fix += f" It ran in a fresh worktree, as a Story's does. {_PREPARE.format('team.md')}" if fresh else ""
    return Problem(
        f"The check {check.summary} in the timer's environment.\n{check.tail(8)}".strip(), fix, project.id
    )


def _users_copy(project: Project, error: ChecksUsersCopy) -> Problem:
    return Problem(
        f"{error.use.what}. So it tests your copy, and not a Story's work.", error.use.fix, project.id
    )


def _has_filters(checkout: Repository) -> bool:
    """Whether a tracked file goes through a filter, such as git-crypt's, which may not work elsewhere."""
    names = (
        checkout.query("config", "--name-only", "--get-regexp", r"^filter\..*\.(smudge|process)$") or ""
    ).split()
    drivers = {name.split(".")[1] for name in names}
    return any(checkout.git("ls-files", "--", f":(attr:filter={driver})") for driver in drivers)
