"""An agent under `permissions: confined`. Its client stays outside, with the login."""

import filecmp
import os
import shlex
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from perpetuum.agents.clients.protocol import AgentSandbox, ClientMissing, Environment, Launch
from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.agents.launcher import without_mentions
from perpetuum.agents.traces import agent_folder, scratch_folder
from perpetuum.client_names import LOADED_SETTINGS
from perpetuum.errors import Failed
from perpetuum.harness.home import Home, Project
from perpetuum.harness.team.settings import Team
from perpetuum.problem import Problem
from perpetuum.sandbox import NoSandbox
from perpetuum.sandbox.building import policy_for
from perpetuum.sandbox.checkouts import delivery_around
from perpetuum.sandbox.dirs import ProjectDirs, current_dirs, project_dirs
from perpetuum.sandbox.policy import SCRIPT, Policy
from perpetuum.sandbox.probe import try_sandbox
from perpetuum.sandbox.unsafe_settings import unsafe_settings

# A client reads these by itself, and follows their links.
_INSTRUCTIONS = ("AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.local.md")
# A client calls git several times a turn, so only a word with a quote in it costs a process.
_QUOTE_ARGUMENTS = r"""for word; do case $word in
  *\'*) line="$line '$(printf '%s.' "$word" | sed "s/'/'\\\\''/g; \$s/.\$/'/")" ;;
  *) line="$line '$word'" ;;
esac; done"""


def confinement_problems(
    project: Project,
    team: Team,
    environment: Environment,
    clients: Iterable[str],
    *,
    meant_for: Home | None = None,
) -> list[Problem]:
    """Why no agent may start. A draft names the home that it is `meant_for`, and then nothing is written."""
    dirs = replace(current_dirs(project), project=Project(meant_for or project.home, project.id))
    found = list(unsafe_settings(dirs, team.allow, environment))
    for name in clients:
        found += CLIENTS[name].unsafe_settings(dirs.folder, environment)
    try:
        path, policy = dirs.safe_path(environment["PATH"]), None
        if is_first := not dirs.own.exists():  # Making its policy puts our own git into the sandbox.
            try_sandbox(path)
        can_enter = not meant_for and not found and dirs.folder.is_dir()
        if can_enter and (used := project_dirs(project)).folder.is_dir():
            policy = policy_for(used, team.allow, used.folder, environment)
        if policy or not is_first:
            try_sandbox(path, policy)
    except NoSandbox as error:
        found.append(error.problem)
    return found


def with_sandbox(launch: Launch, run_folder: Path) -> Launch:
    """The launch with its sandbox, and with a PATH from which the client runs nothing that agents wrote."""
    if not launch.make_policy:
        raise Failed(f"{launch.name} is to be confined, and has no sandbox policy.")
    own = agent_folder(run_folder, launch.name)
    requests, replies = run_folder / "requests", run_folder / "replies"
    for folder in (requests / launch.name, replies):
        folder.mkdir(parents=True, exist_ok=True)
    try:
        for_work = launch.make_policy(launch.variables)
        policy = for_work.opened(
            read=[own, requests, replies],
            write=[requests / launch.name, scratch_folder(run_folder, launch.name)],
        )
        _refuse_links(policy, launch.folder)
        dirs, folder = policy.dirs, launch.folder.resolve()
        # A delivery's worktree lies in its Orchestrator's folder.
        shared = folder.is_relative_to(dirs.checkout) and folder not in (dirs.folder, dirs.checkout)
        shared = shared or bool(delivery_around(folder))
        sandbox = AgentSandbox(policy, own, _foreign_settings(dirs, folder), shared)
        git = sandbox.script("outside/git", _git_script(for_work.without_harness()))
    except NoSandbox as error:
        raise ClientMissing(error.problem) from None
    variables = {**launch.variables, "PATH": f"{git.parent}{os.pathsep}{policy.path}"}
    prompt = without_mentions(launch.prompt, launch.folder)
    return replace(launch, prompt=prompt, variables=variables, sandbox=sandbox)


def _git_script(policy: Policy) -> str:
    """A client runs `git status` by itself, and with it the repository's filters."""
    settings = " ".join(shlex.quote(f"{name}={value}") for name, value in policy.variables.items())
    return (
        f'line=; set -- "$PWD" {settings} git "$@"\n{_QUOTE_ARGUMENTS}\n'
        f'exec env -i HOME="$HOME" PATH={shlex.quote(policy.path)} '
        f'{SCRIPT}="set -- $line"\'; cd "$1" && shift && exec env "$@"\' '
        f"/bin/sh -c {shlex.quote(policy.offline())}"
    )


def _refuse_links(policy: Policy, folder: Path) -> None:
    for above in (each for each in (folder, *folder.parents) if policy.dirs.holds(each)):
        for link in (above / name for name in _INSTRUCTIONS):
            if link.exists() and not policy.can_read(link):
                raise NoSandbox(
                    f"{link} is a link that leads out of the sandbox, and a client would read it.",
                    "Remove it. If it is yours, put where it leads under `allow.read` in team.md.",
                )


def _foreign_settings(dirs: ProjectDirs, folder: Path) -> tuple[Path, ...]:
    """The clients' settings there that are not as in the user's checkout, where they are frozen."""
    if folder in (dirs.folder, dirs.checkout) or not dirs.holds(folder):
        return ()
    tops = [folder / name for name in (*LOADED_SETTINGS, ".mcp.json")]
    files = [path for top in tops for path in (top, *top.rglob("*")) if path.is_file() or path.is_symlink()]
    return tuple(file for file in files if not _is_same(file, dirs.folder / file.relative_to(folder)))


def _is_same(file: Path, users: Path) -> bool:
    if file.is_symlink():
        return users.is_symlink() and file.readlink() == users.readlink()
    return users.is_file() and filecmp.cmp(file, users, shallow=False)
