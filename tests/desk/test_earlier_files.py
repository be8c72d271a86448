"""Files in the form that the earlier, daemon-based perpetuum left them."""

import pytest

from perpetuum.harness.desk import actions as desk
from perpetuum.harness.stories.store import add_story, load_story
from perpetuum.harness.stories.story import Status, WaitingOn
from perpetuum.harness.waiting import refresh
from tests.desk.rig import ASK, append, find_item, new_project, now, type_after
from tests.support import snapshot

FILES = {
    "inbox.md": """\
# 收件箱

这里是给团队的指示。

## 已处理

- 先做导出。已经排在最前。

## 人类追加（待处理）

### 补充要求 · 2026-08-14T08:00:00Z

不要动支付模块。

### 再补充 · 2026-08-15T08:00:00Z

周五之前不要发布。
""",
    "questions.md": """\
# 问题

只记录业务选择。

## 待人类回答

### Q-20260814-02 用哪种货币？

背景：接着 Q-20260814-01，S-20260814-001 需要货币。

#### 建议

欧元。

### 是否保留旧接口

没有人调用它。

## 已吸收

- Q-20260814-01：用 CSV。

## 人类回复（追加区）

### 回复 · 2026-08-13T08:00:00Z

用 CSV。
""",
    "escalations.md": "# 升级\n\n## 待处理\n\n磁盘快满了。\n\n"
    "## 已恢复\n\n暂无。\n\n## 人类回复（追加区）\n\n暂无。\n",
}


@pytest.fixture
def project(tmp_path):
    project = new_project(tmp_path / "shop", language="zh")
    for name, text in FILES.items():
        (project.folder / name).write_text(text)
    return project


def test_open_prose_is_pending_and_reading_writes_nothing(project, words):
    before = snapshot(project.folder)
    found = [need for need in words.json("pending") if need["item"]]
    assert [need["title"] for need in found] == ["磁盘快满了。", "用哪种货币？", "是否保留旧接口"]
    assert (found[1]["id"], found[1]["item"]["story"]) == ("Q-20260814-02", "S-20260814-001")
    assert "欧元。" in words("pending", "--json") and snapshot(project.folder) == before


def test_what_the_human_appended_waits_to_be_absorbed_and_history_does_not(project):
    assert [item.reply.split("\n")[-1] for item in desk.unabsorbed(project)] == [
        "不要动支付模块。",
        "周五之前不要发布。",
        "用 CSV。",
    ]


def test_every_line_survives_a_full_round_of_our_commands(project, words):
    for item in desk.open_items(project):
        words("answer" if item.kind == "question" else "resolve", "shop", item.id, "好")
    words("tell", "shop", "继续")
    for item in desk.unabsorbed(project):
        words("absorb", "shop", item.id, "已处理")
    asked = [desk.ask(project, ASK), desk.escalate(project, ASK)]
    assert (desk.open_items(project), desk.unabsorbed(project)) == (asked, [])
    for name, text in FILES.items():
        assert set(text.split("\n")) - {"暂无。"} <= set((project.folder / name).read_text().split("\n"))


@pytest.mark.parametrize("place", ["end", "under the label"])
def test_an_old_question_is_answered_by_hand_and_its_story_resumes(project, place):
    fields = {"status": Status.WAITING, "waiting_on": WaitingOn.HUMAN, "question_ids": ("Q-20260814-02",)}
    story = add_story(project, id="S-old", title="导出", summary="导出订单", **fields)
    if place == "end":
        append(project.folder / "questions.md", "\nQ-20260814-02：人民币\n")
    else:
        refresh(project, now())
        type_after(project.folder / "questions.md", "**你的回答：**", "人民币")
    refresh(project, now())
    assert load_story(project, story.id).status is Status.READY
    assert find_item(project, "Q-20260814-02").reply == "人民币"


def test_a_list_of_questions_is_one_item_each(project):
    entries = "- Q-20260814-03：删表吗？\n  它没有用了。\n- Q-20260814-04：改名吗？"
    (project.folder / "questions.md").write_text(f"## 待人类回答\n{entries}\n## 已吸收\n暂无。\n")
    found = [(item.id, item.title) for item in desk.open_items(project) if item.kind == "question"]
    assert found == [("Q-20260814-03", "删表吗？"), ("Q-20260814-04", "改名吗？")]


def test_an_old_reply_does_not_answer_the_one_open_entry(project):
    append(project.folder / "escalations.md", "\n### 回复 · 2026-08-01T08:00:00Z\n\n已经重新登录。\n")
    refresh(project, now())
    assert "磁盘快满了。" in [item.title for item in desk.open_items(project)]


def test_empty_sections_hold_nothing(project):
    (project.folder / "inbox.md").write_text(
        "# 收件箱\n\n## 已处理\n\n暂无。\n\n## 人类追加（待处理）\n\n暂无。\n"
    )
    append(project.folder / "inbox.md", "先修登录\n")
    assert desk.unabsorbed(project)[0].reply == "先修登录"


def test_open_prose_gains_a_place_for_the_answer_once(project):
    (path := project.folder / "questions.md").write_text("## 待人类回答\n\n### Q-20260814-02 用哪种货币？\n")
    refresh(project, now())
    before = snapshot(project.folder), path.stat().st_mtime_ns
    refresh(project, now())
    assert (
        "**你的回答：**" in path.read_text() and (snapshot(project.folder), path.stat().st_mtime_ns) == before
    )
