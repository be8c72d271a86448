"""`fallback`: whole runs with puppets, the gate, and two runs with the real clients."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from perpetuum.agents.signals import Cause, Fault, Idle
from perpetuum.commands.configure import save_team, team_fields
from perpetuum.commands.desk import tell
from perpetuum.commands.edits import Edit
from perpetuum.errors import Unreadable
from perpetuum.harness.runtime.quota import Quota, note_quota
from perpetuum.harness.runtime.records import Stint
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.harness.runtime.usage import hold_client, read_limits
from perpetuum.harness.schedule import read_schedule
from perpetuum.harness.stories.credits import own_judge
from perpetuum.harness.stories.record import read_record
from perpetuum.harness.team.settings import choices_for
from perpetuum.health.doctor.project import fallback_problems
from perpetuum.health.spending import Grouping, usage_rows
from perpetuum.roles import EVERY_RUN, Role
from perpetuum.run.gate import lasting_holds
from perpetuum.run.keeper.meter import Meter
from perpetuum.run.keeper.stand_ins import StandIns
from perpetuum.run.rules.commands import Reject, Report, Screen
from perpetuum.run.rules.state import Agent, Run, Trying
from perpetuum.scripted import roles
from perpetuum.scripted.model import Fail
from tests.clients import link_opencode
from tests.run import puppets
from tests.run.falling import BUSY, FallingCrew, play
from tests.run.lean import lean_shop
from tests.run.puppets import WAIT
from tests.shop import Shop
from tests.support import git

HOUR = timedelta(hours=1)
LOCAL = {"client": "opencode", "model": "scripted/model"}


def holds(shop, later=timedelta()):
    return list(lasting_holds(shop.project, read_schedule(shop.project), datetime.now(UTC) + later))


def lower_quota(shop):
    note_quota(shop.home, "claude", (Quota(300, 80, datetime.now(UTC) + HOUR),), datetime.now(UTC))


def clients_in(record):
    return {agent.role: agent.clients for agent in record.agents}


@pytest.mark.parametrize("role", EVERY_RUN)
def test_a_limit_in_mid_turn_costs_any_role_neither_the_run_nor_a_round(repo, role):
    shop = Shop(repo, "codex", agents={role.value: {"client": "claude", "fallback": ["codex"]}})
    id = shop.add_story()
    record, crew = play(shop, {(role, "claude"): Cause.LIMIT})
    assert record.outcome is Outcome.DONE and shop.story(id).rounds == 1 and not shop.open_items
    assert clients_in(record) == dict.fromkeys(EVERY_RUN, "codex") | {role: "claude → codex"}
    first, second = (each for each in crew.started if each.name == f"{role}-1")
    assert first.folder == second.folder and "## You take over" in second.prompt
    assert [*read_limits(shop.home, datetime.now(UTC))] == ["claude"] and not holds(shop)


@pytest.mark.parametrize("supervision", ["full", "lean"])
def test_a_stand_in_finds_the_work_and_the_story_says_who_did_what(repo, cli, supervision):
    team = {"agents": {"validator": "codex"}, "fallback": ["codex"], "supervision": supervision}
    shop = Shop(repo, **team, workspace="merge", target="main")
    id = shop.add_story(body="# Acceptance criteria\n\n- It is whole.")

    def executor(me):
        if me.launch.client == "claude":
            me.sh("echo half > half.txt")
            yield Cause.LIMIT
        me.sh("echo rest >> half.txt; git add half.txt; git commit -qm Whole")
        yield Report("Built.")

    record, _ = play(shop, {}, executor=executor)
    assert record.outcome is Outcome.DONE and (repo / "half.txt").read_text() == "half\nrest\n"
    credits = "executor: claude (of-claude) → codex (of-codex); validator: codex (of-codex)"
    for text in (shop.story(id).body, cli("story", "show", "shop", id).stdout):
        assert credits in text and "codex both built and judged it" in text
    spent = {row.key for row in usage_rows([shop.project], Grouping.AGENT)}
    assert {"executor claude", "executor codex", "validator codex"} <= spent


def test_an_agent_that_has_reported_gets_its_stand_in_only_with_its_next_message(repo):
    shop = Shop(repo, "codex", agents={"executor": {"client": "claude", "fallback": "codex"}})
    id = shop.add_story()

    def executor(me):
        me.sh(puppets.WORK)
        yield Report("Built.")
        yield Cause.LIMIT if me.launch.client == "claude" else WAIT

    def validator(me):
        yield Reject(me.story, "The total is wrong.")
        yield WAIT
        yield from puppets.validator(me)

    record, crew = play(shop, {}, executor=executor, validator=validator)
    _, second = (each for each in crew.started if each.name == "executor-1")
    assert "The total is wrong." in second.prompt and "Build it." in second.prompt
    assert record.outcome is Outcome.DONE and shop.story(id).rounds == 2


def test_with_every_entry_limited_the_project_resumes_at_the_earliest_reset(repo):
    shop = Shop(repo, model="opus", fallback=["codex", {"client": "claude", "model": "haiku"}])
    id, now = shop.add_story(), datetime.now(UTC)
    resets = {"opus": now + 5 * HOUR, None: now + 2 * HOUR, "haiku": now + 3 * HOUR}

    def executor(me):
        yield Fault(me.launch.name, Cause.LIMIT, "a limit", resets_at=resets[me.launch.model.name])

    record, crew = play(shop, {}, executor=executor)
    assert [each.model.name for each in crew.started if each.name == "executor-1"] == [*resets]
    assert record.outcome is Outcome.LIMITED and shop.story(id).status == "in_progress"
    assert [hold.until for hold in holds(shop)] == [resets[None]] and not holds(shop, 2.1 * HOUR)

    for lifted, client in (("codex", "codex"), ("claude", "claude")):
        limits = read_limits(shop.home, now)
        (shop.home.path / "limits.json").unlink()
        for key in (key for key in limits if not key.startswith(lifted)):
            hold_client(shop.home, key, limits[key], now)
        record, _ = play(shop, {})
        assert record.outcome is Outcome.DONE and set(clients_in(record).values()) == {client}
        shop.add_story()


def test_nobody_stands_in_unless_listed_and_only_a_needed_role_holds_the_project(repo):
    shop = Shop(repo, fallback=["codex"], agents={"executor": {"fallback": []}})
    shop.add_story()
    record, crew = play(shop, {(Role.EXECUTOR, "claude"): Cause.LIMIT})
    assert record.outcome is Outcome.LIMITED and {each.client for each in crew.started} == {"claude"}
    assert len(holds(shop)) == 1
    shop.set_team(agents=dict.fromkeys(map(str, EVERY_RUN), "codex"))
    assert not holds(shop)


@pytest.mark.parametrize("cause", [Cause.LOGIN, Cause.SERVER])
def test_other_outages_fall_back_past_an_entry_that_cannot_start(repo, cause):
    shop = Shop(repo, fallback=["codex", LOCAL])
    shop.add_story()
    record, _ = play(shop, {(Role.EXECUTOR, "claude"): cause, (Role.EXECUTOR, "codex"): Cause.MISSING})
    assert record.outcome is Outcome.DONE and clients_in(record)[Role.VALIDATOR] == "opencode"
    assert {item.key for item in shop.open_items} == {"codex-missing", f"claude-{cause}"} - {"claude-server"}
    assert not read_limits(shop.home, datetime.now(UTC))


def test_leave_quota_moves_every_agent_of_that_client(repo):
    shop = Shop(repo, fallback=["codex"])
    shop.home.settings_path.write_text("leave_quota: 30%\n")
    shop.add_story()

    def executor(me):
        if me.launch.client == "claude":
            lower_quota(shop)
            yield Screen("nobody")  # A command makes the keeper look around.
            yield BUSY
        yield from puppets.executor(me)

    record, _ = play(shop, {}, executor=executor)
    assert record.outcome is Outcome.DONE and not holds(shop)
    assert {agent.client for agent in record.agents} == {"codex"}


def test_a_report_that_comes_with_the_low_quota_starts_no_stand_in(repo):
    shop = Shop(repo, "codex", agents={"executor": {"client": "claude", "fallback": "codex"}})
    shop.home.settings_path.write_text("leave_quota: 30%\n")
    shop.add_story()

    def executor(me):
        me.sh(puppets.WORK)
        lower_quota(shop)
        yield Report("Built.")

    record, crew = play(shop, {}, executor=executor)
    assert record.outcome is Outcome.DONE
    assert [each.client for each in crew.started if each.name == "executor-1"] == ["claude"]


def test_no_stand_in_starts_while_a_try_is_measured(repo):
    shop = Shop(repo, fallback=["codex"])
    context, launched = shop.context(), []
    crew, agent = FallingCrew(shop, context.folder, {}, {}), Agent("executor-1", Role.EXECUTOR)
    stand_ins = StandIns(context, crew, Meter(context, crew), lambda _, words: launched.append(words))
    context.lineup.assign(agent)
    run = Run(3, agents=(agent,), trying=Trying("1", None))
    assert stand_ins.take(Fault(agent.name, Cause.LIMIT, "a limit"), run) == Idle(agent.name) and not launched
    stand_ins.deliver(agent.name, "m1", "The try has its verdict.")
    assert "The try has its verdict." in launched[0]


def test_slow_server_errors_do_not_go_round_for_ever(repo, monkeypatch):
    monkeypatch.setattr("perpetuum.run.keeper.lineup._SERVER_REST", timedelta())
    monkeypatch.setattr(FallingCrew, "counts", lambda *_: {})
    shop = Shop(repo, fallback=["codex"])
    shop.add_story()
    record, crew = play(shop, {(Role.PROJECT_SUPERVISOR, "claude"): Cause.SERVER})
    assert record.outcome.is_failure and len(crew.started) == 2


def test_a_launch_that_one_models_limit_refuses_does_not_hold_the_whole_client(repo):
    shop, now = Shop(repo, agents={"executor": {"model": "haiku"}}), datetime.now(UTC)
    shop.add_story()
    hold_client(shop.home, "claude haiku", now + HOUR, now)
    assert play(shop, {})[0].outcome is Outcome.LIMITED
    assert read_limits(shop.home, now) == {"claude haiku": now + HOUR}


def test_a_story_that_stand_ins_did_from_its_start_says_so(repo):
    shop, now = Shop(repo, fallback=["codex"]), datetime.now(UTC)
    id = shop.add_story()
    hold_client(shop.home, "claude", now + HOUR, now)
    play(shop, {})
    assert "Who did what: executor: codex" in shop.story(id).body


def test_a_last_entry_that_never_replied_has_built_nothing(repo, monkeypatch):
    monkeypatch.setattr(FallingCrew, "counts", lambda *_: {})
    shop = Shop(repo, fallback=["codex"], agents={"validator": "codex"})
    id = shop.add_story()
    play(shop, {(Role.EXECUTOR, client): Cause.LIMIT for client in ("claude", "codex")})
    (shop.home.path / "limits.json").unlink()
    play(shop, {})
    result = read_record(shop.project, id).result
    assert [each.client for each in result.agents] == ["claude", "codex"] and not result.own_judge


def test_only_a_fallback_against_the_wish_for_two_clients_is_a_caution():
    first = {"orchestrator": "codex", "implementer": "claude", "reviewer": "codex", "validator": "claude"}
    as_wished = [Stint(role, client) for role, client in first.items()]
    assert not own_judge(as_wished, first)
    assert own_judge([*as_wished, Stint("reviewer", "claude", stands_in=True)], first) == "claude"
    assert own_judge([*as_wished, Stint("orchestrator", "claude", stands_in=True)], first) == "claude"


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("codex", ["codex"]),
        ("Codex, Claude Code haiku High", ["codex", "claude haiku high"]),
        ("Claude Code", []),
        (["claude", "codex", "codex"], ["codex"]),
    ],
)
def test_it_is_read_as_people_type_it_and_doctor_names_a_list_that_cannot_help(repo, typed, read):
    project = Shop(repo, fallback=typed).project
    config, team = project.config(), project.team()
    assert [*map(str, choices_for(Role.EXECUTOR, config, team)[1:])] == read
    assert len([*fallback_problems(project, config, team)]) == (not read)


def test_entries_are_read_in_either_form_and_survive_the_boards_form(repo):
    own = {"executor": {"fallback": []}}
    shop = Shop(repo, model="opus", effort="high", agents=own, fallback=["codex low", LOCAL, "claude haiku"])
    fields = team_fields(shop.project)
    assert fields["fallback"] == ("codex low", "opencode scripted/model", "claude haiku")
    changes = {"fallback": fields["fallback"][1:], "agents.validator.model": "sonnet"}
    save_team(shop.project, Edit(changes))
    config, team = shop.project.config(), shop.project.team()
    listed = [*map(str, choices_for(Role.EXPLORER, config, team))]
    assert listed == ["claude opus high", "opencode scripted/model high", "claude haiku high"]
    assert len(choices_for(Role.ORCHESTRATOR, config, team)) == 1


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("opencode", "opencode needs a model, as PROVIDER/MODEL"),
        ("opencode qwen", "opencode needs a model"),
        ("haiku", "is not one of claude, codex, opencode"),
        ("codex claude", "claude is a client, not a model"),
        ({"model": "haiku"}, "each entry needs a client"),
        ({"client": "claude", "effort": "ultra"}, "the efforts that claude knows"),
    ],
)
def test_a_slip_in_an_entry_is_refused(repo, entry, words):
    with pytest.raises(Unreadable, match=words):
        Shop(repo, fallback=[entry]).project.team()


@pytest.mark.timeout(600)
def test_real_clients_take_over_in_mid_turn(scripted, repo):
    """Claude Code's limit comes before there is a Story. Two roles then try a model of their own first."""
    own = {
        "executor": {"fallback": ["claude haiku", "codex"]},
        "reporter": {"fallback": ["claude opus", "codex"]},
    }
    shop, id = lean_shop(scripted, repo, subscription=True, fallback=["codex"], agents=own)
    tell(shop.project, "Use euros.")  # for which the Project Supervisor is called
    half = {
        "project-supervisor": "echo half of the absorbing",
        "executor": "echo half > executor.txt",
        "reporter": "echo half of the reading",
    }

    def limited(rest):
        def steps(agent):
            is_first = agent.turn.client == "claude"
            return [half[agent.role], Fail(429, resets_in=86400)] if is_first else rest(agent)

        return steps

    scripted.script(
        project_supervisor=limited(roles.project_supervisor),
        executor=limited(lambda _: ["git add executor.txt && git commit -qm Whole", roles.report("Built.")]),
        reporter=limited(lambda _: [roles.report("All is well.")]),
    )
    shop.run(timeout=480)
    [record] = shop.runs
    relieved = dict.fromkeys(("project-supervisor", "executor"), "claude → codex")
    assert clients_in(record) == relieved | {"validator": "codex"}
    assert (record.outcome, shop.story(id).rounds) == (Outcome.DONE, 1)
    assert git(repo, "show", "HEAD:executor.txt").strip() == "half"
    for role in relieved:
        assert half[role] in scripted.turns(role)[-1].first_prompt.partition("## You take over")[2]
    executor = next(agent for agent in record.agents if agent.role == "executor")
    assert executor.model == scripted.turns("executor")[-1].request["model"]
    assert executor.stints[0].tokens == 120
    assert executor.tokens == sum(each.tokens for each in executor.stints)

    shop.finish(shop.spawn("report"))
    report = (shop.project.reports_folder / "latest.md").read_text()
    assert "All is well." in report and re.search(r"executor: claude \(\S+\) → codex", report)
    assert [turn.client for turn in scripted.turns("reporter")][:3] == ["claude", "claude", "codex"]


@pytest.mark.timeout(600)
def test_opencode_builds_and_codex_judges_in_the_default_workspace_and_sandbox(scripted, clients, repo, cli):
    link_opencode(clients)
    team = {"workspace": None, "permissions": None, "checks": ["test -e done.txt"]}
    shop, id = lean_shop(
        scripted, repo, "opencode", model="scripted/model", agents={"validator": "codex"}, **team
    )
    shop.run(timeout=480)
    result = read_record(shop.project, id).result
    assert shop.project.team().confined and (repo / "done.txt").read_text() == f"{id}\n"
    assert [(each.role, each.client) for each in result.agents] == [
        ("executor", "opencode"),
        ("validator", "codex"),
    ]
    assert not result.own_judge and not git(repo, "status", "--porcelain")
    assert "command: echo" in cli("story", "log", "shop", id, "--agent", "executor").stdout
