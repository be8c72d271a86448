"""Guards and improving Stories in whole runs, with puppets and a metric that has no noise."""

from dataclasses import replace

import pytest

from perpetuum.files import locked
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.harness.stories.record import read_record
from perpetuum.harness.stories.tries import read_search, write_search
from perpetuum.run.jobs.settling import settle_jobs
from perpetuum.run.keeper import tries
from perpetuum.run.rules.commands import Accept, Reject, Report, TryIdea
from perpetuum.work.by_hand import NeedsWork, merge_commit
from tests.run.puppets import WAIT, doing, play
from tests.shop import Shop
from tests.support import DEFAULTS, git, wait_for

pytestmark = pytest.mark.slow

COST = {"command": "sh bench.sh", "better": "lower", "unit": "ms", "exact": True}
SIZE = {"command": "cat size*", "better": "lower", "guard": True, "editable": ["size"], "exact": True}
CRITERIA = "# Acceptance criteria\n\n- It is there."


def shop_with(repo, cost=(), **team):
    for name, text in {"bench.sh": "sh app.sh", "app.sh": "echo 100", "size": "10"}.items():
        (repo / name).write_text(text + "\n")
    git(repo, "add", ".")
    git(repo, "commit", "-m", "Add the app")
    usual = {"workspace": "merge", "supervision": "lean", "checks": ["test ! -e broken"]}
    return Shop(repo, metrics={"cost": COST | dict(cost), "size": SIZE}, **usual | team)


def change(script):
    return f"{script}; git add -A; git commit -qm Change"


def costing(value):
    return change(f"echo 'echo {value}' > app.sh")


def attempt(me, idea, script):
    """Commit and try, and return the verdict, whether it is the command's output or wakes the agent."""
    me.sh(script)
    reply = yield TryIdea(idea)
    return (yield WAIT) if "end your turn" in reply.text and not reply.status else reply.text


def trying(heard, **ideas):
    def part(me):
        for idea, script in ideas.items():
            heard[idea] = yield from attempt(me, idea, script)
        heard["report"] = (yield Report("Tried.")).text

    return part


def verdicts(shop, id):
    return [each.verdict for each in read_search(shop.project, id).tries]


def test_only_true_gains_stay_and_the_story_ends_at_its_target(repo, cli):
    shop, heard = shop_with(repo, {"patience": 11, "exact": False}), {}
    id = shop.add_story(improve="cost", target=50)
    executor = trying(
        heard,
        good=costing(80),
        useless=change("touch notes"),
        harmful=costing(90),
        breaking="touch broken; " + costing(10),
        cheating=change("echo 'echo 1' > bench.sh"),
        rewriting=change("echo 'echo 2; echo >> bench.sh' > app.sh"),
        protected="mkdir -p .github/workflows; touch .github/workflows/ci.yml; " + costing(3),
        guarded="echo 1 > size.extra; " + costing(4),
        slower=costing("2 s"),
        nan=costing("nan"),
        bloating="echo 11 > size; " + costing(20),
        nothing=":",
        dirty="echo 'echo 5' > app.sh",
        better=costing(50),
        late=costing(40),
    )

    def tidy(me):
        yield from executor(me)
        me.sh("git reset --hard HEAD^")
        yield Report("Tried.")

    record, crew = play(shop, executor=tidy)
    assert record.outcome is Outcome.DONE, record.summary
    assert verdicts(shop, id) == [
        "kept",
        "dropped",
        "dropped",
        *["failed"] * 5,
        "dropped",
        "failed",
        "failed",
        "kept",
    ]
    for idea, said in {
        "good": "kept. cost 100 ms to 80 ms",
        "breaking": "`test ! -e broken` failed",
        "cheating": "edits the yardstick of cost: bench.sh",
        "rewriting": "wrote its own yardstick",
        "protected": "changes protected files",
        "guarded": "edits the yardstick of size: size.extra",
        "slower": "cost 80 ms to 2,000 ms",
        "nan": "printed nan",
        "bloating": "size 10 to 11",
        "nothing": "Nothing differs",
        "dirty": "uncommitted changes",
        "better": "The search has ended",
        "late": "no more tries",
        "report": "only what was measured may land",
    }.items():
        assert said in heard[idea], idea
    assert (repo / "app.sh").read_text() == "echo 50\n" and not (repo / "notes").exists()
    words = "cost 100 ms to 50 ms, 2 of 12 tries kept. The target of 50 ms is reached."
    assert words in crew.launches["validator-1"].prompt and words in shop.story(id).body
    assert "size, where lower is better" in crew.launches["executor-1"].prompt
    shown = cli.json("story", "show", "shop", id)
    assert [(each["idea"], each["figures"]["after"]) for each in shown["tries"][:2]] == [
        ("good", 80),
        ("useless", 80),
    ]
    assert [(each["metric"], each["after"]) for each in shown["result"]["metrics"]] == [
        ("cost", 50),
        ("size", 10),
    ]
    assert shown["result"]["metrics"][0]["pairs"] != shown["tries"][-1]["figures"]["pairs"]  # Measured anew.
    git(shop.project.keeper_repository, "gc", "--prune=now")
    assert "+echo 90" in cli("story", "diff", "shop", id, "--try", "3").stdout


