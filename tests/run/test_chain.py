"""The whole chain, with the real clients in tmux."""

import pytest

from perpetuum.harness.runtime.stages import Outcome
from perpetuum.harness.runtime.state import read_state
from perpetuum.harness.runtime.usage import read_usage
from perpetuum.scripted import roles
from perpetuum.scripted.roles import accept, reject, report
from tests.support import git

pytestmark = pytest.mark.sandbox
ROLES = ["project-supervisor", "story-supervisor", "executor", "validator", "explorer"]


def executor_right_at_the_third_try(agent):
    round = len(agent.turn.prompts)
    return [f"echo {round} > round.txt && git add round.txt && git commit -qm {round}", report("Built.")]


def validator_rejecting_once(agent):
    return [reject("The total is wrong.") if agent.opening else accept("The totals match.")]


@pytest.mark.parametrize(
    ("client", "team"),
    [
        ("claude", {}),
        ("codex", {"language": "zh"}),
        ("claude", {"permissions": "full", "agents": {"validator": "codex", "story-supervisor": "codex"}}),
    ],
    ids=["claude", "codex-in-chinese", "mixed-with-full-permissions"],
)
def test_a_story_passes_a_rejection_and_a_red_check_and_is_done(scripted, repo, client, team):
    shop = scripted.shop(repo, client, checks=["cat round.txt; grep -q 3 round.txt"], **team)
    id = shop.add_story()
    scripted.script(executor=executor_right_at_the_third_try, validator=validator_rejecting_once)

    account = shop.run()

    story, [run] = shop.story(id), shop.runs
    assert (story.status, story.verdict, story.rounds) == ("done", "checked", 3)
    assert "The totals match." in shop.project.history_path.read_text()
    assert git(repo, "log", "--format=%s").split() == ["3", "2", "1", "Start"]
    assert f"{id}: rejected, round 1: The total is wrong." in account
    assert f"{id}: rejected, round 2: `cat round.txt; grep -q 3 round.txt` failed" in account
    assert f"{id}: done after 3 rounds" in account
    assert run.outcome is Outcome.DONE and read_state(shop.project).run is None
    assert read_state(shop.project).handled_until >= run.ended_at  # so ticks during the run start no other
    assert [agent.name for agent in run.agents] == [f"{role}-1" for role in ROLES]
    for role in ROLES:
        assert {turn.client for turn in scripted.turns(role)} == {team.get("agents", {}).get(role, client)}
        assert scripted.prompts(role)[0].startswith("你是" if team.get("language") else "You are")

    # A supervisor is woken once per event, and makes two requests for it: a command, and the end of its turn.
    assert len(scripted.prompts("project-supervisor")) == 2 and len(scripted.turns("project-supervisor")) <= 4
    assert len(scripted.prompts("story-supervisor")) == 8 and len(scripted.turns("story-supervisor")) <= 16

    # Each scripted reply costs 120. An agent that is closed mid-request has not recorded that one.
    assert 120 * (len(scripted.model.turns) - len(ROLES)) <= run.tokens <= 120 * len(scripted.model.turns)
    assert read_usage(shop.project).stories[id].count == run.tokens - run.agents[0].tokens


def test_on_an_empty_board_a_story_that_the_explorer_readies_starts_at_once(scripted, repo):
    def explorer(agent):
        create = f"perpetuum story create {roles.PROJECT} --id S-new --title New --summary Found."
        return [create, report("Added one.")] if agent.name == "explorer-1" else roles.explorer(agent)

    shop = scripted.shop(repo)
    scripted.script(explorer=explorer)
    shop.run()
    assert (shop.story("S-new").status, shop.story("S-new").verdict) == ("done", "judged, no checks")
