"""Values are planted through a check, a job and every command of an agent, and then searched for."""

import json
import os
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from perpetuum.harness.runtime.jobs import job_folder
from perpetuum.run.announce import announce
from perpetuum.scripted.model import Say
from perpetuum.scripted.roles import PROJECT, STORY
from tests.done.rig import COMMIT, sh
from tests.jobs.rig import leave_jobs, shop_for_jobs, states
from tests.programs import program
from tests.run.mixed import play_with_clients
from tests.setup.receiver import receiver
from tests.support import wait_for

ENV, COPIED, FORGE = "q7Rv2mXe9LbT4kWz8NcY3hJd", "Fg5Tb8Ws1Zk6Pn3Dx9Hm2Qa7", "Zx81Kq0pLm27Vb55Jr40Ct63"
ALL = f'"$SHOP_TOKEN $(cat .env) {COPIED} {FORGE}"'


def plant(shop):
    sh(shop.folder, f"echo .env > .gitignore; {COMMIT}; echo DB_PASSWORD={COPIED} > .env")
    shop.home.extend_environment({"SHOP_TOKEN": ENV})
    (shop.home.path / "secrets").write_text(f"GITEA_TOKEN={FORGE}\n")


def leaks(text):
    return [value for value in (ENV, COPIED, FORGE) if value[:12] in text or value[12:] in text]


def leaking_files(home):
    files = (path for path in home.path.rglob("*") if path.is_file())
    others = (path for path in files if path.name not in ("env", "secrets", ".env"))
    return [path for path in others if leaks(path.read_text(errors="replace"))]


@contextmanager
def watching_ps():
    """Gives each command line that shows the env file's value."""
    seen, done = set(), threading.Event()

    def watch():
        while not done.wait(0.05):
            for process in filter(str.isdecimal, os.listdir("/proc")):  # noqa: PTH208 (thrice as fast)
                with suppress(OSError):
                    line = os.fsdecode(Path(f"/proc/{process}/cmdline").read_bytes())
                    seen.update([line] if ENV in line and FORGE not in line else [])  # Not the agents' own.

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield seen
    finally:
        done.set()


def leaky_shop(scripted, repo, client, **team):
    """Return a shop whose `prepare`, check and agents give away all the values that they can."""
    shop = scripted.shop(
        repo,
        client,
        workspace="merge",
        supervision="full",
        max_rounds=2,
        copy=[".env"],
        prepare=["cat .env; env"],
        checks=["env | grep SHOP; cat .env; base64 .env; false"],
        **team,
    )
    plant(shop)
    asking = " ".join(f"--{part} {ALL}" for part in ("background", "impact", "recommendation", "decision"))

    def executor(agent):
        work = f"date +%N > a.txt; {COMMIT}"
        commands = [
            f"echo {ALL}; {work}",
            f"perpetuum story update {PROJECT} {STORY} --section progress --body {ALL}",
            f"echo {ALL} | perpetuum story create {PROJECT} --title 'Use {COPIED}' --summary-file -",
            f"perpetuum story update {PROJECT} {STORY} --check 'tool {COPIED}' 2>&1 | cat",
            f"perpetuum ask {PROJECT} {asking} --evidence {ALL}",
            f"perpetuum escalate {PROJECT} {asking} --evidence {ALL}",
            f"echo {ALL} | tee -a $PERPETUUM_HOME/projects/shop/history.md || true",
        ]
        ending = f"perpetuum agent report {ALL} --noticed {ALL}"
        return ["; ".join([*commands * agent.opening, ending]), Say(f"It is {COPIED}.")]

    def validator(agent):
        if agent.opening:
            return [f"perpetuum story reject {PROJECT} {STORY} --reason {ALL}"]
        return [f"perpetuum story accept {PROJECT} {STORY} --evidence {ALL}"]

    def reporter(agent):
        return [f"perpetuum agent report 'The key is {COPIED}.'"]

    scripted.script(executor=executor, validator=validator, reporter=reporter)
    return shop


@contextmanager
def keeping_the_values(scripted, shop):
    """Add a Story for the block to run, and give a list for all that it prints. Then search everywhere."""
    id, printed = shop.add_story(), []
    with receiver() as (url, received), watching_ps() as shown_by_ps:
        shop.home.settings_path.write_text(f"notify: [{url}]\n")
        yield printed
    results = [result for turn in scripted.turns("executor") for result in turn.results]
    assert any(ENV in result for result in results)
    assert any("holds the value of the secret DB_PASSWORD" in result for result in results), results
    assert "SHOP_TOKEN=(secret SHOP_TOKEN)" in shop.story(id).body, shop.explain()
    assert "(secret GITEA_TOKEN)" in json.dumps(received)
    prompts = [prompt for turn in scripted.model.turns for prompt in turn.prompts]
    assert not leaks(json.dumps([received, printed, prompts]))
    assert (leaking_files(shop.home), shown_by_ps) == ([], set())


@pytest.mark.timeout(600)
def test_no_value_of_a_guarded_run_is_stored_shown_or_sent(scripted, repo, cli):
    """Those who give no value away are played by the client that starts faster."""
    shop = leaky_shop(scripted, repo, "claude", agents={"executor": "codex", "validator": "codex"})
    with keeping_the_values(scripted, shop) as printed:
        printed += [shop.run(), cli("doctor", "--checks", status=None).stdout]


@pytest.mark.timeout(600)
def test_no_value_of_a_confined_run_is_stored_shown_or_sent(scripted, repo, cli, capsys):
    """An agent's own process knows few of the values here, so the keeper must mask them."""
    program("srt")
    shop = leaky_shop(scripted, repo, "claude", permissions="confined", allow={"env": ["SHOP_TOKEN"]})
    with keeping_the_values(scripted, shop) as printed:
        _, supervisors = play_with_clients(shop, "executor", "validator")
        printed += [*announce(shop.project), capsys.readouterr().out]
        printed += [*supervisors.messages, *(launch.prompt for launch in supervisors.launches.values())]
        printed.append(page := cli("report", "shop").stdout)
    assert "The key is (secret" in page


@pytest.mark.manager
def test_a_job_keeps_no_value_in_its_log_or_its_command(repo):
    shop = shop_for_jobs(repo, {"max": 2}, workspace="merge", copy=[".env"])
    plant(shop)
    shop.add_story()
    halves = 'printf %.9s "$SHOP_TOKEN"; echo "$SHOP_TOKEN" | cut -c10-; printf last'
    _, replies = leave_jobs(shop, f"echo {ENV}", f"cat .env; {halves}")
    assert "holds the value of the secret SHOP_TOKEN" in replies[0].text
    wait_for(lambda: states(shop) == ["succeeded"], explain=lambda: states(shop))
    log = (job_folder(shop.project, "J-1") / "log").read_text()
    assert log == "DB_PASSWORD=(secret DB_PASSWORD)\n(secret SHOP_TOKEN)\nlast"
    assert leaking_files(shop.home) == []
