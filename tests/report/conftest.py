from tests.clients import clients
from tests.desk.rig import project, receiver, words
from tests.shop import stage

__all__ = ["clients", "project", "receiver", "stage", "words"]
