import pytest

from tests.delivery.site import Site


@pytest.fixture
def site(repo):
    return Site(repo)
