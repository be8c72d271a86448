"""Where a project's forge is, and the token for it."""

import re
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

from perpetuum.errors import Refused
from perpetuum.formats.env_file import read_env
from perpetuum.formats.hosts import PROXY_VARIABLES
from perpetuum.git.repository import Repository
from perpetuum.harness.home import Home, Project
from perpetuum.harness.team.forge import ForgeKind, ForgeSettings

_HTTP = re.compile(r"(https?://)(?:[^/]*@)?(.+)/([^/]+/[^/]+?)(?:\.git)?/*")
_SSH = re.compile(r"(?:ssh://)?(?:[^/@]+@)?([\w.-]+)(?::\d+/|:/?|/)([^/]+/[^/]+?)(?:\.git)?/*")
_ROUTING = re.compile(rf"{PROXY_VARIABLES}|GIT_SS[HL]\w*|SSH_AUTH_SOCK")
_OTHER_KINDS = re.compile(r"(^|\.)(gitlab|bitbucket)\.|dev\.azure\.com")


@dataclass(frozen=True)
class ForgeAddress:
    kind: ForgeKind
    url: str
    repo: str
    remote: str  # as git is told it
    token: str = field(default="", repr=False)
    # From the home's `env` file, since a timer knows of no proxy.
    routing: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def page(self) -> str:
        return f"{self.url}/{self.repo}"

    @property
    def variable(self) -> str:
        return "GITHUB_TOKEN" if self.kind is ForgeKind.GITHUB else "GITEA_TOKEN"

    @property
    def api(self) -> str:
        host = urlsplit(self.url).netloc.lower()
        if self.kind is not ForgeKind.GITHUB:
            return f"{self.url}/api/v1"
        hosted = host == "github.com" or host.endswith(".ghe.com")
        return f"https://api.{host}" if hosted else f"{self.url}/api/v3"


def secrets_path(home: Home) -> Path:
    return home.path / "secrets"


def parse_remote(text: str) -> tuple[str, str]:
    """The server's address and `owner/name`. Both are empty for a path."""
    if found := _HTTP.fullmatch(text):
        return found[1] + found[2], found[3]
    if ":" in text and (found := _SSH.fullmatch(text)):
        return f"https://{found[1].replace('ssh.github.com', 'github.com')}", found[2]
    return "", ""


def locate(project: Project, settings: ForgeSettings) -> ForgeAddress:
    found = bare_address(project, settings)
    routing = {name: value for name, value in project.home.environment().items() if _ROUTING.fullmatch(name)}
    return replace(found, token=_token(project.home, found), routing=routing)


def bare_address(project: Project, settings: ForgeSettings) -> ForgeAddress:
    """Return it without its token, for which `gh` may have to be asked."""
    origin = Repository.open(project.config().path, project).query("config", "remote.origin.url") or ""
    origin_url, origin_repo = parse_remote(origin)
    url, repo = settings.url or origin_url, settings.repo or origin_repo
    if not url and settings.kind is ForgeKind.GITHUB:
        url = "https://github.com"
    if not url or not repo:
        raise Refused(
            f"No `origin` remote names the forge of {project.id}. Add one, "
            f"or set `forge: {{url: …, repo: OWNER/NAME}}` in {project.team_path}."
        )
    url = url.removesuffix(f"/{repo}")
    host = urlsplit(url).netloc.lower()
    if not settings.kind and _OTHER_KINDS.search(host):
        raise Refused(f"{url} is not GitHub, Gitea or Forgejo, and no other forge is supported.")
    is_github = "github" in host or host.endswith(".ghe.com")
    kind = settings.kind or (ForgeKind.GITHUB if is_github else ForgeKind.GITEA)
    elsewhere = not origin or (origin_repo and origin_repo.lower() != repo.lower())
    remote = f"{url}/{repo}.git" if elsewhere else "origin"
    return ForgeAddress(kind, url, repo, remote)


def _token(home: Home, address: ForgeAddress) -> str:
    path = secrets_path(home)
    with suppress(OSError):
        if path.stat().st_mode & 0o077:
            path.chmod(0o600)
    token = read_env(path).get(address.variable, "").strip()
    if not token and address.kind is ForgeKind.GITHUB:
        with suppress(OSError, subprocess.SubprocessError):
            words = ["gh", "auth", "token", "--hostname", urlsplit(address.url).netloc.lower()]
            done = subprocess.run(
                words, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=20, check=True
            )
            token = done.stdout.strip()
    if not re.fullmatch(r"[!-~]*", token):
        raise Refused(f"{address.variable} in {path} holds a space or an odd character. Paste it again.")
    return token
