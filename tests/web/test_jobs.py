"""The board with a real job."""

import pytest
from playwright.sync_api import expect

from tests.jobs.rig import leave_jobs, shop_for_jobs, states, until
from tests.web.rig import serving, words


@pytest.mark.manager
def test_a_jobs_log_is_live_and_stays_text_and_the_job_can_be_cancelled(repo, tmp_path, visit):
    shop = shop_for_jobs(repo)
    id = shop.add_story()
    with serving(shop.home) as board:
        assert "Jobs" not in words(board, "/projects/shop/runs")
        script = "echo epoch 1; " + until(tmp_path / "go", "seq 300; echo '<b>epoch 2</b>'")
        script += "; " + until(tmp_path / "on", "seq 400 700; echo epoch 2 ends; sleep 1000")
        leave_jobs(shop, until(tmp_path / "go", "echo no data; exit 2"), script, name="train <i>")
        page = visit(board, "/projects/shop/jobs")
        expect(page.locator("#log-J-2")).to_contain_text("epoch 1")
        (tmp_path / "go").touch()
        expect(page.locator("#log-J-2")).to_contain_text("<b>epoch 2</b>")
        shop.wait_for(lambda: "failed" in states(shop))
        assert page.url.endswith("/jobs/J-2")  # Another open job would not take its place.
        screen = page.locator("#log-J-2 .screen")
        screen.evaluate("screen => screen.scrollTo(0, -500)")
        (tmp_path / "on").touch()
        expect(page.locator("#jobs nav")).to_contain_text("epoch 2 ends")
        expect(screen).to_contain_text("<b>epoch 2</b>")
        screen.evaluate("screen => screen.scrollTo(0, 0)")
        expect(screen).to_contain_text("epoch 2 ends")
        for path in ("/", f"/projects/shop/stories/{id}"):
            assert "train <i>" in words(board, path) and "epoch 2" in words(board, path)
        assert "退出码 2" in words(board, "/projects/shop/jobs/J-1", **{"Accept-Language": "zh"})
        assert "has no job" in words(board, "/projects/shop/jobs/J-9", 404)
        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Cancel job").click()
        expect(page.locator("#job-J-2")).to_contain_text("Cancelled")
    assert states(shop) == ["failed", "cancelled"] and shop.story(id).status == "ready"
