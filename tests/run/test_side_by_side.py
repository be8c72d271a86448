"""Runs of one project beside each other, played by puppets. One run is played inside another's turn."""

import os
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from perpetuum import cli
from perpetuum.agents.own_places import write_git_shim
from perpetuum.commands.desk import answer, tell
from perpetuum.commands.review.merging import merge_story
from perpetuum.errors import Unreadable
from perpetuum.git.lists import join_lists
from perpetuum.git.repository import Repository
from perpetuum.harness.desk.actions import ask
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.harness.runtime.state import read_state, update_state
from perpetuum.harness.schedule import edit_schedule, read_schedule
from perpetuum.health.doctor.nights import unused_slots
from perpetuum.run import opening, red_base
from perpetuum.run.jobs.wakes import owe_wake, take_wake
from perpetuum.run.keeper.harness_edits import HarnessEdits
from perpetuum.run.keeper.lead import Lead
from perpetuum.run.recovery import clear_dead_runs
from perpetuum.timers.installation import Installation, write_installation
from perpetuum.work import collisions
from tests.desk.rig import ASK
from tests.done.rig import COMMIT, green_in_a_clone, sh, shop_with
from tests.evidence.rig import BYE, shop_for
from tests.run.puppets import WORK, PuppetCrew, announced, doing, play
from tests.shop import Shop
from tests.support import git

pytestmark = pytest.mark.slow

CHECK = "! (test -e uses-old && test -e drops-old)"
START = "printf '# Changes\\n\\n- First.\\n' > CHANGELOG.md; echo a > shared; echo a > uv.lock"


def overtaken(shop, first, *rounds, beside=1):
    """The later Story's run, in whose first rounds other Stories land. Also those Stories' ids."""
    later, others = shop.add_story("Later"), []

    def overtake(script):
        def turn(me):
            me.sh(script)
            others.append(shop.add_story("Earlier"))
            assert play(shop, 2, executor=doing(f"{first}; {COMMIT}"))[0].outcome is Outcome.DONE

        return turn

    run, crew = play(shop, 1, executor=doing(*map(overtake, rounds[:beside]), *rounds[beside:]))
    assert run.story == later
    return run, "\n".join(text for name, text in crew.messages if name == "executor-1"), others


@pytest.mark.parametrize(
    ("supervision", "first", "work", "mend", "advice"),
    [
        (
            "full",
            "touch drops-old",
            "touch uses-old",
            "git rm -q uses-old; touch uses-new",
            "red only together",
        ),
        ("lean", "echo b > uv.lock", "echo c > uv.lock", "echo d > uv.lock", "run `uv lock`"),
    ],
)
def test_a_collision_names_the_other_story_and_costs_no_round(repo, supervision, first, work, mend, advice):
    shop = shop_with(repo, "merge", CHECK, start=START, parallel=2, supervision=supervision)
    run, told, [other] = overtaken(shop, first, f"{work}; {COMMIT}", f"{mend}; {COMMIT}")
    assert (run.outcome, shop.story(run.story).rounds) == ("done", 1), shop.explain()
    assert [verdict.collided_with for verdict in run.verdicts] == [(other,), ()]
    assert advice in told and f"{other} “Earlier”: git diff {shop.story(other).commit[:12]}^" in told
    for commit in git(repo, "rev-list", "--first-parent", "--merges", "main").split():
        assert green_in_a_clone(repo, commit, [CHECK])
    assert read_state(shop.project).runs == () and not (shop.project.runtime / "pinned-checks.json").exists()


def test_work_that_is_red_alone_is_no_collision(repo):
    shop = shop_with(repo, "merge", "test ! -e bug", parallel=2, supervision="lean")
    run, _, _ = overtaken(shop, "touch other", f"touch bug; {COMMIT}")
    assert (run.outcome, [verdict.collided_with for verdict in run.verdicts]) == ("waiting", [()])


@pytest.mark.parametrize(("most", "beside"), [(1, 2), (5, 1)], ids=["beyond the bound", "left unmended"])
def test_collisions_come_to_an_end(repo, monkeypatch, most, beside):
    monkeypatch.setattr(collisions, "MOST_COLLISIONS", most)
    shop = shop_with(repo, "merge", start=START, parallel=2, supervision="lean")
    rounds = [f"echo mine{number} > shared; {COMMIT}" for number in range(beside)]
    run, _, others = overtaken(shop, "echo $PERPETUUM_STORY > shared", *rounds, beside=beside)
    assert (run.outcome, [each.collided_with for each in run.verdicts]) == ("waiting", [(others[0],), ()])


