"""An improving Story as a pull request, on a real Gitea."""

import pytest

from tests.forge.steps import shop_on, sync
from tests.metrics.test_runs import COST, change, trying, verdicts
from tests.run.puppets import play
from tests.support import git

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("gitea")]


def test_a_search_that_is_sent_back_keeps_its_counts_and_what_others_have_pushed(hosted, tmp_path):
    shop, cost = shop_on(hosted, tmp_path), COST | {"command": "cat cost || echo 100", "editable": ["cost"]}
    shop.set_team(workspace="pr", supervision="lean", metrics={"cost": cost})
    id = shop.add_story(improve="cost", target=50)
    play(shop, executor=trying({}, good=change("echo 50 > cost")))
    sync(shop)
    [pull] = hosted.pulls()
    assert "cost 100 ms to 50 ms, 1 of 1 tries kept." in pull["body"]
    theirs = hosted.call("POST", "contents/theirs", "writer", branch=pull["head"]["ref"], content="eA==")
    hosted.comment(pull["number"], "writer", "/perpetuum Try more.")
    sync(shop)
    play(shop, executor=trying({}, useless=change("touch note")))
    sync(shop)
    assert verdicts(shop, id) == ["kept", "dropped"]
    assert "cost 100 ms to 50 ms, 1 of 2 tries kept." in hosted.pulls()[0]["body"]
    assert git(shop.project.config().path, "rev-parse", f"perpetuum/{id}") == theirs["commit"]["sha"]
