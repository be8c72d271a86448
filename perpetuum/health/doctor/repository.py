"""Whether a Story can start in a project's repository, and whether its checks pass in a fresh checkout."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from perpetuum.errors import PerpetuumError
from perpetuum.git.checkouts import ignored_matches
from perpetuum.git.repository import Repository
from perpetuum.git.trials import trial
from perpetuum.harness.home import Project
from perpetuum.harness.team.settings import Team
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


def repository_problems(project: Project, team: Team, environment: Environment) -> Iterator[Problem]:
    try:
        folder, checkout = project.config().path, Repository.of(project)
        if not kind_for(team).has_worktree:
            if checkout and not live_run(project):
                checkout.require_at_rest()
        elif checkout and checkout.head():
            kind_for(team).require_startable(project, checkout)
            checkout.require_unignored(folder)
            refuse_users_copy(project, team.checks, environment)
        else:
            problem = f"`workspace: {team.workspace}` needs a git repository with a commit in {folder}."
            fix = f"Make one, or set `workspace: folder` in {project.team_path}."
            yield Problem(problem, fix, project.id)
        if checkout and (commit := checkout.head()) and _has_filters(checkout):
            with trial(checkout, commit, project.id):
                pass
    except ChecksUsersCopy as error:
        yield _users_copy(project, error)
    except PerpetuumError as error:
        yield Problem(f"No Story can start: {error}", "Mend the repository as that says.", project.id)


def repository_advice(project: Project, team: Team, environment: Environment) -> Iterator[Problem]:
    """Where a further checkout will not behave as the user's does."""
    folder = project.config().path
    if not folder.is_dir() or not (checkout := Repository.of(project)):
        return
    copied = {pattern: ignored_matches(checkout.at(folder), pattern) for pattern in team.copy}
    for pattern in (pattern for pattern, names in copied.items() if not names):
        problem = f"`copy` names {pattern}, but {folder} has no such file that git ignores."
        fix = f"Correct it in {project.team_path}, or add the file to .gitignore."
        yield Problem(problem, fix, project.id)
    for name in chain.from_iterable(copied.values()):
        if (folder / name / "pyvenv.cfg").exists():
            problem = f"`copy` brings {name}, a virtual environment. Its programs go on using the original."
            yield Problem(problem, f"Have `prepare` make it instead, in {project.team_path}.", project.id)
    runner = CheckRunner.of(project, environment, team)
    runner = runner if team.prepare is None else runner.moved(checkout.path, project.worktrees)
    if use := find_outside_use(runner, team.checks, project.worktrees / ".none", checkout):
        yield Problem(f"{use.what}, so a fresh checkout cannot prove it.", use.fix, project.id)


def check_problems(project: Project, team: Team, environment: Environment) -> Iterator[Problem]:
    """Run the checks as a run would."""
    if not (team.checks or team.confined) or any(repository_problems(project, team, environment)):
        return
    if not team.confined:
        yield from _run_checks(project, team, CheckRunner.of(project, environment, team))
        return
    with watching_hosts(project, team, environment) as watch:
        found = list(_run_checks(project, team, watch.runner)) if team.checks else []
        if not team.checks:
            with suppress(ChecksUsersCopy):
                run_once(project, watch)
        if watch.hosts:
            passed = team.checks and all(each.key == NOTE for each in found)
            yield replace(hosts_problem(project, watch), key=NOTE if passed else "")
        yield from found


def _run_checks(project: Project, team: Team, runner: CheckRunner) -> Iterator[Problem]:
    folder, checkout, fresh = project.config().path, Repository.of(project), Proof()
    if checkout and (commit := commit_to_try(checkout, team)):
        runner = replace(runner, names_tests=bool(team.test_report), base=commit)
        prover = Prover.of(team, runner, checkout, checkout.subfolder_of(folder), project.id)
        try:
            fresh = prover.prove(commit, team.checks)
            if fresh.passed:
                yield from _notes_on_passing(project, team, fresh)
                return
        except ChecksUsersCopy as error:
            if kind_for(team).has_worktree:
                yield _users_copy(project, error)
                return
        if fresh.red and (team.prepare is not None or kind_for(team).has_worktree):
            yield from (_red(project, check, fresh=True) for check in fresh.red)
            return
    if red := [check for check in runner.run(team.checks, folder) if not check.passed]:
        yield from (_red(project, check, fresh=False) for check in red)
    elif fresh.red:
        problem = f"Stories will be checked in place: in a fresh checkout, {fresh.red[0].summary}."
        yield note(project, f"{problem}\n{fresh.red[0].tail(8)}".strip(), _PREPARE.format(project.team_path))


def note(project: Project, problem: str, fix: str) -> Problem:
    return Problem(problem, fix, project.id, key=NOTE)


def _notes_on_passing(project: Project, team: Team, proof: Proof) -> Iterator[Problem]:
    if team.test_report and not any(check.tests for check in proof.checks):
        problem = f"No check wrote JUnit XML to {', '.join(team.test_report)}, so tests have no names."
        yield note(project, problem, f"Correct `test_report` in {project.team_path}.")
    for each in proof.flaky:
        problem = f"The check `{each.command}` is flaky: it failed once.\n{each.tail(8)}"
        yield note(project, problem, "Mend it.")


def _red(project: Project, check: Check, *, fresh: bool) -> Problem:
    fix = (
        f"No Story is done while it fails. Mend it, or change it in {project.team_path}. "
        "If it passes in your shell, run `perpetuum install-units` from there, "
        f"or put the variables that it needs in {project.home.env_path}."
    )
    fix += f" It ran in a fresh worktree, as a Story's does. {_PREPARE.format('team.md')}" if fresh else ""
    problem = f"The check {check.summary} in the timer's environment.\n{check.tail(8)}"
    return Problem(problem.strip(), fix, project.id)


def _users_copy(project: Project, error: ChecksUsersCopy) -> Problem:
    problem = f"{error.use.what}. So it tests your copy, and not a Story's work."
    return Problem(problem, error.use.fix, project.id)


def _has_filters(checkout: Repository) -> bool:
    """Whether a tracked file goes through a filter, such as git-crypt's, which may not work elsewhere."""
    names = checkout.query("config", "--name-only", "--get-regexp", r"^filter\..*\.(smudge|process)$") or ""
    drivers = {name.split(".")[1] for name in names.split()}
    return any(checkout.git("ls-files", "--", f":(attr:filter={driver})") for driver in drivers)
