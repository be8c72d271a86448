"""What `permissions: confined` adds to each command."""

import json
import os
import shlex
import sys
from contextlib import chdir

from perpetuum.agents.clients import claude_gate
from perpetuum.agents.clients.codex import as_flags
from perpetuum.agents.clients.codex_walls import PROFILE, confined_settings
from perpetuum.agents.clients.protocol import Enclosure
from perpetuum.walls.building import walls_for_agent, walls_for_git
from perpetuum.walls.ground import ground_of
from tests.benchmarks.bench import best_seconds, scratch_stage
from tests.benchmarks.row import Row
from tests.support import new_repository

ROUNDS = 11


def measure():
    with scratch_stage() as (stage, folder), chdir(repo := new_repository(folder / "shop")):
        project = stage.shop(repo, permissions="confined").project
        ground, allow = ground_of(project), project.team().allow
        walls = walls_for_agent(ground, allow, repo, os.environ)
        profile = as_flags(confined_settings(Enclosure(walls, folder), [], os.environ, [], "linux"))
        command, settings = ["bash", "-c", "true"], f"CODEX_HOME={stage.folder / 'codex'}"
        codex = shlex.join(["env", settings, "codex", "sandbox", *profile, "-P", PROFILE, *command])
        (policy := folder / "walls.json").write_text(json.dumps({"read": walls.read}, default=str))
        gate = shlex.join([sys.executable, "-I", "-S", claude_gate.__file__, str(policy)])
        call = {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "true"}}
        call |= {"cwd": str(repo), "transcript_path": str(folder / "transcript.jsonl")}
        asking = f"echo {shlex.quote(json.dumps(call))} | {gate}"
        bare, *confined = best_seconds(
            command,
            walls.command(command),
            ["sh", "-c", f'{asking} && exec "$@"', "sh", *walls.command(command)],
            ["sh", "-c", f"exec {codex} 2>/dev/null"],
            ["env", "PERPETUUM_SCRIPT=true", "sh", "-c", walls_for_git(ground, allow).offline()],
            rounds=ROUNDS,
        )
    names = ("a check", "a command of Claude Code's", "a command of Codex's", "a git command of ours")
    return [
        Row(f"added by the walls to {name}", seconds - bare, "s", 0.6, f"best of {ROUNDS}")
        for name, seconds in zip(names, confined, strict=True)
    ]
