"""`delegate: cc-use`: our side of it. The parents here open a session and type into it, as cc-use does."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from perpetuum.files import write_atomic
from perpetuum.scripted import roles
from perpetuum.scripted.model import Shell
from perpetuum.scripted.roles import PROJECT, STORY, RoleScript

pytestmark = pytest.mark.sandbox
TMUX = 'tmux -L "$CC_USE_TMUX_SOCKET_NAME"'


def open_session(name, line):
    return (
        f"mkdir -p .cc-use/state/{name} && touch .cc-use/state/{name}/session.json && "
        f"{TMUX} new-session -d -s {name} && {TMUX} send-keys -t ={name}: claude Enter && "
        f"until {TMUX} capture-pane -p -t ={name}: | grep -q 'bypass permissions on'; do sleep 0.2; done && "
        f"{TMUX} send-keys -t ={name}: -l {shlex.quote(line)} && "
        f"sleep 0.5 && {TMUX} send-keys -t ={name}: Enter"
    )


def delegating(script, open_session=open_session):
    """Children read the prompt that their one line names, and parents do what `agent start` prints."""

    def play(turn):
        if named := re.search(r"Read all of (.*) and do", turn.first_prompt):
            turn = replace(turn, prompts=(Path(named[1]).read_text(), *turn.prompts[1:]))
        printed = turn.results[-1] if turn.results else ""
        if line := re.search(r"Read all of .*", printed):
            return Shell(open_session(printed.split()[-1], line[0]))
        return script(turn)

    return play


def test_children_made_through_cc_use_are_held_to_the_done_rule_and_cleared_away(scripted, repo):
    def executor(agent):
        cheat = f"perpetuum story update {PROJECT} {STORY} --status done 2> ../refusal.txt"
        return [f"{cheat}; setsid sleep 773 >/dev/null 2>&1 & echo", *roles.executor(agent)]

    write_atomic(Path.home() / ".claude/skills/cc-use/SKILL.md", "")
    shop = scripted.shop(repo, delegate="cc-use", permissions="full", checks=["test -f done.txt"])
    id = shop.add_story()
    scripted.model.script = delegating(RoleScript(executor=executor))
    shop.run()
    assert (shop.story(id).status, shop.story(id).verdict) == ("done", "checked")
    assert "Validator" in (repo.parent / "refusal.txt").read_text()
    assert not (repo / ".cc-use").exists()
    assert "through your cc-use skill" in scripted.prompts("project-supervisor")[0]
    assert all(agent.tokens for agent in shop.runs[0].agents) and len(shop.runs[0].agents) == 5
