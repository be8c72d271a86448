"""A project's private repository, in which agents can change no ref, hook, setting or file of the user's.

There are two. The keeper's is bare, follows the user's, and decides: an agent can make its own say anything,
as with `git replace`. The agents' one, like each check's clone, reads the keeper's objects and has no remote.
"""

import glob
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from perpetuum.client_names import LOADED_SETTINGS, LOCAL_SETTINGS
from perpetuum.errors import Refused
from perpetuum.files import read_tail, write_atomic
from perpetuum.git import clones, lfs
from perpetuum.git.checkouts import arranging, bring_hooks, check_out, copy_ignored
from perpetuum.git.program import locked_folder
from perpetuum.git.repository import Repository
from perpetuum.git.sandboxed import SandboxedGit
from perpetuum.git.stale_locks import remove_stale_locks
from perpetuum.harness.home import Project
from perpetuum.sandbox import is_inside
from perpetuum.sandbox.dirs import private_dirs

FETCH = (
    "fetch",
    "--quiet",
    "--no-tags",
    "--no-write-fetch-head",
    "--no-recurse-submodules",
    "--update-shallow",
)
_STORIES = "refs/heads/perpetuum/"
# Our copies of the forge's branches. Format 2 kept them in the user's repository.
_FORGE_HEADS, _FORGE_REFS = "refs/heads/perpetuum-origin/*", "refs/perpetuum-origin/*"


