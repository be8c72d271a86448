from tests.clients import clients
from tests.shop import stage

__all__ = ["clients", "stage"]
