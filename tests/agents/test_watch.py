from perpetuum.agents.clients.events import Ended, Progress, Prompted, Returned, Stopping
from perpetuum.agents.repeats import MOST_FAILURES, Repeats
from perpetuum.agents.signals import Busy, Idle
from perpetuum.agents.turns import LONGEST_TOOL_CALL, TurnTracker

STALL = 1200


def watched(*events):
    watch = TurnTracker("a", 0)
    return watch, [signal for event in events if (signal := watch.take(event, 0))]


def test_late_lines_of_the_last_turn_neither_end_nor_start_one():
    first = Prompted(1), Stopping(3, "one"), Ended(4)
    _, signals = watched(*first, Progress(2), Prompted(5), Ended(4.1), Stopping(3.5))
    assert signals == [Busy("a"), Idle("a", last_words="one"), Busy("a")]


def test_an_answer_that_is_read_after_its_stop_hook_does_not_undo_it():
    assert watched(Prompted(1), Stopping(3), Progress(2), Ended(4))[1] == [Busy("a"), Idle("a")]


def test_a_turn_that_the_client_begins_by_itself_is_seen_but_its_subagents_are_no_turn():
    first = Prompted(1), Stopping(2), Ended(3)
    assert watched(*first, Progress(4, own=False))[1] == [Busy("a"), Idle("a")]
    assert watched(*first, Progress(4))[1] == [Busy("a"), Idle("a"), Busy("a")]


def test_a_person_who_types_after_escape_continues_the_turn():
    watch, signals = watched(Prompted(1), Ended(2), Prompted(3))
    assert signals == [Busy("a")]
    assert watch.overdue(600, STALL) is None


def test_a_working_subagent_keeps_its_parent_from_stalling():
    watch, _ = watched(Prompted(1))
    watch.take(Progress(2, own=False), 1000)
    assert not watch.stalled(2199, STALL, in_tool=False)
    assert watch.stalled(2200, STALL, in_tool=False)


def test_only_something_new_that_works_excuses_a_failure_that_keeps_coming():
    def stalls(between):
        repeats = Repeats()
        rounds = ((Returned(n, "pytest", failed=True), between(n)) for n in range(MOST_FAILURES + 1))
        return "pytest" in [repeats.take(event) for events in rounds for event in events]

    assert stalls(lambda n: Returned(n, "sleep 1", failed=False))
    assert stalls(lambda n: Returned(n, f"guess {n}", failed=True))
    assert not stalls(lambda n: Returned(n, f"edit {n}", failed=False))
    assert not stalls(lambda n: Returned(n, "pytest", failed=False))
    assert not stalls(Prompted)


def test_the_twentieth_failure_of_one_call_is_too_many():
    repeats = Repeats()
    assert [repeats.take(Returned(n, "pytest", failed=True)) for n in range(20)] == [*[None] * 19, "pytest"]


def test_a_stop_that_is_never_confirmed_ends_the_turn_and_is_no_stall():
    watch, _ = watched(Prompted(1), Stopping(2, "done"))
    assert not watch.stalled(STALL, STALL, in_tool=False)
    assert watch.overdue(STALL, STALL) == Idle("a", last_words="done")


def test_a_background_task_that_never_ends_stops_counting_once():
    watch, _ = watched(Prompted(1), Stopping(2, background=True), Ended(3))
    assert watch.overdue(LONGEST_TOOL_CALL - 1, STALL) is None
    assert watch.overdue(LONGEST_TOOL_CALL, STALL) == Idle("a", background=False)
    assert watch.overdue(3 * LONGEST_TOOL_CALL, STALL) is None
