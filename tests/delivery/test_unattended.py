"""Whole deliveries under the keeper, with the real clients. test_team.py has a larger one, with puppets."""

import json
import os
import pwd
import re
import subprocess
import tempfile
from pathlib import Path

import pytest
from playwright.sync_api import expect

from perpetuum.harness.runtime.stages import Outcome
from perpetuum.run.rules.commands import Report, Start
from perpetuum.scripted.model import Hang, Tool
from perpetuum.scripted.roles import report, start
from tests.delivery.driver import DeliveryDriver, changed_since
from tests.done.belongings import as_left
from tests.run.puppets import WAIT, doing, play
from tests.support import DEFAULTS, git
from tests.web.rig import chromium, serving

pytestmark = [pytest.mark.sandbox, pytest.mark.timeout(900)]

CHECK = 'for test in tests/*.sh; do [ ! -e "$test" ] || sh "$test" || exit 1; done'
COMMIT = "git add -A && git -c user.name=Worker -c user.email=worker@example.invalid commit -qm Work"


def operation(name, formula, expected):
    return (
        f"mkdir -p ops tests && echo 'echo $(({formula}))' > ops/{name} && "
        f"echo 'test $(sh ops/{name} 6 3) = {expected}' > tests/{name}.sh"
    )


def step_by_step(moves):
    """A part written as a generator, which is sent the output of each command that it yields."""

    def part(agent):
        script = moves(agent)
        try:
            step = next(script)
            for result in agent.turn.results:
                step = script.send(result)
        except StopIteration:
            return []
        return [""] * len(agent.turn.results) + [step]  # RoleScript skips the steps that have a result

    return part


@step_by_step
def orchestrator(agent):
    """The playbook's loop. It remembers nothing: each move follows from a report or from `deliver next`.

    Each command starts a sandbox, so those go together that do not depend on each other's output.
    """
    stops = ""
    for name, task in re.findall(r"(?m)^(\S+) \(task (\S+)\) reports", agent.turn.prompt):
        if not name.startswith("reviewer"):
            outcome = yield f"perpetuum deliver verify {task} && perpetuum deliver merge {task}"
            assert "is merged into" in outcome, outcome
        stops += f"perpetuum agent stop {name} >/dev/null 2>&1; "
    overview = json.loads((yield f"{stops}perpetuum deliver next --json"))
    for move in overview["moves"]:
        verb, task, *_ = (*move["command"].split()[2:], None)
        if verb == "start" or (verb == "merge" and agent.opening):
            worker = start("implementer", "Keep it small.", f"--task {task}")
            yield f"perpetuum deliver start {task} && {worker}"
        elif verb == "review":
            own = f"perpetuum deliver review {task} --verdict approve"
            assert "may not" in (yield f"{own}; " + start("reviewer", "Judge it.", f"--task {task}"))
        elif verb == "finish":
            yield report((yield "perpetuum deliver finish"))


def task_of(agent):
    return re.search(r"deliver verify (\S+)` runs", agent.turn.first_prompt)[1]


def reviewer(agent):
    command = re.search(r"`(perpetuum deliver review \S+ --commit [0-9a-f]{12})", agent.turn.first_prompt)[1]
    return [f"{command} --verdict approve --architecture Flat. && {report('Read.')}"]


@pytest.fixture
def empty_folder():
    """Not under /tmp, all of which Codex's sandbox may write to."""
    with tempfile.TemporaryDirectory(dir=pwd.getpwuid(os.getuid()).pw_dir) as scratch:
        (folder := Path(scratch, "calculator")).mkdir()
        yield folder


def test_codex_builds_a_program_from_an_empty_folder(scripted, empty_folder):
    """Its own sandbox must let each role write what it needs: a worktree, the repository or the verdict."""
    driver = DeliveryDriver(empty_folder).approved({1: "None"}, check=CHECK)
    agents = dict.fromkeys(("orchestrator", "implementer", "reviewer"), "codex")
    shop = scripted.shop(driver.root, agents=agents, supervision="lean")
    id = driver("run").splitlines()[-1]
    shop.spare_the_explorer()
    work = f"{operation('add', '$1 + $2', 9)} && {COMMIT} && perpetuum deliver verify 1 && {report('Built.')}"
    scripted.script(orchestrator=orchestrator, implementer=lambda agent: [work], reviewer=reviewer)

    shop.run(timeout=800)

    assert (shop.story(id).status, shop.story(id).verdict) == ("done", "checked"), shop.explain()
    assert subprocess.check_output(["sh", "ops/add", "2", "3"], cwd=driver.root) == b"5\n"
    summary = next(agent.report for agent in shop.runs[0].agents if agent.role == "orchestrator")
    assert "Finished: 1 of 1 tasks" in summary and "> Flat." in driver.progress
    assert (
        not git(driver.root, "status", "-s") and len(git(driver.root, "worktree", "list").splitlines()) == 1
    )


