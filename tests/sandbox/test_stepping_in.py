"""One Story under default settings, with real clients: pictures, taking it over, and a talk afterwards."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from perpetuum.agents.traces import noted_transcripts
from perpetuum.harness.logs.reading import agent_logs
from perpetuum.scripted.model import Hang, Say, Shell, Tool
from perpetuum.scripted.roles import PROJECT, STORY, accept, report
from tests.done.rig import sh
from tests.setup.terminal import Terminal
from tests.support import DEFAULTS, PNG, git, snapshot, wait_for

pytestmark = [pytest.mark.sandbox, pytest.mark.timeout(600)]
ATTACH = f"perpetuum story update {PROJECT} {STORY} --attach"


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


@pytest.mark.parametrize("client", ["claude", "codex"])
def test_a_story_with_a_picture_is_taken_given_back_and_talked_about(scripted, repo, cli, tmp_path, client):
    shop = scripted.shop(repo, client, checks=["test ! -e price || grep -qx 2 price"], **DEFAULTS)
    (mock := Path.home() / "mock up.png").write_bytes(PNG)
    body = "# Acceptance criteria\n\n- As in the picture."
    id = cli("story", "create", "shop", "--title", "Price", "--body", body, "--attach", mock).stdout.strip()
    kept = shop.project.attachments_folder / id / "mock-up.png"
    look = (
        Tool("Read", {"file_path": str(kept)})
        if client == "claude"
        else Tool("view_image", {"path": str(kept)})
    )
    scripted.script(
        executor=lambda agent: [
            look,
            f"cp {kept} $TMPDIR/page.png && {ATTACH} $TMPDIR/page.png && ln -s '{mock}' $TMPDIR/link; "
            f"{ATTACH} $TMPDIR/link; echo 1 > price; git add price; git commit -qm Guess; echo half > notes",
            Hang(),
        ]
    )
    keeper = shop.spawn()
    shop.wait_for(lambda: any(len(turn.results) == 2 for turn in scripted.turns("executor")), 240)
    last = scripted.turns("executor")[-1]
    assert f"{kept} (human)" in last.first_prompt and "iVBORw0KGgo" in json.dumps(last.request)
    assert "There is no file" in last.results[1]  # What the sandbox hides, the keeper does not fetch.
    attached = cli.json("story", "show", "shop", id)["attachments"]
    assert [(each["by"], Path(each["path"]).read_bytes()) for each in attached] == [
        ("human", PNG),
        ("executor", PNG),
    ]

    folder = Path(cli("story", "take", "shop", id, timeout=300).stdout.strip())
    assert not shop.processes()
    shop.finish(keeper)
    assert sh(folder, "git log -1 --format=%s; git status --short") == "Guess\n?? notes"
    sh(folder, "echo 2 > price; git commit -qam 'By hand'; rm notes")
    cli("story", "give", "shop", id, "--comment", "Two is right.")
    scripted.script(
        executor=lambda agent: ["cat price", report("The number is by hand.")],
        validator=lambda agent: [accept("It is two.")],
    )
    shop.run(timeout=300)
    assert shop.story(id).verdict_text == "checked" and (repo / "price").read_text() == "2\n"
    told = scripted.prompts("validator")[0]
    assert "Two is right." in told and "executor/page.png (executor)" in told

    before = snapshot(shop.project.stories_folder), git(shop.project.private_folder, "tag")
    [transcript] = noted_transcripts(agent_logs(shop.project, id, agent="executor")[-1].folder)
    said = transcript.read_bytes()
    slips = f"echo 3 > price; git tag slip; perpetuum story cancel shop {id}; ls ~/*.png"
    turn, _ = chat(scripted, shop, id, tmp_path / "t", f"echo is $(cat price) in $PWD; {slips}")
    assert "The number is by hand." in json.dumps(turn.request) and "The human is at" in turn.prompt
    assert f"is 2 in {shop.project.worktrees}/chat-" in turn.results[0] and mock.name not in turn.results[0]
    assert transcript.read_bytes() == said

    transcript.unlink()
    log = shop.project.runtime / "chats" / id / "agents/chat/log.txt"
    turn, screen = chat(scripted, shop, id, tmp_path / "u", f"grep 'The number is' {log}")
    assert str(log) in turn.first_prompt and "The number is by hand" in turn.results[0]
    assert "starts from our log" in screen
    assert before == (snapshot(shop.project.stories_folder), git(shop.project.private_folder, "tag"))
    assert not [*shop.project.worktrees.iterdir()] and (repo / "price").read_text() == "2\n"
