"""Ordinary slips in real repositories: none may leave the target red, or bring back what the user dropped."""

import json
import socket
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from tests.delivery.driver import commit
from tests.shop import Shop
from tests.support import git, wait_for

pytestmark = pytest.mark.slow

ONE, TWO = {1: "None"}, {1: "None", 2: "None"}
NEEDS_CART = "node -e \"require('cart')\""
LOCAL = ("-c", "protocol.file.allow=always")


def unmerged(driver, *, status=1):
    before = git(driver.root, "rev-parse", "main")
    message = driver("merge", 1, status=status)
    assert git(driver.root, "rev-parse", "main") == before
    return message


def test_a_source_file_that_git_ignores_is_named(driver):
    commit(driver.root, {".gitignore": "lib/\n", "app.sh": "true\n"})
    path = driver.approved(ONE, check="sh app.sh").built(1, {"app.sh": ". ./lib/util.sh\n"})
    (path / "lib").mkdir()
    (path / "lib/util.sh").write_text("true\n")
    assert "no commit holds them: lib/util.sh" in unmerged(driver)


def test_a_check_that_repairs_files_is_red_with_its_diff(driver):
    commit(driver.root, {"a.txt": "good\n"})
    check = "grep -q good a.txt || sed -i s/bad/good/ a.txt; grep -q good a.txt"
    path = driver.approved(ONE, check=check).built(1, {"a.txt": "bad\nmore\n"})
    assert "-bad\n+good" in unmerged(driver)
    assert "commit what it changes" in driver("verify", 1, status=1)
    git(path, "commit", "-qam", "Take the repair")
    driver("merge", 1)


@pytest.mark.parametrize(
    ("check", "options"), [("npm test", ()), (NEEDS_CART, ("--prepare", "npm ci --offline --no-audit"))]
)
def test_the_users_node_modules_never_stand_in_for_a_broken_package(driver, check, options):
    manifest = {"name": "shop", "workspaces": ["packages/*"], "scripts": {"test": NEEDS_CART}}
    files = {"package.json": json.dumps(manifest), ".gitignore": "node_modules/\n"}
    cart = {
        "packages/cart/package.json": '{"name": "cart", "version": "1.0.0"}',
        "packages/cart/index.js": "",
    }
    commit(driver.root, files | cart)
    subprocess.run(
        ["npm", "install", "--offline", "--no-audit"], cwd=driver.root, check=True, capture_output=True
    )
    commit(driver.root, {"package-lock.json": (driver.root / "package-lock.json").read_text()})
    path = driver.approved(ONE, check=check, options=options).built(1, {"packages/cart/index.js": "throw 1"})
    driver("verify", 1, status=1)
    unmerged(driver)
    if options:
        commit(path, {"packages/cart/index.js": "exports.total = 0"})
        driver("merge", 1)


def test_an_editable_install_of_the_users_checkout_is_refused_with_the_fix(driver):
    commit(driver.root, {".gitignore": ".venv/\n", "src/app.py": ""})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", driver.root / ".venv"], check=True)
    check = f"{driver.root}/.venv/bin/python -c 'import app'"
    driver.approved(ONE, check=check).built(1, {"src/app.py": "import nothing_such\n"})
    (next(driver.root.glob(".venv/lib/*/site-packages")) / "__editable__.app.pth").write_text(
        f"{driver.root}/src\n"
    )
    for message in (unmerged(driver, status=2), driver.refused("verify", 1)):
        assert "installed as editable" in message and "relative paths" in message


def free_port():
    with closing(socket.create_server(("127.0.0.1", 0))) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(folder, port):
    def answers():
        with closing(socket.socket()) as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    words = [sys.executable, "-m", "http.server", "--bind", "127.0.0.1", str(port)]
    server = subprocess.Popen(words, cwd=folder, start_new_session=True, stderr=subprocess.DEVNULL)
    try:
        wait_for(answers)
        yield answers
    finally:
        server.kill()
        server.wait()


@pytest.mark.parametrize("worker", [1, 2])
def test_a_server_that_a_worker_left_answers_no_check_and_an_unrelated_one_lives(driver, worker):
    port = free_port()
    fetch = f"import urllib.request as web; web.build_opener(web.ProxyHandler({{}})).open('http://127.0.0.1:{port}')"
    commit(driver.root, {"fetch.py": fetch})
    driver.approved(TWO, check=f"test ! -e 1.txt || {sys.executable} fetch.py").built(1)
    with serving(driver.start(worker), port) as left, serving(driver.start(2), free_port()) as unrelated:
        assert "was left running" in unmerged(driver)
        assert not left() and unrelated()


