"""Whole deliveries under the keeper, with the real clients. Only the model is scripted."""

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
from perpetuum.scripted.model import Hang, Tool
from perpetuum.scripted.roles import report, send, start
from tests.delivery.site import Site, changed_since
from tests.done.belongings import as_left
from tests.support import DEFAULTS, git
from tests.web.rig import chromium, serving

pytestmark = [pytest.mark.sandbox, pytest.mark.timeout(900)]

CHECK = 'for test in tests/*.sh; do [ ! -e "$test" ] || sh "$test" || exit 1; done'
COMMIT = "git add -A && git -c user.name=Worker -c user.email=worker@example.invalid commit -qm Work"
HARNESS = '"$PERPETUUM_HOME/projects/$PERPETUUM_PROJECT"'
FIVE_AT_ONCE = (
    f"touch {HARNESS}/here-$PERPETUUM_AGENT; "
    f"until [ $(ls {HARNESS} | grep -c here-) = 5 ]; do sleep 0.2; done"
)


def operation(name, formula, expected):
    return (
        f"mkdir -p ops tests && echo 'echo $(({formula}))' > ops/{name} && "
        f"echo 'test $(sh ops/{name} 6 3) = {expected}' > tests/{name}.sh"
    )


CALCULATOR = {
    "1": operation("add", "$1 + $2", 9) + " && echo add > README",
    "2": operation("sub", "$1 - $2", 3) + " && echo sub > README",
    "3": operation("mul", "$1 + $2", 18),
    "4": operation("div", "$1 / $2", 2),
    "5": operation("mod", "$1 % $2", 0),
    "6": """test -e ops/add -a -e ops/mod && echo 'sh "ops/$1" "$2" "$3"' > calc""",
}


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
            if "is merged into" not in outcome:
                yield send(name, outcome)
                continue
        stops += f"perpetuum agent stop {name} >/dev/null 2>&1; "
    overview = json.loads((yield f"{stops}perpetuum deliver next --json"))
    for move in overview["moves"]:
        verb, task, *_ = (*move["command"].split()[2:], None)
        if verb == "start" or (verb == "merge" and agent.opening):
            role = "fixer" if task.startswith("fix") else "implementer"
            yield f"perpetuum deliver start {task} && " + start(role, "Keep it small.", f"--task {task}")
        elif verb == "review":
            own = f"perpetuum deliver review {task} --verdict approve"
            assert "may not" in (yield f"{own}; " + start("reviewer", "Judge it.", f"--task {task}"))
        elif verb == "finish":
            yield report((yield "perpetuum deliver finish"))


def task_of(agent):
    return re.search(r"deliver verify (\S+)` runs", agent.turn.first_prompt)[1]


def implementer(agent):
    task = task_of(agent)
    if agent.opening:
        work = f"{FIVE_AT_ONCE}; {CALCULATOR[task]}" if int(task) <= 5 else CALCULATOR[task]
    else:
        work = (
            "printf 'add\\nsub\\n' > README" if agent.hears("conflicts") else operation("mul", "$1 * $2", 18)
        )
    return [f"{work} && {COMMIT}; perpetuum deliver verify {task}; {report('Built.')}"]


def fixer(agent):
    return [f"echo '# {task_of(agent)}' >> calc && {COMMIT} && {report('Mended.')}"]


def reviewer(agent):
    prompt = agent.turn.first_prompt
    command, scope = re.search(r"`(perpetuum deliver review (\S+) --commit \w+)", prompt).groups()
    verdict = "approve"
    if scope == "1" and "round 1 of" in prompt:
        verdict = f"request-changes --findings '- calc:1 (major) No usage message in milestone {scope}.'"
    return [f"{command} --verdict {verdict} --architecture 'calc runs ops/.' && {report('Recorded.')}"]


@pytest.fixture
def empty_folder():
    """Not under /tmp, all of which Codex's sandbox may write to."""
    with tempfile.TemporaryDirectory(dir=pwd.getpwuid(os.getuid()).pw_dir) as scratch:
        (folder := Path(scratch, "calculator")).mkdir()
        yield folder


def test_a_program_is_built_from_an_empty_folder(scripted, empty_folder):
    site = Site(empty_folder).approved(dict.fromkeys(range(1, 6), "None") | {6: "Tasks 1-5"}, check=CHECK)
    agents = dict.fromkeys(("orchestrator", "implementer", "reviewer"), "codex")
    shop = scripted.shop(site.root, agents=agents, supervision="lean")
    id = site("run").splitlines()[-1]
    shop.spare_the_explorer()
    scripted.script(orchestrator=orchestrator, implementer=implementer, fixer=fixer, reviewer=reviewer)

    shop.run(timeout=800)

    assert (shop.story(id).status, shop.story(id).verdict) == ("done", "checked")
    for words, answer in (("add 2 3", 5), ("mul 4 5", 20)):
        assert int(subprocess.check_output(["sh", "calc", *words.split()], cwd=site.root)) == answer
    assert len(list(shop.project.folder.glob("here-*"))) == 5
    sent_back = "\n".join(
        prompt for prompt in scripted.prompts("implementer") if "Your parent" in prompt[:200]
    )
    assert re.search(r"conflicts with \w+ in README", sent_back) and "Task 3 is red" in sent_back
    assert (site.root / "README").read_text() == "add\nsub\n"

    overview = site.overview
    scopes = (*overview["milestones"], overview["final"])
    assert [[review["verdict"] for review in scope["reviews"]] for scope in scopes] == [
        ["request-changes", "approve"],
        ["approve"],
    ]
    assert site.progress.count("> calc runs ops/.") == 2
    summary = next(agent.report for agent in shop.runs[0].agents if agent.role == "orchestrator")
    assert "Finished: 7 of 7 tasks" in summary
    assert (
        git(site.root, "status", "--short") == ""
        and len(git(site.root, "worktree", "list").splitlines()) == 1
    )