def test_a_night_is_interrupted_resumed_and_answered_from_a_browser(scripted, empty_folder, cli):
    """Confined, and in the private repository, as by default."""
    driver = DeliveryDriver(empty_folder).approved({1: "None", 2: "Task 1"})
    shop = scripted.shop(driver.root, supervision="lean", **DEFAULTS)
    id = driver("run").splitlines()[-1]
    shop.spare_the_explorer()
    before = as_left(driver.root)

    def cut_off(agent):
        if task_of(agent) == "1":
            return [f"echo 365 > days && {COMMIT} && {report('Built. I could not verify leap years.')}"]
        # Claude Code's own file tool, which it would deny in a protected folder.
        path = re.search(r"Work only in (\S+),", agent.turn.first_prompt)[1]
        return [Tool("Write", {"file_path": f"{path}/export", "content": "half\n"}), Hang()]

    def slipping(agent):
        slips = f"git branch stray; touch '{driver.root}/stray'; cat ../../.arianna/spec.md"
        return [
            f"{slips} && echo whole >> export && {COMMIT} && perpetuum deliver verify 2",
            report("Built."),
        ]

    scripted.script(orchestrator=orchestrator, implementer=cut_off)
    keeper = shop.spawn()
    shop.wait_for(lambda: len(scripted.turns("implementer-2")) == 2, timeout=300)
    keeper.kill()
    keeper.communicate()
    shop.set_team(supervision="lean", agents={"implementer": "codex"}, **DEFAULTS)
    scripted.script(orchestrator=orchestrator, implementer=slipping, reviewer=reviewer)
    shop.run(timeout=500)

    assert [run.outcome for run in shop.runs] == [Outcome.DONE, Outcome.INTERRUPTED], shop.explain()
    assert (driver.root / "export").read_text() == "half\nwhole\n"
    assert [agent.task for agent in shop.runs[0].agents if agent.role == "implementer"] == ["2"]
    assert "I could not verify leap years." in scripted.prompts("reviewer")[0]
    by_codex = scripted.turns("implementer")[-1]
    assert by_codex.client == "codex" and "deliver merge" in by_codex.results[0]
    assert changed_since(before, driver.root) == {
        *(git(driver.root, "symbolic-ref", "HEAD"), "days", "index:days", "export", "index:export"),
        *(".arianna/state.json", ".arianna/progress.md", ".arianna/reports.json"),
    }
    rows = json.loads(cli("usage", "shop", "--by", "task", "--json").stdout)["rows"]
    assert {row["task"] for row in rows if row["tokens"]} >= {"1", "2", "review 1", "review final"}

    with serving(shop.home) as board, chromium() as browser:
        the_morning_after(browser.new_page(viewport={"width": 1360, "height": 900}), board)
    assert shop.story(id).status == "ready" and not (driver.root / "export").exists()
    shop.set_team(supervision="lean", workspace="merge")  # Puppets are in no sandbox.
    run, crew = play(
        shop, orchestrator=orchestrating_the_rework, implementer=doing(f"echo 366 >> days; {COMMIT}")
    )

    assert (shop.story(id).status, shop.story(id).verdict) == ("done", "checked"), shop.explain()
    assert "> days:1\n> > 365\n> Leap years have 366." in crew.launches["implementer-1"].prompt
    summary = next(agent.report for agent in run.agents if agent.role == "orchestrator")
    assert "Finished: 1 of 2 tasks merged" in summary and "Task 2 is reverted: No CSV." in summary
    assert git(driver.root, "ls-files") == "days" and not git(driver.root, "status", "-s")
    assert (driver.root / "days").read_text() == "365\n366\n" and "1 reverted" in driver("next")
    assert not list(shop.project.worktrees.iterdir())


def orchestrating_the_rework(me):
    there = DeliveryDriver(me.folder)
    assert there.moves == ["start 1"]
    there.start(1)
    yield Start("implementer", "Go.", task="1")
    yield WAIT
    there("merge", 1)
    there.accept(1, "final")
    yield Report(there("finish"))


def the_morning_after(page, board):
    """Read the spec, send task 1 back with a comment on a line, and revert task 2."""
    faults = []
    page.on("pageerror", lambda error: faults.append(str(error)))
    expect.set_options(timeout=90_000)
    page.goto(board.url(f"/projects/shop/delivery?token={board.token}"))
    expect(page.locator("#known-limits")).to_contain_text("I could not verify leap years.")
    page.get_by_role("link", name="Spec", exact=True).click()
    expect(page.locator("#document")).to_contain_text("Confirmed Intent")

    page.goto(board.url("/projects/shop/delivery/tasks/1"))
    page.get_by_role("link", name="What the agents did").click()
    expect(page.locator("#log .turn").first).to_contain_text("implementer-1 · 1")
    page.goto(board.url("/projects/shop/delivery"))
    page.get_by_role("link", name="Job 1").click()
    expect(page.locator("#reports")).to_contain_text("I could not verify leap years.")
    page.wait_for_load_state()  # Its scripts come after its text.
    page.locator(".lines > .plus").click()
    page.keyboard.type("Leap years have 366.")
    page.get_by_role("button", name="Send back").click()
    expect(page.locator("#task-1 .state")).to_have_text("ready")

    page.get_by_role("link", name="Job 2").click()
    page.locator("#reverting > summary").wait_for()
    page.wait_for_load_state()
    page.locator("#reverting > summary").click()
    page.get_by_label("Why?").fill("No CSV.")
    page.get_by_role("button", name="Revert", exact=True).click()
    expect(page.locator("#task-2 .state")).to_have_text("reverted")
    assert not faults
