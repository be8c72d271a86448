"""Notifications and answers through a real ntfy server."""

import os
import re
from dataclasses import replace
from datetime import timedelta

import pytest

from perpetuum.harness.desk import actions as desk
from perpetuum.harness.desk.items import Ask
from perpetuum.harness.stories.store import load_story
from perpetuum.run.announce import Notice, announce
from perpetuum.run.announce.ledger import Listening, read_ledger, write_ledger, write_listening
from perpetuum.run.announce.phone import phone_problems
from perpetuum.timers.polls import polls_folder, wanted_polls
from tests.desk.rig import ASK, append, find_item, flags, new_project, notify, now, waiting_story
from tests.ntfy import TOPIC, ntfy

__all__ = ["ntfy"]
pytestmark = pytest.mark.slow
BOARD = "https://box.example.invalid"


def use_phone(home, *urls):
    notify(home, *urls)
    append(home.settings_path, f"answer_from_phone: true\nservice:\n  public_url: {BOARD}/\n")


def labels(message):
    return [button["label"] for button in message["actions"]]


def test_a_tap_answers_once_and_is_confirmed(project, words, ntfy, receiver):
    use_phone(project.home, ntfy.url, receiver.url)
    question = words("ask", "shop", *flags(), "--option", 'Dollars, "cash"', "--option", "Yen").strip()
    [asked] = ntfy.events()
    assert labels(asked) == ["Follow the recommendation", 'Dollars, "cash"', "Yen"]
    assert asked["click"] == f"{BOARD}/projects/shop/inbox#item-shop-{question}"
    assert asked["click"] in receiver.messages[0] and wanted_polls(project.home) == ["phone"]
    first, second, third = asked["actions"]
    nonce = first["body"].split()[1]
    for typed in (
        "Use bitcoin",
        f"{question} {'0' * 24} 0",
        f"{question} {nonce} 3",
        f"{first['body']} and more",
    ):
        ntfy.tap(first, typed)
    words("poll")
    assert find_item(project, question).state == "open"
    for button in (second, second, third):
        ntfy.tap(button)
    words("poll")
    words("poll")
    assert find_item(project, question).reply == 'Dollars, "cash"'
    _, confirmed = ntfy.events()
    assert confirmed["title"] == f"shop: {question} is answered" and "Dollars" in confirmed["message"]
    assert [event["sequence_id"] for event in ntfy.events("message_clear")] == [asked["sequence_id"]]
    assert wanted_polls(project.home) == [] and len(receiver.messages) == 1 and words.err == ""


def test_fixed_frees_the_story_in_chinese_and_with_only_a_crontab(tmp_path, words, ntfy):
    project = new_project(tmp_path / "shop", language="zh")
    use_phone(project.home, ntfy.url)
    words("project", "pause", "shop")
    story, item = waiting_story(project, "control")
    assert announce(project) == []
    [asked] = ntfy.events()
    assert labels(asked) == ["已修复"]
    ntfy.tap(asked["actions"][0])
    words("activate", "shop")
    assert load_story(project, story.id).status == "waiting", "asked every minute, it polls more rarely"
    os.utime(polls_folder(project.home) / "phone", (0, 0))
    words("activate", "shop")
    assert load_story(project, story.id).status == "ready"
    assert ntfy.events()[-1]["title"] == f"shop：{item.id} 已解决"


def test_an_answer_at_the_keyboard_wins_and_the_phone_is_told(project, words, ntfy):
    use_phone(project.home, ntfy.url)
    tapped, untouched = (words("ask", "shop", *flags()).strip() for _ in range(2))
    ntfy.tap(ntfy.events()[0]["actions"][0])
    for question in (tapped, untouched):
        words("answer", "shop", question, "Pounds")
    words("poll")
    assert find_item(project, tapped).reply == "Pounds"
    [late] = ntfy.events()[2:]
    assert "closed before your tap" in late["title"] and "Pounds" in late["message"]
    assert len(ntfy.events("message_clear")) == 2 and wanted_polls(project.home) == []


