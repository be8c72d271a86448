"""Writes that are repeated, and edits of the goal, the team and the schedule."""

from datetime import UTC, datetime

import pytest

from perpetuum.commands.stories import update_story
from perpetuum.harness.desk.actions import unabsorbed
from perpetuum.harness.home import Home
from perpetuum.harness.schedule import edit_schedule, read_schedule
from perpetuum.harness.stories.store import add_story, load_backlog, load_story
from perpetuum.harness.stories.story import PLACE, Status
from perpetuum.harness.team.models import Model, RoleChoice
from tests.support import snapshot
from tests.web import sample
from tests.web.rig import serving, words


@pytest.mark.slow
def test_a_write_that_is_sent_again_is_done_once_even_by_a_new_server(tmp_path):
    shop = sample.new_project(Home.current(), tmp_path / "shop")
    writes = {
        "stories": {"title": "Once", "summary": "Only."},
        "inbox": {"text": "Once."},
        f"questions/{sample.waiting_question(shop).id}": {"text": "Yes."},
        "pause": {},
    }

    def send_all(board):
        return [
            board.request(f"/projects/shop/{path}", sent, Idempotency_Key="1").json
            for path, sent in writes.items()
        ]

    with serving(shop.home) as board:
        first = send_all(board)
    edit_schedule(shop, paused=False)
    before = snapshot(shop.folder)
    with serving(shop.home) as board:
        assert send_all(board) == first and all("message" in reply for reply in first)
        changed = board.request("/projects/shop/inbox", {"text": "Once, and more."}, Idempotency_Key="1")
        assert changed.status == 409 and "did arrive" in changed.text and snapshot(shop.folder) == before
        board.request("/projects/shop/inbox", {"text": "Once."}, Idempotency_Key="2")
    assert len(load_backlog(shop).stories) == 2 and len(unabsorbed(shop)) == 3


def test_a_move_that_has_already_been_made_is_no_error(board, shop):
    move = {"status": "candidate", "revision": load_story(shop, "S-1").revision}
    assert [board.request("/projects/shop/stories/S-1", move).status for _ in range(2)] == [200, 200]


def test_a_done_card_that_is_moved_out_and_back_is_as_it_was(board, shop):
    earned = {
        "verdict": "checked",
        "checked_in": PLACE,
        "rounds": 2,
        "done_at": datetime(2026, 1, 1, tzinfo=UTC),
    }
    add_story(shop, id="S-2", title="Done", summary="", status=Status.DONE, **earned)
    for status in ("ready", "done"):
        board.request("/projects/shop/stories/S-2", {"status": status})
    assert {key: getattr(load_story(shop, "S-2"), key) for key in earned} == earned
    assert all("checked in place" in words(board, f"/projects/shop/{path}") for path in ("", "stories/S-2"))


def test_a_pause_withdraws_the_run_that_was_just_asked_for(board, shop):
    edit_schedule(shop, force_run=True)
    for action in ("pause", "resume"):
        board.request(f"/projects/shop/{action}", {})
    assert read_schedule(shop).active and not read_schedule(shop).force_run


def test_a_schedule_draft_keeps_what_was_saved_since_and_asks_about_the_same_field(board, shop):
    def save(**sent):
        return board.request("/projects/shop/schedule", sent)

    edit_schedule(shop, timezone="Asia/Tokyo", max_runs_per_day=3)
    limits = {
        "max_tokens_per_day": "5000000",
        "max_cost_per_day": "$7.50",
        "stop_by": "07:30",
        "idle_recheck": "",
    }
    assert save(when="every day at 4:00", **limits, base={"when": "30 2 * * *"}).status == 200
    saved = read_schedule(shop)
    assert (saved.timezone.key, saved.max_runs_per_day, saved.max_cost_per_day) == ("Asia/Tokyo", 3, 7.5)
    assert (
        saved.stop_by.hour == 7 and not saved.idle_recheck and "# how late" in shop.schedule_path.read_text()
    )
    [overlap] = save(when="0 5 * * *", base={"when": "30 2 * * *"}).json["overlaps"]
    assert (overlap["mine"], overlap["theirs"], read_schedule(shop)) == ("0 5 * * *", "0 4 * * *", saved)