@dataclass(frozen=True)
class PrivateRepository:
    project: Project
    users: Repository

    @classmethod
    def of(cls, project: Project) -> "PrivateRepository":
        if users := Repository.of(project):
            return cls(project, users)
        raise Refused(
            f"{project.config().path} is not in a git repository. Run `git init` there, and make a first "
            "commit."
        )

    @property
    def keeper(self) -> Repository:
        return Repository(self.project.keeper_repository.resolve())

    @cached_property
    def agents(self) -> Repository:
        project, team = self.project, self.project.team()
        sandbox = (
            SandboxedGit(private_dirs(project), team.allow) if team.confined and not is_inside() else None
        )
        return Repository(project.private_folder.resolve(), sandbox)

    @property
    def exists(self) -> bool:
        return (self.keeper / "objects").exists()

    def follow_user(self, *, every_object: bool = False) -> clones.Settings:
        """Bring the keeper's repository up to date with the user's, and return their settings."""
        keeper, theirs = self.keeper, self.users.git_folders()[0]
        keeper.path.parent.mkdir(parents=True, exist_ok=True)
        with locked_folder(keeper.path.parent):
            if not self.exists:
                self._create_keeper()
            if not _has_head(keeper.path):
                write_atomic(keeper / "HEAD", "ref: refs/heads/main\n")  # Nothing reads which it names.
        with arranging(keeper):
            remove_stale_locks(keeper, self.project)
            settings = clones.users_settings(self.users)
            if partial := any(theirs.glob("objects/pack/*.promisor")):
                settings.append(("remote.none.promisor", "true"))
            clones.write_settings(keeper.path, settings)
            # A fetch cannot bring what such a clone lacks, nor tell that a shallow one was deepened.
            if every_object or partial or (theirs / "shallow").exists() or (keeper / "shallow").exists():
                clones.link_objects(theirs / "objects", keeper / "objects")
                clones.copy_file(theirs / "shallow", keeper / "shallow")
            clones.link_objects(theirs / "lfs/objects", keeper / "lfs/objects")
            specs = (f"+refs/{kind}/*:refs/{kind}/*" for kind in ("heads", "tags", "remotes"))
            keeper.git(*FETCH, "--prune", theirs, *specs, f"^{_FORGE_HEADS}")
        return settings

    def update(self) -> None:
        """Bring both up to date. Of the agents' one only refs and settings change, and no Story's branch."""
        settings, agents = self.follow_user(), self.agents
        agents.path.parent.mkdir(parents=True, exist_ok=True)
        with arranging(self.keeper):
            if not _has_head(agents / ".git") or not all(
                (agents / ".git" / name).exists() for name in ("refs", "objects/info/alternates")
            ):
                self._create_agents()
            remove_stale_locks(agents, self.project)
            clones.borrow_objects(agents / ".git", self.keeper)  # The home may have moved.
            hooks = clones.carry_over(self.users, settings, agents / ".git")
            if hooks:
                clones.copy_folder(hooks, agents / ".git/hooks")
            clones.copy_file(self.keeper / "shallow", agents / ".git/shallow")
            wanted, present = (clones.list_refs(each, _FORGE_REFS[:-2]) for each in (self.keeper, agents))
            gone = [name for name in present if name not in wanted and not name.startswith("refs/heads/")]
            moved = [name for name, id in wanted.items() if present.get(name) != id]
            moved = [name for name in moved if not f"{name}/".startswith(_STORIES)]
            # A branch of the agents' such as `fix` may stand in the way of the user's `fix/typo`.
            new = [name for name in moved if name not in present]
            gone += [
                old
                for old in present
                for name in new
                if f"{name}/".startswith(f"{old}/") or old.startswith(f"{name}/")
            ]
            updates = {name: wanted[name] for name in moved}
            updates |= self._rescued({name: present[name] for name in (*gone, *moved) if name in present})
            deletions = (f"delete {name}\n" for name in dict.fromkeys(gone))
            for lines in (
                "".join(deletions),
                "".join(f"update {name} {id}\n" for name, id in updates.items()),
            ):
                if lines:
                    agents.git("update-ref", "--no-deref", "--stdin", stdin=lines)

    def check_out(self, branch: str) -> None:
        """Make the agents' own checkout be just that branch, which no worktree can then switch to."""
        sandbox = self.agents.sandbox
        top = replace(self.agents, sandbox=sandbox and replace(sandbox, thawed=True))
        with arranging(top):
            top.git("symbolic-ref", "HEAD", f"refs/heads/{branch}")
            check_out(top, [self.users])
            # The clients' folders are emptied but stay, since another run's sandbox may be mounting them.
            inner = self.users.subfolder_of(self.project.config().path)
            kept = {folder / name for folder in (Path(), inner) for name in LOADED_SETTINGS}
            kept = {each for each in kept if (top / each).is_dir() and (top / each).resolve() == top / each}
            kept = {each for each in kept if not os.path.lexists(top / each / ".git")}
            top.git("clean", "--quiet", "-ffdx", *(f"--exclude=/{glob.escape(str(each))}/" for each in kept))
            if inside := [
                f":(literal){each / path.name}" for each in kept for path in (top / each).iterdir()
            ]:
                top.git("clean", "--quiet", "-ffdx", "--", *inside)
        bring_hooks(self.users, top.path)
        self.bring_local(top.path, LOCAL_SETTINGS)

    def bring_local(self, checkout: Path, names: Sequence[str]) -> None:
        """Copy ignored files that the clients read, from the top of the user's checkout and the project's."""
        inner = self.users.subfolder_of(self.project.config().path)
        (checkout / inner).mkdir(parents=True, exist_ok=True)
        for folder in {Path(), inner}:
            copy_ignored(self.users.at(self.users / folder), checkout / folder, names)

    def collect(self, branch: str) -> str | None:
        """Copy a branch of the agents' into the keeper's repository, and return its commit."""
        keeper, ref = self.keeper, collected_ref(branch)
        if not (tip := self.agents.tip(branch)):
            return None
        if tip != keeper.commit_of(ref):
            with arranging(keeper):
                remove_stale_locks(keeper, self.project)
                keeper.git("-c", "fetch.fsckObjects=true", *FETCH, self.agents / ".git", tip)
                lfs.bring_objects(keeper, [tip, "--not", "--all"], self.agents / ".git", keeper.path)
                keeper.git("update-ref", ref, tip)
        return tip

    def send(self, commit: str) -> None:
        """Give the user's repository a commit's objects, and move no ref there."""
        lfs.bring_objects(
            self.keeper, [commit, "--not", "--branches"], self.keeper.path, self.users.git_folders()[0]
        )
        self.users.git(*FETCH[:-1], self.keeper.path, commit)

    def forget(self, branch: str) -> None:
        """Drop a Story's branch, whose work is where it belongs."""
        self.agents.git("update-ref", "-d", f"refs/heads/{branch}")
        self.keeper.git("update-ref", "-d", collected_ref(branch))
        self.keeper.attempt("-c", "gc.auto=6700", "-c", "gc.autoDetach=false", "gc", "--auto", "--quiet")

    def _rescued(self, replaced: dict[str, str]) -> dict[str, str]:
        """Return a new branch for each branch of the user's to which the agents have committed."""
        heads = {name: id for name, id in replaced.items() if name.startswith("refs/heads/")}
        known = self.keeper.commits(heads.values(), "--no-walk") if heads else []
        return {f"refs/heads/rescued-{id[:10]}": id for id in heads.values() if id not in known}

    def _create_keeper(self) -> None:
        draft, theirs = self.keeper.path.with_suffix(".new"), self.users.git_folders()[0]
        shutil.rmtree(draft, ignore_errors=True)
        keeper = clones.create_empty(draft, self.users, bare=True)
        clones.link_objects(theirs / "objects", draft / "objects")
        if self.users.git("for-each-ref", "--count=1", _FORGE_HEADS[:-2], _FORGE_REFS[:-2]):
            keeper.git(*FETCH, theirs, *(f"+{each}:{each}" for each in (_FORGE_HEADS, _FORGE_REFS)))
        draft.rename(self.keeper.path)

    def _create_agents(self) -> None:
        """A repository that agents have damaged is set aside. Worktrees find their way back by themselves."""
        git_folder = self.agents / ".git"
        draft, damaged = (
            self.agents.path.with_name(f".{self.project.id}.{end}") for end in ("new", "damaged")
        )
        shutil.rmtree(draft, ignore_errors=True)
        clones.create_clone(draft, self.keeper, leave_out=_STORIES)
        self.agents.path.mkdir(exist_ok=True)
        if git_folder.exists():
            shutil.rmtree(damaged, ignore_errors=True)
            git_folder.rename(damaged)
        (draft / ".git").rename(git_folder)
        draft.rmdir()


def _has_head(git_folder: Path) -> bool:
    """Without one, git would take a repository above the home for this one, and change that."""
    return bool(re.match(rb"ref:\s*refs/|[0-9a-f]{40}", read_tail(git_folder / "HEAD", limit=4096)))


def collected_ref(branch: str) -> str:
    """Return the ref under which the keeper has a branch of the agents'."""
    return f"refs/stories/{branch.removeprefix('perpetuum/')}"
