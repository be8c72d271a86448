"""A real ntfy server on loopback, and a phone that reads and taps as the apps do."""

import json
import os
import socket
import subprocess
from contextlib import suppress

import pytest
import requests

from tests.programs import program
from tests.support import wait_for

TOPIC = "secret-topic"


class NtfyServer:
    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.address = f"127.0.0.1:{free.getsockname()[1]}"
        self.url = f"ntfy://{self.address}/{TOPIC}"
        self.login = None  # the phone's
        self._cache = folder / "ntfy.db"
        self._variables = {
            "PATH": os.defpath,
            "NTFY_CONFIG_FILE": os.devnull,
            "NTFY_AUTH_FILE": str(folder / "ntfy-auth.db"),
            "NTFY_PASSWORD": "hunter2",
        }

    def start(self, *flags):
        flags += ("--listen-http", self.address, "--cache-file", self._cache)
        flags += ("--visitor-request-limit-exempt-hosts", "127.0.0.1")
        self._process = subprocess.Popen([program("ntfy"), "serve", *flags], env=self._variables)
        wait_for(self._answers)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def admin(self, *words):
        return subprocess.check_output(
            [program("ntfy"), *words], env=self._variables, text=True, stderr=subprocess.STDOUT
        )

    def events(self, kind="message"):
        response = requests.get(f"http://{self.address}/{TOPIC}/json?poll=1", auth=self.login, timeout=30)
        response.raise_for_status()
        return [event for event in map(json.loads, response.content.splitlines()) if event["event"] == kind]

    def tap(self, button, body=None):
        requests.post(button["url"], (body or button["body"]).encode(), timeout=30).raise_for_status()

    def _answers(self):
        with suppress(requests.ConnectionError):
            return requests.get(f"http://{self.address}/v1/health", timeout=30).ok


@pytest.fixture
def ntfy(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = NtfyServer(tmp_path)
    server.start()
    yield server
    server.stop()