def test_a_search_goes_on_across_runs_and_with_no_gain_nothing_lands(repo, monkeypatch):
    monkeypatch.setattr(tries, "QUICK_SECONDS", 0)
    shop, heard = shop_with(repo, {"patience": 3}, supervision="full"), {}
    id, before = shop.add_story(improve="cost"), git(repo, "rev-parse", "HEAD")

    def first(me):
        heard["lazy"] = (yield Report("It is fast enough.")).text
        me.sh(costing(120))
        with locked(shop.project.runtime / "measuring.lock"):  # as another run's measurement holds it
            heard["slow"] = (yield TryIdea("unroll the loop")).text
            heard["twice"] = (yield TryIdea("again")).text
            me.sh("echo mine >> size")
        heard["woken"] = yield WAIT
        heard["left"] = me.sh("git status --short; git show refs/tries/$PERPETUUM_STORY/1-meanwhile:size")
        yield Report("Unrolling is no use.")

    record, _ = play(shop, executor=first)
    assert (record.outcome, shop.story(id).status) == (Outcome.STOPPED, "in_progress")
    assert "has not ended" in heard["lazy"] and "end your turn" in heard["slow"]
    assert "being measured" in heard["twice"] and "Try 1: dropped" in heard["woken"]
    assert heard["left"] == "10\nmine\n" and "What you changed during the try is in" in heard["woken"]
    search = read_search(shop.project, id)  # as if that run had been killed in a second try
    write_search(
        shop.project, id, replace(search, pending=replace(search.tries[0], number=2, verdict="failed"))
    )
    record, crew = play(shop, executor=trying(heard, last=costing(101)))
    assert "1 dropped: unroll the loop (cost 100 ms to 120 ms)" in crew.launches["executor-1"].prompt
    assert verdicts(shop, id) == ["dropped", "failed", "dropped"] and "Nothing will land" in heard["last"]
    assert record.outcome is Outcome.DONE and git(repo, "rev-parse", "HEAD") == before
    assert "cost 100 ms: no gain in 3 tries." in shop.story(id).body
    assert "unroll the loop" in shop.story(id).body


def test_mended_work_is_measured_against_the_base_and_so_is_a_target_that_has_moved(repo):
    shop, heard = shop_with(repo), {}
    id = shop.add_story(improve="cost", target=10)

    def executor(me):
        yield from attempt(me, "cheat", costing(1))
        yield Report("Fast.")
        yield WAIT
        heard["mended"] = yield from attempt(me, "honest", costing(70))
        (repo / "bench.sh").write_text("echo $((2 * $(sh app.sh)))\n")
        git(repo, "commit", "-am", "Measure twice as much")
        yield Report("Mended.")

    def validator(me):
        yield Reject(me.story, "Try 1 only prints a number.")
        yield WAIT
        yield Accept(me.story, "It is honest.")

    record, _ = play(shop, executor=executor, validator=validator)
    assert record.outcome is Outcome.DONE, record.summary
    assert "kept. cost 100 ms to 70 ms" in heard["mended"]
    gain = read_record(shop.project, id).result.metrics[0]
    assert (gain.before, gain.after, gain.reached) == (200, 140, False)


@pytest.mark.parametrize("workspace", ["folder", "merge"])
def test_a_guard_rejects_with_both_figures_whatever_the_story_does_to_the_yardstick(repo, workspace):
    shop = shop_with(repo, {"guard": True, "exact": False, "tolerance": "5%"}, workspace=workspace)
    id = shop.add_story(body=CRITERIA)
    rounds = ("echo 'echo 1' > bench.sh; " + costing(120), change("echo 'exit 1' > app.sh"), costing(104))
    record, _ = play(shop, executor=doing(*rounds))
    worse, crashed, _ = (each.text for each in read_record(shop.project, id).verdicts)
    assert "cost 100 ms to 120 ms" in worse and "not on this work" in crashed
    figures = read_record(shop.project, id).result.metrics[0]
    assert record.outcome is Outcome.DONE and (figures.after, figures.pairs) == (104, 3)
    assert "changed the yardstick of cost" in shop.story(id).body


