"""Pictures and files of a Story, by the command line."""

import json
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import msgspec
import pytest

from perpetuum.cli import run
from perpetuum.errors import Refused
from perpetuum.harness.stories.attachments import Upload, attachments_of, store_attachments
from perpetuum.health.pending import Timers
from perpetuum.report.facts import gather
from perpetuum.report.page import Page
from perpetuum.run.relay import Relay
from tests.shop import Shop
from tests.support import snapshot

SECRET = "k8Jq2mZp7Lw4Xv9Tb3Rn"


@pytest.fixture
def shop(repo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shop = Shop(repo)
    shop.home.extend_environment({"API_KEY": SECRET})
    shop.add_story(id="S-1")
    return shop


def kept(shop, id="S-1"):
    found = attachments_of(shop.project, shop.story(id))
    return {(each.by, each.name): each.path.read_bytes() for each in found}


def attach(name, data, *words):
    Path(name).write_bytes(data)
    return run([*(words or ("story", "update", "shop", "S-1")), "--attach", name])


def test_the_harness_keeps_a_copy_and_never_writes_over_one_of_the_humans(shop, capsys):
    assert attach("my `mock` up.png", b"\xff1", "story", "create", "shop", "--id=S-2", "--title=Page") == 0
    assert attach("my `mock` up.png", b"\xff2", "story", "update", "shop", "S-2", "--status=done") == 0
    assert attach("my `mock` up.png", b"\xff2", "story", "reopen", "shop", "S-2", "--comment=Like this") == 0
    Path("my `mock` up.png").unlink()
    assert kept(shop, "S-2") == {
        ("human", "my-mock-up.png"): b"\xff1",
        ("human", "my-mock-up-2.png"): b"\xff2",
    }
    assert run(["story", "update", "shop", "S-2", "--detach", "my-mock-up.png"]) == 0
    capsys.readouterr()
    assert run(["story", "show", "shop", "S-2", "--json"]) == 0
    [shown] = json.loads(capsys.readouterr().out)["attachments"]
    assert shown["path"] == str(shop.project.folder / "attachments/S-2/my-mock-up-2.png")
    assert kept(shop, shop.add_story(repeat_of="S-2")) == kept(shop, "S-2")


@pytest.mark.parametrize(
    ("data", "more", "said"),
    [
        (b"", (), "is empty"),
        (10 * 1024 * 1024 + 1, (), "At most 10 MiB"),
        (b"\xff\0" + SECRET.encode("utf-16"), (), "holds the secret API_KEY"),
        (b"fine", ("--attach", "nowhere"), "no file nowhere"),
        (b"fine", ("--attach", "."), "directory"),
        (b"fine", ("--depends-on", "S-9"), "no Story S-9"),
    ],
)
def test_a_refusal_leaves_no_story_and_no_file(shop, capsys, data, more, said):
    before, data = snapshot(shop.project.stories_folder), bytes(data)
    assert attach("file", data, "story", "create", "shop", "--title=Page", *more) == 2
    assert said in capsys.readouterr().err
    assert snapshot(shop.project.stories_folder) == before and not shop.project.attachments_folder.exists()


def test_an_agents_files_are_its_roles_own_and_bounded_and_reach_the_report(shop, monkeypatch, capsys):
    assert attach("page.png", b"wanted") == 0
    with monkeypatch.context() as agent:
        agent.setenv("PERPETUUM_ROLE", "executor")
        assert attach("page.png", b"first") == attach("page.png", b"second") == 0
        assert run(["story", "update", "shop", "S-1", "--detach", "page.png"]) == 2
    assert kept(shop) == {("human", "page.png"): b"wanted", ("executor", "page.png"): b"second"}
    with pytest.raises(Refused, match="room for 20 files"):
        store_attachments(shop.project, shop.story("S-1"), [Upload("a", b"1")] * 20, "executor")
    assert run(["story", "update", "shop", "S-1", "--status=done"]) == 0
    now = datetime.now(UTC)
    facts = gather(shop.project, [], now - timedelta(hours=1), now)
    assert "S-1/executor/page.png" in Page(facts, "en", ZoneInfo("UTC"), Timers.HEALTHY).render(None)
    monkeypatch.setenv("PERPETUUM_ROLE", "executor")
    assert attach("late.png", b"late") == 2 and len(kept(shop)) == 2


def test_the_keeper_opens_no_path_and_follows_no_name_or_link(shop):
    def relay(sent):
        arguments = {"project": "shop", "story": "S-1", "attach": sent, "append": False, "detach": None}
        request = Relay("1", "executor-1", "story update", arguments)
        command = [sys.executable, "-m", "perpetuum.cli.relayed"]
        agent = os.environ | {"PERPETUUM_PROJECT": "shop", "PERPETUUM_ROLE": "executor"}
        return subprocess.run(command, input=msgspec.json.encode(request), env=agent, capture_output=True)

    assert b"names and contents" in relay([str(shop.project.goal_path)]).stderr and not kept(shop)
    assert relay([{"name": "../../../goal.md", "data": b"mine"}]).returncode == 0
    (shop.project.attachments_folder / "S-1" / "link").symlink_to(shop.project.goal_path)
    assert kept(shop) == {("executor", "goal.md"): b"mine"}


@pytest.mark.parametrize("name", ["🐛.png", os.fsdecode("界面.png".encode("gbk"))], ids=["emoji", "gbk"])
def test_a_picture_with_an_odd_name_keeps_its_suffix(shop, name):
    if sys.platform == "darwin" and not name.isprintable():
        pytest.skip("macOS has no such names.")
    assert attach(name, b"picture") == 0
    assert kept(shop) == {("human", "file.png"): b"picture"}
