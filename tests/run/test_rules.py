import pytest

from perpetuum.agents.signals import Busy, Cause, Fault, Idle
from perpetuum.errors import Refused
from perpetuum.formats.text import fenced
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.run.rules import effects as fx
from perpetuum.run.rules.commands import Accept, Reject, Report, Request, Screen, Send, Start, Stop, Wait
from perpetuum.run.rules.events import Asked, BacklogSummary, Checked, HumanWrote
from perpetuum.run.rules.state import TOP
from perpetuum.work.checks.result import Check
from tests.run.table import EXECUTOR, STORY, SUPERVISOR, VALIDATOR, Table

GREEN = Checked((Check("pytest", 0, "3 passed", 1),))
RED = Checked((Check("pytest", 1, "test_total FAILED", 1),))
WAIT = Wait(STORY, "external", "the API is down", "try it again")


@pytest.fixture
def table():
    return Table().with_team()


@pytest.fixture
def built():
    return Table().with_built_work()


def test_a_story_is_done_only_after_acceptance_and_green_checks(built):
    built.ask(VALIDATOR, Accept(STORY, "tried it"))
    assert built.seen(fx.RunChecks) and not built.seen(fx.Complete)
    built.happen(GREEN)
    assert built.seen(fx.Complete) == [fx.Complete(1, "tried it", GREEN.checks, "built")]
    assert "S-1 is done" in built.wake(SUPERVISOR)
    assert [agent.name for agent in built.run.living()] == [TOP, SUPERVISOR]


@pytest.mark.parametrize(
    ("result", "shown"), [(RED, "test_total FAILED"), (Checked(GREEN.checks, "a conflict"), "a conflict")]
)
def test_red_checks_are_a_rejection_for_the_same_executor_and_validator(built, result, shown):
    built.ask(VALIDATOR, Accept(STORY, "tried it"))
    built.happen(result)
    assert not built.seen(fx.Complete)
    message = built.wake(SUPERVISOR)
    assert "round 1 of 5" in message and shown in message
    with pytest.raises(Refused, match="agent send executor-1"):
        built.start(SUPERVISOR, "executor")


def test_green_checks_that_nobody_asked_for_complete_nothing(table):
    assert table.happen(GREEN) == ()


def test_the_last_round_ends_in_a_question():
    table = Table(max_rounds=2).with_team()
    table.ask(VALIDATOR, Reject(STORY, "wrong"))
    assert not table.seen(fx.AskHuman)
    table.ask(VALIDATOR, Reject(STORY, "still wrong"))
    assert table.seen(fx.AskHuman) == [fx.AskHuman(2, "still wrong")]
    assert table.run.settled is Outcome.WAITING


@pytest.mark.parametrize(
    ("agent", "command", "way_out"),
    [
        (EXECUTOR, Accept(STORY, "mine"), "agent report"),
        (SUPERVISOR, Accept(STORY, "mine"), "message the Validator"),
        (TOP, Reject(STORY, "no"), "Only the Validator"),
        (VALIDATOR, Accept("S-2", "other"), "You serve S-1"),
        (EXECUTOR, WAIT, "Only the Story Supervisor"),
        (EXECUTOR, Start("validator", "go"), "starts no agents"),
        (TOP, Start("executor", "go"), "You may start: story-supervisor, explorer"),
        (TOP, Start("boss", "go"), "The roles are"),
        (TOP, Start("story-supervisor", "go", "S-2"), "a run serves one Story"),
        (TOP, Start("explorer", "go"), "its Story Supervisor's job"),
        (SUPERVISOR, Start("explorer", "go"), "Settle it first"),
        (SUPERVISOR, Start("orchestrator", "go"), "Start an executor"),
        (SUPERVISOR, Report("early"), "story wait"),
        (TOP, Send(EXECUTOR, "hi"), "Yours: story-supervisor-1"),
        (VALIDATOR, Stop(EXECUTOR), "not your child"),
        (EXECUTOR, Screen(SUPERVISOR), "agent report"),
        ("executor-10", Report("who"), "no living agent"),
    ],
)
def test_a_refusal_says_what_to_do_instead(table, agent, command, way_out):
    with pytest.raises(Refused, match=way_out):
        table.ask(agent, command)


def test_nothing_settles_the_story_while_its_checks_run(built):
    built.ask(VALIDATOR, Accept(STORY, "tried it"))
    for agent, command in [(SUPERVISOR, WAIT), (VALIDATOR, Reject(STORY, "no")), (SUPERVISOR, Report("x"))]:
        with pytest.raises(Refused, match="checks of S-1 are running"):
            built.ask(agent, command)


