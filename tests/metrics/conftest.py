from tests.clients import clients
from tests.shop import scripted

__all__ = ["clients", "scripted"]
