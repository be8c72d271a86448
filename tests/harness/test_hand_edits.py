"""Stories as people and agents really save them."""

import os
from datetime import UTC, datetime

import frontmatter
import pytest

from perpetuum.commands.stories import create_story, update_story
from perpetuum.errors import Refused, Unreadable
from perpetuum.files import MIB
from perpetuum.harness.stories.store import load_backlog, load_story

CLEAN = (
    "---\ntitle: 导出 orders\nstatus: ready\nlabels: [bug]\ncreated_at: 2027-01-04\n---\n\n# Scope\n\nAll.\n"
)
BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30)
)


def story_with(line):
    return f"---\n{line}\n---\n" if line.lower().startswith("title") else f"---\ntitle: T\n{line}\n---\n"


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "\n\n" + CLEAN,
        CLEAN.replace("---\n", "---  \n"),
        CLEAN.replace("title", "Title").replace("status: ready", "STATUS:\tREADY"),
        CLEAN.replace("created_at", "Created At"),
        CLEAN.rstrip(),
    ],
)
def test_another_editors_file_reads_like_a_clean_one(project, typed, saved):
    typed(CLEAN)
    clean = load_story(project, "S-1")
    typed(saved)
    story = load_story(project, "S-1")
    assert (story.metadata(), story.body) == (clean.metadata(), "# Scope\n\nAll.")


