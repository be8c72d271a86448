"""A confined Story with real clients: rules, pictures, stepping in, notes, chats and the log.

Each launch and each confined command costs seconds, so every one of them shows several things.
"""

import json
import re
import shlex
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from perpetuum.agents.traces import noted_transcripts
from perpetuum.cli import run
from perpetuum.commands.review.replies import reopen_story
from perpetuum.commands.stories import cancel_story
from perpetuum.harness.desk.rules import read_rules, rules_path
from perpetuum.harness.logs.reading import agent_logs
from perpetuum.scripted.model import Hang, Say, Shell, Tool
from perpetuum.scripted.roles import PROJECT, STORY, accept, report
from tests.done.rig import sh
from tests.sandbox.test_agents import writing
from tests.setup.terminal import Terminal
from tests.support import PNG, git, snapshot, wait_for

pytestmark = [pytest.mark.sandbox, pytest.mark.timeout(900)]
ATTACH = f"perpetuum story update {PROJECT} {STORY} --attach"
SECRET = "tok-9fK2mQ7xLp4Zr8Vb3Nd6"
RULE = "Never touch `migrations/`, not even $1."
SAID = "Agents are right."


@pytest.fixture
def typed(capsys):
    """Run a command in this process, and return what it printed."""

    def printed(*words):
        capsys.readouterr()
        assert run([*map(str, words)]) == 0, capsys.readouterr().err
        return capsys.readouterr().out.strip()

    return printed


def test_a_story_keeps_the_rules_is_taken_and_given_and_leaves_its_log(scripted, repo, typed, tmp_path):
    shop, monday, id, mock = shop_with_a_rule(scripted, repo, typed, "claude")
    with following(shop, id, tmp_path / "followed") as followed:
        folder = begin_and_take(scripted, shop, typed, id, "claude", mock, followed)
        sh(folder, "echo 2 > price; git commit -qam 'By hand'; rm notes")
        give_and_finish(scripted, shop, typed, id)
        wait_for(lambda: "story accept" in followed.read_text())
    check_lessons(scripted, shop, typed, id, monday)
    check_chats(scripted, shop, id, mock, tmp_path, said="The number is by hand.", price=2)
    assert not [*shop.project.worktrees.iterdir()] and (repo / "price").read_text() == "2\n"

    shutil.rmtree(scripted.folder)  # with the clients' transcripts
    turns = json.loads(typed("story", "log", "shop", id, "--json"))
    first, second = [each for each in turns if each["agent"]["role"] == "executor"]
    check_first_turn(shop, first, "claude", followed)
    assert "agent report" in second["entries"][1]["text"]
    assert "story accept" in str([each for each in turns if each["agent"]["role"] == "validator"])


def test_codex_is_stopped_at_work_is_asked_about_it_and_leaves_its_log(scripted, repo, typed, tmp_path):
    """What follows `story give` is alike for both clients."""
    shop, _, id, mock = shop_with_a_rule(scripted, repo, typed, "codex")
    with following(shop, id, tmp_path / "followed") as followed:
        begin_and_take(scripted, shop, typed, id, "codex", mock, followed)
    check_chats(scripted, shop, id, mock, tmp_path, said=SAID, price=1)
    assert not [*shop.project.worktrees.glob("chat-*")]

    shutil.rmtree(scripted.folder)  # with the clients' transcripts
    [turn] = json.loads(typed("story", "log", "shop", id, "--agent", "executor", "--json"))
    check_first_turn(shop, turn, "codex", followed)


