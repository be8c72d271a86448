"""`perpetuum web`: starting, finding and ending the server."""

import os
import re
import shutil
import socket
import stat
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

import perpetuum
from perpetuum.harness.home import Home
from perpetuum.web.access import board_token
from tests.support import wait_for
from tests.web.rig import Served, serving

pytestmark = pytest.mark.slow

HEADLESS = {"PATH": os.environ["PATH"]}


def test_the_token_is_private_and_deleting_it_signs_every_browser_out():
    home = Home.current()
    with serving(home) as board:
        assert stat.S_IMODE((home.path / "board.token").stat().st_mode) == 0o600
        assert board.request("/").status == 200
        (home.path / "board.token").unlink()
        assert board.request("/").status == 401


def test_without_a_screen_it_prints_the_tunnel_and_the_address(board, home, cli):
    printed = cli("--home", home.path, "web", "--port", board.port, env=HEADLESS).stdout
    assert board.url(f"/?token={board.token}") in printed
    assert f"ssh -N -L {board.port}:127.0.0.1:{board.port} " in printed


def test_a_browser_is_opened_with_a_ticket_and_never_sees_the_token_in_its_arguments(
    board, home, cli, tmp_path
):
    (browser := tmp_path / "browser").write_text('#!/bin/sh\necho "$1" > "$0.new" && mv "$0.new" "$0.url"\n')
    browser.chmod(0o755)
    cli("--home", home.path, "web", "--port", board.port, env=HEADLESS | {"BROWSER": str(browser)})
    wait_for((tmp_path / "browser.url").exists)
    url = (tmp_path / "browser.url").read_text().strip()
    assert board.token not in url
    assert board.request(url.removeprefix(board.url("")), signed=False).status == 200


def test_a_port_in_use_is_an_error_and_its_owner_is_left_alone_and_told_no_secret(cli):
    heard = []

    class Stranger(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(f"{self.path} {self.headers}")
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Stranger) as stranger:
        threading.Thread(target=stranger.serve_forever, daemon=True).start()
        for words in ([], ["--foreground"]):
            result = cli("web", *words, "--port", stranger.server_port, status=1)
            assert f"port {stranger.server_port} of 127.0.0.1: it is in use" in result.stderr
            assert not result.stdout
        assert Served(stranger.server_port, "").request("/").status == 404
        stranger.shutdown()
    assert board_token(Home.current()) not in "".join(heard)


def test_only_loopback_and_real_ports_are_served(cli):
    assert "70000 is not a port" in cli.refused("web", "--foreground", "--port", 70000)
    Home.current().create()
    Home.current().settings_path.write_text("service: {host: 0.0.0.0}\n")
    assert "loopback only" in cli.refused("web", "--foreground")
    assert "loopback only" in cli.refused("web")


def test_socket_mode_without_a_socket_names_the_way_out(cli):
    assert "perpetuum web --foreground" in cli.refused("web", "--socket", stdin=subprocess.DEVNULL)


def test_a_socket_handed_over_as_launchd_does_is_served_until_nobody_looks(monkeypatch):
    monkeypatch.setenv("PERPETUUM_WEB_IDLE", "1s")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        board = Served(listener.getsockname()[1], board_token(Home.current()))
        with subprocess.Popen(
            [sys.executable, "-m", "perpetuum", "web", "--socket"], stdin=listener
        ) as server:
            assert "No projects yet" in board.request("/").text
            assert server.wait(60) == 0


@pytest.fixture
def package(tmp_path):
    """A copy of perpetuum, which `python -m` prefers when it starts beside it."""
    return shutil.copytree(Path(perpetuum.__file__).parent, tmp_path / "site/perpetuum")


def test_after_an_upgrade_the_server_leaves_its_socket_to_the_new_version(package, monkeypatch):
    monkeypatch.setenv("PERPETUUM_WEB_IDLE", "1h")
    command = [sys.executable, "-m", "perpetuum", "web", "--socket"]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        board = Served(listener.getsockname()[1], board_token(Home.current()))
        with subprocess.Popen(command, stdin=listener, cwd=package.parent) as server:
            try:
                assert board.request("/").status == 200
                shutil.copytree(package.rename(package.with_name("old")), package)
                assert server.wait(60) == 0
            finally:
                server.kill()


def test_a_browser_may_keep_the_scripts_since_their_address_changes_with_any_of_them(board, package):
    def script_of(board):
        return re.search(r'src="([^"]+\.js)"', board.request("/").text)[1]

    reply = board.request(script := script_of(board), signed=False)
    assert "signIn" in reply.text and "immutable" in reply.headers["Cache-Control"]
    assert board.request(script.replace("main.js", "..%2Fapp.py")).status == 404
    (package / "web/static/words.js").write_text("export const words = {};\n")
    with serving(Home.current(), cwd=package.parent) as upgraded:
        assert script_of(upgraded) != script and upgraded.request(script).status == 404


def test_a_board_in_a_terminal_says_why_it_ends_when_perpetuum_is_moved(package, capfd):
    with serving(Home.current(), cwd=package.parent) as board:
        assert board.request("/").status == 200
        package.rename(package.with_name("moved"))
        wait_for(lambda: "upgraded or moved" in capfd.readouterr().err)
