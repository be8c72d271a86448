"""Pin a release: drive it until it has stored one of everything, and list what it offers.

    sudo env "PATH=$PATH:PROGRAMS/bin" tests/with-systemd --keep PROGRAMS --keep OUT \\
        .venv/bin/python -m tests.release.record OUT

Run it in a checkout of the release, after `packaging/test` has filled .venv and PROGRAMS, which is
~/.cache/perpetuum-test-programs. OUT is an empty folder that anyone may write to.
Commit it as tests/release/format-N, and never edit it: the tests take up every such folder.
"""

import os
import subprocess
import sys
from pathlib import Path

import perpetuum
from perpetuum.scripted import roles
from perpetuum.scripted.client_settings import prepare_clients
from perpetuum.scripted.model import Hang, ScriptedModel
from tests.clients import link_clients
from tests.delivery.driver import DECISION, GREEN, SPEC, commit, plan_text
from tests.forge.gitea import GiteaServer
from tests.programs import program
from tests.release import archive, surface
from tests.support import Cli, git, new_repository, wait_for

ROOT = Path("/tmp/recording")
HOME, SHOP, NOTES = ROOT / "home", ROOT / "shop", ROOT / "notes"
LAB, VAULT, SITE = ROOT / "lab", ROOT / "vault", ROOT / "site"
NEVER = "0 3 29 2 *"
cli = Cli()


def main(out):
    assert os.environ.get("PERPETUUM_SANDBOX"), (
        "this runs a client and installs units: use tests/with-systemd"
    )
    path = f"{link_clients(ROOT / 'bin')}:/usr/bin:/bin"
    (ROOT / "bin/srt").symlink_to(program("srt"))
    forge = GiteaServer(ROOT / "gitea")
    hosted = forge.new_repository()
    os.environ.update(PERPETUUM_HOME=str(HOME), PATH=path, LANG="C.UTF-8")
    add_projects()
    with ScriptedModel(roles.RoleScript()) as model:
        blank = (HOME / "env").read_text()
        variables = prepare_clients(ROOT / "clients", model.url, [SHOP, NOTES, LAB, VAULT, SITE])
        (HOME / "env").write_text(blank + "".join(f"{key}={value}\n" for key, value in variables.items()))
        finish_a_story()
        interrupt_a_story(model)
        fill_the_desk()
        review_stories(model)
        work_confined(model)
        open_a_pull_request(model, hosted)
        leave_jobs(model)
        model.script = roles.RoleScript(reporter=lambda agent: [roles.report("The export is half built.")])
        cli("report", "shop")
        (HOME / "env").write_text(blank + "SHOP_MODE=test\n")
    begin_a_delivery()
    add_what_is_the_users_own()
    cli("install-units")
    (units := ROOT / archive.UNITS).parent.mkdir(parents=True)
    subprocess.run(["cp", "-a", Path.home() / ".config/systemd/user", units], check=True)
    elsewhere = {path: "@ROOT@/bin", str(Path.home()): "@ROOT@/user"}
    elsewhere |= {forge.url: "@FORGE@", hosted.name: "@HOSTED@", forge.tokens["bot"]: "no-token"}
    elsewhere[str(Path(perpetuum.__file__).parents[1])] = "@ROOT@/release"
    archive.pack(ROOT, out / "stored", elsewhere)
    forge.stop()

    write_listings(out)


def write_listings(out):
    """Each from its own unpacked copy, as the tests will see it."""
    path = os.environ["PATH"]
    for name in [name for name in os.environ if name.startswith(("XDG_", "DBUS_"))]:
        del os.environ[name]
    for listing in surface.LISTINGS:
        with archive.forge_that_is_down() as forge:
            os.environ["PATH"] = path
            archive.unpack(out, copy := ROOT.with_name(listing.__name__), forge)
            os.environ.update(archive.environment(copy))
            surface.write(out, listing, copy)


def add_projects():
    shop = ("--goal", "Sell well.", "--check", "test -f README.md", "--language", "en", "--agent", "claude")
    cli("project", "add", new_repository(SHOP), "--cron", "30 2 * * *", "--timezone", "Europe/Berlin", *shop)
    notes = ("--goal", "记好笔记。", "--language", "zh", "--agent", "codex", "--name", "笔记")
    cli(
        "project",
        "add",
        new_repository(NOTES),
        "--cron",
        "0 3 * * 1-5",
        "--timezone",
        "Asia/Shanghai",
        *notes,
    )
    cli("project", "pause", "notes")
    (ROOT / "old").mkdir()
    cli("project", "add", ROOT / "old", "--cron", "@daily", "--agent", "claude")
    cli("project", "remove", "old")


def add_project(folder, workspace, settings=""):
    flags = ("--goal", "Do well.", "--check", "test -f README.md", "--language", "en", "--agent", "claude")
    cli("project", "add", folder, "--cron", NEVER, "--timezone", "UTC", "--workspace", workspace, *flags)
    edit(HOME / f"projects/{folder.name}/team.md", "\nlanguage:", f"\n{settings}language:")


def run(project):
    cli("project", "run", project, "--foreground", timeout=600)


def story(id, title, *flags, project="shop"):
    cli("story", "create", project, "--id", id, "--title", title, "--summary", f"{title}, in full.", *flags)


def finish_a_story():
    """In the folder itself, beside a file of the user's, which the run saves under a ref."""
    (SHOP / "mine.txt").write_text("Not committed.\n")
    story("S-done", "List orders", "--check", "test -f done.txt")
    run("shop")