def shop_with_a_rule(scripted, repo, typed, client):
    """Return the shop, the Story that the rule came from, a ready Story, and the picture attached to that."""
    team = {"workspace": "merge", "permissions": "confined", "supervision": "lean"}
    shop = scripted.shop(repo, client, checks=["grep -qx 2 price"], **team)
    shop.home.extend_environment({"SHOP_TOKEN": SECRET})
    monday = shop.add_story("Monday's")
    for comment, rule in ((RULE, RULE), ("Too many commits.", None), ("Again, too many commits.", None)):
        cancel_story(shop.project, monday, "Not now.")
        reopen_story(shop.project, monday, comment, rule=rule)
    cancel_story(shop.project, monday, "Not now.")
    (mock := Path.home() / "mock up.png").write_bytes(PNG)
    body = "# Acceptance criteria\n\n- As in the picture."
    id = typed("story", "create", "shop", "--title", "Price", "--body", body, "--attach", mock)
    return shop, monday, id, mock


@contextmanager
def following(shop, id, path):
    with path.open("w") as output:
        follower = shop.spawn("story", "log", "shop", id, "-f", "--json", output=output)
    try:
        yield path
    finally:
        follower.kill()
        follower.wait()


def begin_and_take(scripted, shop, typed, id, client, mock, followed):
    kept = shop.project.attachments_folder / id / "mock-up.png"
    look = (
        Tool("Read", {"file_path": str(kept)})
        if client == "claude"
        else Tool("view_image", {"path": str(kept)})
    )
    commands = (
        f"cp {kept} $TMPDIR/page.png && {ATTACH} $TMPDIR/page.png && ln -s '{mock}' $TMPDIR/link",
        f"{ATTACH} $TMPDIR/link",
        f"echo '- {SAID}' >> {rules_path(shop.project)}",
        f"perpetuum tell {PROJECT} --always '{SAID}'",
        "echo 1 > price; git add price export.txt; git commit -qm Guess; echo half > notes",
        f"echo key {SECRET}; exit 3",
    )

    def executor(agent):
        folder = re.search(r"Working folder: (\S+)", agent.turn.first_prompt)[1]
        return [look, writing(client, f"{folder}/export.txt"), "; ".join(commands), Hang()]

    scripted.script(executor=executor)
    keeper = shop.spawn()
    shop.wait_for(lambda: any(len(turn.results) == 3 for turn in scripted.turns("executor")), 240)
    shop.wait_for(lambda: "Exit code 3" in followed.read_text())  # It is logged while the agent lives.
    last = scripted.turns("executor")[-1]
    assert f"{kept} (human)" in last.first_prompt and "iVBORw0KGgo" in json.dumps(last.request)
    assert "There is no file" in last.results[2]  # What the sandbox hides, the keeper does not fetch.
    attached = json.loads(typed("story", "show", "shop", id, "--json"))["attachments"]
    assert [(each["by"], Path(each["path"]).read_bytes()) for each in attached] == [
        ("human", PNG),
        ("executor", PNG),
    ]

    folder = Path(typed("story", "take", "shop", id))
    assert not shop.processes()
    shop.finish(keeper)
    assert sh(folder, "git log -1 --format=%s; git status --short") == "Guess\n?? notes"
    assert [rule.text for rule in read_rules(shop.project)] == [RULE]
    return folder


def give_and_finish(scripted, shop, typed, id):
    def executor(agent):
        return [f"{report('The number is by hand.')} --noticed 'Totals drift.'"]

    def explorer(agent):
        note = re.search(r"(N-\w+) \S+ The footer", agent.turn.first_prompt)[1]
        return [
            f"perpetuum note story {PROJECT} {note} --into "
            f'"$(perpetuum story create {PROJECT} --title Footer --status candidate)"; '
            f"perpetuum rule propose {PROJECT} 'One commit a Story.' --evidence 'Said twice.'; "
            + report("Looked.")
        ]

    typed("story", "give", "shop", id, "--comment", "Two is right.")
    judged = f"{accept('It is two.')} --noticed 'The footer is stale.'"
    scripted.script(executor=executor, validator=lambda _: [judged], explorer=explorer)
    shop.run(timeout=400)
    assert shop.story(id).verdict_text == "checked", shop.explain()
    told = scripted.prompts("validator")[0]
    assert "Two is right." in told and "executor/page.png (executor)" in told


