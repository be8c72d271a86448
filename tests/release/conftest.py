import os
import shlex
from types import SimpleNamespace

import pytest

from perpetuum.agents.environment import agent_environment
from perpetuum.harness.desk.actions import absorb, unabsorbed
from perpetuum.harness.home import Home
from perpetuum.run import opening
from perpetuum.scripted.client_settings import prepare_clients
from perpetuum.scripted.model import ScriptedModel
from perpetuum.scripted.roles import RoleScript
from tests.clients import link_clients
from tests.release import archive, surface
from tests.run import puppets


@pytest.fixture(params=archive.RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def forge(request):
    """The address of the repository that `site` has cloned: on Gitea, for a test that asks for `hosted`."""
    if "hosted" in request.fixturenames:
        yield request.getfixturevalue("hosted").url
    else:
        with archive.forge_that_is_down() as address:
            yield address


@pytest.fixture
def machine_path():
    return os.environ["PATH"]


@pytest.fixture
def root(release, forge, machine_path, tmp_path, monkeypatch):
    """The folder that holds what the release stored, with the environment pointing at it."""
    archive.unpack(release, root := tmp_path.resolve(), forge)
    for name, value in archive.environment(root).items():
        monkeypatch.setenv(name, value)
    return root


@pytest.fixture
def model(root, machine_path, monkeypatch):
    """The scripted model, and real clients that use it and trust every project."""
    monkeypatch.setenv("PATH", f"{link_clients(root / 'clients')}{os.pathsep}{machine_path}")
    folders = [top / name for top in (root, root / "home/repos") for name in archive.REPOSITORIES]
    with ScriptedModel(RoleScript()) as model:
        Home.current().extend_environment(prepare_clients(root / "settings", model.url, folders))
        yield model


def absorbing_supervisor(me):
    for item in unabsorbed(me.shop.project):
        absorb(me.shop.project, item.id, "Noted.")
    return puppets.project_supervisor(me)


@pytest.fixture
def run(model, monkeypatch):
    """`project run` with puppets, whose Executor runs this script. Returns all that they were told."""

    def run(project, script, old_settings=True):
        def work(me):
            words = ["sh", "-c", script]
            if make_policy := me.launch.make_policy:  # As a client would, it runs them in the sandbox.
                words = make_policy(agent_environment(me.launch.variables)).command(words)
            me.sh(shlex.join(words))

        shop = SimpleNamespace(project=Home.current().project(project))
        parts, crews = {"project_supervisor": absorbing_supervisor, "executor": puppets.doing(work)}, []

        def crew(socket, folder, **_):
            crews.append(puppets.PuppetCrew(shop, folder, parts))
            return crews[-1]

        monkeypatch.setattr(opening, "Crew", crew)
        if old_settings:
            surface.keep_old_settings(project)
        surface.do("project", "run", project, "--foreground")
        return "\n".join(launch.prompt for crew in crews for launch in crew.launches.values())

    return run
