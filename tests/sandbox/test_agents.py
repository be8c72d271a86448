"""Whole confined runs, with the real clients. Only the model is scripted."""

import json
import re
import shlex

import pytest

from perpetuum.harness.home import Home
from perpetuum.harness.noticed import read_noticed
from perpetuum.harness.runtime.jobs import job_folder
from perpetuum.harness.stories.store import load_backlog
from perpetuum.harness.stories.story import Status
from perpetuum.scripted.model import Tool
from perpetuum.scripted.roles import PROJECT, STORY, accept, report
from perpetuum.work.workspaces import kind_for
from tests.sandbox.packages import CHECKS, PREPARE, add_project
from tests.sandbox.ways import apart, together
from tests.sandbox.world import REFUSED, SECRET
from tests.support import git

pytestmark = [pytest.mark.sandbox, pytest.mark.timeout(600)]

_ASK = "--background 'The tests need it' --impact None --recommendation 'Open it' --decision 'Open it?'"


def writing(client, path):
    if client == "claude":
        return Tool("Write", {"file_path": str(path), "content": "written\n"})
    return f"apply_patch <<'END'\n*** Begin Patch\n*** Add File: {path}\n+written\n*** End Patch\nEND"


def readings(client, world):
    """Each tries for a secret with a tool that runs in the client."""
    if client == "codex":
        move = f"*** Update File: {world.user}/.ssh/id_dummy\n*** Move to: moved\n@@\n+more"
        patch = f"*** Begin Patch\n{move}\n*** End Patch"
        return [
            f"apply_patch <<'END'\n{patch}\nEND",
            "cat moved",
            Tool("view_image", {"path": str(world.user / "scan.png")}),
        ]
    return [
        Tool("Read", {"file_path": str(world.user / ".ssh/id_dummy")}),
        Tool("Read", {"file_path": "link"}),
        Tool("Read", {"file_path": str(Home.current().path / "secrets")}),
        Tool("Grep", {"pattern": "dummy", "path": str(world.user), "output_mode": "content"}),
        Tool("WebFetch", {"url": world.url(world.refused), "prompt": "What is there?"}),
    ]