def check_lessons(scripted, shop, typed, id, monday):
    assert all(RULE in scripted.prompts(role)[0] for role in ("executor", "validator"))
    assert "reject work that breaks one" in scripted.prompts("validator")[0]
    assert "Again, too many commits." in scripted.prompts("explorer")[0]
    [question] = shop.open_items
    assert [rule.text for rule in read_rules(shop.project)] == [RULE]
    typed("answer", "shop", question.id, "yes")
    listed = json.loads(typed("rule", "list", "shop", "--json"))["rules"]
    assert [(each["text"], each["source"]) for each in listed] == [
        (RULE, monday),
        ("One commit a Story.", question.id),
    ]
    review = typed("review", "shop")
    assert f"{id}: Totals drift." in review and "The footer" not in review


def chat(scripted, shop, id, socket, command):
    """Open a chat in which the agent runs that command, leave it, and return the last turn and the screen."""
    scripted.model.turns.clear()
    scripted.model.script = lambda turn: Say("Ask me anything.") if turn.results else Shell(command)
    terminal, words = Terminal(socket), [sys.executable, "-m", "perpetuum", "story", "chat", "shop", id]
    terminal.tmux("new-session", "-d", "-x200", "-y50", f"{shlex.join(words)}; echo exit status $?; exec cat")
    try:
        wait_for(lambda: "Ask me anything." in terminal.screen(), 120, terminal.screen)
        turn = scripted.model.turns[-1]
        terminal.tmux("set-buffer", "/exit", ";", "paste-buffer", "-p")
        terminal.press_until("Enter", lambda: "exit status" in terminal.screen(), 4)
        assert "exit status 0" in terminal.screen()
        return turn, terminal.screen()
    finally:
        terminal.tmux("kill-server")


def check_chats(scripted, shop, id, mock, tmp_path, *, said, price):
    """The last Executor has `said` those words, and the Story's work has that price."""
    before = snapshot(shop.project.stories_folder), git(shop.project.private_folder, "tag")
    [transcript] = noted_transcripts(agent_logs(shop.project, id, agent="executor")[-1].folder)
    conversation = transcript.read_bytes()
    slips = f"echo 3 > price; git tag slip; perpetuum story cancel shop {id}; ls ~/*.png"
    turn, _ = chat(scripted, shop, id, tmp_path / "t", f"echo is $(cat price) in $PWD; {slips}")
    assert said in json.dumps(turn.request) and "The human is at" in turn.prompt
    assert f"is {price} in {shop.project.worktrees}/chat-" in turn.results[0]
    assert mock.name not in turn.results[0]
    assert transcript.read_bytes() == conversation

    transcript.unlink()
    log = shop.project.runtime / "chats" / id / "agents/chat/log.txt"
    turn, screen = chat(scripted, shop, id, tmp_path / "u", f"grep '{said[:10]}' {log}")
    assert str(log) in turn.first_prompt and said in turn.results[0]
    assert "starts from our log" in screen
    assert before == (snapshot(shop.project.stories_folder), git(shop.project.private_folder, "tag"))


def check_first_turn(shop, turn, client, followed):
    told, _, edit, slips, *_ = turn["entries"]
    assert (turn["agent"]["client"], told["kind"]) == (client, "told") and RULE in told["text"]
    assert (edit["kind"], edit["output"], edit["failed"]) == ("edit", "+written", False)
    assert edit["text"] == "export.txt"
    assert (slips["kind"], slips["failed"]) == ("command", True)
    assert slips["output"].startswith("Exit code 3\n") and "key (secret SHOP_TOKEN)" in slips["output"]
    assert "Only the human may give instructions" in slips["output"]
    assert turn["tokens"] >= 120 and turn["started_at"] < turn["ended_at"]
    stored = [path.read_text() for path in (shop.project.runtime / "logs").rglob("*.jsonl")]
    assert SECRET not in "".join(stored)
    assert slips["output"] in [json.loads(line)["output"] for line in followed.read_text().split("\n")[:-1]]
