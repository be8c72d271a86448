"""Scratch settings that point every client at the scripted model, and keep them from the user's own."""

import json
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from perpetuum.files import write_atomic

_DUMMY_KEY = "scripted-model"
# For a client that must be told its model.
SCRIPTED_MODELS = {"opencode": "scripted/model"}
_WHEELS = {"claude": ("claude_agent_sdk", "_bundled/claude"), "codex": ("codex_cli_bin", "bin/codex")}
# The scripted model reads no AGENTS.md and no skill. Under `confined`, each look for one starts a sandbox.
_CODEX_CONFIG = """\
model_provider = "scripted"
project_doc_max_bytes = 0

[analytics]
enabled = false

[features]
plugins = false

[skills.bundled]
enabled = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "SCRIPTED_MODEL_KEY"
request_max_retries = 0
stream_max_retries = 0
"""


def prepare_clients(
    folder: Path, url: str, trusted: Sequence[Path], *, subscription: bool = False
) -> dict[str, str]:
    """The lines for a home's env file. Claude Code reports a usage limit only with `subscription`."""
    paths = [str(path.resolve()) for path in trusted]
    projects = {path: {"hasTrustDialogAccepted": True} for path in paths}
    write_atomic(
        folder / "claude" / ".claude.json", json.dumps({"hasCompletedOnboarding": True, "projects": projects})
    )
    keys = (json.dumps(path, ensure_ascii=False) for path in dict.fromkeys(paths))
    trust = "".join(f'\n[projects.{key}]\ntrust_level = "trusted"\n' for key in keys)
    write_atomic(folder / "codex" / "config.toml", _CODEX_CONFIG.format(url=url) + trust)
    write_atomic(folder / "opencode" / "opencode.json", json.dumps(_opencode_config(url)))
    write_atomic(folder / "opencode" / "catalogue.json", "{}")  # Its own doubles the time of a start.
    return {
        "CLAUDE_CONFIG_DIR": str(folder / "claude"),
        "ANTHROPIC_BASE_URL": url,
        "CLAUDE_CODE_OAUTH_TOKEN" if subscription else "ANTHROPIC_AUTH_TOKEN": _DUMMY_KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
        "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",  # It would clone that from GitHub.
        "CLAUDE_CODE_CERT_STORE": "bundled",  # It would read each of the system's certificates.
        "DISABLE_INSTALLATION_CHECKS": "1",  # It would search the files of every installed package.
        "CODEX_HOME": str(folder / "codex"),
        "OPENCODE_CONFIG_DIR": str(folder / "opencode"),
        "OPENCODE_MODELS_PATH": str(folder / "opencode" / "catalogue.json"),
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
        "OPENCODE_DB": str(folder / "opencode" / "sessions.db"),
        "SCRIPTED_MODEL_KEY": _DUMMY_KEY,
        "NO_PROXY": "127.0.0.1",
    }


def _opencode_config(url: str) -> dict[str, object]:
    model = {"limit": {"context": 1_000_000, "output": 32_000}, "variants": {"xhigh": {"effort": "xhigh"}}}
    options = {"baseURL": f"{url}/v1", "apiKey": _DUMMY_KEY}
    provider = {"npm": "@ai-sdk/anthropic", "options": options, "models": {"model": model, "other": model}}
    return {"$schema": "https://opencode.ai/config.json", "provider": {"scripted": provider}}


def bundled_clients() -> dict[str, Path]:
    """The programs inside their makers' wheels, for those that are installed."""
    return {
        name: Path(spec.origin).parent / program
        for name, (package, program) in _WHEELS.items()
        if (spec := find_spec(package)) and spec.origin
    }