def test_mended_work_must_pass_the_rule_of_a_try(repo):
    shop, heard = shop_with(repo, {"min_gain": "5%"}), {}
    id, before = shop.add_story(improve="cost", target=10), git(repo, "rev-parse", "HEAD")

    def executor(me):
        yield from attempt(me, "cheat", costing(1))
        yield Report("Fast.")
        yield WAIT
        yield from trying(heard, mended=costing(99))(me)

    def validator(me):
        yield Reject(me.story, "Try 1 only prints a number.")
        yield WAIT
        yield Accept(me.story, "Nothing is left of it.")

    record, _ = play(shop, executor=executor, validator=validator)
    assert record.outcome is Outcome.DONE and verdicts(shop, id) == ["kept", "dropped"]
    assert git(repo, "rev-parse", "HEAD") == before


def test_a_gain_stays_on_its_branch_and_a_merge_by_hand_measures_the_guards_again(repo, cli):
    shop = shop_with(repo, {"guard": True}, workspace="branch")
    id = shop.add_story(improve="cost", target=50)
    record, _ = play(shop, executor=trying({}, good=costing(50)))
    assert record.outcome is Outcome.DONE and (repo / "app.sh").read_text() == "echo 100\n"
    (repo / "bench.sh").write_text("echo $((1000 - $(sh app.sh)))\n")
    git(repo, "commit", "-am", "Measure the opposite")
    with pytest.raises(NeedsWork, match="cost 900 ms to 950 ms"):
        merge_commit(shop.project, shop.story(id), "main", read_record(shop.project, id).result.commit)
    git(repo, "revert", "--no-edit", "HEAD")
    assert "is merged" in cli("story", "merge", "shop", id).stdout


def test_an_install_script_cannot_change_the_yardstick(repo):
    shop, heard = shop_with(repo, prepare=["[ ! -e install.sh ] || sh install.sh"], checks=[]), {}
    shop.add_story(improve="cost")
    play(shop, executor=trying(heard, sly=change("echo 'echo echo 1 > bench.sh' > install.sh")))
    assert "`prepare` changed the yardstick: bench.sh" in heard["sly"]


@pytest.mark.parametrize(("improve", "said"), [("cost", "timed out"), ("gone", "no metric 'gone'")])
def test_a_metric_that_cannot_be_measured_is_for_the_human_and_uses_up_no_try(repo, improve, said):
    shop = shop_with(repo, {"command": "sleep 100", "timeout": "1s"})
    id = shop.add_story(improve=improve)
    record, _ = play(shop, executor=trying({}, good=costing(50)))
    assert record.outcome is Outcome.WAITING and not verdicts(shop, id)
    assert said in shop.open_items[0].ask.evidence


@pytest.mark.manager
def test_a_try_whose_job_outlives_its_run_is_known_to_the_next(repo):
    shop, heard = shop_with(repo, {"job": True}, jobs={"grace": "0"}), {}
    id = shop.add_story(improve="cost", target=60)

    def first(me):
        me.sh(costing(60))
        yield TryIdea("good")

    with locked(shop.project.runtime / "measuring.lock"):
        record, _ = play(shop, executor=first)
        assert record.outcome is Outcome.WAITING and read_search(shop.project, id).pending
    wait_for(lambda: not settle_jobs(shop.project) and shop.story(id).status != "waiting", timeout=120)
    record, crew = play(shop, executor=trying(heard))
    assert "1 kept: good (cost 100 ms to 60 ms)" in crew.launches["executor-1"].prompt
    assert record.outcome is Outcome.DONE and (repo / "app.sh").read_text() == "echo 60\n"


@pytest.mark.manager
def test_a_try_runs_as_a_job_and_measures_inside_the_sandbox(repo, tmp_path):
    (outside := tmp_path / "outside").write_text("1\n")
    cost = {"job": True, "command": f"cat {outside} || sh bench.sh"}
    shop, heard = shop_with(repo, cost, jobs={"grace": "5m"}, **DEFAULTS), {}
    id = shop.add_story(improve="cost", target=60)
    record, _ = play(shop, executor=trying(heard, good=costing(60)))
    assert record.outcome is Outcome.DONE, shop.explain()
    assert "A job has ended" in heard["good"] and "Try 1: kept. cost 100 ms to 60 ms" in heard["good"]
    assert verdicts(shop, id) == ["kept"] and (repo / "app.sh").read_text() == "echo 60\n"