def test_the_users_own_server_lives_and_is_named(driver):
    commit(driver.root, {"port": str(port := free_port())})
    driver.approved(ONE).built(1)
    with serving(driver.root, port) as users:
        driver("merge", 1)
        assert (
            users() and "may have answered them" in driver.stderr and "may have answered" in driver.progress
        )


@pytest.fixture
def library(driver, tmp_path):
    """The origin of the submodule `lib`."""
    git(tmp_path, "init", "-q", "-b", "main", "library")
    commit(tmp_path / "library", {"v": "1"})
    git(driver.root, *LOCAL, "submodule", "add", "-q", tmp_path / "library", "lib")
    git(driver.root, "commit", "-qm", "Add the library")
    return tmp_path / "library"


def test_a_commit_inside_a_submodule_is_refused(driver, library):
    path = driver.approved(ONE, check="test -e lib/v").start(1)
    commit(path / "lib", {"v": "mine"})
    git(path, "commit", "-qam", "Move the library")
    assert "submodule lib at a commit that no remote has" in unmerged(driver, status=2)


@pytest.mark.parametrize("users_edit", [False, True])
def test_a_submodule_that_a_task_moves_is_updated_or_the_user_is_told(driver, library, users_edit):
    path = driver.approved(ONE, check="test -e lib/v").start(1)
    commit(library, {"v": "2"})
    git(path / "lib", "fetch", "-q", "origin")
    git(path / "lib", "checkout", "-q", "origin/main")
    git(path, "commit", "-qam", "Move the library")
    if users_edit:
        (driver.root / "lib/v").write_text("mine")
    said = driver("merge", 1, status=None) + driver.stderr
    assert (driver.root / "lib/v").read_text() == ("mine" if users_edit else "2")
    assert "lib" in said if users_edit else not path.exists()


def test_a_commit_that_the_user_dropped_does_not_come_back(driver):
    driver.approved(ONE)
    commit(driver.root, {"secret": "key"}, "Add the key")
    secret, path = git(driver.root, "rev-parse", "--short=7", "main"), driver.built(1)
    git(driver.root, "reset", "-q", "--hard", "HEAD~")
    message = unmerged(driver, status=2)
    assert secret in message
    git(path, *message.split("`git ")[1].partition("`")[0].split())
    driver("merge", 1)
    assert "Add the key" not in git(driver.root, "log", "main") and (driver.root / "1.txt").exists()


def test_the_projects_copy_and_prepare_ready_every_checkout(driver):
    commit(driver.root, {".gitignore": ".env\nnode_modules/\n"})
    (driver.root / ".env").write_text("key")
    Shop(driver.root, copy=[".env"], prepare=["mkdir node_modules", "cp .env node_modules/ready"])
    path = driver.approved(ONE, check="grep -q key node_modules/ready").built(1)
    assert not driver.overview["known_issues"]
    driver("verify", 1), driver("merge", 1)
    assert not path.exists()


def test_a_flaky_check_merges_and_is_reported_with_both_outputs(driver, tmp_path):
    check = (
        f"if rm {tmp_path}/once; then echo UNLUCKY | tr A-Z a-z; false; else echo ALLFINE | tr A-Z a-z; fi"
    )
    driver.approved(ONE, check=check).built(1)
    (tmp_path / "once").touch()
    driver("merge", 1)
    for text in (driver.stderr, driver.progress):
        assert "unlucky" in text and "allfine" in text
    driver.accept(1, "final")
    summary = driver("finish")
    assert "is flaky" in summary and git(driver.root, "rev-parse", "main")[:12] in summary


def test_merges_are_signed_where_the_user_signs_or_refused_with_the_fix(driver, tmp_path):
    driver.approved(ONE).built(1)
    for name, value in {
        "commit.gpgSign": "true",
        "gpg.format": "ssh",
        "user.signingKey": tmp_path / "key",
    }.items():
        git(driver.root, "config", name, value)
    assert "could not be signed" in unmerged(driver, status=2)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    driver("merge", 1)
    assert "gpgsig" in git(driver.root, "cat-file", "commit", "main")


def test_a_filter_that_keeps_its_key_in_the_git_folder_works_in_every_checkout(driver):
    """As git-crypt's does."""
    (driver.root / ".git/git-crypt").mkdir()
    (driver.root / ".git/git-crypt/key").write_text("y/ab/ba/\n")
    for direction in ("clean", "smudge"):
        git(
            driver.root,
            "config",
            f"filter.crypt.{direction}",
            'sed -f "$(git rev-parse --git-dir)/git-crypt/key"',
        )
    git(driver.root, "config", "filter.crypt.required", "true")
    commit(driver.root, {".gitattributes": "secret filter=crypt\n", "secret": "aaa\n"})
    driver.approved(ONE, check="grep -q aaa secret").built(1)
    driver("verify", 1), driver("merge", 1)
