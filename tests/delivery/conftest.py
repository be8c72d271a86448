import pytest

from tests.clients import clients
from tests.delivery.site import Site
from tests.shop import stage

__all__ = ["clients", "stage"]


@pytest.fixture
def site(repo):
    return Site(repo)
