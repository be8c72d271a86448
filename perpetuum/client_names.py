"""The list of clients. All else about one is in its folder, `agents/clients/NAME/`."""

from enum import StrEnum
from typing import NamedTuple, Self


class Facts(NamedTuple):
    """What the settings files and the sandbox must know of a client, without loading its module."""

    settings_variable: str  # moves its settings. Agents inherit it
    project_settings: str  # the names of its settings in a project, between spaces
    user_settings: str  # the folders of its settings and login in the user's home, likewise
    efforts: str
    model_form: str = ""  # for one that must be told its model


class ClientName(StrEnum):
    """A client's program, and its name in project.yaml and team.md."""

    facts: Facts

    CLAUDE = "claude", Facts("CLAUDE_CONFIG_DIR", ".claude .mcp.json", ".claude", "low medium high xhigh max")
    CODEX = "codex", Facts("CODEX_HOME", ".codex", ".codex", "none minimal low medium high xhigh max ultra")
    OPENCODE = (
        "opencode",
        Facts(
            "OPENCODE_CONFIG_DIR",
            ".opencode opencode.json opencode.jsonc",
            ".opencode .config/opencode .local/share/opencode",
            "none minimal low medium high xhigh max",
            "PROVIDER/MODEL",
        ),
    )

    def __new__(cls, name: str, facts: Facts | None = None) -> Self:
        assert facts
        member = str.__new__(cls, name)
        member._value_, member.facts = name, facts
        return member


SETTINGS_VARIABLES = tuple(name.facts.settings_variable for name in ClientName)
SETTINGS_NAMES = tuple(each for name in ClientName for each in name.facts.project_settings.split())
USER_SETTINGS = tuple(each for name in ClientName for each in name.facts.user_settings.split())
# Those in a project that a confined agent's client loads, and that must therefore exist to be frozen.
LOADED_SETTINGS = (".claude", ".codex")
EFFORTS = {name: tuple(name.facts.efforts.split()) for name in ClientName}
ALSO_TYPED = {"claudecode": ClientName.CLAUDE}
# What a client reads from a project's folder, though git ignores it.
LOCAL_INSTRUCTIONS = ("CLAUDE.local.md", "AGENTS.override.md")
LOCAL_SETTINGS = (".claude/settings.local.json", *LOCAL_INSTRUCTIONS)
