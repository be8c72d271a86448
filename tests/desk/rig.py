"""A project with no client, driven in process, and a receiver for its notifications."""

import json
import threading
from dataclasses import asdict
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from perpetuum.cli import run
from perpetuum.harness.config import Config
from perpetuum.harness.desk import actions as desk
from perpetuum.harness.desk.items import Ask
from perpetuum.harness.desk.store import read_items
from perpetuum.harness.draft import write_harness
from perpetuum.harness.home import Home
from perpetuum.harness.stories.store import add_story, load_story
from perpetuum.harness.stories.story import Status, WaitingOn
from perpetuum.harness.waiting import wait_story
from tests.support import IN_FOLDER, snapshot

ASK = Ask("Prices have no currency.", "The export waits.", "See orders.py.", "Euros.", "Which currency?")


def flags(ask=ASK):
    return [word for name, text in asdict(ask).items() for word in (f"--{name}", text)]


def find_item(project, id):
    [item] = [item for item in read_items(project)[0] if item.id == id]
    return item


def now():
    return datetime.now(UTC)


def new_project(folder, id="shop", language="en"):
    home = Home.current()
    home.create()
    home.settings_path.write_text("timezone: UTC\n")
    folder.mkdir(exist_ok=True)
    settings = {"crons": ["0 2 * * *"], "timezone": "UTC", "language": language, "goal": "Sell things."}
    return write_harness(home, id, Config(id, folder, "claude"), team=IN_FOLDER, **settings)


def waiting_story(project, on="human", **settings):
    """A Story that waits, and the item that holds it."""
    story = add_story(project, title="Export", summary="Orders as CSV", status=Status.IN_PROGRESS)
    opener = {"human": desk.ask, "control": desk.escalate}.get(on)
    item = opener and opener(project, ASK, story=story.id)
    texts = {"reason": "The currency is unknown.", "resume": "Set it in export.py."}
    wait_story(project, story.id, waiting_on=WaitingOn(on), now=now(), **texts, **settings)
    return load_story(project, story.id), item


def append(path, text):
    with path.open("a", newline="") as file:
        file.write(text)


def type_after(path, mark, text):
    before, found, after = path.read_text().partition(mark)
    assert found, mark
    path.write_text(before + found + text + after)


class Words:
    """The command line, in this process."""

    def __init__(self, capsys):
        self.capsys = capsys

    def __call__(self, *words, status=0):
        self.capsys.readouterr()
        code = run([*map(str, words)])
        out, self.err = self.capsys.readouterr()
        assert code == status, out + self.err
        return out

    def json(self, *words):
        return json.loads(self(*words, "--json"))

    def refused(self, *words):
        """The message, having shown that nothing changed."""
        before = snapshot(Home.current().path)
        self(*words, status=2)
        assert snapshot(Home.current().path) == before
        return self.err


class Receiver(ThreadingHTTPServer):
    """Takes what Apprise posts to a json:// URL. A `status` of None answers nothing."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"json://127.0.0.1:{self.server_port}/secret-token"
        self.messages = []
        self.heartbeat = f"http://127.0.0.1:{self.server_port}/ping/secret-token?status=up"
        self.calls = []  # the path of each GET
        self.status = 200
        self.refuses = "\0"  # a title that holds this
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.server.status is None:
            self.server.closing.wait()
            return
        self.server.calls.append(self.path)
        self.send_response(self.server.status)
        self.end_headers()

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.server.status is None:
            self.server.closing.wait()
            return
        status = 400 if self.server.refuses in message["title"] else self.server.status
        if status == 200:
            self.server.messages.append(f"{message['title']}\n{message['message']}")
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


def notify(home, *urls):
    home.settings_path.write_text(f"timezone: UTC\nnotify: {json.dumps(urls)}\n")


@pytest.fixture
def project(tmp_path):
    return new_project(tmp_path / "shop")


@pytest.fixture
def words(capsys):
    return Words(capsys)


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Receiver() as server:
        yield server
