import pytest

from tests.clients import clients  # noqa: F401
from tests.programs import program
from tests.sandbox.world import world  # noqa: F401
from tests.shop import scripted  # noqa: F401


@pytest.fixture(autouse=True)
def _runtime(request):
    if request.node.get_closest_marker("sandbox"):
        program("srt")
