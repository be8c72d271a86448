"""OpenCode. It has no hooks, so `plugin.js` runs inside it."""

import json
import os
import re
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from types import MappingProxyType

from perpetuum.agents.clients.opencode import sandbox
from perpetuum.agents.clients.opencode.reader import OpenCodeReader
from perpetuum.agents.clients.program import HOOK_COMMAND, Client, user_home
from perpetuum.agents.clients.protocol import ClientMissing, Environment, Launch
from perpetuum.agents.clients.transcripts import Json, Reader
from perpetuum.agents.environment import TERMINAL_MARKER
from perpetuum.agents.screens import Dialog, plain
from perpetuum.agents.signals import Cause
from perpetuum.errors import Unreadable
from perpetuum.harness.team.models import Model
from perpetuum.problem import Problem

_HERE = Path(__file__).parent
_KEPT_SECONDS = 30 * 86400  # as long as Claude Code keeps its transcripts
# With any plugin, its start would wait for npm, for minutes if the network is down.
_OFFLINE = {"npm_config_offline": "true"}


class OpenCode(Client):
    name = "opencode"
    title = "OpenCode"
    sign_in = "opencode auth login"
    install = "npm install -g opencode-ai"
    update = "upgrade"
    oldest = (1, 19, 5)
    routing = r"OPENCODE_CONFIG"
    offline_when_guarded = False
    dialogs_float = True
    prompt_by_stdin = False  # It would read it, and from then on no key.
    variables = MappingProxyType({"OPENCODE_DISABLE_AUTOUPDATE": "1", "OPENCODE_DISABLE_MODELS_FETCH": "1"})
    draft_keys = (("F9",), ("F10",))  # as in tui.json
    dialogs = (
        Dialog("Connect a provider", "is not signed in, or does not know its model", Cause.LOGIN),
        Dialog("Permission required", "asks for a permission", Cause.SCREEN),
    )

    def trusts(self, folder: Path, environment: Environment) -> bool:
        return True  # It never asks.

    def signed_in(self, environment: Environment) -> bool:
        return True  # That depends on the provider: see `model_problem`.

    def model_problem(self, model: Model, environment: Environment) -> Problem | None:
        provider = _provider(model)
        with TemporaryDirectory() as state:  # It exits holding a lock there, for which a session would wait.
            own = {**self.variables, **_OFFLINE, "XDG_STATE_HOME": state}
            listed = self.run({**environment, **own}, "models", provider)
        if listed.returncode:
            return Problem(f"{self.title} is not signed in to {provider}.", f"Run `{self.sign_in}`.")
        if model.name not in listed.stdout.split():
            fix = f"Name one of `opencode models {provider}` in team.md."
            return Problem(f"{self.title} does not know the model {model.name}.", fix)
        return None

    def damaged_settings(self, environment: Environment) -> Path | None:
        for path in (each / name for each in _config_folders(environment) for name in sandbox.SETTINGS_FILES):
            try:
                sandbox.read_settings(path)
            except FileNotFoundError:
                continue
            except (OSError, Unreadable, ValueError):
                return path
        return None

    def unsafe_settings(self, folder: Path, environment: Environment) -> list[Problem]:
        return [*sandbox.user_plugins(_config_folders(environment)), *sandbox.project_plugins(folder)]

    def key_variables(self, environment: Environment) -> tuple[str, ...]:
        return ()  # Each of its providers has its own, and `opencode auth login` serves them all.

    def skills_folder(self) -> Path:
        return Path.home() / ".agents" / "skills"  # It reads those of the other clients.

    def conversation(self, prompt: str, writable: Sequence[Path], model: Model) -> list[str]:
        outside = {"external_directory": {f"{path}/*": "allow" for path in writable}}
        start = _start(self.program(os.environ), model, {}, {"permission": outside}, {})
        return [*start, f"--prompt={prompt}"]

    def command(self, launch: Launch, environment: Environment) -> list[str]:
        program, terminal = self.program_for(launch, environment), Path(environment[TERMINAL_MARKER])
        if damaged := self.damaged_settings(environment):  # It would print the file, keys and all.
            raise ClientMissing(
                Problem(f"{self.title} cannot read {damaged}.", "Correct it or restore a backup.")
            )
        plan: Json = {"hook": HOOK_COMMAND, "transcript": str(_new_transcript(environment))}
        plan["config"] = {"snapshot": False}
        settings: Json = {"permission": {"question": "deny"}, "agent": {"title": {"disable": True}}}
        settings["experimental"] = {"disable_paste_summary": True}  # It would join a heading to its text.
        variables = {"OPENCODE_TUI_CONFIG": str(_HERE / "tui.json")}
        if launch.sandbox:
            skills = [each / name for each in _config_folders(environment) for name in ("skill", "skills")]
            skills += [user_home(environment) / name / "skills" for name in (".agents", ".claude")]
            plan |= sandbox.confined_plan(launch.sandbox, launch.folder, skills, plan["config"])
            settings["instructions"] = sandbox.copied_instructions(launch.sandbox, launch.folder)
            # They name tools and servers that would run outside, and files that it would read.
            variables["OPENCODE_DISABLE_PROJECT_CONFIG"] = "1"
        elif launch.guarded:
            plan |= sandbox.guarded_plan(launch, terminal / "hooks")
        return [*_start(program, launch.model, plan, settings, variables), "--auto"]

    def session_of(self, transcript: Path) -> str | None:
        return None  # Even a fork works in the folder of its original, where a chat must change nothing.

    def chat(self, command: Sequence[str], launch: Launch, session: str | None) -> list[str]:
        return [*command, f"--prompt={launch.prompt}"]

    def reader(self, environment: Environment) -> Reader:
        return OpenCodeReader()

    def draft(self, styled_screen: str) -> str | None:
        lines = plain(styled_screen).split("\n")
        if not (box := _input_box(lines)):
            return None
        rows, columns = box
        *typed, mode = (lines[row][columns].strip() for row in rows)
        text = "\n".join(typed).strip()
        return None if mode.startswith("Shell") else "" if text.startswith("Ask anything…") else text

    def input_rows(self, styled_screen: str) -> range:
        box = _input_box(plain(styled_screen).split("\n"))
        return box[0] if box else range(0)

    def thinking(self, screen: str) -> str:
        return ""  # The transcript tells of it.


