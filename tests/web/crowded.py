"""Sample data with every feature in use, and with words that are too long for a phone."""

from dataclasses import replace
from datetime import UTC, datetime

from perpetuum.commands.review.replies import reopen_story
from perpetuum.harness.desk.actions import ask
from perpetuum.harness.desk.rules import add_rule
from perpetuum.harness.noticed import add_noticed
from perpetuum.harness.runtime.jobs import JobRecord, JobState, job_folder, write_jobs
from perpetuum.harness.runtime.records import CheckRecord, read_run, write_run
from perpetuum.harness.runtime.state import add_run, read_state
from perpetuum.harness.schedule import edit_schedule
from perpetuum.harness.stories.attachments import HUMAN, Upload, store_attachments
from perpetuum.harness.stories.measurements import Measurement
from perpetuum.harness.stories.record import StoryResult
from perpetuum.harness.stories.reviewing import add_result
from perpetuum.harness.stories.store import add_story, change_story
from perpetuum.harness.stories.story import Status
from perpetuum.harness.stories.tries import Search, Try, TryVerdict, write_search
from perpetuum.harness.team.settings import edited_team_text
from tests.review.logs import logging
from tests.support import PNG, git
from tests.web import sample

LONG = "test_the_export_of_fifty_thousand_orders_keeps_every_umlaut_intact"


def fill(home, folder):
    """Return the address of every kind of page."""
    shop = sample.fill(home, folder)
    sample.deliver(shop.config().path)
    team = {"parallel": 2, "workspace": "merge", "metrics": {"p95": {"command": "echo 1", "better": "lower"}}}
    shop.team_path.write_text(edited_team_text(shop.team_path, shop.team_path.read_text(), team))
    edit_schedule(shop, crons=["* * * * *"])
    run = replace(read_run(shop, read_state(shop).run), slot=1)
    write_run(shop, run)
    write_run(shop, replace(run, id=f"{run.id[:-1]}1", slot=2, story="S-2", story_title=LONG))
    add_run(shop, f"{run.id[:-1]}1")
    _reviewed_twice(shop)
    _improving(shop)
    add_rule(shop, f"Never skip {LONG}.", "S-1")
    add_noticed(shop, f"{LONG} is slow.", "S-1")
    ask(shop, sample.QUESTION, story="S-2", options=[LONG, "By bank transfer"], several=True)
    now = datetime.now(UTC)
    job = JobRecord(
        "J-1", "S-2", LONG, ("python", LONG), "systemd", f"perpetuum-job-{LONG}", "/", "/", 9, now
    )
    write_jobs(shop, [replace(job, state=JobState.SUCCEEDED, started_at=now, ended_at=now, heard=True)])
    job_folder(shop, "J-1").mkdir(parents=True)
    tabs = ["", "new-story", "stories/S-1", "stories/S-1/edit", "stories/S-2", "stories/S-2/edit", "runs"]
    tabs += ["jobs", "inbox", "delivery", "delivery/plan", "delivery/tasks/1", "schedule", "goal", "rules"]
    return ["/", *(f"/projects/shop/{tab}" for tab in (*tabs, "team", "history", "reports"))]


def _reviewed_twice(shop):
    folder, done = shop.config().path, {"status": Status.DONE, "verdict": "checked"}
    story = add_story(shop, id="S-1", title=LONG, summary="", body=sample.BODY, labels=(LONG,), **done)
    check = CheckRecord(f"pytest -q -k {LONG}", True, "", "")
    for value in ("None", "orders"):
        if value == "orders":
            reopen_story(shop, "S-1", f"Nearly.\n\n{LONG}.py:2\n> return None\nReturn the orders.")
        base = git(folder, "rev-parse", "HEAD").strip()
        (folder / f"{LONG}.py").write_text(f"def {LONG}(orders):\n    return {value}\n")
        git(folder, "add", f"{LONG}.py")
        git(folder, "commit", "-qm", f"Return {value}")
        end = git(folder, "rev-parse", "HEAD").strip()
        result = StoryResult("checked", "fresh", commits=(end,), spans=((base, end),), checks=(check,))
        add_result(shop, "S-1", replace(result, branch="main", files=1, evidence=f"{LONG} passes."))
        change_story(shop, "S-1", lambda each: replace(each, **done))
    add_story(shop, id="S-3", title="Mail the invoice", summary="", **done)
    add_result(shop, "S-3", StoryResult("checked"))
    store_attachments(shop, story, [Upload(f"{LONG}.png", PNG), Upload(f"{LONG}.txt", b"x")], HUMAN)
    add = logging(shop, "S-1")
    add("told", f"Mend {LONG}.")
    add("command", f"pytest -q -k {LONG}", f"1 failed: {LONG}", failed=True)


def _improving(shop):
    add_story(shop, id="S-2", title="Speed up the search", summary="", improve="p95", target=30)
    tries = (
        Try(
            n,
            LONG,
            "b" * 40,
            "a" * 40,
            datetime.now(UTC),
            "R-1",
            verdict,
            Measurement("p95", 41, 41 - n, "ms"),
        )
        for n, verdict in enumerate(TryVerdict, 1)
    )
    write_search(shop, "S-2", Search("p95", tries=tuple(tries)))
