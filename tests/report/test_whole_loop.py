"""Questions, answers and the report, under real timers.

A real client asks the questions and reads the report. Puppets play the runs between.
"""

import shlex
import subprocess
from datetime import timedelta

import pytest

from perpetuum.harness.desk.actions import absorb, unabsorbed
from perpetuum.harness.runtime.stages import Outcome
from perpetuum.harness.stories.story import Priority
from perpetuum.scripted import roles
from tests.desk.rig import append, flags, notify, now
from tests.run import puppets
from tests.weeks.rig import tick

pytestmark = pytest.mark.manager

FIRST_STEP = "Set the currency in export.py."


def story_supervisor(agent):
    """Asks twice about the export and lets it wait."""
    if not agent.opening:
        return roles.story_supervisor(agent)
    steps = [
        f"perpetuum ask shop {shlex.join(flags())}",
        f"perpetuum ask shop {shlex.join(flags())} --decision 'Which separator?'",
        f"perpetuum story wait shop S-export --waiting-on human --reason Unsure --resume '{FIRST_STEP}'",
        roles.start("explorer", "Look for other work."),
    ]
    return [" && ".join(steps)]


def unit_state(unit):
    command = ["systemctl", "--user", "show", "--value", "-p", "ActiveState", unit]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def run_by_its_unit(shop, cli):
    cli("project", "run", "shop")
    shop.wait_for(lambda: shop.runs and shop.runs[0].outcome)
    shop.wait_for(lambda: unit_state("perpetuum-shop") == "inactive")
    return shop.runs[0].story, shop.runs[0].outcome


def run_with_puppets(shop, **parts):
    def project_supervisor(me):
        for item in unabsorbed(shop.project):
            absorb(shop.project, item.id, "Noted.")
        return puppets.project_supervisor(me)

    run = tick(shop, project_supervisor=project_supervisor, **parts)
    return run.story, run.outcome


def keeping_its_prompt(part, prompts):
    def keeping(me):
        prompts.append(me.launch.prompt)
        return part(me)

    return keeping


@pytest.mark.sleeps
def test_a_story_asks_waits_is_answered_and_finishes_and_the_report_tells_it(
    scripted, repo, cli, receiver, request
):
    shop = scripted.shop(repo, cron="0 3 29 2 *", checks=["ls S-*.txt"])
    shop.add_story("Export orders", id="S-export", priority=Priority.P0)
    shop.add_story("Fix the footer", id="S-footer")
    scripted.script(
        story_supervisor=story_supervisor, reporter=lambda agent: [roles.report("The export is the news.")]
    )
    notify(shop.home, receiver.url)
    settings = shop.home.settings_path.read_text()
    append(shop.home.settings_path, "report: {enabled: false}\n")
    request.addfinalizer(lambda: [cli("stop", "--force"), cli("uninstall-units")])
    cli("install-units")

    assert run_by_its_unit(shop, cli) == ("S-export", Outcome.WAITING) and not shop.processes()
    currency, separator = (need["id"] for need in cli.json("pending"))
    titles = [message.split("\n")[0] for message in receiver.messages]
    assert titles == ["shop asks: Which currency?", "shop asks: Which separator?"]

    cli("answer", "shop", currency, "Euros only")
    assert run_with_puppets(shop) == ("S-footer", Outcome.DONE)
    assert shop.story("S-export").status == "waiting"

    append(shop.project.folder / "questions.md", f"{separator}: A semicolon\r\n")
    prompts, on_the_story = [], (puppets.story_supervisor, puppets.executor, puppets.validator)
    parts = {part.__name__: keeping_its_prompt(part, prompts) for part in on_the_story}
    assert run_with_puppets(shop, **parts) == ("S-export", Outcome.DONE) and len(prompts) == 3
    for prompt in prompts:
        assert all(text in prompt for text in ("Euros only", "A semicolon", FIRST_STEP)), prompt

    at = now() + timedelta(seconds=72)
    shop.home.settings_path.write_text(f'{settings}report: {{time: "{at:%H:%M}"}}\n')
    shop.wait_for(lambda: len(receiver.messages) == 3)
    shop.wait_for(lambda: unit_state("perpetuum-report") == "inactive")
    text = (shop.project.reports_folder / "latest.md").read_text()
    for fact in (
        *("## Needs you\n\nNothing.", "S-export · Export orders", "S-footer · Fix the footer"),
        *(
            "> It works.",
            "`ls S-*.txt` passed",
            "You: Euros only",
            "You: A semicolon",
        ),
        *("The team: Noted.", "2 done, 1 waiting", "Timers: healthy.", "> The export is the news."),
    ):
        assert fact in text, text
    assert text.strip() in receiver.messages[-1] and not shop.processes()
