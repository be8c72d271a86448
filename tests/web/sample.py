"""Invented projects for the board's tests and screenshots, written through the product's own functions."""

import io
import os
import shlex
from contextlib import chdir, redirect_stdout
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from perpetuum.agents.processes import identify
from perpetuum.cli import run
from perpetuum.commands.desk import absorb, answer, tell
from perpetuum.delivery.delivery import Delivery
from perpetuum.harness.config import Config
from perpetuum.harness.desk.actions import ask, escalate
from perpetuum.harness.desk.items import Ask
from perpetuum.harness.draft import write_harness
from perpetuum.harness.history import add_history
from perpetuum.harness.runtime.quota import Quota, note_quota
from perpetuum.harness.runtime.records import (
    AgentRecord,
    CheckRecord,
    RunRecord,
    Verdict,
    run_folder,
    write_run,
)
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.harness.runtime.state import update_state
from perpetuum.harness.runtime.usage import Tokens, spend
from perpetuum.harness.schedule import edit_schedule
from perpetuum.harness.stories.store import add_story
from perpetuum.harness.stories.story import Priority, Status, WaitingOn
from tests.support import IN_FOLDER, git

GOAL = """# Goal

Make the shop something that its two owners can run without a developer.

## Limits

- Never touch the production database.
- Every change keeps `pytest -q` green.
"""
BODY = """# Background

The accountant retypes every order at the end of the month.

# Acceptance criteria

- [x] One row for each order line, with VAT in its own column.
- [ ] A file with 50,000 orders opens in a spreadsheet, umlauts intact.

# Evidence

| Orders | Seconds |
|---|--:|
| 1,000 | 0.1 |
| 50,000 | 2.3 |
"""
SCREEN = """\
● Update(shop/checkout/address.py)
  ⎿  Added 14 lines, removed 3 lines

● Bash(pytest -q tests/test_address.py)
  ⎿  ..........                                                  [100%]
     10 passed in 0.84s

● Postcodes are checked per country now. Next is the message under the field.
"""
QUESTION = Ask(
    background="Refunds work for cards. A gift card has no account that the money could go back to.",
    impact="About 4% of orders are paid with a gift card, and cannot be refunded until this is settled.",
    evidence="`tests/test_refunds.py::test_gift_card` is skipped for want of a rule.",
    recommendation="Refund to a new gift card, valid for three years.",
    decision="Should a gift-card order be refunded as a new gift card, or by bank transfer?",
)
FAULT = Ask(
    background="评测需要的数据盘 `/data` 已满，昨晚的实验没有写出结果。",
    impact="依赖评测的两个 Story 都无法继续。",
    evidence="`df -h /data` 显示可用空间为 0。",
    recommendation="删除 `/data/checkpoints` 里九月以前的文件，约可释放 400 GB。",
    decision="请清理数据盘，或者允许团队删除旧的检查点。",
)
SPEC = """## Confirmed Intent

Outcome: gift cards. User: customers. Why now: Christmas. Success: one sells.
Constraint: no new service. Out of scope: plastic cards.
"""
PLAN = """## Milestone 1: Sell a gift card
### Task 1: Keep a ledger of balances
Size: S
Depends on: none
### Task 2: Buy a card at checkout
Size: M
Depends on: 1
### Task 3: Mail the code to whoever it is for
Size: S
Depends on: 1
### Task 4: Pay with a card, in whole or in part
Size: L
Depends on: 1, 2, 3
## Milestone 2: Account for them
### Task 5: Report open balances
Size: S
Depends on: 4
"""
DECISION = (
    "decide --option Cents --option Decimals --choice 'Balances are whole cents' "
    "--reason 'No rounding.' --trade-off 'One currency only.'"
)
# Title, summary, status, priority, labels.
SHOP = [
    ("Check postcodes at checkout", "Wrong ones cost a parcel a week.", "in_progress", "P0", "checkout"),
    ("Refund an order from its page", "Whole or in part, with a credit note.", "waiting", "P1", "payments"),
    ("Warn when stock runs low", "One mail a day, below each product's own threshold.", "ready", "P1", ""),
    ("Search that forgives typos", "A third of all searches find nothing.", "ready", "P2", "search"),
    ("Print shipping labels in one go", "All of the day's parcels as one PDF.", "ready", "P2", ""),
    ("Serve product photos as AVIF", "The front page weighs 6 MB on a phone.", "candidate", "P2", "speed"),
    ("Let customers keep a wish list", "Asked for eleven times since spring.", "candidate", "P3", ""),
    ("Export orders as CSV", "For the accountant, with VAT in its own column.", "done", "P1", "accounts"),
    ("Keep the basket after signing in", "", "done", "P0", "checkout bug"),
    ("Round VAT per line, as the invoice does", "", "done", "P1", "accounts"),
    ("Mail a tracking link", "", "done", "P2", ""),
    ("Move to another payment provider", "", "cancelled", "P3", ""),
]
SEARCH = [
    ("对比三种中文分词方案的召回率", "在同一份评测集上比较，并记录每种方案的延迟。", "ready", "P1", "评测"),
    ("为长文档增加按段落切分", "目前超过 8k 的文档会被直接截断。", "waiting", "P0", "索引"),
    ("重排模型量化到 INT8", "精度下降不超过 0.5 个百分点。", "candidate", "P2", "性能"),
    ("建立可复现的基线", "", "done", "P0", "评测"),
    ("去掉语料里的重复网页", "", "done", "P1", ""),
]


