"""Each client by its name."""

from collections.abc import Mapping
from importlib import import_module

from perpetuum.agents.clients.program import Client
from perpetuum.client_names import ClientName

CLIENTS: Mapping[str, Client] = {
    name.value: import_module(f"{__package__}.{name}").CLIENT for name in ClientName
}
