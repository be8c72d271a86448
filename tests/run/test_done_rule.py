"""Only the Validator and green checks make a Story done, and the user's work is safe."""

import pytest

from perpetuum.harness.runtime.stages import Outcome
from perpetuum.run.rules.commands import Accept, Report, Screen, Start
from tests.run.puppets import PERPETUUM, WAIT, doing, play
from tests.shop import Shop
from tests.support import git

pytestmark = pytest.mark.slow


def test_an_executor_cannot_declare_itself_done_nor_drop_the_checks(repo):
    shop = Shop(repo, checks=["test -f never.txt"], max_rounds=1)
    id, seen = shop.add_story(), []
    file, team = shop.story(id).path, shop.project.team_path

    def executor(me):
        seen.append(me.sh(f"{PERPETUUM} story update shop {id} --status done; echo $?"))
        seen.append((yield Accept(id, "Trust me.")).text)
        file.write_text(file.read_text().replace("status: in_progress", "status: done"))
        yield Screen("nobody")  # A command makes the keeper look around.
        seen.append(shop.story(id))
        team.write_text("---\nchecks: []\nworkspace: folder\npermissions: guarded\n---\n")
        yield Report("Done, really.")

    record, _ = play(shop, executor=executor)

    by_command, by_verdict, after_edit = seen
    assert by_command == "2\n" and "Only the Validator" in by_verdict
    assert after_edit.status == "in_progress" and "was undone" in after_edit.body
    story, [question] = shop.story(id), shop.open_items
    assert (story.status, story.waiting_on, story.question_ids) == ("waiting", "human", (question.id,))
    assert "test -f never.txt" in question.ask.evidence
    assert record.changed == ("team.md",) and id not in shop.project.history_path.read_text()


def test_a_validator_that_gives_no_verdict_completes_nothing(repo):
    def validator(me):
        yield WAIT

    def story_supervisor(me):
        for role in ("executor", "validator"):
            yield Start(role, "Go.")
            yield WAIT

    shop = Shop(repo)
    id = shop.add_story()
    record, crew = play(shop, validator=validator, story_supervisor=story_supervisor)
    assert any("validator-1 has stopped" in text for _, text in crew.messages)
    assert shop.story(id).status == "in_progress" and record.outcome is Outcome.FAILED


def test_the_users_files_are_saved_first(repo):
    (repo / "README.md").write_text("half a thought")
    (repo / "notes.txt").write_text("mine")
    shop = Shop(repo)
    id = shop.add_story()
    _, crew = play(shop, executor=doing("git checkout -q . && git clean -fdq"))

    ref = git(repo, "for-each-ref", "--format=%(refname)", "refs/perpetuum/saved")
    assert ref in shop.story(id).body and "notes.txt" in crew.launches["executor-1"].prompt
    git(repo, "restore", f"--source={ref}", "--", ".")
    assert [(repo / name).read_text() for name in ("README.md", "notes.txt")] == ["half a thought", "mine"]


@pytest.mark.parametrize("workspace", ["merge", "branch"])
def test_a_story_in_a_worktree_is_done_only_once_committed(repo, workspace):
    shop = Shop(repo, workspace=workspace, checks=["test -f new.txt"])
    id = shop.add_story()
    play(shop, executor=doing("echo new > new.txt", "git add . && git commit -qm New"))
    assert "untracked files: new.txt" in shop.explain()
    assert (shop.story(id).status, shop.story(id).rounds) == ("done", 2)
    assert git(repo, "show", "main:new.txt" if workspace == "merge" else f"perpetuum/{id}:new.txt") == "new"
    assert (repo / "new.txt").exists() == (workspace == "merge")
    assert len(git(repo, "worktree", "list").splitlines()) == 1 and not git(repo, "status", "--short")
