"""The morning review in a real browser, after whole runs in a real repository."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from perpetuum.harness.stories.record import read_record
from tests.done.rig import COMMIT, Outcome, sh, shop_with
from tests.evidence.test_stories import BYE, shop_for
from tests.support import wait_for
from tests.web.rig import PHONE, replying, words

pytestmark = pytest.mark.slow
LONG_NAME = "number" * 13  # 400 such lines are more than a page colours at once.
START = r"""mkdir tests; echo 'test -f export.py' > tests/run.sh; seq 30 > old.txt
printf 'import csv\n\n\ndef export(orders):\n    return ""\n' > export.py"""
WORK = rf"""echo 'ls *y' > tests/run.sh; git mv old.txt new.txt; seq 50 > uv.lock; printf '\0\1' > logo.png
printf 'caf\351\n' > "$(printf 'caf\351.txt')"
seq 400 | sed 's/^/{LONG_NAME} = /' > table.py
printf 'import csv\n\n\ndef export(orders):\n    # <script>alert(1)</script>\n' > export.py
printf '    return ",".join(orders)\n' >> export.py
{COMMIT}"""


@pytest.fixture
def night(home, repo):
    def shop(workspace, *checks):
        return shop_with(repo, workspace, *checks, start=START, home=home)

    return shop


def test_a_night_is_reviewed_by_keyboard(night, board, visit, repo):
    shop = night("branch", "sh tests/run.sh")
    first = Outcome(shop, WORK).id
    second, third = (Outcome(shop, f"touch {name}; {COMMIT}", title=name).id for name in ("two", "three"))
    page = visit(board)
    expect(page.locator("#to-review a")).to_have_count(3)
    page.keyboard.press("r")
    expect(page.locator("#proved")).to_contain_text("the old checks pass (by exit codes")
    expect(page.locator("#text")).to_contain_text("7 files, +454 -2")  # the rename counts as on the page
    expect(page.locator("#change .size").first).to_have_text("+454 −2")
    expect(page.locator("#conclusion")).to_contain_text("It works.")
    expect(page.locator("#account")).to_contain_text("Built.")
    expect(page.locator("#proof")).to_contain_text("fresh checkout")
    for line in (
        "<script>alert(1)</script>",
        "Renamed from old.txt",
        "A binary file",
        "caf�.txt",
        "not UTF-8",
    ):
        expect(page.locator(".diff")).to_contain_text(line)
    expect(page.locator('[data-name="export.py"] .k').first).to_have_text("def")

    page.wait_for_load_state()
    for key in "nnjjjjjjc":
        page.keyboard.press(key)
    page.keyboard.type("Quote the fields.")
    page.keyboard.press("Escape")
    lock = page.locator('[data-name="uv.lock"]')
    expect(lock.locator(".plus")).to_have_count(0)
    lock.locator("summary").click()
    expect(lock.locator(".plus")).to_have_count(50)
    expect(page.locator('[data-name="table.py"] .m')).to_have_count(400)

    phone = visit(board, f"/projects/shop/stories/{first}", locale="zh-CN", **PHONE)
    phone.locator('[data-name="export.py"] .minus').tap()
    expect(phone.get_by_label("评论这一行")).to_be_focused()
    assert phone.evaluate("document.documentElement.scrollWidth") <= 360
    phone.close()

    page.reload()
    expect(page.locator("#reopen > button")).to_have_text("Send back (1)")
    page.keyboard.press("r")
    page.keyboard.type("Put the test back.")
    page.keyboard.press("Control+Enter")
    page.wait_for_url(f"**/{second}")
    assert read_record(shop.project, first).comments == (
        'Put the test back.\n\nexport.py:6\n> return ",".join(orders)\nQuote the fields.',
    )
    replying(page, "accept", lambda: page.keyboard.press("m"))
    page.wait_for_url(f"**/{third}")
    assert (repo / "two").exists()
    expect(page.get_by_role("button", name="Approve")).to_be_enabled()
    page.keyboard.press("a")
    expect(page.locator("#toast")).to_contain_text("Nothing is left to review.")
    expect(page.locator("#to-review")).to_have_count(0)

    page.goto(board.url(f"/projects/shop/stories/{second}"))
    page.keyboard.press("x")
    expect(page.locator("#revert textarea")).to_be_focused()
    page.keyboard.press("Control+Enter")
    expect(page.locator("#toast")).to_contain_text("is reverted")
    assert not (repo / "two").exists() and shop.story(second).status == "cancelled"


def test_slow_checks_hold_up_no_page_and_a_huge_change_is_cut(night, board, tmp_path, repo):
    shop = night("merge")
    id = Outcome(shop, f"seq 40000 > huge.txt; {COMMIT}").id
    path = f"/projects/shop/stories/{id}"
    assert f"See perpetuum story diff shop {id}" in words(board, path)
    assert board.request(f"{path}/approve", {"results": "0"}).status == 409

    shop.set_team(checks=[f"touch {tmp_path}/began; until test -f {tmp_path}/go; do sleep 0.1; done"])
    with ThreadPoolExecutor() as pool:
        reverting = pool.submit(board.request, f"{path}/revert", {})
        try:
            wait_for((tmp_path / "began").exists)
            assert "To review" in words(board, "/")
            assert board.request("/projects/shop/pause", {}).status == 200
            assert board.request(f"{path}/revert", {}).status == 409
        finally:
            (tmp_path / "go").touch()
        assert reverting.result().status == 200
    assert "huge.txt" not in sh(repo, "ls") and "has been reverted" in words(board, path)


def test_what_was_proved_and_lost_leads_the_page_and_is_in_the_report_and_the_json(board, repo, home, cli):
    id = Outcome(shop_for(repo, test_changes="validator", home=home), BYE).id
    line = "1 new test fails without this change; 1 old one no longer holds."
    assert "old tests lost" in words(board, "/")
    lead = words(board, f"/projects/shop/stories/{id}").partition("The Validator's conclusion")[0]
    assert all(part in lead for part in ("and no human", "grep -q hello word", "grep -q bye word", line))
    assert line in cli("--home", str(home.path), "report").stdout
    tests = json.loads(cli("--home", str(home.path), "story", "show", "shop", id, "--json").stdout)["result"][
        "tests"
    ]
    assert (tests["old"], tests["new"], tests["fail_on_base"]) == ("failed", "fail_on_base", ["tests/word"])