@pytest.mark.parametrize(("edit", "joins"), [("2a - Theirs.", True), ("3s/.*/- Reworded./", False)])
def test_two_new_entries_of_a_changelog_are_both_kept_and_a_rewording_is_left_to_the_executor(
    repo, edit, joins
):
    shop = shop_with(repo, "merge", start=START, parallel=2, supervision="lean")
    change = "sed '{}' CHANGELOG.md > new; mv new CHANGELOG.md".format
    first = change(edit.replace("a ", "a\\\n"))
    run, _, _ = overtaken(shop, first, change("2a\\\n- Mine.") + f"; {COMMIT}")
    lines = (repo / "CHANGELOG.md").read_text().splitlines()
    assert run.verdicts[0].accepted == joins == ("- Mine." in lines), shop.explain()
    assert not joins or lines == ["# Changes", "", "- Mine.", "- Theirs.", "- First."]


@pytest.mark.parametrize(
    ("style", "theirs", "mine", "joined"),
    [
        ("merge", "## A||- Docs.||", "## B||- Docs.||", "## B||- Docs.||## A||- Docs.||"),
        ("diff3", "## New||- A.||", "## New||- B.||", "## New||- B.|- A.||"),
    ],
    ids=["each stays whole", "a shared heading stands once"],
)
def test_joined_entries_lose_no_line_whatever_the_users_conflict_style(repo, style, theirs, mine, joined):
    def write(entry):
        return f"printf '# Changes||{entry}## Old|' | tr '|' '\\n' > NEWS.md; {COMMIT}"

    git(repo, "config", "merge.conflictStyle", style)
    sh(repo, f"{write('')}; git branch theirs; {write(mine)}; git switch -q theirs; {write(theirs)}")
    sh(repo, "git switch -q main; ! git merge theirs")
    assert join_lists(Repository(repo))
    assert (repo / "NEWS.md").read_text().replace("\n", "|") == f"# Changes||{joined}## Old|"


def beside_a_run(shop, act):
    """Call `act` with the Story that the run of slot 1 is working on."""
    shop.add_story()
    assert play(shop, 1, executor=doing(lambda me: (act(me.story), me.sh(WORK))))[0].outcome is Outcome.DONE


def test_a_yes_lands_a_held_change_with_no_agent_while_another_story_is_at_work(repo):
    shop = shop_for(repo, parallel=2)
    held = shop.add_story()
    assert play(shop, 1, executor=doing(BYE))[0].outcome is Outcome.WAITING

    def approve(_):
        answer(shop.project, shop.open_items[0].id, "yes")
        run, crew = play(shop, 2)
        assert (run.story, run.outcome, crew.launches) == (held, "done", {})

    beside_a_run(shop, approve)


def test_no_rest_begins_over_a_story_that_came_while_another_was_at_work(repo):
    shop = shop_with(repo, "merge", parallel=2, supervision="lean")

    def add(_):
        edits = HarnessEdits(replace(shop.context(), slot=2))
        assert edits.idle_fingerprint()
        shop.add_story()
        assert edits.idle_fingerprint() is None

    beside_a_run(shop, add)


def test_a_jobs_end_still_calls_for_a_run_once_the_storys_last_run_has_closed(repo):
    shop = shop_with(repo, "merge", parallel=2, supervision="lean")

    def wake(story):
        owe_wake(shop.project, story)
        assert take_wake(shop.project, read_schedule(shop.project)) is None
        assert [*read_state(shop.project).wakes] == [story]

    beside_a_run(shop, wake)


def test_one_run_at_a_time_has_the_inbox_and_explores(repo):
    shop = shop_with(repo, "merge", parallel=2)
    shop.add_story()
    tell(shop.project, "Use euros.")
    other, late = Lead(shop.project, alone=False), Lead(shop.project, alone=False)
    assert len(other.inputs()) == 1 and not late.inputs() and late.is_awaited
    run, crew = play(shop, 2)
    assert run.outcome is Outcome.DONE and "explorer-1" not in crew.launches
    assert "Use euros." not in crew.launches["project-supervisor-1"].prompt
    other.release()
    assert len(late.inputs()) == 1
    late.release()


def test_runs_that_die_together_count_as_one_failure(repo, monkeypatch):
    shop, began = shop_with(repo, "merge", parallel=3), datetime.now(UTC) - timedelta(minutes=1)
    for slot in (1, 2, 3):
        announced(replace(shop.context(), slot=slot, started_at=began + timedelta(seconds=slot)))
    monkeypatch.setattr("perpetuum.run.recovery.is_alive", lambda _: False)
    assert clear_dead_runs(shop.project) is None
    state = read_state(shop.project)
    assert ([run.outcome for run in shop.runs], state.runs) == (["interrupted"] * 3, ())
    assert (state.failures, state.backoff_until) == (1, None)


