"""A git repository, seen from one of its folders. A command that fails raises, and is never read as "no"."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from perpetuum.errors import Refused
from perpetuum.git.program import GitFailed, locked_folder, readable, run_git
from perpetuum.harness.home import Home, Project
from perpetuum.sandbox import is_inside
from perpetuum.sandbox.checkouts import repository_of

if TYPE_CHECKING:
    from perpetuum.git.sandboxed import SandboxedGit

_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "REVERT_HEAD": "revert",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "sequencer": "cherry-pick",
    "BISECT_LOG": "bisect",
}
_REWORKED = ("rebase-merge/head-name", "rebase-merge/update-refs", "rebase-apply/head-name", "BISECT_START")
_REFS = ("REVERT_HEAD", "CHERRY_PICK_HEAD")  # no files, where refs are kept in a reftable
# git also ends with status 1 when it could not read what it needed for an answer.
_DAMAGE = re.compile(r"(?m)^(fatal|error): (?!.*expected commit type)|broken ref|unable to access")


@dataclass(frozen=True)
class Repository:
    """It stands for its `path` in messages and after a slash."""

    path: Path
    sandbox: "SandboxedGit | None" = field(default=None, compare=False)  # where agents can have written

    @classmethod
    def open(cls, folder: Path, project: Project | None = None) -> "Repository":
        """Return the repository as seen from just that folder. Its project names the home."""
        home = project.home if project else Home.current()
        if is_inside() or not home.sandbox_folder.exists():
            return cls(folder)
        from perpetuum.git.sandboxed import sandboxed_git

        return cls(folder, sandboxed_git(home, folder))

    @classmethod
    def find(cls, folder: Path, project: Project | None = None) -> "Repository | None":
        """Return the top of the checkout that a folder lies in, or None outside git."""
        return cls.open(folder, project).top_level() if folder.is_dir() else None

    @classmethod
    def of(cls, project: Project) -> "Repository | None":
        """Return the user's checkout of a project, or None outside git."""
        return cls.find(project.config().path, project)

    def at(self, folder: Path) -> "Repository":
        """Return the same repository, from another of its folders or checkouts."""
        return Repository(folder, self.sandbox and self.sandbox.reaching(folder))

    def reading(self, other: "Repository") -> "Repository":
        """Return it with leave to read another repository, though not that one's files."""
        sandbox = self.sandbox and replace(self.sandbox, readable=other.git_folders())
        return Repository(self.path, sandbox)

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str | PurePath) -> Path:
        return self.path / name

    # Running git

    def git(self, *words: str | Path, stdin: str = "", variables: Mapping[str, str] | None = None) -> str:
        return run_git(self.path, [*map(str, words)], stdin=stdin, variables=variables, sandbox=self.sandbox)

    def query(self, *words: str | Path) -> str | None:
        """Return what git printed, or None for a command that says no with status 1."""
        try:
            return self.git(*words)
        except GitFailed as error:
            if error.status != 1 or _DAMAGE.search(error.said):
                raise
            return None

    def attempt(self, *words: str | Path, variables: Mapping[str, str] | None = None) -> bool:
        """Make a change that git may refuse, and return whether it was made."""
        try:
            self.git(*words, variables=variables)
        except GitFailed:
            return False
        return True

    def scratch(self) -> "TemporaryDirectory[str]":
        """Return a temporary folder that git can see when it runs here."""
        return TemporaryDirectory(dir=self.sandbox.scratch if self.sandbox else None)

    @contextmanager
    def merge_lock(self) -> Iterator[None]:
        """Allow one merge at a time in a repository, whoever asks."""
        with locked_folder(self.git_folders()[0]):
            yield

    # Folders

    def top_level(self) -> "Repository | None":
        is_main = (self / ".git" / "objects").is_dir()
        if is_main and not (self / ".git" / "HEAD").exists():  # git would go on to any repository above.
            raise GitFailed(f"{self / '.git'} is damaged, or no longer the repository. Restore it.")
        if is_main or self.worktree_folders():
            return self.at(self.path.resolve())
        try:
            return self.at(Path(self.git("rev-parse", "--show-toplevel")))
        except GitFailed as error:
            if "not a git repository (or any" in error.said:
                return None
            raise

    def git_folders(self) -> tuple[Path, ...]:
        """Return what must be writable for a commit: the shared git folder, then a worktree's own."""
        if (self / ".git" / "objects").is_dir():  # Nearly every step asks this, and of just such a folder.
            return ((self / ".git").resolve(),)
        if self.path.suffix == ".git" and (self / "objects").is_dir():
            return (self.path.resolve(),)
        if folders := self.worktree_folders():
            return folders
        lines = self.git("rev-parse", "--git-common-dir", "--git-dir").splitlines()
        return tuple(dict.fromkeys((self / line).resolve() for line in lines))

    def worktree_folders(self) -> tuple[Path, ...]:
        """Return them without asking git, if this is the top of a worktree whose link can be believed."""
        top, git = repository_of(self.path)
        is_worktree = top == self.path and len(git) == 2 and git[1].parent == git[0] / "worktrees"
        return git if is_worktree and (not self.sandbox or git[:1] == self.sandbox.dirs.git[:1]) else ()

    def subfolder_of(self, folder: Path) -> Path:
        """Return where a folder lies in this checkout, as git spells it: letter case may differ."""
        if folder.samefile(self.path):
            return Path()
        return Path(self.at(folder).git("rev-parse", "--show-prefix"))

    def require_unignored(self, folder: Path) -> None:
        """Refuse a project that only happens to lie here, as in a repository of dotfiles."""
        if not folder.samefile(self.path) and self.at(folder).query("check-ignore", "."):
            raise Refused(
                f"The repository {self} ignores {folder}, so a worktree would have none of its files. "
                "Run `git init` in that folder and make a first commit, or set `workspace: folder` in "
                "team.md."
            )

    def checkouts(self) -> dict[Path, str | None]:
        """Return every checkout, the main one first, with the branch that it is on."""
        found: dict[Path, str | None] = {}
        for line in self.git("worktree", "list", "--porcelain").splitlines():
            if line.startswith("worktree "):
                path = Path(line.removeprefix("worktree "))
                found[path] = None
            elif line.startswith("branch "):
                found[path] = line.removeprefix("branch refs/heads/")
        return found

    # Settings

    def set_config(self, *words: str) -> None:
        if not self.sandbox:
            self.git("config", "--local", *words)
            return
        with self.sandbox.config_copy() as copy:
            self.at(self.sandbox.dirs.checkout).git("config", "--file", copy, *words)

    def identity(self) -> dict[str, str]:
        """Return the variables that let us commit where git knows no name or address."""
        return {
            f"GIT_{who}_{part}": value
            for who in ("AUTHOR", "COMMITTER")
            if not self.attempt("var", f"GIT_{who}_IDENT")
            for part, value in (("NAME", "perpetuum"), ("EMAIL", "perpetuum@localhost"))
        }

    def exclude(self, name: str) -> None:
        """Hide a top-level folder of ours from git, with no change to a tracked file."""
        path, line = self.git_folders()[0] / "info" / "exclude", f"/{name}/".encode()
        if path.exists() and line in path.read_bytes().splitlines():
            return
        path.parent.mkdir(exist_ok=True)
        with path.open("ab") as file:
            file.write(b"\n" + line + b"\n")

    # Branches

    def head(self) -> str | None:
        return self.commit_of("HEAD")

    def resolve(self, name: str) -> str | None:
        """Return the id of an object, such as `main:README.md`, or None if nothing has that name."""
        return self.query("rev-parse", "--quiet", "--verify", name)

    def commit_of(self, revision: str) -> str | None:
        return self.resolve(f"{revision}^{{commit}}")

    def tip(self, branch: str) -> str | None:
        """Return a branch's commit, or None if there is no such branch. One whose commit is lost raises."""
        ref = f"refs/heads/{branch}"
        commit = self.commit_of(ref)
        return commit or self.query("show-ref", "--verify", "--quiet", ref) or None

    def require_tip(self, branch: str) -> str:
        if tip := self.tip(branch):
            return tip
        raise Refused(
            f"There is no branch {branch} with a commit in {self}. Create it, or give it that name back."
        )

    def current_branch(self) -> str | None:
        ref = self.query("symbolic-ref", "--quiet", "HEAD")
        return ref and ref.removeprefix("refs/heads/")

    def require_branch(self) -> str:
        if branch := self.current_branch():
            return branch
        raise Refused(
            f"{self} has a detached HEAD. Finish any rebase there, or `git switch` to a branch, and try "
            "again."
        )

    def renamed_to(self, branch: str) -> str | None:
        """Return what a branch that is gone has been renamed to. Its reflog went with it."""
        log = self.git("log", "-g", "-F", "--grep-reflog=Branch: renamed ", "--format=%gD %gs", "--branches")
        found = re.search(rf"(?m)^(\S+)@\S+ Branch: renamed refs/heads/{re.escape(branch)} to ", log)
        return found and found[1].removeprefix("refs/heads/")

    def unfinished_operation(self) -> str | None:
        """Return the git command that was begun in this checkout, and waits to be continued or aborted."""
        return next((command for _, command in self._operation_marks()), None)

    def reworking(self, branch: str) -> "Repository | None":
        """Return the checkout that is rebasing or bisecting a branch, and so is on none for now."""
        shared, names = self.git_folders()[0], {branch, f"refs/heads/{branch}"}
        for own in (shared, *shared.glob("worktrees/*")):
            marks = (own / name for name in _REWORKED if (own / name).is_file())
            if any(names & {*os.fsdecode(mark.read_bytes()).split()} for mark in marks):
                if own == shared:
                    return self.at(next(iter(self.checkouts())))
                return self.at((own / os.fsdecode((own / "gitdir").read_bytes())).parent.resolve())
        return None

    def operation_began(self) -> float | None:
        return min((mark.stat().st_ctime for mark, _ in self._operation_marks()), default=None)

    def _operation_marks(self) -> Iterator[tuple[Path, str]]:
        """Yield each file that a half-done operation has written, with its command."""
        own = self.git_folders()[-1]
        in_table = (own / "reftable").is_dir()
        for name, command in _OPERATIONS.items():
            if (own / name).exists():
                yield own / name, command
            elif in_table and name in _REFS and self.resolve(name):
                yield own / ("MERGE_MSG" if (own / "MERGE_MSG").exists() else "reftable"), command

    def require_at_rest(self) -> str:
        """Return the current branch."""
        self.refuse_half_done()
        return self.require_branch()

    def refuse_half_done(self) -> None:
        """A commit in the middle of an operation would be lost with its abort."""
        if command := self.unfinished_operation():
            way_out = "git bisect reset" if command == "bisect" else f"git {command} --abort"
            raise Refused(f"A `git {command}` is half done in {self}. Finish it, or run `{way_out}`.")

    # Commits

    def commits(self, revisions: Iterable[str], *options: str) -> list[str]:
        """Return what `git rev-list` gives for any number of revisions, newest first."""
        lines = "".join(f"{revision}\n" for revision in revisions if revision.strip("^"))
        return self.git("rev-list", "--ignore-missing", *options, "--stdin", stdin=lines).split()

    def describe_commits(self, ids: Sequence[str], most: int = 5) -> str:
        subjects = readable(self.git("log", "--no-walk=unsorted", "--format=%h (%s)", *ids[:most], "--"))
        return ", ".join(subjects.splitlines()) + (f" and {len(ids) - most} more" if len(ids) > most else "")

    def is_ancestor(self, older: str, newer: str) -> bool:
        """A commit that does not exist is nobody's ancestor, and has none."""
        return self._relate("--is-ancestor", older, newer) is not None

    def merge_base(self, one: str, other: str) -> str | None:
        return self._relate(one, other)

    def _relate(self, *words: str) -> str | None:
        try:
            return self.query("merge-base", *words)
        except GitFailed:
            if all(map(self.commit_of, words[-2:])):
                raise
            return None

    def changed_files(self, old: str, new: str, *options: str) -> list[str]:
        names = self.git("diff-tree", "-r", "-z", "--name-only", "--no-renames", *options, old, new)
        return names.split("\0")[:-1]

    def files_in(self, tree: str) -> list[str]:
        """Return the names of all files of a commit or a tree, from the top of the repository."""
        return self.git("ls-tree", "-r", "-z", "--name-only", "--full-tree", tree).split("\0")[:-1]

    def empty_tree(self) -> str:
        return self.git("mktree")

    def new_commit(
        self, tree: str, parents: Sequence[str], message: str, signing: Mapping[str, str] | None = None
    ) -> str:
        """Make a commit that no branch points to yet. It is signed if `signing` gives the variables."""
        flags = [word for parent in parents for word in ("-p", parent)] + ["-S"] * (signing is not None)
        words = ("commit-tree", tree, *flags)
        try:
            return self.git(*words, stdin=message + "\n", variables=signing)
        except GitFailed:
            stand_in = self.identity()
            if not stand_in:
                raise
            return self.git(*words, stdin=message + "\n", variables={**stand_in, **(signing or {})})


def ref_name(text: str) -> str:
    """Return a text as one part of a ref's name."""
    return re.sub(r"[^0-9A-Za-z_-]+", "-", text)
