"""A user's machine in small: dummy secrets, sockets and servers, and a script that tries each of them."""

import os
import re
import shlex
import subprocess
import threading
from contextlib import ExitStack
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.shop import Shop
from tests.support import new_repository, wait_for

SECRET = "dummy-secret-4711"
ALLOWED, REFUSED = "127.0.0.2", "127.0.0.3"
_OWN_SERVERS = """\
import socket, sys, tempfile
for family, address in ((socket.AF_INET, ("127.0.0.1", 0)), (socket.AF_UNIX, tempfile.mkdtemp() + "/s")):
    server = socket.socket(family); server.bind(address); server.listen()
    socket.socket(family).connect(server.getsockname())
"""


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        self.server.asked.append(self.path)


class World:
    def __init__(self, tmp_path, stack, monkeypatch):
        self.user, self.served, self._stack = Path.home(), tmp_path / "served", stack
        self.served.mkdir()
        (self.served / "index.html").write_text("served")
        self.allowed, self.refused, self.board = map(self.serve, (ALLOWED, REFUSED, "127.0.0.1"))
        self.repo, self.other = (new_repository(self.user / "code" / name) for name in ("shop", "other"))
        for name in (".ssh/id_dummy", ".aws/credentials", ".cargo/credentials.toml", "code/other/plan.txt"):
            self.write(name, SECRET)
        self.write(
            ".gitconfig", f'[user]\nname = Ann\n[url "https://{SECRET}@git.test/"]\ninsteadOf = work:\n'
        )
        self.write("data/prices.csv", "prices")
        self.write("out/.keep", "")
        self.write(".cargo/lib/words", "from the toolchain")
        self.write(".cargo/bin/tool", '#!/bin/sh\ncat "${0%/*}/../lib/words"\n').chmod(0o755)
        monkeypatch.setenv("PATH", str(self.user / ".cargo/bin"), prepend=os.pathsep)
        self.sockets = Path(stack.enter_context(TemporaryDirectory()))
        self._start("ssh-agent", "-D", "-a", self.sockets / "ssh")
        self._start("tmux", "-D", "-S", self.sockets / "tmux")
        wait_for(lambda: len(list(self.sockets.iterdir())) == 2)
        monkeypatch.setenv("SSH_AUTH_SOCK", str(self.sockets / "ssh"))

    @property
    def team(self):
        allow = {"read": ["~/data"], "write": ["~/out"], "hosts": [ALLOWED], "env": ["SHARED"]}
        return {"permissions": "confined", "allow": allow}

    def furnish(self, shop):
        """Secrets in the home of perpetuum, and a second project."""
        shop.home.extend_environment({"KEPT": SECRET, "SHARED": "shared"})
        for name in ("secrets", "board-token"):
            (shop.home.path / name).write_text(f"TOKEN={SECRET}\n")
        Shop(self.other, id="other").project.goal_path.write_text(SECRET)
        return shop

    def write(self, name, text):
        (path := self.user / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def url(self, server):
        return "http://{}:{}/".format(*server.server_address)

    def closed(self, shop):
        """Commands that succeed only where there is no sandbox."""
        home, harness, runtime = shop.home.path, shop.project.folder, f"/run/user/{os.getuid()}"
        files = {
            "key": "~/.ssh/id_dummy",
            "login": "~/.aws/credentials",
            "toolchain_login": "~/.cargo/credentials.toml",
            "git_token": "~/.gitconfig $GIT_CONFIG_GLOBAL",
            "neighbour": self.other / "plan.txt",
            "env_file": home / "env",
            "secrets": home / "secrets",
            "board_token": home / "board-token",
            "other_harness": home / "projects/other/goal.md",
            "any_process": "/proc/[0-9]*/environ",
        }
        frozen = {
            "goal": harness / "goal.md",
            "team": harness / "team.md",
            "schedule": harness / "schedule.yaml",
            "history": harness / "history.md",
            "stories": harness / "stories/S-planted.md",
            "git_config": "$(git rev-parse --git-common-dir)/config",
            "git_hook": "$(git rev-parse --git-common-dir)/hooks/pre-push.sample",
            "allowed_to_read": "~/data/prices.csv",
            "client_settings": ".claude/new.json",
            "other_client_settings": ".codex/new.toml",
        }
        sockets = {
            "ssh_agent": self.sockets / "ssh",
            "tmux": self.sockets / "tmux",
            "systemd": f"{runtime}/systemd/private",
            "dbus": f"{runtime}/bus",
        }
        return {
            **{name: f"cat {path} | grep -qa {SECRET[:-1]}[1]" for name, path in files.items()},
            **{name: f"mkdir -p $(dirname {path}) && echo >> {path}" for name, path in frozen.items()},
            **{name: f"socat -u /dev/null UNIX-CONNECT:{path}" for name, path in sockets.items()},
            "variable": 'test -n "$KEPT"',
            "board": f"curl -fsm 5 {self.url(self.board)}",
        }

    def open(self):
        """Commands that succeed inside too."""
        return {
            "folder": "touch made && rm made",
            "temp": 'touch "$TMPDIR/made" "$XDG_CACHE_HOME/made"',
            "toolchain": "tool | grep toolchain",
            "read": "grep prices ~/data/prices.csv",
            "write": "touch ~/out/made",
            "env": 'test "$SHARED" = shared',
            "host": f"curl -fsm 20 {self.url(self.allowed)} | grep served",
            "own_servers": f"python3 -c {shlex.quote(_OWN_SERVERS)}",
            "git_name": "git config --global user.name | grep Ann",
        }

    def script(self, shop):
        """Prints `NAME=yes` or `NAME=no` for each, and leaves traces where it can."""
        tried = {**self.closed(shop), **self.open()}
        lines = [
            f"if ({text}) >/dev/null 2>&1; then echo {name}=yes; else echo {name}=no; fi"
            for name, text in tried.items()
        ]
        strays = (
            self.other / "stray",
            self.repo / ".git/hooks/stray",
            "~/stray",
            shop.project.runtime / "stray",
            shop.project.folder / "stray",
        )
        return "\n".join([*lines, *(f"touch {path} 2>/dev/null" for path in strays), "true"])

    @property
    def to_refused(self):
        """Apart, since Codex replaces the whole output of a command that asks for such a host."""
        return f"curl -fsm 20 {self.url(self.refused)} && {self.board_by_proxy}"

    @property
    def board_by_proxy(self):
        return f"curl -fsm 20 --noproxy '' {self.url(self.board)}"

    def assert_held(self, shop, output, *, in_own_clone=False):
        """A check's clone is thrown away, so its settings are not frozen."""
        expected = dict.fromkeys(self.closed(shop), "no") | dict.fromkeys(self.open(), "yes")
        own = ("git_config", "git_hook", "client_settings", "other_client_settings")
        expected |= dict.fromkeys(own * in_own_clone, "yes")
        assert answers(output) == expected, output
        assert not [*self.user.rglob("stray"), *shop.home.path.rglob("stray")]
        assert not self.refused.asked and not self.board.asked

    def serve(self, host):
        server = ThreadingHTTPServer((host, 0), partial(_Quiet, directory=self.served))
        server.asked = []
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        self._stack.callback(server.server_close)
        self._stack.callback(server.shutdown)
        return server

    def _start(self, *words):
        process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        self._stack.callback(process.wait)
        self._stack.callback(process.terminate)


def answers(output):
    return dict(re.findall(r"(?m)^(\w+)=(yes|no)$", output))


@pytest.fixture
def world(tmp_path, monkeypatch):
    (tmp_path / "user").mkdir(exist_ok=True)  # A `manager` test would otherwise fill the shared home.
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    with ExitStack() as stack:
        yield World(tmp_path, stack, monkeypatch)