def new_project(home, folder, id="shop", name="Shop", *, cron="30 2 * * *", language="en"):
    home.create()
    folder.mkdir(exist_ok=True)
    return write_harness(
        home,
        id,
        Config(name, folder, "claude"),
        crons=[cron],
        team=IN_FOLDER,
        timezone="Europe/Berlin",
        language=language,
        goal=GOAL,
        checks=["pytest -q"],
    )


def waiting_question(project, story="S-2"):
    add_story(
        project, id=story, title="Refunds", summary="", status=Status.WAITING, waiting_on=WaitingOn.HUMAN
    )
    return ask(project, QUESTION, story=story)


def record_run(project, story, *, screen=SCREEN, output="3 failed, 41 passed in 2.10s", live=False):
    """The files of a run with two rounds. A live one names this process as its keeper."""
    start = datetime.now(UTC) - (timedelta(minutes=23) if live else timedelta(hours=9))
    red = CheckRecord("pytest -q", False, "`pytest -q` failed (exit 1)", output)
    green = CheckRecord("pytest -q", True, "`pytest -q` passed", "44 passed in 2.31s")
    rounds = (
        Verdict(1, False, "Umlauts break when a spreadsheet opens the file.", start, (red,)),
        Verdict(
            2, True, "Opened an export of 50,000 orders. The totals match the invoices.", start, (green,)
        ),
    )
    above = "waiting" if live else "ended"
    top, middle = "project-supervisor", "story-supervisor"
    executor = AgentRecord("executor", "executor", "claude", middle, brief=story.summary, tokens=164_000)
    agents = (
        AgentRecord(top, top, "claude", state=above, tokens=18_000),
        AgentRecord(middle, middle, "claude", top, state=above, tokens=31_000),
        replace(executor, state="working" if live else "ended"),
    )
    id = f"R-{start:%Y%m%d-%H%M%S}-000"
    record = RunRecord(
        id, start, "tick", identify(os.getpid()), f"sample-{os.getpid()}", story.id, story.title
    )
    record = replace(record, agents=agents, phase="executing", tokens=213_000)
    if live:
        update_state(project, run=id)
    else:
        ended = start + timedelta(minutes=41)
        record = replace(record, verdicts=rounds, outcome=Outcome.DONE, ended_at=ended)
    write_run(project, record)
    (run_folder(project, id) / "agents/executor").mkdir(parents=True)
    (run_folder(project, id) / "agents/executor/screen.txt").write_text(screen)
    spend(project, start.date(), runs=1, tokens=Tokens(213_000), story=story.id)
    return record


