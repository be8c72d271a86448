"""The environment of agents and checks: a short allow-list, so that a stray API key bills nobody."""

import os
from collections.abc import Mapping

from perpetuum.client_names import SETTINGS_VARIABLES
from perpetuum.sandbox import WHOLE_PATH

RUN_MARKER = "PERPETUUM_RUN"  # on every process of a run
TERMINAL_MARKER = "PERPETUUM_TERMINAL"  # on every process of one agent; the hook writes there

ALLOWED = frozenset(
    {
        *("HOME", "USER", "LOGNAME", "SHELL", "PATH", "TMPDIR", "TZ", "LANG", "LANGUAGE"),
        *("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR"),
        "DBUS_SESSION_BUS_ADDRESS",  # the keyring, where a login may be kept
        "SSH_AUTH_SOCK",  # signed commits and private dependencies
        *SETTINGS_VARIABLES,
    }
)


def agent_environment(variables: Mapping[str, str]) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name in ALLOWED or name.startswith("LC_")}
    whole = {"PATH": os.environ[WHOLE_PATH]} if WHOLE_PATH in os.environ else {}
    return {"PATH": os.defpath, **kept, **whole, **variables}
