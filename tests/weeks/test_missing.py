"""What is missing is not empty: a project never runs without the checks or the repository that it had."""

import shutil
from datetime import UTC, datetime

import pytest

from perpetuum.commands.configure import save_team, team_fields
from perpetuum.commands.edits import Edit
from perpetuum.errors import Unreadable
from perpetuum.git.repository import Repository
from perpetuum.harness.draft import adopt
from perpetuum.harness.home import Home
from perpetuum.health.status import project_status
from perpetuum.work.checks.runner import settings_for
from tests.done.rig import COMMIT, Outcome, pending, sh, shop_with
from tests.run.puppets import doing
from tests.shop import Shop
from tests.support import new_repository
from tests.weeks.rig import doctor, tick

ANOTHER = "git commit -q --amend -m Another; git reflog expire --expire=now --all; git prune"
LOSSES = {
    "is missing": lambda path: path.rename(path.with_name("team (conflicted copy).md")),
    "is empty": lambda path: path.write_text(""),
    "has lost its front matter": lambda path: path.write_text("# Team\n\nBe kind.\n"),
    "has lost its `checks`": lambda path: path.write_text("---\nworkspace: folder\nchecks:\n---\n"),
}


def assert_stopped(shop, cause):
    """Before any tick and after two, with one escalation between them."""
    assert cause in str(pending(shop)) and cause in doctor(shop)
    assert project_status(shop.project, datetime.now(UTC)).next_run is None
    assert (tick(shop), tick(shop)) == (None, None)
    assert [cause in item.ask.background for item in shop.open_items] == [True]
    assert cause in doctor(shop)
    assert "git init" not in f"{pending(shop)} {doctor(shop)} {shop.open_items}"


@pytest.mark.parametrize("loss", LOSSES)
def test_a_team_that_lost_its_checks_starts_no_run(repo, loss):
    shop = shop_with(repo, "folder", "false")
    shop.project.note_team()
    shop.add_story()
    LOSSES[loss](shop.project.team_path)
    assert_stopped(shop, f"team.md: it {loss}")


def test_checks_are_known_from_the_start_and_a_person_may_give_them_up(repo, tmp_path):
    project = adopt(Home.current(), Shop(repo, home=Home(tmp_path / "draft"), checks=["false"]).project)
    written = project.team_path.read_text()
    project.team_path.write_text("---\nlanguage: en\n---\n")
    with pytest.raises(Unreadable, match="lost its `checks`"):
        project.team()
    project.team_path.write_text(written)
    save_team(project, Edit({"checks": ()}, team_fields(project)))
    assert "checks: []" in project.team_path.read_text() and project.team().checks == ()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("workspace", "replace", "noted"),
    [
        ("folder", lambda folder: folder.mkdir(), True),
        ("folder", lambda folder: folder.mkdir(), False),
        (
            "merge",
            lambda folder: sh(new_repository(folder), ANOTHER),
            True,
        ),
    ],
    ids=["emptied", "emptied after an upgrade", "another repository"],
)
def test_a_folder_that_is_not_the_repository_starts_no_run(repo, cli, workspace, replace, noted):
    shop = shop_with(repo, workspace, "true")
    Outcome(shop, "touch one; git add one; git commit -qm One")
    id = shop.add_story()
    if not noted:
        (shop.project.runtime / "repository.json").unlink()
    shutil.rmtree(repo)
    replace(repo)
    assert_stopped(shop, "The repository is gone")
    assert "as it is" in cli("project", "accept", "shop").stdout
    assert tick(shop, **({} if workspace == "merge" else {"executor": doing("touch two")})).outcome == "done"
    assert shop.story(id).status == "done" and not shop.open_items


def test_a_folder_outside_git_that_is_suddenly_empty_starts_no_run(tmp_path):
    (folder := tmp_path / "notes").mkdir()
    (folder / "plan").touch()
    shop = Shop(folder)
    assert tick(shop).outcome == "idle"
    (folder / "plan").unlink()
    assert_stopped(shop, "The project's files are gone")


def test_a_history_that_is_not_utf8_starts_no_run(repo):
    shop = Shop(repo)
    shop.project.history_path.write_text("# History\n", encoding="utf-16")
    assert_stopped(shop, "history.md: it is not UTF-8")


def test_checks_that_an_agent_takes_out_hold_for_its_run_and_stop_the_next(repo):
    shop = shop_with(repo, "folder", "test ! -e bad")
    edit = f"printf -- '---\\nlanguage: en\\n---\\n' > '{shop.project.team_path}'"
    first = Outcome(shop, f"touch bad; {COMMIT}; {edit}")
    assert first.verdict_text == "waiting" and "test ! -e bad" in first.rejections, first.log
    assert first.run.changed == ("team.md",) and tick(shop) is None


@pytest.mark.slow
def test_a_home_with_no_marks_knows_its_checks_from_its_results(repo):
    shop = shop_with(repo, "folder", "true")
    Outcome(shop, "touch one; git add one; git commit -qm One")
    for mark in ("had-settings", "had-checks", "team-noted"):
        (shop.project.runtime / mark).unlink()
    shop.project.team_path.write_text("---\nlanguage: en\n---\n")
    assert "lost its `checks`" in str(pending(shop)) and tick(shop) is None
    shop.project.team_path.write_text("---\nchecks: []\n---\n")
    assert shop.project.team().checks == ()


def test_a_delivery_is_not_checked_without_the_settings_of_its_project(repo):
    shop_with(repo, "folder", "true").project.team_path.write_text("---\nchecks: [\n---\n")
    with pytest.raises(Unreadable, match=r"team\.md"):
        settings_for(Repository(repo))


@pytest.mark.parametrize("content", [None, b"", b"\xff\xfe"])
def test_a_home_that_lost_its_limits_starts_no_run(repo, content):
    shop = shop_with(repo, "folder", "true")
    (path := shop.home.settings_path).write_text("max_tokens_per_day: 1000000\n")
    Outcome(shop, "true")
    shop.add_story()
    path.unlink() if content is None else path.write_bytes(content)
    shop.home.create()
    assert_stopped(shop, "activation.yaml")
    path.write_text("timezone: UTC\n")
    assert tick(shop) and not path.with_name("had-limits").exists()
