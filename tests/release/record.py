"""Pin a release: drive it until it has stored one of everything, and list what it offers.

    sudo tests/with-systemd --keep VENV --keep OUT VENV/bin/python -P tests/release/record.py OUT

VENV holds the release, with its `test` group. OUT is an empty folder that anyone may write to.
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

sys.path.append(str(Path(__file__).parents[2]))  # Last, so that `perpetuum` stays the release.

from tests.clients import link_clients
from tests.delivery.site import DECISION, GREEN, SPEC, commit, plan_text
from tests.release import archive, surface
from tests.support import Cli, git, new_repository, wait_for

ROOT = Path("/tmp/recording")
HOME, SHOP, NOTES = ROOT / "home", ROOT / "shop", ROOT / "notes"
cli = Cli()


def main(out):
    assert os.environ.get("PERPETUUM_SANDBOX"), (
        "this runs a client and installs units: use tests/with-systemd"
    )
    path = f"{link_clients(ROOT / 'bin')}:/usr/bin:/bin"
    os.environ.update(PERPETUUM_HOME=str(HOME), PATH=path, LANG="C.UTF-8")
    add_projects()
    with ScriptedModel(roles.RoleScript()) as model:
        blank = (HOME / "env").read_text()
        variables = prepare_clients(ROOT / "clients", model.url, [SHOP, NOTES])
        (HOME / "env").write_text(blank + "".join(f"{key}={value}\n" for key, value in variables.items()))
        finish_a_story()
        interrupt_a_story(model)
        fill_the_desk()
        model.script = roles.RoleScript(reporter=lambda agent: [roles.report("The export is half built.")])
        cli("report", "shop")
        (HOME / "env").write_text(blank + "SHOP_MODE=test\n")
    begin_a_delivery()
    add_what_is_the_users_own()
    cli("install-units")
    (units := ROOT / archive.UNITS).parent.mkdir(parents=True)
    subprocess.run(["cp", "-a", Path.home() / ".config/systemd/user", units], check=True)
    elsewhere = {path: "@ROOT@/bin", str(Path.home()): "@ROOT@/user"}
    elsewhere[str(Path(perpetuum.__file__).parents[1])] = "@ROOT@/release"
    archive.pack(ROOT, out / "stored", elsewhere)

    # From an unpacked copy, as the tests will see it.
    archive.unpack(out, copy := ROOT.with_name("unpacked"))
    os.environ.update(archive.environment(copy))
    surface.write(out, copy)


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


def story(id, title, *flags):
    cli("story", "create", "shop", "--id", id, "--title", title, "--summary", f"{title}, in full.", *flags)


def finish_a_story():
    """In the folder itself, beside a file of the user's, which the run saves under a ref."""
    (SHOP / "mine.txt").write_text("Not committed.\n")
    story("S-done", "List orders", "--check", "test -f done.txt")
    cli("project", "run", "shop", "--foreground")


def interrupt_a_story(model):
    edit(HOME / "projects/shop/team.md", "# workspace: folder ", "workspace: merge ")
    story("S-open", "Export orders", "--priority", "P0", "--check", "test -f export.txt")
    work = "echo id > export.txt && git add . && git commit -qm Export && echo half > draft.txt"
    model.script = roles.RoleScript(executor=lambda agent: [work, Hang()])
    command = [sys.executable, "-P", "-m", "perpetuum", "project", "run", "shop", "--foreground"]
    with subprocess.Popen(command):
        wait_for(lambda: list(SHOP.glob(".*/S-open/draft.txt")))
        cli("project", "stop", "shop")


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
