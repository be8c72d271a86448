"""What bounds a night and a Story where the user has set nothing."""

from datetime import UTC, datetime, timedelta
from itertools import takewhile

from perpetuum.commands.stories import update_story
from perpetuum.harness.runtime.counts import Counts
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.harness.runtime.usage import Tokens, spend
from perpetuum.harness.schedule import edit_schedule, read_schedule
from perpetuum.run.forecast import coming_ticks
from perpetuum.run.keeper.loop import Keeper
from perpetuum.run.rules.commands import Report
from perpetuum.run.spending.story_bound import story_bound
from tests.run.puppets import WAIT, PuppetCrew, play
from tests.shop import Shop
from tests.web.rig import serving, words


def runs_in_a_night(shop):
    start = datetime.now(UTC).replace(hour=0, minute=0, second=0) + timedelta(days=1, seconds=-1)
    ticks = coming_ticks(shop.project, read_schedule(shop.project), datetime.now(UTC), after=start)
    return sum(not tick.hold for tick in takewhile(lambda tick: tick.time < start + timedelta(days=1), ticks))


def test_a_window_without_a_budget_has_24_runs_and_one_with_a_budget_is_left_to_it(repo, cli):
    shop = Shop(repo, cron="* 0-6 * * *")
    assert runs_in_a_night(shop) == 24
    assert "no daily budget" in cli("doctor", status=None).stdout
    edit_schedule(shop.project, max_tokens_per_day=1000)
    assert runs_in_a_night(shop) == 420


def test_the_25th_tick_of_a_project_without_a_budget_starts_no_run(repo, cli):
    spend((shop := Shop(repo)).project, datetime.now(UTC).date(), runs=24)
    assert "24 runs, and max_runs_per_day is 24" in shop.tick() and not shop.runs
    [status] = cli.json("status")["projects"]
    assert (status["state"], status["max_runs_per_day"]) == ("over budget", 24)


def spending(shop, tokens):
    """Play a run whose Executor spends that much, and finishes only if the run goes on."""

    def executor(me):
        crew.counts = lambda name: {"mine": Counts(output=tokens)} if name == "executor-1" else {}
        me.sh('echo more >> work.txt; git add work.txt; git commit -qm "$PERPETUUM_STORY"')
        yield Report("Built.")
        yield WAIT

    context = shop.context()
    crew = PuppetCrew(shop, context.folder, {"executor": executor})
    return Keeper(context, crew).keep()


def test_a_story_that_has_spent_its_bound_waits_with_one_question_and_an_answer_grants_as_much(repo, cli):
    shop = Shop(repo, max_tokens_per_story=1000)
    id = shop.add_story()
    spend(shop.project, datetime.now(UTC).date() - timedelta(days=9), tokens=Tokens(700), story=id)
    assert spending(shop, 400).outcome is Outcome.OVER_BUDGET
    [question] = shop.open_items
    assert (shop.story(id).status, shop.story(id).question_ids) == ("waiting", (question.id,))
    assert "has spent 1100 tokens over all its runs" in question.ask.background
    budget = {"tokens": 1100, "max_tokens": 1000, "question": question.id}
    assert cli.json("story", "show", "shop", id)["budget"] == budget
    assert f"perpetuum answer shop {question.id}" in cli("doctor", status=None).stdout
    assert play(shop)[0].outcome is Outcome.IDLE

    update_story(shop.project, id, status="ready")  # as an agent may
    assert spending(shop, 1).outcome is Outcome.OVER_BUDGET
    assert [item.id for item in shop.open_items] == [question.id] and shop.story(id).status == "waiting"

    cli("answer", "shop", question.id, "Go on")
    assert "1101 of 2100" in cli("story", "show", "shop", id).stdout
    with serving(shop.home) as board:
        assert "1101 of 2100" in words(board, f"/projects/shop/stories/{id}")
    assert spending(shop, 900).outcome is Outcome.DONE and not shop.open_items


def test_a_story_has_a_bound_that_nobody_set(repo):
    shop = Shop(repo, language="zh")
    id = shop.add_story()
    assert story_bound(shop.project, shop.project.team(), id).most == 5_000_000
    assert spending(shop, 5_000_000).outcome is Outcome.OVER_BUDGET
    assert ["再消耗 5.0M" in item.ask.decision for item in shop.open_items] == [True]
