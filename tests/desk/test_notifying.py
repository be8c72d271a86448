import pytest

from perpetuum.harness.desk import actions as desk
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