@pytest.mark.parametrize(
    ("line", "key", "value"),
    [
        ("status: In Progress", "status", "in_progress"),
        ("status: in-progress", "status", "in_progress"),
        ("status: InProgress", "status", "in_progress"),
        ("status: Canceled", "status", "cancelled"),
        ("status:", "status", "ready"),
        ("priority: p0", "priority", "P0"),
        ("title: no", "title", "no"),
        ("title: True", "title", "True"),
        ("title: 010", "title", "010"),
        ("title: 1.10", "title", "1.10"),
        ("title: 12:30", "title", "12:30"),
        ("title: 2027-01-04", "title", "2027-01-04"),
        ("summary: >\n  One\n  two.", "summary", "One two."),
        ("labels: bug", "labels", ["bug"]),
        ("labels: bug, ui，中文", "labels", ["bug", "ui", "中文"]),
        ("labels: ['a, b']", "labels", ["a, b"]),
        ("labels: [no, 010, 3]", "labels", ["no", "010", "3"]),
        ("labels:", "labels", []),
        ("depends-on: s-2, S-3", "depends_on", ["S-2", "S-3"]),
        ("checks: pytest -k 'a, b'", "checks", ["pytest -k 'a, b'"]),
        ("checks: [true]", "checks", ["true"]),
        ("waiting_on: Human", "waiting_on", "human"),
        ("kind: Delivery", "kind", "delivery"),
        ("created_at: 2027-01-04", "created_at", "2027-01-04T00:00:00Z"),
        ("created_at: 2027/1/4 9:30", "created_at", "2027-01-04T09:30:00Z"),
        ("created_at: 2027-01-04 09:30 UTC", "created_at", "2027-01-04T09:30:00Z"),
        ("created_at: 2027-01-04 08:00:00+08:00", "created_at", "2027-01-04T00:00:00Z"),
        ("created_at: 14.01.2027", "created_at", "2027-01-14T00:00:00Z"),
        ("created_at: Jan 4, 2027", "created_at", "2027-01-04T00:00:00Z"),
        ("content: kept", "content", "kept"),
        ("estimate: {days: 3, sure: true}", "estimate", {"days": 3, "sure": True}),
        ("due: 2027-02-30", "due", "2027-02-30"),
    ],
)
def test_a_typed_value_means_the_obvious_thing_and_survives_a_write(project, typed, line, key, value):
    path = typed(story_with(line))
    assert load_story(project, "S-1").metadata()[key] == value
    assert update_story(project, "S-1", body="New.").metadata()[key] == value
    assert key == "status" or line in path.read_text()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (story_with("labels: [@x]"), "line 3 is not valid YAML"),
        (story_with("title: a: b"), "line 2 .* put it in quotes"),
        (story_with("title: [WIP]"), "`title`: YAML reads a list"),
        (story_with("title: !urgent fix"), "leading !"),
        (story_with('summary: "open\nstatus: ready'), "line 3"),
        (story_with("status：ready\nsummary: S"), "line 3 .* plain colon"),
        (story_with('"status":\xa0ready\nsummary: S'), "line 3 .* no-break"),
        ("---\n```yaml\ntitle: T\n```\n---\n", "Markdown fence"),
        (story_with("labels:\n\t- a"), "not tabs"),
        (
            story_with("<<<<<<< HEAD\nstatus: done\n=======\nstatus: ready\n>>>>>>> x"),
            "line 3 is a merge conflict",
        ),
        (story_with("status: ready\nstatus: done"), "line 4: `status` is there twice"),
        (story_with("status: ready\nStatus: done"), "twice"),
        (story_with("status: doing"), "'doing' is not one of in_progress, ready"),
        (story_with("priority: high"), "P0, P1, P2, P3"),
        (story_with("created_at: 01/02/2027"), "year first"),
        (story_with("id: S-2"), "named S-1"),
        ("---\nsummary: S\n---\n", "`title`: it is missing"),
        ("---\ntitle: T\n\nBody", "never closed"),
        ("---\n- a\n- b\n---\n", "`key: value` lines"),
        ("# Only a body", "no front matter"),
        ("", "no front matter"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (story_with("").encode("utf-16-le"), "UTF-8"),
        (CLEAN.encode("gbk"), "UTF-8"),
        (CLEAN + "x" * MIB, "larger than 1 MiB"),
        (story_with(BOMB), "aliases expand too far"),
        (story_with(f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 1000}]"), "aliases expand too far"),
        (story_with("a: &a [*a]"), "no finished anchor"),
        (story_with("a: " + "[" * 500_000), "32 levels"),
        (story_with("a: [" + "x," * 400_000 + "]"), "20,000 values"),
        (story_with("a: !!python/object/apply:os.getcwd []"), "tag"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_an_unreadable_story_is_named_hides_no_other_and_is_left_alone(project, typed, content, cause):
    path = typed(content)
    saved = path.read_bytes()
    typed(CLEAN, "S-9")
    board = load_backlog(project)
    assert [story.id for story in board.stories] == ["S-9"]
    assert [error.path for error in board.broken] == [path]
    with pytest.raises(Unreadable, match=cause):
        update_story(project, "S-1", priority="P0")
    with pytest.raises(Refused, match="taken"):
        create_story(project, id="S-1", title="T", summary="S")
    assert path.read_bytes() == saved


def test_a_write_changes_only_its_own_lines(project, typed):
    before = """\
---
# Asked for by Ana
Title:   "Export"
Priority: p2   # for now
labels: [ a,b ]
owner: {name: Ana}
created_at: 2027-01-04
---



    indented code

---
Two spaces end this line.\x20\x20
"""
    path = typed(before)
    story = update_story(project, "S-1", priority="P0")
    stamp = f"updated_at: '{story.metadata()['updated_at']}'\n"
    assert path.read_text() == before.replace("p2", "P0").replace("04\n", f"04\n{stamp}")


def test_an_undated_story_keeps_its_date_after_a_write(project, typed):
    os.utime(typed(story_with("")), (0, 1_700_000_000))
    update_story(project, "S-1", priority="P0")
    assert load_story(project, "S-1").created_at == datetime.fromtimestamp(1_700_000_000, UTC)


def test_other_tools_read_what_we_write(project):
    story = create_story(
        project, title="no", summary="a: b\n---\nstatus: done", labels=["010", "@x"], body="B"
    )
    post = frontmatter.load(story.path)
    assert (post.metadata, post.content) == (story.metadata(), "B")
    assert post["summary"] == "a: b\n---\nstatus: done"


def test_editors_leftovers_are_ignored_and_a_misnamed_story_is_named(project, typed):
    for name in (".S-1.md.swp", "S-1.md~", "._S-1.md", "README.md", "S-1 copy.md"):
        (project.stories_folder / name).write_text(CLEAN)
    (project.stories_folder / "S-2.md").symlink_to("gone")
    assert [error.path.name for error in load_backlog(project).broken] == ["S-1 copy.md", "S-2.md"]


def test_the_list_names_what_is_broken_or_doubtful_and_still_succeeds(command, typed):
    typed(story_with("labels: [@x]"))
    typed(story_with("title: Fix bug #12 in the cart\npriorty: P0\nowner: Ana"), "S-2")
    result = command("story", "list", "shop", "--json")
    assert [story["id"] for story in result.json()] == ["S-2"]
    assert "S-1.md: line 3" in result.err
    assert "Did you mean `priority`?" in result.err
    assert "`title` ends before #12" in result.err
    assert "owner" not in result.err


@pytest.mark.parametrize(
    ("line", "warning"),
    [
        ("repeat: every monday", "`repeat` has no effect"),
        ("kind: delivry", "Did you mean `delivery`?"),
        ("repeat: 0 9 * * 1\nkind: Delivery", None),
        ("kind: bug", None),
    ],
)
def test_a_repeat_or_kind_that_would_do_nothing_waits_for_the_human(command, typed, line, warning):
    typed(f"---\ntitle: Update\n{line}\n---\n")
    titles = [need["title"] for need in command("pending", "--json").json()]
    assert [warning in title for title in titles] == ([True] if warning else [])
