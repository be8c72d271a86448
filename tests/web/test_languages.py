"""Every word of the board comes from the catalogue, in the browser's language."""

import re
from pathlib import Path

import pytest

import perpetuum.web
from perpetuum.commands import configure
from perpetuum.delivery.approvals import Approval, Stage
from perpetuum.delivery.overview import MilestoneState, TaskState
from perpetuum.harness.desk.items import ItemKind, ItemState
from perpetuum.harness.runtime.stages import AgentState, Outcome, Phase
from perpetuum.harness.stories.story import Status, WaitingOn
from perpetuum.health.pending import Need
from perpetuum.roles import Role
from perpetuum.run.gate import ProjectState
from perpetuum.web import labels
from tests.web import sample
from tests.web.rig import words
from tests.web.screenshots import pages

WEB = Path(perpetuum.web.__file__).parent
NAMED = (
    Status,
    WaitingOn,
    ProjectState,
    Phase,
    AgentState,
    Outcome,
    Role,
    Need,
    ItemKind,
    TaskState,
    MilestoneState,
    Stage,
    Approval,
)


def test_every_stored_name_and_field_has_a_label():
    names = [*(name for kind in NAMED for name in kind), *set(ItemState) - {"open", "answered"}]
    assert {re.sub(r"\W+", "_", name) for name in names} <= set(labels.NAMES)
    assert {*configure.SCHEDULE_LIMITS, *configure.TEAM_VALUES, *configure.TEAM_LISTS} <= set(labels.FIELDS)


def test_no_template_has_words_of_its_own():
    for path in WEB.rglob("*.html"):
        bare = re.sub(r"(?s)\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}|&#\d+;", "", path.read_text())
        said = re.findall(r'(?:aria-label|placeholder|title)="([^"]*)"', bare) + re.split("(?s)<.*?>", bare)
        assert set(re.findall("[A-Za-z]+", " ".join(said))) <= {"perpetuum"}, path


@pytest.mark.parametrize(
    ("header", "language"),
    [
        ("zh-CN,en;q=0.8", "zh"),
        ("de,zh-TW;q=0.5", "zh"),
        ("en-GB,zh;q=0.9", "en"),
        ("zh;q=0", "en"),
        ("*", "en"),
    ],
)
def test_the_browsers_first_language_that_we_have_is_taken(board, header, language):
    assert f'<html lang="{language}">' in board.request("/", Accept_Language=header).text


@pytest.mark.slow
def test_each_page_is_chinese_even_after_an_english_visitor(board, home, tmp_path):
    shop = sample.fill(home, tmp_path)
    sample.deliver(shop.config().path)
    for path in pages(shop):
        assert "Inbox" in words(board, path) or path == "/"
        page = words(board, path, Accept_Language="zh")
        assert not re.search(
            r"\b(Inbox|Cancelled|Done|Ready|Checks|Executor|Save|ago|today|tomorrow)\b", page
        ), path
    page = words(board, "/projects/shop/delivery", Accept_Language="zh")
    assert "等待任务" in page and not re.search("waits for|its worker", page)
    assert (
        "已放入收件箱"
        in board.request("/projects/shop/inbox", {"text": "x"}, Accept_Language="zh").json["message"]
    )
    assert "尚未登录" in words(board, "/", 401, signed=False, Accept_Language="zh")
