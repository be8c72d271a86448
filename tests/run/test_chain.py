"""The whole chain, with the real clients in tmux."""

from perpetuum.harness.runtime.stages import Outcome
from perpetuum.harness.runtime.state import read_state
from perpetuum.harness.runtime.usage import read_usage
from perpetuum.scripted.roles import accept, reject, report
from tests.support import git

# Each client supervises, and each is supervised.
CLIENTS = {
    "project-supervisor": "codex",
    "story-supervisor": "claude",
    "executor": "codex",
    "validator": "claude",
    "explorer": "claude",
}
FAULT = "!/第一行 $HOME \"引号\" 'x'"
REJECTION = FAULT + "".join(f"\n第 {n} 条：{'合计不对，' * 7}" for n in range(180))


def executor_right_at_the_third_try(agent):
    round = len(agent.turn.prompts)
    return [f"echo {round} > round.txt && git add round.txt && git commit -qm {round}", report("Built.")]


def validator_rejecting_once(agent):
    return [reject(REJECTION) if agent.opening else accept("The totals match.")]


def test_a_story_passes_a_long_rejection_and_a_red_check_and_is_done(scripted, repo):
    shop = scripted.shop(repo, checks=["cat round.txt; grep -q 3 round.txt"], agents=CLIENTS, language="zh")
    id = shop.add_story()
    scripted.script(executor=executor_right_at_the_third_try, validator=validator_rejecting_once)

    account = shop.run()

    story, [run] = shop.story(id), shop.runs
    assert (story.status, story.verdict, story.rounds) == ("done", "checked", 3)
    assert "The totals match." in shop.project.history_path.read_text()
    assert git(repo, "log", "--format=%s").split() == ["3", "2", "1", "Start"]
    assert f"{id}: rejected, round 1: {FAULT}" in account
    assert f"{id}: rejected, round 2: `cat round.txt; grep -q 3 round.txt` failed" in account
    assert f"{id}: done after 3 rounds" in account
    assert run.outcome is Outcome.DONE and read_state(shop.project).run is None
    assert read_state(shop.project).handled_until >= run.ended_at  # so ticks during the run start no other
    assert [agent.name for agent in run.agents] == [f"{role}-1" for role in CLIENTS]
    for role, client in CLIENTS.items():
        assert {turn.client for turn in scripted.turns(role)} == {client}
        assert scripted.prompts(role)[0].startswith("你是")

    # The rejection reaches the Executor whole, and once.
    assert len(REJECTION.encode()) > 20_000
    assert [prompt.count(REJECTION) for prompt in scripted.prompts("executor")] == [0, 1, 0]

    # A supervisor is woken once per event, and makes two requests for it: a command, and the end of its turn.
    assert len(scripted.prompts("project-supervisor")) == 2 and len(scripted.turns("project-supervisor")) <= 4
    assert len(scripted.prompts("story-supervisor")) == 8 and len(scripted.turns("story-supervisor")) <= 16

    # Each scripted reply costs 120. An agent that is closed mid-request has not recorded that one.
    assert 120 * (len(scripted.model.turns) - len(CLIENTS)) <= run.tokens <= 120 * len(scripted.model.turns)
    assert read_usage(shop.project).stories[id].count == run.tokens - run.agents[0].tokens