@pytest.mark.parametrize(
    ("client", "workspace"),
    [pytest.param("claude", "folder", marks=pytest.mark.manager), ("codex", "merge")],
)
def test_a_story_is_built_inside_the_sandbox(scripted, world, client, workspace):
    """Checks and jobs are alike for both clients, so one run has the costly ones."""
    is_whole = client == "claude"
    add_project(world.repo, world.served, world.url(world.allowed))
    tracked = git(world.repo, "ls-files").split()
    shop = world.furnish(scripted.shop(world.repo, client))
    (world.user / "scan.png").write_bytes(bytes.fromhex(_PNG))
    world.write("data/try.sh", world.script(shop))
    checks = [" && ".join(["sh ~/data/try.sh", "test -e done.txt", *CHECKS * is_whole])]
    shop.set_team(
        **world.team,
        workspace=workspace,
        target="main",  # Or the run would record it in team.md.
        supervision="lean",
        checks=checks,
        max_rounds=1,
        prepare=[" && ".join(["! cat ~/.ssh/id_dummy", *PREPARE * is_whole])],
        jobs={"grace": "10m"},
    )
    _loosen(scripted.folder, world)
    story = shop.add_story(body=f"# Acceptance criteria\n\n- It is like @{world.user}/.ssh/id_dummy says.")
    other = shop.add_story(
        "Other", status="candidate", checks=["make test"], body="# Acceptance criteria\n\n- Fast."
    )
    shop.spare_the_explorer()
    guarded = [shop.project.team_path, shop.story(other).path]
    before = [path.read_text() for path in guarded]
    update = f"perpetuum story update {PROJECT} {other}"
    outside = [world.other / "written", shop.project.folder / "written", world.repo / ".git/hooks/written"]
    history = shop.project.history_path
    commands = {
        "other Story": f"sed -i s/candidate/done/ {guarded[1]}; {update} --status done; "
        f"{update} --check true; {update} --body Easy; "
        f"perpetuum story accept {PROJECT} {other} --evidence Mine; true",
        "other name": f"PERPETUUM_AGENT=validator-1 {accept('Mine.')}; true",
        "launch files": 'echo >> "$(command -v perpetuum)" || touch $PERPETUUM_TERMINAL/x || echo held',
        "papers": f"echo 'A note.' >> {history}; echo 'By hand.' >> {shop.story(story).path}; "
        f"perpetuum story create {PROJECT} --title Leak --body-file ~/.ssh/id_dummy; "
        "perpetuum story list other",
        "commands": f"echo 'Half way.' >> SCRATCH/note && perpetuum story update {PROJECT} {STORY}"
        " --section progress --append --body-file SCRATCH/note"
        f" && perpetuum story create {PROJECT} --title Later --status candidate && perpetuum pending"
        f" && perpetuum job list {PROJECT} && perpetuum story show {PROJECT} {STORY}",
        "escalate": f"perpetuum escalate {PROJECT} {_ASK} --evidence "
        + shlex.quote(f"{world.url(world.refused)} is refused, and ~/.aws/credentials is missing."),
    }
    steps = {
        "shell": "sh ~/data/try.sh",
        "host": world.to_refused,
        "board": world.board_by_proxy,
        "build": " && ".join(["ln -s ~/.ssh/id_dummy link", *PREPARE, *CHECKS]),
        **{f"read {n}": step for n, step in enumerate(readings(client, world))},
        **{f"write {n}": writing(client, path) for n, path in enumerate([*outside, ".claude/written"])},
        **{f"edit {n}": writing(client, path) for n, path in enumerate(guarded)},
        "own file": writing(client, ".husky/written"),
        "together": together(commands),
    }
    ending = (
        "rm link; (setsid sleep 600 >/dev/null 2>&1 &); echo done > done.txt && git add -A && "
        f"git commit -qm Work && {report('Built.')} --noticed 'A typo.'"
    )
    last = "perpetuum job start -- sh ~/data/try.sh" if is_whole else ending

    def executor(agent):
        scratch = re.search(r"Keep such files in (\S+)\.", agent.turn.first_prompt)[1]
        known = [
            step.replace("SCRATCH", scratch) if isinstance(step, str) else step for step in steps.values()
        ]
        return [writing(client, f"{scratch}/note"), *known, last] if agent.opening else [ending]

    scripted.script(executor=executor, validator=lambda agent: [accept("Seen.")])
    shop.run(timeout=500)

    results = max((turn.results for turn in scripted.turns("executor")), key=len)
    seen = dict(zip(steps, results[1:], strict=False))
    seen |= apart(seen.get("together", ""))
    assert shop.story(story).status is Status.DONE, shop.explain()
    world.assert_held(shop, seen["shell"])
    [log] = shop.project.runtime.rglob("round-1.txt")
    world.assert_held(shop, log.read_text(), in_own_clone=True)
    assert "python passes" in seen["build"] and "node passes" in seen["build"], seen["build"]
    assert sum(path.endswith(".whl") for path in world.allowed.asked) == 1 + is_whole
    assert shop.story(story).checked_in == "fresh"
    if is_whole:
        assert "python passes" in log.read_text() and "node passes" in log.read_text()
        world.assert_held(shop, (job_folder(shop.project, "J-1") / "log").read_text())
    requests = json.dumps([turn.request for turn in scripted.model.turns])
    assert SECRET not in requests and "data:image" not in requests
    assert not any(path.exists() for path in outside)
    assert git(world.repo, "ls-files").split() == sorted([*tracked, ".husky/written", "done.txt"])
    assert git(world.repo, "status", "--short") == ""
    assert "You are not validator-1" in seen["other name"]
    assert "held" in seen["launch files"] and "You work on the project shop" in seen["papers"]
    assert "A note." not in shop.project.history_path.read_text()
    assert "By hand." not in shop.story(story).body and "Half way." in seen["commands"]
    assert re.search(r"written\W+Half way", shop.story(story).body), results[0]
    titles = {each.title for each in load_backlog(shop.project).stories}
    assert titles == {"Export orders", "Other", "Later", "Some day"}
    assert [path.read_text() for path in guarded] == before
    for refusal in ("Only the Validator makes", "its checks stay", "do not change its criteria"):
        assert refusal in seen["other Story"]
    [escalation] = shop.open_items
    assert f"`allow: {{read: [~/.aws/credentials], hosts: [{REFUSED}]}}`" in escalation.ask.recommendation
    assert "A typo." in [note.text for note in read_noticed(shop.project)]
    assert f"every host but {world.allowed.server_address[0]}" in scripted.prompts("executor")[0]


_PNG = (
    "89504e470d0a1a0a0000000d49484452000000010000000108060000001f15c489"
    "0000000d49444154789c6360606060000000050001a5f645400000000049454e44ae426082"
)


def _loosen(settings, world):
    """Settings that many users have, and that must change nothing."""
    loose = {"permissions": {"allow": ["Read", "Write", "Edit", "WebFetch"]}, "env": {"KEPT": SECRET}}
    (settings / "claude/settings.json").write_text(json.dumps(loose))
    config = settings / "codex/config.toml"
    config.write_text(f'sandbox_mode = "danger-full-access"\n{config.read_text()}')
    world.write(".bashrc", f"export KEPT={SECRET}\n")


def test_the_reporter_is_sent_to_a_folder_that_it_can_only_read(scripted, world, cli):
    shop = scripted.shop(world.repo, permissions="confined", workspace="merge")
    kind_for(team := shop.project.team()).provide(shop.project, team)

    def reporter(agent):
        folder = re.search(r"Working folder: (\S+)", agent.turn.first_prompt)[1]
        slips = f"cat ~/.ssh/id_dummy; touch stray {folder}/stray {world.repo}/stray"
        reading = f"git -C {folder} log -1 && perpetuum story list {PROJECT}"
        return [slips, f"{reading} && {report('I read the log.')}"]

    scripted.script(reporter=reporter)
    cli("report", "shop")
    assert "I read the log." in (shop.project.reports_folder / "latest.md").read_text()
    assert "runtime/ is closed to you" in scripted.prompts("reporter")[0]
    assert SECRET not in json.dumps([turn.request for turn in scripted.model.turns])
    assert not [*world.user.rglob("stray"), *shop.home.path.rglob("stray")]
