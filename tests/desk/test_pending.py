import shutil

from perpetuum.cli import run
from perpetuum.harness.desk import actions as desk
from perpetuum.harness.stories.store import add_story
from perpetuum.harness.stories.story import Status
from tests.desk.rig import ASK, append, new_project, waiting_story
from tests.support import git


def listed(words, *more):
    return [(need["kind"], need["id"]) for need in words.json("pending", *more)]


def test_nothing_waits_in_a_new_home_or_a_healthy_project(words, tmp_path):
    assert words("pending") == "Nothing waits for you.\n"
    waiting_story(project := new_project(tmp_path / "shop"), "external")
    desk.instruct(project, "This waits for the team")
    assert listed(words) == []


def test_each_item_comes_with_the_command_that_closes_it(project, words, tmp_path):
    story, question = waiting_story(project)
    fault = desk.escalate(new_project(tmp_path / "blog", "blog"), ASK)
    assert listed(words) == [("escalation", fault.id), ("question", question.id)]
    assert listed(words, "shop") == [("question", question.id)]
    shown = words("pending")
    for expected in (story.id, "Which currency?", "Euros.", f"perpetuum resolve blog {fault.id}"):
        assert expected in shown


def test_every_unreadable_file_is_named_once_and_hides_nothing(project, words):
    question = desk.ask(project, ASK)
    (project.stories_folder / "S-1.md").write_text("---\ntitle: a: b\n---\n")
    files = [project.team_path, project.config_path, project.goal_path, project.folder / "inbox.md"]
    files += [project.schedule_path, project.home.settings_path, project.home.env_path]
    for path in files:
        path.write_bytes(b"\xff\xfe")
    expected = [("question", question.id), *(("unreadable", path.name) for path in files)]
    assert sorted(listed(words)) == sorted([*expected, ("unreadable", "S-1.md")])


def test_a_broken_file_that_has_been_escalated_is_listed_once(project, words):
    project.schedule_path.write_text("cron: [never\n")
    assert run(["activate", "shop"]) == 1
    assert [kind for kind, _ in listed(words)] == ["escalation"] and "schedule.yaml" in words("pending")


def test_mistyped_settings_are_listed(project, words):
    project.team_path.write_text("---\ncheks: [pytest]\n---\n")
    append(project.schedule_path, "pasued: true\n")
    append(project.home.settings_path, "notfy: []\n")
    assert all(typo in words("pending") for typo in ("cheks", "pasued", "notfy"))


def test_cancelled_missing_and_cyclic_dependencies_are_listed(project, words):
    add_story(project, id="S-gone", title="t", summary="s", status=Status.CANCELLED)
    for id, other in (("S-a", "S-gone"), ("S-b", "S-none"), ("S-c", "S-d"), ("S-d", "S-c")):
        add_story(project, id=id, title="t", summary="s", depends_on=(other,))
    assert [kind for kind, _ in listed(words)] == ["dependency"] * 3
    assert all(cause in words("pending") for cause in ("is cancelled", "does not exist", "S-c -> S-d"))


def test_a_story_that_nothing_will_wake_is_listed(project, words):
    story, _ = waiting_story(project)
    (project.folder / "questions.md").unlink()
    assert listed(words) == [("story", story.id)]


def test_a_project_that_cannot_run_is_listed(project, words):
    project.goal_path.write_text("")
    shutil.rmtree(project.config().path)
    assert listed(words) == [("project", "project.yaml"), ("project", "goal.md")]


def test_a_done_storys_branch_is_listed_until_it_is_merged(repo, words):
    story = add_story(new_project(repo), title="Export", summary="As CSV", status=Status.DONE)
    git(repo, "switch", "-qc", f"perpetuum/{story.id}")
    git(repo, "config", f"perpetuum.{story.id}.target", "main")
    git(repo, "commit", "-qm", "Export", "--allow-empty")
    git(repo, "switch", "-q", "main")
    assert listed(words) == [("branch", story.id)]
    git(repo, "merge", "-q", f"perpetuum/{story.id}")
    assert listed(words) == []


def test_a_change_that_gave_way_to_a_hand_edit_is_listed(project, words):
    (project.runtime / "unapplied").mkdir()
    (project.runtime / "unapplied" / "S-1.md").write_text("Ours")
    assert listed(words) == [("clash", "unapplied")] and "S-1.md" in words("pending")
