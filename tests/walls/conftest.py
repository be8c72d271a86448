from tests.clients import clients  # noqa: F401
from tests.shop import stage  # noqa: F401
from tests.walls.world import world  # noqa: F401
