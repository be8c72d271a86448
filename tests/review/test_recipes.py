"""The skill's recipes, typed as they stand by an agent that has nothing else."""

import json
import re

import pytest

from perpetuum.cli import run
from perpetuum.harness.desk.rules import read_rules
from perpetuum.harness.noticed import add_noticed
from perpetuum.harness.schedule import read_schedule
from perpetuum.harness.stories.store import load_backlog
from perpetuum.templates import SKILLS
from tests.done.rig import COMMIT, Outcome, shop_with
from tests.review.logs import logging
from tests.setup.mentions import mentions

RECIPES = (SKILLS / "perpetuum/references/recipes.md").read_text()


def recipe(saying):
    return RECIPES.partition(f'## "{saying}"')[2].partition("\n## ")[0]


@pytest.fixture
def shop(repo):
    return shop_with(repo, "merge")


@pytest.fixture
def follow(capsys, tmp_path, monkeypatch):
    """Run a recipe's commands, and return what each printed."""
    monkeypatch.chdir(tmp_path)

    def printed(words):
        capsys.readouterr()
        assert run(words) == 0, capsys.readouterr().err
        return capsys.readouterr().out

    return lambda saying: [
        printed(words)
        for block in re.findall(r"(?s)```sh\n.*?```", recipe(saying))
        for words in mentions(block)
    ]


def test_do_these_tonight(shop, follow, tmp_path):
    (tmp_path / "story.md").write_text("# Acceptance criteria\n\n- It opens in Excel.\n")
    follow("Do these tonight")
    assert "It opens in Excel." in load_backlog(shop.project).runnable[0].body
    assert "23:00" in read_schedule(shop.project).in_words()


def test_always_do_it_this_way(shop, follow):
    follow("Always do it this way")
    assert [rule.text for rule in read_rules(shop.project)] == ["Never touch migrations/"]


def test_make_this_faster(shop, follow):
    metrics = re.findall(r"(?s)```yaml\n(.*?)```", recipe("Make this faster"))[0]
    team = shop.project.team_path
    team.write_text(team.read_text().replace("---\n", f"---\n{metrics}", 1))
    follow("Make this faster")
    assert load_backlog(shop.project).runnable[0].improve == "seconds" and not shop.project.team().warnings


def test_what_happened_last_night(shop, follow):
    story = Outcome(shop, f"touch one; {COMMIT}", id=shop.add_story(id="S-20270104-002")).id
    add_noticed(shop.project, "Totals drift.", story)
    logging(shop.project, story)("command", "pytest", "red", failed=True)
    _, status, review, notes, _, log = follow("What happened last night?")
    assert "done" in status and json.loads(review)[0]["result"]["evidence"] == "It works."
    assert "Totals drift." in notes and "FAILED" in log
