"""What no commit may hold: a secret, a new private key, or bulk."""

import re
import sys

import pytest

from perpetuum.commands.stories import update_story
from perpetuum.secrecy import known
from perpetuum.secrecy.known import known_secrets
from tests.delivery.driver import DECISION, SPEC, DeliveryDriver
from tests.done.rig import COMMIT, Outcome, sh, shop_with
from tests.secrecy.test_values import PEM, VALUE
from tests.support import git

LEAK = "git add -f .env; git commit -qm Settings"


def shop_with_env(repo, workspace="merge", start=":", **team):
    shop = shop_with(repo, workspace, start=f"echo .env > .gitignore; {start}", copy=[".env"], **team)
    (repo / ".env").write_text(f"DEBUG=true\nSTRIPE_KEY={VALUE}\nDB_PASSWORD=dev-pass-2027\n")
    return shop


@pytest.mark.parametrize(
    ("workspace", "slip", "told"),
    [
        ("merge", LEAK, "STRIPE_KEY in .env of"),
        ("branch", f"{LEAK}; git rm -q --cached .env; git commit -qm Undo", "STRIPE_KEY in .env of"),
        ("folder", f"mv .env settings.txt; {COMMIT}", "STRIPE_KEY in settings.txt"),
        ("merge", f"touch a; git add a; git commit -qm 'Use {VALUE}'", "STRIPE_KEY in the message of"),
        ("merge", f"touch {VALUE}.log; {COMMIT}", "(secret STRIPE_KEY).log"),
        ("merge", f"printf '\\0\\377{VALUE}\\0' > a.db; {COMMIT}", "STRIPE_KEY in a.db"),
        ("merge", f"base64 .env > a.txt; {COMMIT}", "STRIPE_KEY in a.txt"),
        ("merge", f"tar czf a.tgz .env; {COMMIT}", "STRIPE_KEY in a.tgz"),
        ("branch", f"{sys.executable} -m zipfile -c a.zip .env; {COMMIT}", "STRIPE_KEY in a.zip"),
        ("merge", f"printf -- '{PEM.replace(VALUE, VALUE[::-1])}' > id; {COMMIT}", "new private key: id of"),
        ("merge", f"mkdir -p a/node_modules/b; touch a/node_modules/b/c; {COMMIT}", ": a/node_modules/."),
        ("folder", f"mkdir py; touch py/pyvenv.cfg py/a; {COMMIT}", "git: py/."),
        ("merge", f"truncate -s 51M big; {COMMIT}; git rm -q big; {COMMIT}", "big (51 MiB)"),
    ],
)
def test_a_slip_is_rejected_and_the_advice_mends_it(repo, workspace, slip, told):
    shop = shop_with_env(repo, workspace, max_rounds=2)

    def mend(me):
        advice = re.search(r"Run `(git reset[^`]*)`", shop.story(me.story).body)[1]
        me.sh(f"{advice}; git rm -rq --cached --ignore-unmatch -- . ':!README.md' ':!.gitignore'")
        me.sh(f"git clean -fdq; echo good > good.txt; {COMMIT}")

    outcome = Outcome(shop, slip, mend)
    assert told in outcome.rejections and VALUE not in outcome.rejections + outcome.log
    assert outcome.story.status == "done", outcome.log
    assert VALUE not in git(repo, "log", "-p", "--text", "--branches")


def test_what_the_base_holds_already_is_no_slip(repo):
    key = PEM.replace(VALUE, VALUE[::-1])
    start = f"echo DB_PASSWORD=dev-pass-2027 > .env.example; printf -- '{key}' > test.pem"
    shop = shop_with_env(repo, start=f"{start}; mkdir node_modules; touch node_modules/a")
    shop.set_team(workspace="merge", permissions="guarded", copy=[".env"], checks=["cat .env"])
    work = "echo DEBUG=true dev-pass-2027 > compose.yml; git mv test.pem b.pem; touch node_modules/b"
    outcome = Outcome(shop, f"{work}; {COMMIT}")
    assert outcome.story.status == "done", outcome.log
    assert outcome.result.checks[0].output.splitlines()[1:] == [
        "STRIPE_KEY=(secret STRIPE_KEY)",
        "DB_PASSWORD=dev-pass-2027",
    ]


def test_a_secret_in_git_lfs_is_rejected(repo):
    shop = shop_with_env(repo, start="git lfs install --local; git lfs track '*.sql'")
    assert "STRIPE_KEY in dump.sql" in Outcome(shop, f"cp .env dump.sql; {COMMIT}").rejections


@pytest.mark.parametrize("change", ["echo DEBUG=1 > .env", "rm .env"])
def test_a_worktrees_copy_stays_secret_when_the_user_changes_their_own(repo, change):
    shop = shop_with_env(repo)
    first = Outcome(shop, "touch a")
    sh(repo, change)
    known._known.clear()  # as in the next run's process
    update_story(shop.project, first.id, status="ready")
    assert "STRIPE_KEY in a of" in Outcome(shop, f"cp .env a; {COMMIT}", id=first.id).rejections


def test_a_private_branch_of_the_users_makes_no_value_public_and_code_in_a_folder_is_read(repo):
    shop = shop_with(repo, "merge", target="main", copy=[".env", "instance/"])
    sh(repo, f"git switch -qc mine; echo KEY={VALUE} > .env; {COMMIT}; mkdir instance")
    (repo / "instance/config.py").write_text("SECRET_KEY = 'swordfish'")
    assert {*known_secrets(shop.project).names} == {VALUE, "swordfish"}


def test_story_diff_masks_and_story_merge_refuses(repo, cli):
    shop = shop_with_env(repo, "branch")
    id = Outcome(shop, f"echo Zx81Kq0pLm27Vb55 > a.txt; {COMMIT}").id
    (shop.home.path / "secrets").write_text("GITEA_TOKEN=Zx81Kq0pLm27Vb55\n")
    for flags in ((), ("--json",)):
        assert "+(secret GITEA_TOKEN)" in cli("story", "diff", "shop", id, *flags).stdout
    assert "GITEA_TOKEN in a.txt" in cli.refused("story", "merge", "shop", id)
    assert not (repo / "a.txt").exists()


def test_a_delivery_lands_and_notes_no_secret(repo):
    shop_with_env(repo, "folder")
    driver = DeliveryDriver(repo)
    driver("init", "--check", "true", "--check", "cat .env; test -e a.txt")
    driver.file("spec.md").write_text(SPEC)
    driver.file("plan.md").write_text("### Task 1: Orders\nSize: S\nDepends on: None\n")
    for stage in ("intent", "spec", "plan"):
        driver("approve", stage, "--answer", "yes")
    driver("decide", *DECISION[:-1], f"It needs {VALUE}")
    driver.built("1", {"a.txt": VALUE})
    assert "STRIPE_KEY in a.txt" in driver("merge", "1", status=2)
    assert "(secret STRIPE_KEY)" in driver.file("progress.md").read_text()
    assert not sh(repo, f"grep -rl {VALUE} .arianna || true")
