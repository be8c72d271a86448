import os

import pytest

from perpetuum.scripted.client_settings import prepare_clients
from perpetuum.scripted.model import ScriptedModel
from perpetuum.scripted.roles import RoleScript
from tests.clients import link_clients
from tests.release import archive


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
def run(root, machine_path, cli, monkeypatch):
    """Runs a project with real clients, whose Executor gives these commands. Returns all that agents read."""
    monkeypatch.setenv("PATH", f"{link_clients(root / 'clients')}{os.pathsep}{machine_path}")

    def run(project, *commands, old_settings=True):
        script = RoleScript(executor=lambda agent: [*commands, "perpetuum agent report Finished."])
        with ScriptedModel(script) as model:
            variables = prepare_clients(
                root / "settings", model.url, [root / project, root / "home/repos" / project]
            )
            with (root / "home/env").open("a") as file:
                file.writelines(f"{name}={value}\n" for name, value in variables.items())
            if old_settings:
                cli("project", "upgrade", project, "--old-settings", "--json", status=None)
            cli("project", "run", project, "--foreground", timeout=500)
        return "\n".join(turn.prompt for turn in model.turns)

    return run
