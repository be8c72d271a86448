import pytest

from tests.clients import clients
from tests.delivery.driver import DeliveryDriver
from tests.shop import scripted

__all__ = ["clients", "scripted"]


@pytest.fixture
def driver(repo):
    return DeliveryDriver(repo)
