"""Opening a client for the person to answer its trust dialog. We never write trust into its settings."""

import os
from collections.abc import Mapping

from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.commands.setup.person import Person, agrees, open_client
from perpetuum.harness.home import Project
from perpetuum.harness.team.settings import clients_of
from perpetuum.work.workspaces import kind_for


def offer_trust(project: Project, person: Person, environment: Mapping[str, str]) -> None:
    """Offer it for each client that does not trust the project's folder yet, which must exist."""
    config, team = project.config(), project.team()
    folder = kind_for(team).trusted_folder(project)
    which = " It is the agents' own copy of your repository." * (folder != config.path)
    for client in (CLIENTS[name] for name in clients_of(config, team)):
        program = client.find(environment["PATH"])
        question = (
            f"{client.title} does not trust {folder} yet.{which}\nOpen it, for you to answer and /exit?"
        )
        if program and not client.trusts(folder, environment) and agrees(person, question):
            terminal = {name: os.environ[name] for name in ("TERM", "COLORTERM") if name in os.environ}
            open_client([str(program)], folder, {**environment, **terminal})
