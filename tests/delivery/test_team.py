"""A whole team builds a program under the real keeper, with puppets for agents."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from perpetuum.run.rules.commands import Report, Send, Start, Stop
from tests.delivery.driver import DeliveryDriver
from tests.delivery.test_unattended import CHECK, COMMIT, operation
from tests.run.puppets import WAIT, play
from tests.shop import Shop
from tests.support import git

CALCULATOR = {
    "1": operation("add", "$1 + $2", 9) + " && echo add > README",
    "2": operation("sub", "$1 - $2", 3) + " && echo sub > README",
    "3": operation("mul", "$1 + $2", 18),
    "4": operation("div", "$1 / $2", 2),
    "5": operation("mod", "$1 % $2", 0),
    "6": """test -e ops/add -a -e ops/mod && echo 'sh "ops/$1" "$2" "$3"' > calc""",
}


def orchestrator(me):
    """The playbook's loop: each move follows from a report or from `deliver next`."""
    there = DeliveryDriver(me.folder)
    assert there.moves == [f"start {task}" for task in range(1, 6)]  # All begin before any is stopped.
    while True:
        for verb, _, task in (move.partition(" ") for move in there.moves):
            if verb == "finish":
                yield Report(there("finish"))
                return
            if verb == "start":
                there.start(task)
                yield from starting("fixer" if task.startswith("fix") else "implementer", task)
            elif verb == "review":
                yield from starting("reviewer", task)
        for name, task in re.findall(r"(?m)^(\S+) \(task (\S+)\) reports", (yield WAIT)):
            setback = "" if name.startswith("reviewer") else verify_and_merge(there, task)
            yield Send(name, setback) if setback else Stop(name)


def starting(role, task):
    reply = yield Start(role, "Keep it small.", task=task)
    assert not reply.status, reply.text


def verify_and_merge(there, task):
    """Return why the task is not merged, or nothing."""
    if "Next: perpetuum deliver merge" not in (said := there("verify", task, status=None)):
        return said
    return "" if "is merged into" in (said := there("merge", task, status=None)) else said


def task_of(me):
    return re.search(r"deliver verify (\S+)` runs", me.launch.prompt)[1]


def implementer(me):
    me.sh(f"{CALCULATOR[task_of(me)]} && {COMMIT}")
    yield Report("Built.")
    conflicts = "conflicts" in (yield WAIT)
    mend = "printf 'add\\nsub\\n' > README" if conflicts else operation("mul", "$1 * $2", 18)
    me.sh(f"{mend} && {COMMIT}")
    yield Report("Mended.")


def fixer(me):
    me.sh(f"echo '# {task_of(me)}' >> calc && {COMMIT}")
    yield Report("Mended.")


def reviewer(me):
    scope, read = re.search(r"`perpetuum deliver review (\S+) --commit (\w+)", me.launch.prompt).groups()
    verdict = ["approve"]
    if scope == "1" and "round 1 of" in me.launch.prompt:
        verdict = ["request-changes", "--findings=- calc:1 (major) No usage message."]
    DeliveryDriver(me.folder)(
        "review", scope, "--commit", read, "--architecture", "calc runs ops/.", "--verdict", *verdict
    )
    yield Report("Recorded.")


@pytest.mark.slow
def test_five_workers_at_once_build_a_program_through_a_conflict_a_red_task_and_a_finding(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")  # The Story's check calls us.
    (driver := DeliveryDriver(tmp_path / "calculator")).root.mkdir()
    driver.approved(dict.fromkeys(range(1, 6), "None") | {6: "Tasks 1-5"}, check=CHECK)
    shop = Shop(driver.root, supervision="lean")
    id = driver("run").splitlines()[-1]

    run, crew = play(shop, orchestrator=orchestrator, implementer=implementer, fixer=fixer, reviewer=reviewer)

    assert (shop.story(id).status, shop.story(id).verdict) == ("done", "checked"), shop.explain()
    for words, answer in (("add 2 3", 5), ("mul 4 5", 20)):
        assert int(subprocess.check_output(["sh", "calc", *words.split()], cwd=driver.root)) == answer
    sent_back = "\n".join(text for name, text in crew.messages if name.startswith("implementer"))
    assert re.search(r"conflicts with \w+ in README", sent_back) and "Task 3 is red" in sent_back
    assert (driver.root / "README").read_text() == "add\nsub\n"

    overview = driver.overview
    scopes = (*overview["milestones"], overview["final"])
    assert [[review["verdict"] for review in scope["reviews"]] for scope in scopes] == [
        ["request-changes", "approve"],
        ["approve"],
    ]
    assert driver.progress.count("> calc runs ops/.") == 2
    summary = next(agent.report for agent in run.agents if agent.role == "orchestrator")
    assert "Finished: 7 of 7 tasks" in summary
    assert (
        not git(driver.root, "status", "-s") and len(git(driver.root, "worktree", "list").splitlines()) == 1
    )
