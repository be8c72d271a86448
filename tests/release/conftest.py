import pytest

from tests.release import archive


@pytest.fixture(params=archive.RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def root(release, tmp_path, monkeypatch):
    """The folder that holds what the release stored, with the environment pointing at it."""
    archive.unpack(release, root := tmp_path.resolve())
    for name, value in archive.environment(root).items():
        monkeypatch.setenv(name, value)
    return root