def test_a_night_is_interrupted_resumed_and_answered_from_a_browser(scripted, empty_folder, cli):
    """With the default settings: confined, and in the private repository."""
    site = Site(empty_folder).approved({1: "None", 2: "Task 1"}, {3: "None"})
    shop = scripted.shop(site.root, **DEFAULTS)
    id = site("run").splitlines()[-1]

    def cut_off(agent):
        if task_of(agent) == "1":
            return [f"echo 365 > days && {COMMIT} && {report('Built. I could not verify leap years.')}"]
        # Claude Code's own file tool, which it would deny in a protected folder.
        path = re.search(r"Work only in (\S+),", agent.turn.first_prompt)[1]
        return [Tool("Write", {"file_path": f"{path}/second", "content": "half\n"}), Hang()]

    def finishing(agent):
        work = {"2": "echo whole >> second", "3": "echo csv > export"}
        return [f"{work[task_of(agent)]} && {COMMIT} && {report('Built.')}"]

    def slipping(agent):
        slips = f"git branch stray; touch '{site.root}/stray'; cat ../../.arianna/spec.md"
        return [f"{slips} && echo 366 >> days && {COMMIT} && perpetuum deliver verify 1", report("Built.")]

    def approving(agent):
        scope = re.search(r"deliver review (\S+) --commit [0-9a-f]{12}", agent.turn.first_prompt)[1]
        return [
            f"perpetuum deliver review {scope} --verdict approve --architecture Flat && {report('Read.')}"
        ]

    scripted.script(orchestrator=orchestrator, implementer=cut_off)
    keeper = shop.spawn()
    shop.wait_for(lambda: len(scripted.turns("implementer-2")) == 2, timeout=300)
    keeper.kill()
    keeper.communicate()
    scripted.script(orchestrator=orchestrator, implementer=finishing, reviewer=approving)
    shop.run(timeout=500)

    assert [run.outcome for run in shop.runs] == [Outcome.DONE, Outcome.INTERRUPTED], shop.explain()
    assert (site.root / "second").read_text() == "half\nwhole\n"
    assert [agent.task for agent in shop.runs[0].agents if agent.role == "implementer"] == ["2", "3"]
    assert "I could not verify leap years." in scripted.prompts("reviewer")[0]

    with serving(shop.home) as board, chromium() as browser:
        the_morning_after(browser.new_page(viewport={"width": 1360, "height": 900}), board)
    assert shop.story(id).status == "ready" and not (site.root / "export").exists()
    shop.set_team(agents={"implementer": "codex"}, **DEFAULTS)
    scripted.script(orchestrator=orchestrator, implementer=slipping, reviewer=approving)
    before = as_left(site.root)
    shop.run(timeout=500)

    assert (shop.story(id).status, shop.story(id).verdict) == ("done", "checked"), shop.explain()
    assert "> days:1\n> > 365\n> Leap years have 366." in scripted.prompts("implementer")[-1]
    summary = next(agent.report for agent in shop.runs[0].agents if agent.role == "orchestrator")
    assert "Finished: 2 of 3 tasks merged" in summary and "Task 3 is reverted: No CSV." in summary
    assert git(site.root, "ls-files").split() == ["days", "second"] and not git(site.root, "status", "-s")
    assert (site.root / "days").read_text() == "365\n366\n" and "1 reverted" in site("next")
    rows = json.loads(cli("usage", "shop", "--by", "task", "--json").stdout)["rows"]
    assert {row["task"] for row in rows if row["tokens"]} >= {"1", "2", "3", "review 1", "review final"}
    by_codex = scripted.turns("implementer")[-1]
    assert by_codex.client == "codex" and "deliver merge" in by_codex.results[0]
    assert not list(shop.project.worktrees.iterdir())
    assert changed_since(before, site.root) == {
        *(git(site.root, "symbolic-ref", "HEAD"), "days", "index:days"),
        *(".arianna/state.json", ".arianna/progress.md", ".arianna/reports.json"),
    }


def the_morning_after(page, board):
    """Read the spec, send task 1 back with a comment on a line, and revert task 3."""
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

    page.get_by_role("link", name="Job 3").click()
    page.locator("#reverting > summary").wait_for()
    page.wait_for_load_state()
    page.locator("#reverting > summary").click()
    page.get_by_label("Why?").fill("No CSV.")
    page.get_by_role("button", name="Revert", exact=True).click()
    expect(page.locator("#task-3 .state")).to_have_text("reverted")
    assert not faults
