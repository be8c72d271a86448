"""The list of clients. All else about one is in its module, `agents/clients/NAME.py`."""

from enum import StrEnum


class ClientName(StrEnum):
    """A client's program, and its name in project.yaml and team.md."""

    CLAUDE = "claude"
    CODEX = "codex"


# The variable that moves each one's settings and login. Agents inherit it.
SETTINGS_VARIABLES = {ClientName.CLAUDE: "CLAUDE_CONFIG_DIR", ClientName.CODEX: "CODEX_HOME"}
# The folder of its settings, in the user's home and in a project.
PROJECT_SETTINGS = {ClientName.CLAUDE: ".claude", ClientName.CODEX: ".codex"}
SETTINGS_NAMES = (*PROJECT_SETTINGS.values(), ".mcp.json")
EFFORTS = {
    ClientName.CLAUDE: ("low", "medium", "high", "xhigh", "max"),
    ClientName.CODEX: ("none", "minimal", "low", "medium", "high", "xhigh", "max", "ultra"),
}
ALSO_TYPED = {"claudecode": ClientName.CLAUDE}
# What a client reads from a project's folder, though git ignores it.
LOCAL_INSTRUCTIONS = ("CLAUDE.local.md", "AGENTS.override.md")
LOCAL_SETTINGS = (".claude/settings.local.json", *LOCAL_INSTRUCTIONS)
