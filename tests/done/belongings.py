"""The user's commits, stashes and lines of uncommitted text, and whether each can still be reached.

It reads the repository by itself, and shares no code with what it judges.
"""

import re
import subprocess

_BY_PRODUCT = re.compile(rb"\n\n(index on|S-|Bring|Staged|Uncommitted|Left|Dropped)")
_LINE = re.compile(rb"mine-\d+-")


class Belongings:
    def __init__(self, repo):
        self.repo, self._texts = repo, {}
        self.owned = self._commits_of(self._objects("--branches"))

    def reachable(self, ours=True):
        """From a ref, the stash, the index or a file. Without `ours`, not from what agents or we made."""
        stashes = self.repo / ".git/logs/refs/stash"
        entries = stashes.read_text().splitlines() if stashes.exists() else []
        tips = [line.split()[1] for line in entries if ours or "(perpetuum " not in line.partition("\t")[0]]
        but = () if ours else ("--exclude=refs/perpetuum/*", "--exclude=refs/heads/perpetuum/*")
        objects = self._objects(*but, "--exclude=refs/stash", "--all", "--indexed-objects", *tips)
        texts = [self._texts[id][1] for id in objects if self._texts[id][0] == b"blob"]
        texts += [path.read_bytes() for path in self.repo.iterdir() if path.is_file()]
        return self._commits_of(objects) | {line.decode() for line in _LINE.findall(b"\n".join(texts))}

    def lost(self):
        return self.owned - self.reachable()

    def _commits_of(self, objects):
        """The user's. Of a stash, only the commit that its entry names."""
        commits = {id: self._texts[id][1] for id in objects if self._texts[id][0] == b"commit"}
        return {
            id
            for id, text in commits.items()
            if b"\ncommitter Test <" in text and not _BY_PRODUCT.search(text)
        }

    def _objects(self, *words):
        ids = self._git("rev-list", "--single-worktree", "--objects", "--no-object-names", *words).split()
        ids = [id.decode() for id in ids]
        if new := [id for id in ids if id not in self._texts]:
            rest = self._git("cat-file", "--batch", input="\n".join(new).encode())
            for id in new:
                header, _, rest = rest.partition(b"\n")
                _, kind, size = header.split()
                self._texts[id], rest = (kind, rest[: int(size)]), rest[int(size) + 1 :]
        return ids

    def _git(self, *words, **options):
        return subprocess.run(
            ["git", *words], cwd=self.repo, capture_output=True, check=True, **options
        ).stdout


def as_left(repo):
    """All that the user can have made: refs, stashes, settings, hooks, the index's entries and files."""

    def lines(*words):
        return subprocess.run(["git", *words], cwd=repo, capture_output=True, text=True).stdout.splitlines()

    state = dict(line.split() for line in lines("for-each-ref", "--format=%(refname) %(objectname)"))
    state |= {f"index:{name}": facts for facts, name in (row.split("\t") for row in lines("ls-files", "-sv"))}
    own = (
        "HEAD",
        "config",
        "logs/refs/stash",
        "commondir",
        "hooks/*",
        "info/*",
        "worktrees/*/HEAD",
        "*.lock",
    )
    paths = [path for name in own for path in (repo / ".git").glob(name)]
    paths += [path for top in repo.iterdir() if top.name != ".git" for path in (top, *top.rglob("*"))]
    return state | {str(path.relative_to(repo)): path.is_file() and path.read_bytes() for path in paths}
