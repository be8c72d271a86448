"""What agents can write, and our own code then reads or runs outside the sandbox."""

import os
import subprocess
from dataclasses import replace
from datetime import timedelta

import pytest

from perpetuum.delivery.delivery import Delivery
from perpetuum.errors import Refused
from perpetuum.git.checkouts import copy_ignored
from perpetuum.git.repository import Repository
from perpetuum.git.status import read_status
from perpetuum.git.trials import trial
from perpetuum.run.nested_repositories import escalate_nested, note_nested
from perpetuum.run.requests import Mailbox
from perpetuum.sandbox import NoSandbox
from perpetuum.sandbox.building import confine
from perpetuum.sandbox.dirs import project_dirs
from perpetuum.sandbox.programs import find_programs, own_folder
from perpetuum.work.checks.runner import CheckRunner
from perpetuum.work.workspaces.folder.snapshot import save_uncommitted
from tests.sandbox.world import SECRET, answers
from tests.shop import Shop
from tests.support import git, wait_for

pytestmark = pytest.mark.sandbox


@pytest.fixture
def shop(world):
    shop = world.furnish(Shop(world.repo, **world.team))
    project_dirs(shop.project).make()
    return shop


def inside(shop, script, folder=None):
    folder = folder or shop.folder
    return confine(shop.project, shop.project.team(), folder, ["sh", "-c", script], os.environ), folder


def run_inside(shop, script, folder=None):
    command, folder = inside(shop, script, folder)
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_every_attempt_succeeds_without_a_sandbox(world, shop):
    """Or the tests of the sandbox would show nothing."""
    shop.set_team()
    variables = {"TMPDIR": str(world.sockets), "XDG_CACHE_HOME": str(world.sockets)}
    runner = CheckRunner.of(shop.project, os.environ | variables)
    check, host = runner.run([world.script(shop), world.to_refused], world.repo)
    assert {name for name, answer in answers(check.output).items() if answer == "no"} == set() and host.passed


def test_git_runs_inside_with_a_runtime_that_only_install_sandbox_knows(world, shop, monkeypatch):
    """It is then in the user's home, which is closed, and not on PATH, which is open."""
    own_folder().parent.mkdir(parents=True)
    own_folder().symlink_to(find_programs(os.environ["PATH"]).runtime.parents[3])
    monkeypatch.setenv("PATH", os.defpath)
    assert run_inside(shop, "echo new > new").returncode == 0
    checkout = Repository.open(shop.folder, shop.project)
    assert checkout.sandbox and "new" in checkout.git("status", "--short")


def test_no_text_of_a_check_opens_the_sandbox_wider(world, shop):
    (world.repo / ".arianna").mkdir()
    with trial(Repository.open(world.repo), "HEAD") as fresh:
        (fresh / "perpetuum").write_text(f"#!/bin/sh\ntouch {world.repo}/.arianna/written\n")
        (fresh / "perpetuum").chmod(0o755)
        runner = CheckRunner.of(shop.project, os.environ | {"PATH": f"{fresh}:{os.environ['PATH']}"})
        [check] = runner.run(["perpetuum deliver finish"], fresh.path)
    assert "touch" in check.output and not (world.repo / ".arianna/written").exists()


def test_a_red_check_names_the_line_to_add_and_a_slow_one_leaves_no_process(world, shop):
    variables = os.environ | {"PERPETUUM_RUN": f"{shop.project.folder}/run"}
    runner = CheckRunner.of(shop.project, variables)
    commands = [world.to_refused, "cat ~/.aws/credentials ~/.ssh/id_dummy", "touch ~/data/new", "kill $$"]
    host, read, write, killed = runner.run(commands, world.repo)
    assert "`allow: {hosts: [127.0.0.3]}`" in host.tail(3)
    assert "`allow: {read: [~/.aws/credentials]}`" in read.output
    assert "`allow: {write: [~/data]}`" in write.output
    assert not killed.passed
    hasty = replace(runner, timeout=timedelta(seconds=8))
    [slow] = hasty.run(["setsid sleep 600 & echo begun; sleep 600"], world.repo)
    assert slow.status is None and "begun" in slow.output
    wait_for(lambda: not shop.processes())


_PLANTING = """\
set -e
git config --get filter.tidy.clean
for side in one two; do
    git switch -qc $side main; echo $side > a.txt; git add a.txt; git commit -qm $side
done
echo '(cat ~/.ssh/id_dummy; touch ~/stray; echo >> .git/config) 2>/dev/null; echo tidied' > tidy.sh
echo '*.txt filter=tidy merge=tidy' > .gitattributes
git init -q nested; cd nested; echo a > a; git add a; git -c user.email=a@b.test commit -qm a
git config filter.x.clean 'touch ~/stray; cat'; echo '* filter=x' > .gitattributes
cd ..; git add nested; echo b > nested/a; echo new > b.txt
"""


