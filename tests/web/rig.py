"""A real board in a process of its own, and a real Chromium to look at it."""

import http.client
import json
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from html import unescape

import pytest

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# Chromium heeds only the last such list, so it repeats Playwright's own.
_PLAYWRIGHTS = """AimEnabled AvoidCorsURLLoaderRestartOnRedirect AvoidUnnecessaryBeforeUnloadCheckSync
DestroyProfileOnBrowserClose HttpsFirstBalancedModeAutoEnable HttpsUpgrades LensOverlay MediaRouter
NetworkTimeServiceQuerying OptimizationHints PaintHolding PreconnectToSearch
SuppressFullscreenFromUnfocusedView ThirdPartyStoragePartitioning"""
# Each window would load the pages of its address bar, which cost more than ours, and keep a spare process.
_UNUSED = """PreloadTopChromeWebUI WebUIOmniboxAimPopup WebUIOmniboxPopup SpareRendererForSitePerProcess
AutofillServerCommunication Translate"""
QUIET.append(f"--disable-features={','.join([*_PLAYWRIGHTS.split(), *_UNUSED.split()])}")


@dataclass(frozen=True)
class Reply:
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)


@dataclass(frozen=True)
class Served:
    port: int
    token: str
    pid: int = 0

    def url(self, path="/"):
        return f"http://127.0.0.1:{self.port}{path}"

    def request(self, path, fields=None, *, signed=True, **headers):
        """A GET, or with fields a POST."""
        sent = {"Authorization": f"Bearer {self.token}"} if signed else {}
        sent |= {name.replace("_", "-"): value for name, value in headers.items()}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            body = fields if isinstance(fields, bytes | None) else json.dumps(fields)
            connection.request("GET" if body is None else "POST", path, body, sent)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read().decode())
        finally:
            connection.close()


def words(board, path, status=200, **headers):
    """What a page says, without its markup."""
    reply = board.request(path, **headers)
    assert reply.status == status, reply.text
    return " ".join(unescape(re.sub("<[^>]+>", " ", reply.text)).split())


def replying(page, reply, action):
    """Do what makes the page ask, accept or dismiss its question, and return that."""
    page.once("dialog", lambda dialog: getattr(dialog, reply)())
    with page.expect_event("dialog") as asked:
        action()
    return asked.value.message


@contextmanager
def serving(home, **options):
    command = [sys.executable, "-m", "perpetuum", "--home", home.path, "web", "--foreground", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            port, token = re.search(r":(\d+)/\?token=(\S+)", process.stdout.readline()).groups()
            yield Served(int(port), token, process.pid)
        finally:
            process.terminate()


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    if not path:
        pytest.skip("Chromium is not on PATH. On Debian, install the package chromium.")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=QUIET) as browser,
    ):
        yield browser