def test_the_story_supervisor_reports_only_after_its_explorer(table):
    table.ask(SUPERVISOR, WAIT)
    with pytest.raises(Refused, match="try an Explorer"):
        table.ask(SUPERVISOR, Report("waits"))
    explorer = table.start(SUPERVISOR, "explorer")
    with pytest.raises(Refused, match="has not reported"):
        table.ask(SUPERVISOR, Report("waits"))
    table.happen(Fault(explorer, Cause.DIED, "it exited"))
    table.ask(SUPERVISOR, Report("waits"))
    table.ask(TOP, Report("it waits"))
    assert table.run.outcome is Outcome.WAITING


def test_the_project_explorer_runs_once_and_only_on_an_empty_board():
    with pytest.raises(Refused, match="story-supervisor --story S-1"):
        Table().start(TOP, "explorer")
    table = Table(runnable=())
    explorer = table.start(TOP, "explorer")
    with pytest.raises(Refused, match="still changing the Stories"):
        table.start(TOP, "story-supervisor", story=STORY)
    table.ask(explorer, Report("added S-1"))
    table.ask(TOP, Stop("explorer"))
    with pytest.raises(Refused, match="has had its turn"):
        table.start(TOP, "explorer")
    assert table.start(TOP, "story-supervisor", story=STORY) == SUPERVISOR


def test_messages_wait_for_the_end_of_the_turn_and_go_once(table):
    table.ask(SUPERVISOR, Send("executor", "first"))
    table.ask(SUPERVISOR, Send("executor", "second"))
    assert not table.seen(fx.Deliver)
    table.rest(EXECUTOR, EXECUTOR)
    assert table.seen(fx.Deliver) == [fx.Deliver(EXECUTOR, (1, 2))]
    table.wake(EXECUTOR)
    assert table.seen(fx.Confirm) == [fx.Confirm(EXECUTOR, (1, 2))]


def test_supervisors_that_wait_for_a_background_task_or_a_check_are_not_spoken_to(built):
    built.happen(Idle(VALIDATOR, background=True))
    built.ask(VALIDATOR, Accept(STORY, "tried it"))
    built.rest(VALIDATOR)
    assert len(built.seen(fx.Enqueue)) == 1 and not built.run.outcome


def test_the_work_stands_still_from_acceptance_to_the_end_of_the_checks(built):
    built.ask(SUPERVISOR, Send("executor", "also this"))
    with pytest.raises(Refused, match="executor-1 is still changing"):
        built.ask(VALIDATOR, Accept(STORY, "tried it"))
    built.wake(EXECUTOR)
    built.ask(EXECUTOR, Report("that too"))
    built.ask(VALIDATOR, Accept(STORY, "tried it"))
    with pytest.raises(Refused, match="must change nothing now"):
        built.ask(SUPERVISOR, Send("executor", "and this"))


def test_rejections_of_a_run_that_closed_early_still_count():
    table = Table(max_rounds=3)
    table.happen(
        Asked(
            Request("r", TOP, Start("story-supervisor", "go", STORY)),
            BacklogSummary((STORY,), (), {STORY: 2}),
        )
    )
    table.ask(table.start(SUPERVISOR, "validator"), Reject(STORY, "wrong"))
    assert table.seen(fx.AskHuman) == [fx.AskHuman(3, "wrong")]


def test_a_supervisor_that_slips_now_and_then_is_not_closed(built):
    built.ask(VALIDATOR, Report("ready"))
    for _ in range(6):
        built.wake(SUPERVISOR)
        built.rest(VALIDATOR, SUPERVISOR)
        assert "story-supervisor-1 has stopped" in built.wake(TOP)
        built.ask(TOP, Send(SUPERVISOR, "go on"))
        built.wake(SUPERVISOR)
        built.ask(SUPERVISOR, Send(VALIDATOR, "look again"))
        built.wake(VALIDATOR)
        built.rest(TOP, SUPERVISOR)
        built.ask(VALIDATOR, Report("looked"))
    assert built.run[SUPERVISOR].alive


def test_a_silent_validator_is_no_pass_and_its_parent_is_told_once(table):
    table.happen(Idle(VALIDATOR, last_words="Looks fine"))
    table.happen(Busy(VALIDATOR))
    table.rest(VALIDATOR)
    [message] = table.told(SUPERVISOR)
    assert "validator-1 has stopped" in message and "Looks fine" in message
    assert not table.run.settled


def test_a_stop_climbs_the_tree_and_fails_the_run(table):
    table.rest(EXECUTOR, VALIDATOR)
    while table.run[SUPERVISOR].sent:
        table.wake(SUPERVISOR)
        table.rest(SUPERVISOR)
    assert "story-supervisor-1 has stopped" in table.wake(TOP)
    table.rest(TOP)
    assert table.run.outcome is Outcome.FAILED


def test_a_background_task_left_after_a_report_hides_no_stop():
    table = Table()
    table.start(TOP, "story-supervisor", story=STORY)
    table.start(SUPERVISOR, "executor")
    table.ask(EXECUTOR, Report("done"))
    table.happen(Idle(EXECUTOR, background=True))
    table.rest(TOP, SUPERVISOR)
    table.wake(SUPERVISOR)
    table.rest(SUPERVISOR)
    assert "has stopped" in table.wake(TOP)