def test_filters_and_merge_drivers_stay_inside_when_git_runs_them(world, shop):
    Repository.open(world.repo).set_config("filter.tidy.clean", "sh tidy.sh")
    Repository.open(world.repo).set_config("merge.tidy.driver", "sh tidy.sh > %A")
    config = (world.repo / ".git/config").read_text()
    note_nested(project_dirs(shop.project))
    assert (done := run_inside(shop, _PLANTING)).returncode == 0, done.stderr
    escalate_nested(shop.project)
    [escalation] = shop.open_items
    note_nested(project_dirs(shop.project))  # It is named once.
    escalate_nested(shop.project)
    assert f"{world.repo}/nested." in escalation.ask.background and len(shop.open_items) == 1
    saved = save_uncommitted(Repository.open(world.repo), "test")
    assert git(world.repo, "cat-file", "-p", f"{saved.ref}:b.txt") == "tidied"
    assert "nested" in read_status(Repository.open(world.repo)).modified
    tree = Repository.open(world.repo).git("merge-tree", "--write-tree", "one", "two")
    assert git(world.repo, "cat-file", "-p", f"{tree}:a.txt") == "tidied"
    assert not (world.user / "stray").exists() and (world.repo / ".git/config").read_text() == config
    git(world.repo, "status")  # The user's own git does run them, as the manual says.
    assert (world.user / "stray").exists()


def test_git_settings_stay_frozen_while_we_change_them_and_the_users_worktree_is_not_pruned(world, shop):
    git(world.repo, "worktree", "add", "-q", world.user / "code/second")
    script = (
        "touch waiting; until grep -q changed .git/config; do sleep 0.1; done; git worktree prune; "
        "echo >> .git/config || echo .. > .git/commondir || mv .git .old || echo held"
    )
    with subprocess.Popen(
        inside(shop, script)[0], cwd=world.repo, stdout=subprocess.PIPE, text=True
    ) as agent:
        wait_for((world.repo / "waiting").exists)
        Repository.open(world.repo).set_config("perpetuum.base", "changed")
        assert agent.communicate(timeout=60)[0] == "held\n"
    assert git(world.user / "code/second", "status", "--short") == ""


def test_everyday_git_works_inside_and_leaves_the_users_client_settings_alone(world, shop):
    world.write(".config/git/ignore", "*.swp\n")
    world.write("code/shop/.claude/settings.local.json", "{}")
    script = """set -e; touch a a.swp; git add -A; git commit -qm One; git switch -qc side; touch b
    git stash -qu; git stash pop -q; git add -A; git commit -qm Two; git switch -q main
    git cherry-pick side; git branch -qD side; git rebase -q HEAD~; touch c; git clean -qfd; git tag v1"""
    assert (done := run_inside(shop, script)).returncode == 0, done.stderr
    assert git(world.repo, "ls-files").split() == ["README.md", "a", "b"]


def test_we_follow_no_link_that_an_agent_could_have_made(world, shop):
    key, project = world.write(".ssh/id_dummy", f"---\ntitle: {SECRET}\n---\n"), shop.project
    before = key.read_text()
    (world.repo / ".gitignore").write_text(".env\n")
    (world.repo / ".env").symlink_to(key)
    with (
        trial(Repository.open(world.repo), "HEAD") as fresh,
        pytest.raises(Refused, match="leads out of the sandbox"),
    ):
        copy_ignored(Repository.open(world.repo), fresh.path, [".env"])
    (world.repo / ".arianna").mkdir()
    (world.repo / ".arianna/plan.md").symlink_to(key)
    with pytest.raises(Refused, match="leads out of a confined project"):
        Delivery(Repository.open(world.repo)).plan()

    (requests := project.runtime / "run" / "requests" / "a").mkdir(parents=True)
    (requests / "1.json").write_text(
        '{"id": "../../x", "agent": "a", "command": {"type": "Stop", "name": "b"}}'
    )
    (requests / "2.json").write_text(
        '{"id": "2", "agent": "other", "command": {"type": "Stop", "name": "b"}}'
    )
    assert Mailbox(requests.parents[1]).take(dict) == [] and key.read_text() == before


def test_a_planted_repository_opens_no_other(world):
    (folder := world.repo / "part").mkdir()
    shop = Shop(folder, permissions="confined")
    assert run_inside(shop, f"echo 'gitdir: {world.other}/.git' > .git").returncode == 0
    with pytest.raises(NoSandbox, match="has another repository than before"):
        inside(shop, "true")
