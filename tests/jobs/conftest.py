import subprocess

import pytest

from tests.clients import clients
from tests.jobs.cluster import Cluster
from tests.shop import scripted

__all__ = ["clients", "scripted"]


@pytest.fixture(autouse=True)
def _no_job_is_left(request):
    yield
    if request.node.get_closest_marker("manager"):
        subprocess.run(["systemctl", "--user", "stop", "perpetuum-job-*"], check=True)


@pytest.fixture
def cluster(tmp_path_factory, monkeypatch):
    with Cluster(tmp_path_factory.mktemp("slurm")) as cluster:
        monkeypatch.setenv("SLURM_CONF", str(cluster.settings))
        yield cluster
