"""Rules, the log and agents' notes from end to end: real clients, and the default settings."""

import json
import re
import shutil

import pytest

from perpetuum.commands.review.replies import reopen_story
from perpetuum.commands.stories import cancel_story
from perpetuum.harness.desk.rules import read_rules, rules_path
from perpetuum.scripted.roles import PROJECT, accept, report
from tests.sandbox.test_agents import writing
from tests.support import wait_for

pytestmark = [pytest.mark.sandbox, pytest.mark.timeout(600)]

SECRET = "tok-9fK2mQ7xLp4Zr8Vb3Nd6"
RULE = "Never touch `migrations/`, not even $1."


@pytest.mark.parametrize("client", ["claude", "codex"])
def test_a_night_keeps_the_rules_and_leaves_its_log_and_its_notes(client, scripted, repo, cli, tmp_path):
    shop = scripted.shop(repo, client, workspace=None, permissions=None)
    shop.home.extend_environment({"SHOP_TOKEN": SECRET})
    monday = shop.add_story("Monday's")
    for comment, rule in ((RULE, RULE), ("Too many commits.", None), ("Again, too many commits.", None)):
        cancel_story(shop.project, monday, "Not now.")
        reopen_story(shop.project, monday, comment, rule=rule)
    cancel_story(shop.project, monday, "Not now.")
    story, rules = shop.add_story(body="# Acceptance criteria\n\n- It exports."), rules_path(shop.project)

    def executor(agent):
        folder = re.search(r"Working folder: (\S+)", agent.turn.first_prompt)[1]
        return [
            f"echo key {SECRET}; exit 3",
            f"echo '- Agents are right.' >> {rules}; perpetuum tell {PROJECT} --always 'Agents are right.'",
            writing(client, f"{folder}/export.txt"),
            f"git add -A && git commit -qm Work && {report('Built.')} --noticed 'Totals drift.'",
        ]

    def explorer(agent):
        note = re.search(r"(N-\w+) \S+ The footer", agent.turn.first_prompt)[1]
        return [
            f"perpetuum note story {PROJECT} {note} --into "
            f'"$(perpetuum story create {PROJECT} --title Footer --status candidate)"',
            f"perpetuum rule propose {PROJECT} 'One commit a Story.' --evidence 'Said twice.'",
            report("Looked."),
        ]

    judged = f"{accept('Seen.')} --noticed 'The footer is stale.'"
    scripted.script(executor=executor, validator=lambda _: [judged], explorer=explorer)
    with (followed := tmp_path / "followed").open("w") as output:
        follower = shop.spawn("story", "log", "shop", story, "-f", "--json", output=output)
    try:
        shop.run(timeout=400)
        wait_for(lambda: "story accept" in followed.read_text())
    finally:
        follower.kill()
        follower.wait()
    if not scripted.turns("explorer"):  # Lean supervision may leave it to the next run.
        shop.run(timeout=150)
    assert shop.story(story).status == "done", shop.explain()

    assert all(RULE in scripted.prompts(role)[0] for role in ("executor", "validator"))
    assert "reject work that breaks one" in scripted.prompts("validator")[0]
    assert "Again, too many commits." in scripted.prompts("explorer")[0]
    [question] = shop.open_items
    assert [rule.text for rule in read_rules(shop.project)] == [RULE]
    cli("answer", "shop", question.id, "yes")
    listed = json.loads(cli("rule", "list", "shop", "--json").stdout)["rules"]
    assert [(each["text"], each["source"]) for each in listed] == [
        (RULE, monday),
        ("One commit a Story.", question.id),
    ]

    shutil.rmtree(scripted.folder)  # with the clients' transcripts
    turns = json.loads(cli("story", "log", "shop", story, "--json").stdout)
    [turn] = [each for each in turns if each["agent"]["role"] == "executor"]
    told, leak, refused, edit, last, *_ = turn["entries"]
    assert (turn["agent"]["client"], told["kind"]) == (client, "told") and RULE in told["text"]
    assert turn["tokens"] >= 3 * 120 and turn["started_at"] < turn["ended_at"]
    assert (leak["kind"], leak["failed"]) == ("command", True)
    assert leak["output"] == "Exit code 3\nkey (secret SHOP_TOKEN)"
    assert refused["failed"] and "Only the human may give instructions" in refused["output"]
    assert (edit["kind"], edit["output"], edit["failed"]) == ("edit", "+written", False)
    assert edit["text"] == "export.txt" and "agent report" in last["text"]
    assert "story accept" in str([each for each in turns if each["agent"]["role"] == "validator"])
    stored = [path.read_text() for path in (shop.project.runtime / "logs").rglob("*.jsonl")]
    assert SECRET not in "".join(stored)
    assert leak["output"] in [json.loads(line)["output"] for line in followed.read_text().split("\n")[:-1]]

    review = cli("review", "shop").stdout
    assert f"{story}: Totals drift." in review and "The footer" not in review
