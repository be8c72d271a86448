"""`allow.ports` with a real PostgreSQL, and `allow.gpu` with a device that stands where a GPU's would."""

import os
import socket
import subprocess

import pytest

from perpetuum.sandbox import policy
from perpetuum.sandbox.building import confine
from perpetuum.work.checks.runner import CheckRunner
from tests.programs import program
from tests.sandbox.ways import WAYS, run_confined
from tests.shop import Shop
from tests.support import wait_for

pytestmark = [pytest.mark.sandbox, pytest.mark.usefixtures("clients")]


@pytest.fixture
def database(world, tmp_path, monkeypatch):
    """The port of a PostgreSQL on this machine's loopback."""
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{program('toolchain-postgres').parent}")
    tools, data = program("toolchain-postgres").parent, tmp_path / "database"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    subprocess.run([tools / "initdb", "--no-sync", "-A", "trust", data], check=True, capture_output=True)
    with subprocess.Popen([tools / "postgres", "-D", data, "-p", port, "-k", "", "-F"]) as server:
        try:
            wait_for(
                lambda: not subprocess.run([tools / "pg_isready", "-qh127.0.0.1", "-p", port]).returncode
            )
            yield port
        finally:
            server.terminate()


def query(port, host="127.0.0.1"):
    return f"psql -XAt -h {host} -p {port} -d postgres -c \"select 'answer', 6 * 7\""


@pytest.mark.parametrize("way", WAYS)
def test_an_allowed_port_and_device_are_reached_and_no_other(way, world, database, tmp_path, monkeypatch):
    (tmp_path / "nvidia0").symlink_to("/dev/zero")
    monkeypatch.setattr(policy, "GPU_DEVICES", (f"{tmp_path}/nvidia*",))
    shop = Shop(world.repo, permissions="confined", allow={"ports": [int(database)], "gpu": True})
    script = (
        f"{query(database)}; {query(database, 'localhost')}; yes | head -c 0; "
        f"echo read $(head -c 3 {tmp_path}/nvidia0 | wc -c); curl -fsm 5 {world.url(world.board)}; true"
    )
    seen = run_confined(way, shop, script, tmp_path)
    assert seen.count("answer|42") == 2 and "read 3" in seen, seen
    assert way == "codex" or "Broken pipe" not in seen  # Codex's own sandbox ignores SIGPIPE.
    assert not world.board.asked
    wait_for(lambda: not shop.processes())


def test_a_closed_port_and_device_are_named_and_a_job_reaches_an_open_one(
    world, database, tmp_path, monkeypatch
):
    (tmp_path / "nvidia0").symlink_to("/dev/zero")
    monkeypatch.setattr(policy, "GPU_DEVICES", (f"{tmp_path}/nvidia*",))
    shop = Shop(world.repo, permissions="confined")
    no_device = f"test -e {tmp_path}/nvidia0 || echo 'No CUDA GPUs are available'"
    [red] = CheckRunner.of(shop.project, os.environ).run([f"{no_device}; {query(database)}"], world.repo)
    assert f"`allow: {{ports: [{database}], gpu: true}}`" in red.output

    shop.set_team(permissions="confined", allow={"ports": [int(database)]})
    job = confine(shop.project, shop.project.team(), world.repo, ["sh", "-c", query(database)], os.environ)
    assert subprocess.run(job, cwd=world.repo, capture_output=True, text=True).stdout == "answer|42\n"