@pytest.mark.parametrize(
    ("cron", "how", "count"),
    [("* * * * *", "", 2), ("*/2 * * * *", "", 1), ("* * * * *", "asked", 1), ("* * * * *", "stopped", 1)],
)
def test_inside_a_window_the_next_story_starts_at_once(repo, monkeypatch, cron, how, count):
    shop = Shop(repo, cron=cron, supervision="lean")
    ids = [shop.add_story(), shop.add_story()]
    update_state(shop.project, handled_until=datetime.now(UTC) - timedelta(minutes=3))
    edit_schedule(shop.project, force_run=how == "asked")
    if how == "stopped":  # as `perpetuum stop` leaves it, during the first run
        write_installation(
            shop.home, Installation(str(shop.home.path), sys.executable, path="", stopped=True)
        )
    monkeypatch.setattr(opening, "Crew", lambda _, folder, **__: PuppetCrew(shop, folder, {}))
    monkeypatch.setattr(opening, "unmet_requirement", lambda *_: None)  # Puppets need no client.
    monkeypatch.setattr("perpetuum.interrupts._caught", set())
    assert cli.run(["activate", "shop"]) == 0
    assert [(run.story, run.outcome) for run in reversed(shop.runs)] == [(id, "done") for id in ids[:count]]


@pytest.mark.parametrize("serial", [True, False])
def test_with_serial_checks_no_other_run_can_check_meanwhile(repo, tmp_path, serial):
    shop = shop_with(repo, "branch")
    lock = shop.project.runtime / "checks.lock"
    take = f"import fcntl; fcntl.flock(open('{lock}', 'a'), fcntl.LOCK_EX | fcntl.LOCK_NB)"
    is_free = f'{sys.executable} -c "{take}"'
    checks = [f"{is_free} || touch {tmp_path}/held"]
    shop.set_team(workspace="branch", parallel=2, serial_checks=serial, checks=checks, supervision="lean")
    id = shop.add_story()
    assert play(shop, 1)[0].outcome is Outcome.DONE and (tmp_path / "held").exists() == serial
    (tmp_path / "held").unlink(missing_ok=True)
    git(repo, "commit", "--allow-empty", "-m", "Moved on")
    merge_story(shop.project, id)
    assert (tmp_path / "held").exists() == serial


def test_a_red_base_that_two_runs_meet_stays_held_and_both_questions_go_once_it_is_mended(repo):
    project = shop_with(repo, "merge", "false", parallel=2).project
    first, second = (ask(project, replace(ASK, decision=f"Mend it, for {who}?")).id for who in "ab")
    red_base.hold_project(project, first, "main")
    assert red_base.count_round(project) and red_base.holding_question(project) == first
    red_base.hold_project(project, second, "main")
    git(repo, "commit", "--allow-empty", "-m", "Mended")
    assert sorted(line.partition(":")[0] for line in red_base.lift(project)) == [first, second]


def test_a_window_is_open_from_its_first_minute_to_its_last(repo):
    shop = Shop(repo)
    edit_schedule(shop.project, crons=["* 0-5,23 * * *", "0 12 * * *"])
    times = ("22:59:59", "23:00:00", "00:00:30", "05:59:59", "06:00:00", "12:00:00")
    moments = (datetime.fromisoformat(f"2027-01-04T{time}Z") for time in times)
    assert [*map(read_schedule(shop.project).is_in_window, moments)] == [
        False,
        True,
        True,
        True,
        False,
        False,
    ]


def test_parallel_is_refused_in_the_users_folder_and_doctor_names_a_lower_cap(repo):
    shop = Shop(repo, parallel=2)
    with pytest.raises(Unreadable, match="share one checkout"):
        shop.project.team()
    shop.set_team(workspace="branch", parallel=3)
    assert not [*unused_slots(shop.project)]
    shop.home.settings_path.write_text("max_concurrent_runs: 2\n")
    assert "allows 2" in next(unused_slots(shop.project)).problem


def test_git_stash_keeps_to_the_entries_of_ones_own_story(repo, tmp_path):
    write_git_shim(tmp_path / "bin")

    def as_agent(story, script):
        own = {
            "PATH": f"{tmp_path}/bin:{os.environ['PATH']}",
            "GIT_COMMITTER_NAME": f"A (perpetuum shop/{story})",
        }
        return subprocess.run(
            ["sh", "-c", script], cwd=repo, env=os.environ | own, capture_output=True, text=True
        )

    for story, line in (("S-1", "older"), ("S-1", "newer"), ("S-2", "theirs")):
        assert as_agent(story, f"echo {line} >> README.md; git stash -q").returncode == 0
    assert [line[:9] for line in as_agent("S-1", "git stash list").stdout.splitlines()] == [
        "stash@{1}",
        "stash@{2}",
    ]
    assert as_agent("S-3", "git stash pop").stderr == "No stash entries found.\n"
    assert all(as_agent("S-1", f"git stash drop {entry}").returncode for entry in ("0", "-q 'stash@{0}'"))
    assert as_agent("S-1", "git stash pop -q && git stash clear && tail -1 README.md").stdout == "newer\n"
    assert sh(repo, "git stash list --format=%gn") == "A (perpetuum shop/S-2)"
