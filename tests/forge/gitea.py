"""A real Gitea on loopback, with an owner, our bot, a writer and a stranger."""

import getpass
import os
import socket
import subprocess
from contextlib import suppress
from itertools import count

import requests

from tests.programs import program
from tests.support import git, wait_for

SETTINGS = """\
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
LFS_START_SERVER = true
OFFLINE_MODE = true
[repository]
SCRIPT_TYPE = {hook_shell}
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[log]
LEVEL = warn
[cron.update_checker]
ENABLED = false
"""
# Gitea's hooks run in this shell. Each would start another Gitea, so those that refuse nothing are left out:
# all of Gitea's own pushes, `update` but for refs/pull/, and `pre-receive` for the people who set a scene.
HOOK_SHELL = """\
#!/bin/sh
[ "$GITEA_INTERNAL_PUSH" != true ] || exit 0
case ${1##*/}:$GITEA_PUSHER_NAME:$2 in
update:*:refs/pull/*) ;;
update:* | pre-receive:owner:* | pre-receive:writer:*) exit 0 ;;
esac
GOGC=off exec sh "$@"
"""
PASSWORD = "not-a-secret"


class GiteaServer:
    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.url, self.tokens, self._names = f"http://127.0.0.1:{port}", {}, count(1)
        self._http = requests.Session()
        self._http.trust_env = False
        (folder / "custom/conf").mkdir(parents=True)
        (hook_shell := folder / "hook-shell").write_text(HOOK_SHELL)
        hook_shell.chmod(0o755)
        (folder / "custom/conf/app.ini").write_text(SETTINGS.format(port=port, hook_shell=hook_shell))
        variables = {"PATH": os.environ["PATH"], "HOME": str(folder), "GITEA_WORK_DIR": str(folder)}
        variables["USER"] = getpass.getuser()
        gitea = program("gitea")
        self._process = subprocess.Popen([gitea, "web"], env=variables, stdout=subprocess.DEVNULL)
        wait_for(self._answers, 120)
        words = ["--username", "owner", "--email", "owner@example.com", "--password", PASSWORD, "--admin"]
        words.append("--must-change-password=false")
        subprocess.run(
            [gitea, "admin", "user", "create", *words], env=variables, check=True, stdout=subprocess.DEVNULL
        )
        for user in ("owner", "bot", "writer", "stranger"):
            if user != "owner":
                account = {"username": user, "email": f"{user}@example.com", "password": PASSWORD}
                self.call("POST", "admin/users", must_change_password=False, **account)
            scopes = ["all"] if user == "owner" else ["write:repository", "write:issue"]
            self.tokens[user] = self.new_token(user, "test", scopes)

    def new_token(self, user, name, scopes):
        path, token = f"{self.url}/api/v1/users/{user}/tokens", {"name": name, "scopes": scopes}
        return self._http.post(path, auth=(user, PASSWORD), json=token).json()["sha1"]

    def stop(self):
        self._process.kill()
        self._process.wait()

    def call(self, method, path, user="owner", /, **body):
        login = (self.tokens[user], "") if user in self.tokens else (user, PASSWORD)
        answer = self._http.request(method, f"{self.url}/api/v1/{path}", auth=login, json=body or None)
        assert answer.ok, f"{method} {path}: {answer.status_code} {answer.text}"
        return answer.json() if answer.content else None

    def new_repository(self):
        name = f"shop{next(self._names)}"
        self.call("POST", "user/repos", name=name, auto_init=True, default_branch="main")
        repository = HostedRepository(self, f"owner/{name}")
        for user in ("bot", "writer"):
            repository.call("PUT", f"collaborators/{user}", permission="write")
        repository.label = repository.call("POST", "labels", name="perpetuum", color="00aabb")["id"]
        return repository

    def _answers(self):
        assert self._process.poll() is None, "Gitea has ended"
        with suppress(requests.ConnectionError):
            return self._http.get(f"{self.url}/api/healthz", timeout=30).ok


class HostedRepository:
    def __init__(self, server, name):
        self.server, self.name, self.url = server, name, f"{server.url}/{name}"

    def call(self, method, path, user="owner", /, **body):
        return self.server.call(method, f"repos/{self.name}/{path}", user, **body)

    def clone(self, folder):
        git(folder.parent, "clone", "-q", f"{self.url}.git", folder)
        git(folder, "config", "user.name", "Test")
        git(folder, "config", "user.email", "test@example.invalid")
        return folder

    def issue(self, title, body="", author="writer"):
        number = self.call("POST", "issues", author, title=title, body=body)["number"]
        self.call("POST", f"issues/{number}/labels", "writer", labels=["perpetuum"])
        return number

    def comment(self, number, user, body):
        self.call("POST", f"issues/{number}/comments", user, body=body)

    def commit(self, branch, name, content="dGhlaXJzCg=="):
        """A teammate adds a file."""
        return self.call("POST", f"contents/{name}", "writer", branch=branch, content=content)["commit"][
            "sha"
        ]

    def pulls(self):
        return sorted(self.call("GET", "pulls?state=all"), key=lambda pull: pull["number"])

    def squash(self, number):
        def merged():
            with suppress(AssertionError):  # Gitea refuses while it is looking for conflicts.
                return self.call("POST", f"pulls/{number}/merge", Do="squash") or True

        wait_for(merged)
