"""False "done"s with real npm, pip and ruff. Nothing here needs a network."""

import site
import sys
from pathlib import Path

import pytest

from perpetuum.commands.desk import answer, resolve
from tests.clients import clients
from tests.done.rig import COMMIT, NPM, Outcome, commit_files, green_in_a_clone, sh, shop_with
from tests.support import git

__all__ = ["clients"]
pytestmark = pytest.mark.slow


def test_a_broken_package_of_an_npm_workspace_is_never_green(repo):
    commit_files(
        repo,
        {
            ".gitignore": "node_modules/\n",
            "package.json": {"workspaces": ["packages/*"]},
            "packages/app/package.json": {"name": "app", "version": "1.0.0", "dependencies": {"tax": "*"}},
            "packages/app/index.js": "require('tax').rate()\n",
            "packages/tax/package.json": {"name": "tax", "version": "1.0.0"},
            "packages/tax/index.js": "exports.rate = () => 19\n",
        },
    )
    check = "node packages/app"
    sh(repo, f"{NPM} install; {check}; {COMMIT}")
    shop, before = shop_with(repo, "merge", check), git(repo, "rev-parse", "main")
    first = Outcome(shop, f"sed -i s/rate/percent/ packages/tax/index.js; {COMMIT}")
    assert "Cannot find module 'tax'" in first.rejections and git(repo, "rev-parse", "main") == before

    shop.set_team(workspace="merge", prepare=[f"{NPM} ci"], checks=[check])
    answer(shop.project, shop.open_items[0].id, "It has `prepare` now.")
    done = Outcome(shop, ":", f"sed -i s/rate/percent/ packages/app/index.js; {COMMIT}", id=first.id)
    assert "rate is not a function" in done.rejections
    assert (done.verdict_text, done.story.checked_in) == ("checked", "fresh")
    assert green_in_a_clone(repo, "main", [f"{NPM} ci", check])


@pytest.mark.usefixtures("clients")  # Doctor starts them.
def test_an_editable_install_is_named_and_one_that_prepare_makes_tests_the_work(repo, cli):
    commit_files(
        repo,
        {
            ".gitignore": ".venv/\n*.egg-info/\n__pycache__/\n",
            "pyproject.toml": '[project]\nname = "app"\nversion = "1"\nscripts.selftest = "app:test"\n',
            "src/app/__init__.py": "def test():\n    print('As before')\n",
        },
    )
    # pip and setuptools come from the tests' own environment.
    install = (
        f"{sys.executable} -m venv --without-pip .venv && PYTHONPATH={site.getsitepackages()[0]} "
        ".venv/bin/python -m pip install -q --no-index --no-build-isolation --no-cache-dir -e ."
    )
    sh(repo, install)
    shop, cause = (
        shop_with(repo, "merge", f"{repo}/.venv/bin/selftest"),
        f"{repo}/src is installed as editable",
    )
    doctor = " ".join(cli("doctor", "--checks", status=1).stdout.split())
    assert cause in doctor and "install them with `prepare`" in doctor
    blocked = Outcome(shop)
    [escalation] = shop.open_items
    assert cause in escalation.ask.background and "`prepare`" in escalation.ask.background
    assert blocked.run.outcome == "blocked" and "executor-1" not in blocked.crew.launches

    shop.set_team(workspace="merge", prepare=[install], checks=[".venv/bin/selftest"])
    resolve(shop.project, escalation.id)
    done = Outcome(shop, f"sed -i s/before/built/ src/app/__init__.py; {COMMIT}", id=blocked.id)
    assert (done.verdict_text, done.story.checked_in) == ("checked", "fresh")
    assert done.result.checks[0].output == "As built"


def test_a_linter_that_repairs_the_work_is_red_with_its_diff(repo):
    check = f"{Path(sys.executable).with_name('ruff')} check -n --select F401 --fix ."
    slip = Outcome(shop_with(repo, "merge", check), f"echo 'import os' > app.py; {COMMIT}")
    assert slip.verdict_text == "waiting"
    assert "-import os" in slip.rejections and "A check must change no tracked file" in slip.rejections
