"""The keeper from its first event to its receipt, with puppets for agents."""

from perpetuum.errors import Failed, Refused
from perpetuum.harness.stories.claim import read_claims
from perpetuum.run.rules.commands import Report, Start
from tests.run import puppets
from tests.run.puppets import PERPETUUM, WAIT, play
from tests.shop import Shop


def unable(error):
    def part(me):
        raise error

    return part


def test_a_story_goes_through_the_whole_chain(repo):
    shop = Shop(repo, checks=["ls S-*.txt"])
    id = shop.add_story()
    record, crew = play(shop)
    assert (record.outcome, record.story, shop.story(id).verdict) == ("done", id, "checked")
    roles = ["project-supervisor", "story-supervisor", "executor", "validator", "explorer"]
    assert list(crew.launches) == [f"{role}-1" for role in roles]


def test_on_an_empty_board_a_story_that_the_explorer_readies_starts_at_once(repo):
    def project_supervisor(me):
        yield Start("explorer", "Find what the goal lacks.")
        yield WAIT
        yield from puppets.project_supervisor(me)

    def explorer(me):
        if me.launch.name == "explorer-1":
            me.sh(f"{PERPETUUM} story create shop --id S-new --title New --summary Found.")
        yield Report("That is what I found.")

    play(shop := Shop(repo), project_supervisor=project_supervisor, explorer=explorer)
    assert (shop.story("S-new").status, shop.story("S-new").verdict) == ("done", "judged, no checks")


def test_red_checks_use_up_the_rounds_and_ask_the_human(repo):
    shop = Shop(repo, max_rounds=2)
    id = shop.add_story(checks=("false",))
    record, _ = play(shop)
    assert (record.outcome, [verdict.accepted for verdict in record.verdicts]) == ("waiting", [False, False])
    assert [(item.kind, item.story) for item in shop.open_items] == [("question", id)]


def test_a_run_whose_story_supervisor_cannot_be_launched_fails_and_hands_its_story_over(repo):
    shop = Shop(repo)
    id = shop.add_story()
    record, _ = play(shop, story_supervisor=unable(Failed("tmux did not answer.")))
    assert (record.outcome, record.story) == ("failed", id)
    assert "closed early" in shop.story(id).body and not read_claims(shop.project)
    assert "story-supervisor-1 did not start: tmux did not answer." in shop.explain()


def test_a_top_agent_that_cannot_be_launched_fails_the_run_with_the_cause(repo):
    record, _ = play(Shop(repo), project_supervisor=unable(Failed("tmux did not answer.")))
    assert (record.outcome, record.summary) == ("failed", "tmux did not answer.")


def test_a_failed_launch_counts_as_a_replacement_and_a_refused_one_does_not(repo):
    shop, replies = Shop(repo), []
    id = shop.add_story()
    errors = [*[Refused("No such task.")] * 5, *[Failed("No tmux.")] * 4]

    def top(me):
        for _ in range(10):
            replies.append((yield Start("story-supervisor", "Go.", id)))
        yield Report("I give up.")

    def child(me):
        if errors:
            raise errors.pop(0)
        return puppets.story_supervisor(me)

    play(shop, project_supervisor=top, story_supervisor=child)
    assert [reply.status for reply in replies] == [2] * 5 + [1] * 4 + [2]
    assert "replaced 3 times" in replies[-1].text