def interrupt_a_story(model):
    edit(HOME / "projects/shop/team.md", "# workspace: folder ", "workspace: merge ")
    leave_a_worktree_open(model, "shop")


def leave_a_worktree_open(model, project):
    story("S-open", "Export orders", "--priority", "P0", "--check", "test -f export.txt", project=project)
    work = "echo id > export.txt && git add . && git commit -qm Export && echo half > draft.txt"
    model.script = roles.RoleScript(executor=lambda agent: [work, Hang()])
    command = [sys.executable, "-P", "-m", "perpetuum", "project", "run", project, "--foreground"]
    with subprocess.Popen(command):
        wait_for(lambda: (HOME / "worktrees" / project / "S-open/draft.txt").exists(), 300)
        cli("project", "stop", project)


def review_stories(model):
    """Each on a branch: one approved, one merged, one sent back, and one that is still to review."""
    add_project(new_repository(LAB), "branch", "jobs: {grace: 1s}\n")
    work = f"echo done > {roles.STORY}.txt && git add . && git commit -qm {roles.STORY}"
    model.script = roles.RoleScript(
        executor=lambda agent: [work, roles.report("Wrote it, and committed it.")]
    )
    for id in ("S-approved", "S-merged", "S-unread", "S-returned"):
        story(id, f"Measure {id}", project="lab")
        run("lab")
    cli("story", "approve", "lab", "S-approved")
    cli("story", "merge", "lab", "S-merged")
    cli("story", "reopen", "lab", "S-returned", "--comment", "Give the unit too.")


def work_confined(model):
    add_project(new_repository(VAULT), "merge", "permissions: confined\nallow: {hosts: [example.org]}\n")
    model.script = roles.RoleScript()
    story("S-done", "List orders", project="vault")
    run("vault")
    leave_a_worktree_open(model, "vault")


def open_a_pull_request(model, hosted):
    add_project(hosted.clone(SITE), "pr")
    (HOME / "secrets").write_text(f"GITEA_TOKEN={hosted.server.tokens['bot']}\n")
    (HOME / "secrets").chmod(0o600)
    hosted.issue("Show prices", "In euros.")
    model.script = roles.RoleScript()
    cli("sync", "site")
    run("site")
    cli("sync", "site")
    assert len(hosted.pulls()) == 1


def leave_jobs(model):
    """One has failed. The other runs until there is a file named `go`, and its Story waits."""
    story("S-train", "Train the model", "--priority", "P0", project="lab")
    jobs = (
        "perpetuum job start --name try -- 'echo out of memory; exit 3'",
        "perpetuum job start --name train -- 'echo epoch 1; until test -e go; do sleep 1; done; echo 0.3'",
    )
    model.script = roles.RoleScript(executor=lambda agent: jobs if agent.opening else [])
    run("lab")
    assert sorted(job["state"] for job in cli.json("job", "list", "lab")) == ["failed", "running"]


def fill_the_desk():
    story("S-ready", "Import orders", "--label", "api", "--depends-on", "S-open", "--body", "Read CSV.")
    story("S-candidate", "Tidy up", "--status", "candidate", "--priority", "P3")
    story("S-cancelled", "Fax orders")
    cli("story", "cancel", "shop", "S-cancelled")
    story("S-waiting", "Show prices")
    raise_item("ask", "Which currency?", "--story", "S-waiting")
    cli("story", "update", "shop", "S-waiting", "--status", "waiting", "--waiting-on", "human")
    cli("answer", "shop", raise_item("ask", "Which colour?"), "Green")
    raise_item("escalate", "Start the database")
    cli("resolve", "shop", raise_item("escalate", "Free some disk"), "Freed")
    told = cli("tell", "shop", "Keep it small").stdout.split()[-1].rstrip(".")
    cli("absorb", "shop", told, "Noted in the goal")
    cli("tell", "shop", "先做导出")


def raise_item(verb, decision, *flags):
    parts = ("background", "impact", "evidence", "recommendation")
    words = [f"--{part}=The {part} of: {decision}" for part in parts]
    return cli(verb, "shop", *words, "--decision", decision, *flags).stdout.strip()


def begin_a_delivery():
    def deliver(*words):
        return cli("deliver", *words, cwd=NOTES).stdout

    deliver("init", "--check", GREEN)
    (NOTES / ".arianna/spec.md").write_text(SPEC)
    (NOTES / ".arianna/plan.md").write_text(plan_text({1: "None", 2: "Task 1"}, {3: "Task 2"}))
    for stage in ("intent", "spec", "plan"):
        deliver("approve", stage, "--answer", "Yes")
    commit(Path(deliver("start", 1).splitlines()[-1]), {"1.txt": "done\n"})
    deliver("merge", 1)
    deliver("decide", *DECISION)
    commit(Path(deliver("start", 2).splitlines()[-1]), {"2.txt": "done\n"})
    deliver("run")
    assert git(NOTES, "show", "main:1.txt") == "done"


def add_what_is_the_users_own():
    shop = HOME / "projects/shop"
    edit(shop / "stories/S-ready.md", "\ntitle:", "\n# Asked for by the accountant.\nticket: SHOP-7\ntitle:")
    edit(shop / "schedule.yaml", "\ntimezone:", "\n# Not by day.\nowner: Ada\ntimezone:")
    edit(shop / "runtime/state.json", "{\n", '{\n  "dashboard": "mine",\n')


def edit(path, old, new):
    text = path.read_text()
    assert old in text, path
    path.write_text(text.replace(old, new, 1))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
