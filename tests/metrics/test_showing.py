"""Metrics on the board, in the report and in `doctor`."""

import os
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from perpetuum.commands.stories import cancel_story
from perpetuum.harness.stories.tries import read_search
from perpetuum.health.doctor.metrics import metric_problems, noise_problems
from perpetuum.health.pending import Timers
from perpetuum.report.facts import gather
from perpetuum.report.page import Page
from perpetuum.web.access import board_token
from perpetuum.web.app import create_app
from perpetuum.web.metric_charts import metric_drawings, shown_search
from tests.metrics.test_runs import change, costing, shop_with, trying
from tests.run.puppets import play
from tests.shop import Shop

pytestmark = pytest.mark.slow


def report_of(shop, language):
    now = datetime.now(UTC)
    facts = gather(shop.project, [], now - timedelta(days=1), now)
    return Page(facts, language, ZoneInfo("UTC"), Timers.HEALTHY).render(None)


def test_the_report_and_the_board_follow_a_search_to_its_end(repo):
    shop = shop_with(repo)
    id = shop.add_story(improve="cost", target=50)
    ideas = {"<b>good": costing(80), "awful": costing(9000), "cheating": change("echo 'echo 1' > bench.sh")}
    play(shop, executor=trying({}, **ideas))
    assert f"{id} so far: cost 100 ms to 80 ms, 1 of 3 tries kept." in report_of(shop, "en")
    play(shop, executor=trying({}, better=costing(50)))
    assert "- cost 100 ms to 50 ms, 2 of 4 tries kept." in report_of(shop, "en")
    assert "4 次尝试中保留了 2 次" in report_of(shop, "zh")

    drawing = shown_search(shop.project, shop.story(id), "en").drawing
    base, good, awful, cheating, better = drawing.marks
    assert 0 <= awful.y < base.y < good.y < better.y == drawing.target < cheating.y <= 100
    assert {y for _, _, _, y in drawing.lines} == {base.y, good.y, better.y}
    assert [each.title for each in metric_drawings(shop.project, "en")] == ["cost 100 ms to 50 ms", "size 10"]

    board = create_app(shop.home).test_client()
    board.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {board_token(shop.home)}"
    page = board.get(f"/projects/shop/stories/{id}").text
    assert "&lt;b&gt;good" in page and "<b>good" not in page and page.count("<circle") == 5
    assert read_search(shop.project, id).tries[1].commit[:8] in page
    assert "+echo 9000" in board.get(f"/projects/shop/stories/{id}/tries/2").text
    assert board.get(f"/projects/shop/stories/{id}/tries/9").status_code == 404
    assert 'value="cost" selected' in board.get(f"/projects/shop/stories/{id}/edit").text
    board.post(f"/projects/shop/stories/{id}", json={"target": "45", "base": {"target": "50"}})
    assert shop.story(id).target == 45
    assert "cost 100 ms to 50 ms" in board.get("/projects/shop/").text
    cancel_story(shop.project, id)  # as a revert does
    assert 'id="metrics"' not in board.get("/projects/shop/").text


def test_doctor_says_how_noisy_each_metric_is_and_names_what_cannot_work(repo):
    noisy = {"command": "echo 1$PERPETUUM_SEED", "better": "lower"}
    metrics = {
        "noisy": noisy,
        "wrong": noisy | {"exact": True},
        "steady": {"command": "wc -c < README.md", "better": "lower", "files": ["bench"]},
        "mute": {"command": "true", "better": "lower"},
    }
    shop = Shop(repo, metrics=metrics)
    project, team, id = shop.project, shop.project.team(), shop.add_story(improve="noisy")
    [unfit] = metric_problems(project, team)
    assert id in unfit.problem and "workspace: merge" in unfit.problem
    noise, wrong, missing, steady, mute = noise_problems(project, team, os.environ)
    assert "% noise in" in noise.problem and "times in 100" in noise.problem
    assert (
        "is 7, with no noise" in steady.problem and "README.md" in steady.fix and "bench" in missing.problem
    )
    assert "luck" in wrong.problem and "printed no number" in mute.problem
    assert [each.key for each in (noise, wrong, steady, mute)] == ["note", "", "note", ""]
