import pytest

from tests.agents.rig import Rig
from tests.clients import CLIENT_NAMES, clients  # noqa: F401


@pytest.fixture(params=CLIENT_NAMES)
def client(request):
    return request.param


@pytest.fixture
def rig(client, clients, tmp_path, repo):  # noqa: F811
    with Rig(client, tmp_path, repo) as rig:
        yield rig