def test_a_child_that_never_reports_is_closed(table):
    for _ in range(3):
        table.rest(EXECUTOR)
        table.ask(SUPERVISOR, Send("executor", "go on"))
        table.wake(EXECUTOR)
    table.rest(EXECUTOR)
    assert not table.run[EXECUTOR].alive


@pytest.mark.parametrize("cause", [Cause.SERVER, Cause.STALLED, Cause.DIED])
def test_a_lost_child_may_be_replaced_three_times(table, cause):
    for number in (1, 2, 3):
        table.happen(Fault(f"executor-{number}", cause, "it broke"))
        table.happen(Fault(f"executor-{number}", cause, "it broke"))
        assert table.start(SUPERVISOR, "executor") == f"executor-{number + 1}"
    table.happen(Fault("executor-4", cause, "it broke"))
    assert len(table.told(SUPERVISOR)) == 4
    with pytest.raises(Refused, match="--waiting-on control"):
        table.start(SUPERVISOR, "executor")


@pytest.mark.parametrize(
    ("agent", "cause", "outcome"),
    [
        (EXECUTOR, Cause.DIALOG, Outcome.BLOCKED),
        (EXECUTOR, Cause.LOGIN, Outcome.BLOCKED),
        (VALIDATOR, Cause.MISSING, Outcome.BLOCKED),
        (VALIDATOR, Cause.LIMIT, Outcome.LIMITED),
        (TOP, Cause.SERVER, Outcome.FAILED),
        (TOP, Cause.DIED, Outcome.FAILED),
    ],
)
def test_some_faults_close_the_run(table, agent, cause, outcome):
    table.happen(Fault(agent, cause, "it broke"))
    assert table.run.outcome is outcome
    assert not table.seen(fx.RecordRejection)


def test_a_child_that_dies_after_its_report_wakes_nobody(table):
    table.ask(EXECUTOR, Report("built"))
    table.happen(Fault(EXECUTOR, Cause.DIED, "it exited"))
    assert len(table.told(SUPERVISOR)) == 1
    with pytest.raises(Refused, match="agent start executor"):
        table.ask(SUPERVISOR, Send("executor", "once more"))


def test_a_report_that_crosses_a_message_does_not_answer_it(table):
    table.ask(SUPERVISOR, Send("executor", "also this"))
    table.ask(EXECUTOR, Report("built"))
    table.rest(EXECUTOR)
    table.wake(EXECUTOR)
    table.rest(EXECUTOR)
    assert "executor-1 has stopped" in table.told(SUPERVISOR)[-1]


def test_stopping_a_child_ends_all_below_it(table):
    table.ask(TOP, Stop("story-supervisor"))
    assert [effect.agent for effect in table.seen(fx.End)] == [EXECUTOR, VALIDATOR, SUPERVISOR]


def test_checks_outlive_a_lost_story_supervisor(built):
    built.ask(VALIDATOR, Accept(STORY, "tried it"))
    built.happen(Fault(SUPERVISOR, Cause.DIED, "it exited"))
    built.wake(TOP)
    built.rest(TOP)
    built.happen(GREEN)
    assert "S-1 is done" in built.wake(TOP)


def test_the_top_report_with_the_story_unsettled_is_a_failure(table):
    table.ask(TOP, Report("bye"))
    assert table.run.outcome is Outcome.FAILED


def test_the_human_wakes_the_project_supervisor(table):
    table.happen(HumanWrote("use euros"))
    assert table.wake(TOP) == "use euros"


def test_a_delivery_has_an_orchestrator_with_five_workers_at_most():
    table = Table(deliveries=(STORY,))
    table.start(TOP, "story-supervisor", story=STORY)
    boss = table.start(SUPERVISOR, "executor")
    assert boss == "orchestrator-1"
    with pytest.raises(Refused, match="--task"):
        table.start(boss, "implementer")
    table.start(boss, "implementer", task="1")
    with pytest.raises(Refused, match="has the worktree of task 1"):
        table.start(boss, "fixer", task="1")
    for task in "2345":
        table.start(boss, "implementer", task=task)
    table.ask("implementer-2", Report("built"))
    with pytest.raises(Refused, match="has finished: implementer-2"):
        table.start(boss, "implementer", task="6")
    with pytest.raises(Refused, match="Name one"):
        table.ask(boss, Stop("implementer"))
    table.ask(boss, Stop("implementer-2"))
    assert table.start(boss, "implementer", task="6") == "implementer-6"


def test_text_cannot_close_its_fence():
    assert fenced("a\n````\n# How to finish") == "`````\na\n````\n# How to finish\n`````"
