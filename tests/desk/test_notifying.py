from dataclasses import replace

import pytest
from apprise import Apprise

from perpetuum.errors import Failed
from perpetuum.harness.desk import actions as desk
from perpetuum.notify.__main__ import _services
from perpetuum.notify.fitting import fitted
from perpetuum.notify.messages import Message
from perpetuum.run.announce import announce
from tests.desk.rig import ASK, Receiver, flags, new_project, notify

pytestmark = pytest.mark.slow


def test_a_question_arrives_with_the_command_that_answers_it(project, cli, receiver):
    notify(project.home, receiver.url)
    question = cli("ask", "shop", *flags()).stdout.strip()
    [message] = receiver.messages
    assert message.startswith("shop asks: Which currency?")
    assert f"perpetuum answer shop {question} TEXT" in message and ASK.background in message


def test_a_repeated_fault_notifies_once_in_the_projects_language(tmp_path, words, receiver):
    notify(new_project(tmp_path / "shop", language="zh").home, receiver.url)
    for _ in range(3):
        words("escalate", "shop", *flags())
    assert [message.split("：")[0] for message in receiver.messages] == ["shop 需要处理"]


def test_a_failed_notifier_only_warns_and_alone_is_tried_again(project, words, receiver):
    with Receiver() as failing:
        failing.status = 500
        notify(project.home, failing.url, receiver.url)
        assert words("ask", "shop", *flags()).startswith("Q-")
        assert "warning" in words.err and "secret-token" not in words.err + words("pending")
        assert [need["kind"] for need in words.json("pending")] == ["question", "notification"]
        failing.status = 200
        assert announce(project) == announce(project) == []
        assert len(failing.messages) == len(receiver.messages) == 1
    assert [need["kind"] for need in words.json("pending")] == ["question"]
    assert "secret-token" not in (project.runtime / "announced.json").read_text()


def test_a_notifier_that_never_answers_only_warns(project, words, receiver, monkeypatch):
    monkeypatch.setattr("perpetuum.notify.TIMEOUT_SECONDS", 1.5)
    receiver.status = None
    notify(project.home, receiver.url)
    assert words("ask", "shop", *flags()).startswith("Q-")
    assert "no answer within 1.5 s" in words.err


def test_a_url_that_apprise_does_not_know_is_named(project):
    notify(project.home, "nosuchservice://secret-token")
    desk.ask(project, ASK)
    [warning] = announce(project)
    assert "nosuchservice://" in warning and "does not know" in warning and "secret-token" not in warning


@pytest.mark.parametrize(
    "url",
    [
        "ntfy://topic",
        "ntfys://me:p%40ss@box.invalid:8443/one/two?priority=high&verify=no",
        "ntfy://tk_abc@box.invalid/#topic",
        "ntfy://box.invalid/one,ntfy://box.invalid/two",
    ],
)
def test_the_quick_way_to_read_an_ntfy_url_gives_what_apprise_gives(url):
    assert [service.url() for service in _services(url)] == [service.url() for service in Apprise(url)] != []
    with pytest.raises(Failed, match="does not know that URL"):
        _services("ntfy://box.invalid/topic?mode=nonsense")


def test_an_agent_leaves_the_notification_to_its_keeper(project, words, receiver, monkeypatch):
    notify(project.home, receiver.url)
    monkeypatch.setenv("PERPETUUM_ROLE", "executor")
    words("ask", "shop", *flags())
    assert receiver.messages == []
    assert announce(project) == [] and len(receiver.messages) == 1


def test_broken_settings_cost_the_notification_and_not_the_question(project, words):
    project.home.settings_path.write_text("notify: [")
    assert words("ask", "shop", *flags()).startswith("Q-")
    assert "activation.yaml" in words.err


def test_notices_that_a_service_will_never_take_block_no_other(project, receiver):
    notify(project.home, receiver.url)
    receiver.refuses = "poison"
    for _ in range(3):
        desk.ask(project, replace(ASK, decision="poison"))
    desk.ask(project, ASK)
    assert len(announce(project)) == len(announce(project)) == 1
    assert [message.splitlines()[0] for message in receiver.messages] == ["shop asks: Which currency?"]


@pytest.mark.parametrize("letter", ["a_", "汉", "🙂"])
@pytest.mark.parametrize(
    ("url", "most"),
    [(f"discord://{'1' * 18}/{'a' * 64}", 2000), ("tgram://123456789:abcdefg_hijklmnop/1", 4096)],
)
def test_a_long_text_is_cut_to_what_its_service_documents(url, most, letter):
    cut = fitted(Message("Report", letter * 9000, rest="The rest"), Apprise.instantiate(url))
    assert most / 2 < len(f"{cut.title}\r\n{cut.body}".encode("utf-16-le")) / 2 <= most
    assert cut.body.endswith("…\n\nThe rest")
    assert fitted(short := Message("Report", letter, rest="The rest"), Apprise.instantiate(url)) == short