def test_an_outage_loses_no_tap_and_a_long_gap_asks_again(project, words, ntfy):
    use_phone(project.home, ntfy.url)
    tapped, lost = (words("ask", "shop", *flags()).strip() for _ in range(2))
    ntfy.tap(ntfy.events()[0]["actions"][0])
    ledger, yesterday = read_ledger(project), now() - timedelta(days=1)
    ledger.offers = {key: replace(offer, made_at=yesterday) for key, offer in ledger.offers.items()}
    write_ledger(project, ledger)
    write_listening(project.home, Listening(yesterday))
    ntfy.stop()
    words("poll")
    assert "Reading the replies at ntfy://…" in words("pending")
    ntfy.start()
    words("poll")
    words("poll")
    assert find_item(project, tapped).reply == ASK.recommendation
    before, again = (message for message in ntfy.events() if lost in message["message"])
    assert [b["body"] for b in again["actions"]] == [b["body"] for b in before["actions"]]
    assert [need["id"] for need in words.json("pending")] == [lost]
    private = ("activation.yaml", "channels.json")
    kept = (path for path in project.home.path.rglob("*") if path.is_file() and path.name not in private)
    assert [path for path in kept if TOPIC in path.read_text()] == []
    notify(project.home)
    words("poll")
    assert wanted_polls(project.home) == []


def test_a_server_with_logins_never_sees_one_in_a_button(project, words, ntfy):
    ntfy.stop()
    ntfy.start("--auth-default-access", "deny-all")
    ntfy.admin("user", "add", "me")
    ntfy.admin("access", "me", "*", "rw")
    [token] = re.findall(r"tk_\w+", ntfy.admin("token", "add", "me"))
    ntfy.login = ("me", "hunter2")
    use_phone(project.home, f"ntfy://me:hunter2@{ntfy.address}/{TOPIC}")
    [found] = phone_problems(project.home, test=True)
    assert "ntfy access everyone TOPIC-replies write-only" in found.problem
    ntfy.stop()
    ntfy.admin("access", "everyone", f"{TOPIC}-replies", "write-only")
    ntfy.start("--auth-default-access", "deny-all")
    use_phone(project.home, f"ntfy://{token}@{ntfy.address}/{TOPIC}")
    assert list(phone_problems(project.home, test=True)) == []
    question = words("ask", "shop", *flags()).strip()
    [asked] = ntfy.events()
    assert token not in str(asked)
    ntfy.tap(asked["actions"][0])
    words("poll")
    assert find_item(project, question).state == "answered"


def test_doctor_names_a_phone_that_nothing_reaches(project, words):
    use_phone(project.home, "json://127.0.0.1/")
    assert "no URL under `notify` is ntfy's" in words("doctor", status=1)


@pytest.mark.parametrize(("letter", "buttons"), [("汉", True), ("汉", False), ("🙂", False)])
def test_long_texts_arrive_and_say_where_the_rest_is(project, ntfy, letter, buttons):
    (use_phone if buttons else notify)(project.home, ntfy.url)
    desk.ask(project, Ask(*[letter * 5000] * 5), options=[letter * 500, letter * 499 + "!"])
    assert announce(project, Notice("report", letter * 300, letter * 20_000, ("S-1",))) == []
    asked, report = ntfy.events()
    assert "Alternative 2" in asked["message"] or letter == "🙂"
    assert ("actions" in asked) == buttons == bool(wanted_polls(project.home))
    assert letter * 100 in report["message"]
    assert report["message"].endswith(f"{BOARD}/projects/shop/reports" if buttons else "reports/latest.md")
    assert (f"Review S-1: {BOARD}/projects/shop/stories/S-1" in report["message"]) == buttons
    assert "The whole text: " in asked["message"].splitlines()[-1]
