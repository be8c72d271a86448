"""Our git in a confined project: inside the sandbox, since it obeys files that agents write."""

import os
import shlex
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from perpetuum.errors import Failed, Refused, Unreadable
from perpetuum.harness.home import Home, Project
from perpetuum.harness.team.allow import Allow, allow_line
from perpetuum.sandbox.building import frozen_for_git, policy_for_git
from perpetuum.sandbox.checkouts import repository_of
from perpetuum.sandbox.dirs import ProjectDirs, confined_team, current_dirs, private_dirs, users_dirs
from perpetuum.sandbox.policy import SCRIPT, Policy

# In the user's checkout, whose settings are frozen, these run no program of an agent's.
_READING = (
    "--version",
    "config",
    "for-each-ref",
    "ls-tree",
    "merge-base",
    "rev-list",
    "rev-parse",
    "symbolic-ref",
    "var",
)
_WITH_KEYS = ("commit-tree", "fetch", "lfs", "ls-remote", "push")
_OUTSIDE = ("safe.bareRepository=explicit", "fetch.recurseSubmodules=no", "push.recurseSubmodules=no")


@dataclass(frozen=True)
class SandboxedGit:
    dirs: ProjectDirs
    allow: Allow
    also: tuple[Path, ...] = ()  # another checkout of the same repository
    readable: tuple[Path, ...] = ()  # repositories to copy from
    thawed: bool = False  # it may change the clients' settings, to bring a checkout up to date

    @property
    def scratch(self) -> Path:
        """For files that git must see, and agents must not."""
        self.dirs.make()
        return self.dirs.temp / "ours"

    def reaching(self, folder: Path) -> "SandboxedGit":
        """Return it for git in that folder, which may be a further checkout of the user's."""
        known = self.dirs.holds(folder) or folder.resolve() in self.also
        return self if known else replace(self, also=(*self.also, folder.resolve()))

    def call(
        self, folder: Path, options: Sequence[str], words: Sequence[str], environment: Mapping[str, str]
    ) -> tuple[list[str], dict[str, str]]:
        """The command line and the environment of `git OPTIONS WORDS`."""
        dirs, verb = self.dirs, words[0]
        path = dirs.safe_path(environment.get("PATH", os.defpath))
        if verb in (*_READING, *_WITH_KEYS) and folder.resolve() in (
            dirs.folder,
            dirs.checkout,
            *self.also,
        ):
            if verb in _WITH_KEYS:
                self._refuse_links()
            settings = [word for setting in _OUTSIDE for word in ("-c", setting)]
            return ["git", *options, *settings, *words], {**environment, "PATH": path}
        policy = self._policy
        kept = {
            name: value for name, value in environment.items() if policy.passes(name) or name[:4] == "GIT_"
        }
        script = shlex.join(["exec", "env", f"PATH={policy.variables['PATH']}", "git", *options, *words])
        # The shell stays, so that git finishes if we are killed.
        return ["/bin/sh", "-c", f"{_offline(self, policy.frozen, _minute())}; exit"], {
            **kept,
            **policy.variables,
            "PATH": path,
            SCRIPT: script,
        }

    @contextmanager
    def config_copy(self) -> Iterator[Path]:
        """For `git config --file`. git would replace the file, and so thaw it for every command that runs."""
        config, lock = (self.dirs.git[0] / name for name in ("config", "config.lock"))
        try:
            lock.touch(exist_ok=False)
        except FileExistsError:
            raise Failed(f"{lock} exists. If no git is running there, remove it.") from None
        try:
            with TemporaryDirectory(dir=self.scratch) as folder:
                copy = Path(folder, "config")
                copy.write_bytes(config.read_bytes())
                yield copy
                with config.open("r+b") as file:
                    file.write(copy.read_bytes())
                    file.truncate()
        finally:
            lock.unlink(missing_ok=True)

    def require_copyable(self, source: Path) -> None:
        """A link that an agent made could have us fetch a key for it."""
        if not self._policy.can_read(source):
            line = allow_line(read=[str(source.resolve())])
            raise Refused(
                f"{source} leads out of the sandbox. If that link is yours, add `{line}` to team.md."
            )

    @property
    def _policy(self) -> Policy:
        self.dirs.make()
        policy = _policy(self, _minute())
        return replace(policy, frozen=frozen_for_git(self.dirs, self.thawed))

    def _refuse_links(self) -> None:
        for shared in self.dirs.git[:1]:
            names = ("refs", "logs", "objects/*", "refs/**/*", "logs/**/*")
            for link in (path for name in names for path in shared.glob(name) if path.is_symlink()):
                raise Failed(
                    f"{link} is a link, through which git would write outside the sandbox. Remove it."
                )


def sandboxed_git(home: Home, folder: Path) -> SandboxedGit | None:
    """Return None if no confined agent can have written there."""
    real = folder.resolve()
    for above in (home.path.resolve() / "repos", home.path.resolve() / "worktrees"):
        if above in real.parents:
            project = Project(home, real.relative_to(above).parts[0])
            team = confined_team(project)
            return SandboxedGit(private_dirs(project), team.allow) if team else None
    others, (top, git) = [], repository_of(real)
    for note in sorted(home.sandbox_folder.glob("*/repository.json")):
        project = Project(home, note.parent.name)
        with suppress(Unreadable):
            dirs = current_dirs(project)
            shares = git and git[:1] == dirs.git[:1]
            if (dirs.holds(folder) or shares) and (team := confined_team(project)):
                if dirs.holds(folder):
                    return SandboxedGit(users_dirs(project), team.allow)
                others.append(SandboxedGit(users_dirs(project), team.allow, (top, real)))
    return next(iter(others), None)


def _minute() -> int:
    """Return a key by which a cache forgets, so that a change of the user's settings is seen."""
    return int(time.monotonic() / 60)


@lru_cache(maxsize=8)
def _offline(git: SandboxedGit, frozen: tuple[Path, ...], minute: int) -> str:
    return replace(_policy(git, minute), frozen=frozen).offline()


@lru_cache(maxsize=8)
def _policy(git: SandboxedGit, minute: int) -> Policy:
    return policy_for_git(git.dirs, git.allow, git.also).opened(read=git.readable)
