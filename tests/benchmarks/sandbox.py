"""What `permissions: confined` adds to each command."""

import json
import os
import shlex
import sys
from contextlib import chdir

from perpetuum.agents.clients import claude_gate
from perpetuum.agents.clients.codex import as_flags
from perpetuum.agents.clients.codex.sandbox import PROFILE, confined_settings
from perpetuum.agents.clients.protocol import AgentSandbox
from perpetuum.sandbox.building import policy_for_agent, policy_for_git
from perpetuum.sandbox.dirs import project_dirs
from tests.benchmarks.bench import best_seconds, scripted_shops
from tests.benchmarks.row import Row
from tests.support import new_repository

ROUNDS = 11


def measure():
    with scripted_shops() as (scripted, folder), chdir(repo := new_repository(folder / "shop")):
        project = scripted.shop(repo, permissions="confined").project
        dirs, allow = project_dirs(project), project.team().allow
        policy = policy_for_agent(dirs, allow, repo, os.environ)
        profile = as_flags(confined_settings(AgentSandbox(policy, folder), [], os.environ, [], "linux"))
        command, settings = ["bash", "-c", "true"], f"CODEX_HOME={scripted.folder / 'codex'}"
        codex = shlex.join(["env", settings, "codex", "sandbox", *profile, "-P", PROFILE, *command])
        (file := folder / "policy.json").write_text(json.dumps({"read": policy.read}, default=str))
        gate = shlex.join([sys.executable, "-I", "-S", claude_gate.__file__, str(file)])
        call = {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "true"}}
        call |= {"cwd": str(repo), "transcript_path": str(folder / "transcript.jsonl")}
        asking = f"echo {shlex.quote(json.dumps(call))} | {gate}"
        bare, *confined = best_seconds(
            command,
            policy.command(command),
            ["sh", "-c", f'{asking} && exec "$@"', "sh", *policy.command(command)],
            ["sh", "-c", f"exec {codex} 2>/dev/null"],
            ["env", "PERPETUUM_SCRIPT=true", "sh", "-c", policy_for_git(dirs, allow).offline()],
            rounds=ROUNDS,
        )
    names = ("a check", "a command of Claude Code's", "a command of Codex's", "a git command of ours")
    return [
        Row(f"added by the sandbox to {name}", seconds - bare, "s", 1, f"best of {ROUNDS}")
        for name, seconds in zip(names, confined, strict=True)
    ]
