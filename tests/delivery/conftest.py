import pytest

from tests.clients import clients
from tests.delivery.site import Site
from tests.shop import scripted

__all__ = ["clients", "scripted"]


@pytest.fixture
def site(repo):
    return Site(repo)
