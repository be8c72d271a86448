from tests.desk.rig import project, receiver, words

__all__ = ["project", "receiver", "words"]