def fill(home, folder):
    """Three projects on an ordinary morning."""
    now = datetime.now(UTC)
    shop = new_project(home, folder / "shop", cron="0 */2 * * *")
    stories = _add_stories(shop, SHOP, now)
    record_run(shop, stories[7])
    record_run(shop, stories[0], live=True)
    ask(shop, QUESTION, story=stories[1].id)
    earlier = ask(
        shop, replace(QUESTION, decision="Semicolons or commas in the export?"), story=stories[7].id
    )
    answer(shop, earlier.id, "Semicolons. Our accountant's Excel is German.")
    absorb(shop, earlier.id, "Added it to the acceptance criteria.")
    tell(shop, "Leave the checkout's layout alone until the January sale is over.")
    edit_schedule(shop, max_tokens_per_day=3_000_000)
    note_quota(
        home,
        "claude",
        [Quota(300, 38, now + timedelta(hours=2)), Quota(10080, 61, now + timedelta(days=3))],
        now,
    )
    for story in reversed(stories[7:11]):
        add_history(
            shop, story.title, "The checks passed, and the Validator tried it by hand.", story.done_at
        )
    for back in range(3):
        day = (now - timedelta(days=back)).date()
        text = f"# Shop, {day}\n\nRefunds wait for you.\n\n## Finished\n\n- {SHOP[7][0]}\n"
        (shop.reports_folder / f"{day}.md").write_text(text)

    search = new_project(home, folder / "search", "search", "检索实验", cron="0 1,13 * * 1-5", language="zh")
    stories = _add_stories(search, SEARCH, now, WaitingOn.CONTROL)
    record_run(search, stories[3])
    escalate(search, FAULT, story=stories[1].id)

    edit_schedule(
        new_project(home, folder / "handbook", "handbook", "Handbook", cron="0 6 * * 1"), paused=True
    )
    for back, thousands in enumerate([0, 910, 620, 1240, 780, 0, 340, 1420, 1010, 560, 880, 0, 410, 690]):
        spend(shop, (now - timedelta(days=back)).date(), tokens=Tokens(thousands * 1000))
    return shop


def deliver(folder):
    """A real delivery, part of the way through its first milestone."""
    git(folder, "init", "-qb", "main")
    git(folder, "config", "user.name", "Sample")
    git(folder, "config", "user.email", "sample@example.invalid")
    with chdir(folder), redirect_stdout(io.StringIO()):
        _deliver("init --check true")
        (folder / ".arianna/spec.md").write_text(SPEC)
        (folder / ".arianna/plan.md").write_text(PLAN)
        for stage in ("intent", "spec", "plan"):
            _deliver(f"approve {stage} --answer yes")
        _deliver("start 1")
        worktree, _ = Delivery.at(folder).assignment("1")
        (worktree / "ledger.py").write_text("ENTRIES = []\n")
        git(worktree, "add", ".")
        git(worktree, "commit", "-qm", "Keep a ledger")
        _deliver("merge 1")
        _deliver("start 2")
        _deliver(DECISION)


def _deliver(words):
    assert run(["deliver", *shlex.split(words)]) == 0


def _add_stories(project, rows, now, waiting_on=WaitingOn.HUMAN):
    stories = []
    for number, (title, summary, status, priority, labels) in enumerate(rows, 1):
        done_at = now - timedelta(days=[3, 7, 0, 0, 1][number % 5])
        extras = {
            "done": {"done_at": done_at, "verdict": "checked", "rounds": 2},
            "waiting": {"waiting_on": waiting_on},
        }
        fields = {"status": Status(status), "priority": Priority(priority), "labels": tuple(labels.split())}
        stories.append(
            add_story(project, title=title, summary=summary, body=BODY, **fields, **extras.get(status, {}))
        )
    return stories
