from perpetuum.git.repository import Repository
from perpetuum.work.workspaces.folder.snapshot import save_uncommitted
from tests.delivery.driver import commit
from tests.support import git, snapshot


def test_a_clean_checkout_has_nothing_to_save(repo):
    assert save_uncommitted(Repository(repo), "S-1") is None


def test_changed_staged_and_untracked_files_are_saved_and_left_alone(repo):
    commit(repo, {"gone.txt": "", ".gitignore": "*.env\n"})
    (repo / "README.md").write_text("staged")
    git(repo, "add", "README.md")
    for name in ("README.md", "new [1].txt", "secret.env"):
        (repo / name).write_text("latest")
    (repo / "gone.txt").unlink()
    git(repo, "init", "-q", "nested")
    before = snapshot(repo)
    saved = save_uncommitted(Repository(repo), "S-1")
    assert before.items() <= snapshot(repo).items()
    assert (set(saved.files), saved.skipped) == ({"README.md", "gone.txt", "new [1].txt"}, ("nested/",))
    assert git(repo, "ls-tree", "--name-only", saved.ref).splitlines() == [
        ".gitignore",
        "README.md",
        "new [1].txt",
    ]
    assert [git(repo, "show", f"{saved.ref}{parent}:README.md") for parent in ("", "^2")] == [
        "latest",
        "staged",
    ]


def test_a_second_save_keeps_the_first_even_with_no_commit_and_no_identity(tmp_path):
    (tmp_path / "user/.gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    git(tmp_path, "init", "-q", "new")
    refs = {}
    for text in ("first", "second"):
        (tmp_path / "new/a.txt").write_text(text)
        refs[text] = save_uncommitted(Repository(tmp_path / "new"), "S-1").ref
    assert [git(tmp_path / "new", "show", f"{ref}:a.txt") for ref in refs.values()] == list(refs)