def _start(program: str, model: Model, plan: Json, settings: Json, variables: Environment) -> list[str]:
    """Return the command of a session that can use that model and no other.

    Left to itself, OpenCode replaces a model that it lacks, with a free hosted one if need be.
    """
    provider = _provider(model)
    settings = settings | {
        "plugin": [(_HERE / "plugin.js").as_uri()],
        "enabled_providers": ["perpetuum-plugin-not-loaded"],
        "provider": {provider: {"whitelist": [str(model.name).removeprefix(f"{provider}/")]}},
    }
    variables = {**variables, **_OFFLINE, "OPENCODE_CONFIG_CONTENT": json.dumps(settings)}
    enforced = {**plan.get("config", {}), "model": model.name, "small_model": model.name, "share": "disabled"}
    plan = plan | {"provider": provider, "effort": model.effort, "config": enforced}
    variables["PERPETUUM_OPENCODE"] = json.dumps(plan | {"unset": [*variables, "PERPETUUM_OPENCODE"]})
    return ["/usr/bin/env", *map("=".join, variables.items()), program, f"--model={model.name}"]


def _provider(model: Model) -> str:
    if not model.name or "/" not in model.name:
        fix = "Set `model: PROVIDER/MODEL` in team.md; `opencode models` lists them."
        raise ClientMissing(Problem("OpenCode has been given no model.", fix))
    return model.name.partition("/")[0]


def _input_box(lines: Sequence[str]) -> tuple[range, slice] | None:
    """Return the rows and columns of the `┃` lines above the last `╹▀▀▀`. A wide screen has a sidebar."""
    for bottom in reversed(range(len(lines))):
        if rule := re.match(r" *╹▀{8,}", lines[bottom]):
            left, top = rule[0].index("╹"), bottom
            while top and lines[top - 1][left : left + 1] == "┃":
                top -= 1
            return (range(top, bottom), slice(left + 1, rule.end())) if bottom - top > 1 else None
    return None


def _config_folders(environment: Environment) -> list[Path]:
    home = user_home(environment)
    usual = Path(environment.get("XDG_CONFIG_HOME") or home / ".config", "opencode")
    return [usual, home / ".opencode", *map(Path, filter(None, [environment.get("OPENCODE_CONFIG_DIR")]))]


def _new_transcript(environment: Environment) -> Path:
    """It lies among OpenCode's own records and not in the Harness, since no secret in it is masked."""
    data = Path(environment.get("XDG_DATA_HOME") or user_home(environment) / ".local" / "share")
    folder = data / "opencode" / "perpetuum"
    folder.mkdir(parents=True, exist_ok=True)
    for old in folder.glob("*.jsonl"):
        with suppress(OSError):
            if time.time() - old.stat().st_mtime > _KEPT_SECONDS:
                old.unlink()
    return folder / f"{uuid.uuid4()}.jsonl"


CLIENT = OpenCode()