def test_the_team_form_changes_only_its_own_keys_and_merges_checks(board, shop):
    head = "# Ours\nchecks: [pytest -q, mypy]  # keep\nagents: {validator: codex, Explorer: claude}\n"
    shop.team_path.write_text(f"---\n{head}---\n\nBe brief.\n")
    sent = {
        "checks": ["pytest -q", "cd ui\nnpm test"],
        "workspace": "merge",
        "supervision": "lean",
        "agents.validator.effort": "high",
    }
    sent |= {"agents.explorer.client": "", "prose": "Be brief.\nBe kind.", "base": {"checks": ["pytest -q"]}}
    assert board.request("/projects/shop/team", sent).json["message"].startswith("Saved team.md.")
    team, text = shop.team(), shop.team_path.read_text()
    assert team.checks == ("pytest -q", "cd ui\nnpm test", "mypy") and team.workspace == "merge"
    assert team.supervision == "lean"
    assert team.agents == {"validator": RoleChoice("codex", Model(effort="high"))}
    assert "# Ours" in text and "# keep" in text and text.endswith("Be brief.\nBe kind.\n")


def test_the_team_form_opens_a_port_and_the_gpu(board, shop):
    assert board.request("/projects/shop/team", {"allow.ports": ["5432"], "allow.gpu": "true"}).status == 200
    assert (shop.team().allow.ports, shop.team().allow.gpu) == ((5432,), True)
    page = board.request("/projects/shop/team").text
    assert "5432" in page and '<option value="true" selected>' in page
    assert "is no port" in board.request("/projects/shop/team", {"allow.ports": ["db"]}).text


@pytest.mark.parametrize(
    ("head", "sent", "prepare"),
    [
        ("", {"max_rounds": "2", "prepare": [" "]}, None),
        ("", {"no_prepare": "nothing"}, ()),
        ("prepare: []", {"max_rounds": "2", "prepare": []}, ()),
        ("prepare: []", {"no_prepare": ""}, None),
        ("prepare:", {"no_prepare": ""}, None),
        ("prepare: []", {"prepare": ["npm ci"]}, ("npm ci",)),
        ("prepare: a", {"prepare": ["b"], "base": {"prepare": []}}, ("b", "a")),
        ("prepare: [a, b]", {"prepare": []}, None),
    ],
)
def test_the_team_form_tells_an_absent_prepare_from_an_empty_one(board, shop, head, sent, prepare):
    shop.team_path.write_text(f"---\nchecks: [make]\n{head}\n---\n")
    assert board.request("/projects/shop/team", sent).status == 200
    assert shop.team().prepare == prepare


@pytest.mark.parametrize(
    ("page", "sent", "cause"),
    [
        ("team", {"max_rounds": "many"}, "max_rounds"),
        ("team", {"effort": "ultra"}, "claude knows"),
        ("team", {"text": "---\nchecks: [\n---\n"}, "team.md was not saved"),
        ("schedule", {"max_runs_per_day": "-1", "when": "0 1 * * *"}, "max_runs_per_day"),
        ("schedule", {"timezone": "Mars"}, "Mars"),
        ("schedule", {"text": "cron: ["}, "schedule.yaml was not saved"),
        ("goal", {"text": "# Goal\n"}, "Without a goal"),
    ],
)
def test_a_setting_that_would_break_its_file_is_refused_with_the_cause(board, shop, page, sent, cause):
    before = snapshot(shop.folder)
    assert cause in board.request(f"/projects/shop/{page}", sent).json["error"]
    assert snapshot(shop.folder) == before


def test_broken_and_missing_files_are_mended_from_the_board(board, shop):
    shop.team_path.write_text("---\nchecks: [\n---\n")
    shop.schedule_path.unlink()
    assert "checks: [" in words(board, "/projects/shop/team")
    board.request("/projects/shop/team", {"text": "---\nchecks: [make]\n---\n"})
    board.request("/projects/shop/schedule", {"when": "0 1 * * *", "timezone": "Asia/Tokyo"})
    assert shop.team().checks == ("make",) and read_schedule(shop).timezone.key == "Asia/Tokyo"


def test_search_finds_a_word_that_wraps_or_holds_markup_and_shows_a_cancelled_hit(board, shop):
    update_story(shop, "S-1", body="> 支持礼品\n> 卡退**款**，见[订单](https://example.invalid)导出。")
    add_story(shop, id="S-2", title="Dropped", summary="", body="un`zip`", status=Status.CANCELLED)
    query = "礼品卡退款+订单导出".encode().hex("%").replace("%2b", "+")
    assert "Export orders" in words(board, f"/projects/shop/?q=%{query}")
    page = board.request("/projects/shop/?q=unzip").text
    assert 'data-story="S-2"' in page and 'data-story="S-1"' not in page and "<details" not in page
