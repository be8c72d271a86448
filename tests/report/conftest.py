from tests.clients import clients
from tests.desk.rig import project, receiver, words
from tests.shop import scripted

__all__ = ["clients", "project", "receiver", "scripted", "words"]
