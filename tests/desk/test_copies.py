"""`pending` names the copies that sync tools leave, and none runs."""

import shutil

import pytest

from perpetuum.harness.desk import actions as desk
from perpetuum.harness.stories.store import load_backlog
from perpetuum.health.doctor.machine import file_problems
from perpetuum.health.pending import project_pending
from tests.desk.rig import ASK

COPIES = [
    "{} (Ann's conflicted copy 2027-01-04).md",
    "{} (conflicted copy 2027-01-04 021400).md",
    "{} (Ann 的冲突副本 2027-01-04).md",
    "{} (Case Conflict).md",
    "{}.sync-conflict-20270104-021400-ABCDEFG.md",
    "{}_conflict-20270104-021400.md",
    "{}-DESKTOP-4F2K.md",
    "{}-LAPTOP-KQJHTRPA-2.md",
    "{}-Ann’s MacBook Pro.md",
    "{}[Conflict].md",
    "{} 2.md",
    "{} (1).md",
    "{}(1).md",
    "Copy of {}.md",
    "{} copy.md",
    "{} copy 2.md",
    "{} - Copy (2).md",
    "{} - 副本.md",
    "{}.md.orig",
    "{}.md.save",
    "{}.bak.md",
    "#{}.md#",
]


def write_story(project, name, title="Send mail", more=""):
    (project.stories_folder / name).write_text(f"---\ntitle: {title}\n{more}---\n")


def named(project):
    return [(need.kind, need.id) for need in project_pending(project)]


def runnable(project):
    assert load_backlog(project, history=False).runnable == load_backlog(project).runnable
    return [story.id for story in load_backlog(project, history=False).runnable]


def test_a_copy_of_a_story_is_named_by_its_name_and_never_runs(project):
    write_story(project, "S-mail.md", more="status: done\n")
    for name in (names := [form.format("S-mail") for form in COPIES]):
        write_story(project, name, "An older title")
    assert runnable(project) == [] and sorted(named(project)) == [("copy", name) for name in sorted(names)]


@pytest.mark.parametrize("name", ["S-mail-2.md", "S-mail-WORKPC.md", "S-mail_copy.md"])
@pytest.mark.parametrize(("title", "more"), [("Send mail", ""), ("Retitled", "id: S-mail\n")])
def test_a_story_with_anothers_name_and_title_is_a_copy_until_it_has_an_id(project, words, name, title, more):
    write_story(project, "S-mail.md", more="status: done\n")
    write_story(project, name, title, more)
    [need] = words.json("pending")
    assert runnable(project) == [] and need["kind"] == "copy" and f"`id: {name[:-3]}`" in need["fix"]
    assert "copy of S-mail.md" in words.refused("story", "update", "shop", name[:-3], "--priority", "P0")
    write_story(project, name, title, f"id: {name[:-3]}\n")
    assert (runnable(project), named(project)) == ([name[:-3]], [])


def test_honest_stories_with_similar_names_run(project):
    ids = [
        "S-mail",
        "S-mail-2",
        "S-mail-API",
        "S-mail-DESKTOP-UI",
        "S-mail-conflict",
        "S-mail-copy",
        "S-mail2",
    ]
    for id in ids:
        write_story(project, f"{id}.md", f"The title of {id}")
    assert (runnable(project), named(project)) == (ids, [])


def test_an_answer_in_a_copy_closes_nothing_and_the_copy_is_named(project):
    item = desk.ask(project, ASK)
    text = (project.folder / "questions.md").read_text() + f"{item.id}: Euros\n"
    for name in (names := [form.format("questions") for form in (*COPIES, "{}-WORKPC.md")]):
        (project.folder / name).write_text(text)
    assert named(project) == [("question", item.id), *(("copy", name) for name in sorted(names))]
    assert len(file_problems(project_pending(project))) == len(names)


@pytest.mark.parametrize(
    "path",
    [
        "projects/shop/schedule 2.yaml",
        "projects/shop/stories 2",
        "projects/shop/reports/2027-01-04 (conflicted copy).md",
        "projects/shop/runtime/state.sync-conflict-20270104-021400-ABCDEFG.json",
        "activation-DESKTOP-4F2K.yaml",
        "env (1)",
    ],
)
def test_a_copy_of_any_file_is_named(project, words, path):
    (project.home.path / path).touch()
    [need] = words.json("pending")
    assert need["kind"] == "copy" and str(project.home.path / path) in need["title"]


def test_the_users_own_files_and_an_editors_are_no_copies(project, words):
    for name in ("notes 2.md", "goal-notes.md", "history-2026.md", "team.md~", ".team.md.swp", "README.md"):
        (project.folder / name).touch()
    assert words.json("pending") == []


@pytest.mark.parametrize("name", ["shop (conflicted copy)", "shop-DESKTOP-4F2K", "shop 2", "shop.bak"])
def test_a_copied_harness_is_named_and_is_no_project(project, words, name):
    shutil.copytree(project.folder, project.folder.with_name(name))
    shutil.copytree(project.folder, project.folder.with_name("shop-2"))
    assert project.home.project_ids() == ["shop", "shop-2"]
    assert [(need["kind"], need["id"]) for need in words.json("pending")] == [("copy", name)]
