"""Fetching from the forge and pushing to it. Nothing here forces a push, or moves a branch of the user's."""

import re
from contextlib import suppress

from perpetuum.errors import PerpetuumError, Refused
from perpetuum.forge import MIRROR
from perpetuum.forge.address import ForgeAddress, locate
from perpetuum.forge.ledger import read_ledger
from perpetuum.git import branches
from perpetuum.git.private import PrivateRepository
from perpetuum.git.program import GitFailed
from perpetuum.git.repository import Repository
from perpetuum.git.worktrees import Worktree
from perpetuum.harness.home import Project
from perpetuum.harness.stories.record import read_record
from perpetuum.harness.team.forge import ForgeSettings

_FETCHED = "refs/perpetuum-origin/"
_HELPER = (
    """!f() { test "$1" != get || printf 'username=x-access-token\\npassword=%s\\n' "$FORGE_TOKEN"; }; f"""
)


def fetched_ref(branch: str) -> str:
    """Our copy of a Story's branch as the forge has it."""
    return _FETCHED + branch.removeprefix("perpetuum/")


def fetch(folder: Repository, address: ForgeAddress, bases: set[str]) -> set[str]:
    """These branches and the Stories'. Returns those that the forge no longer has."""
    specs = [f"+refs/heads/{base}:refs/heads/{MIRROR}{base}" for base in sorted(bases)]
    specs.append(f"+refs/heads/perpetuum/*:{_FETCHED}*")
    options = ("--quiet", "--prune", "--no-prune-tags", "--no-tags", "--no-write-fetch-head", "--refmap=")
    try:
        _online(folder, address, "fetch", *options, address.remote, *specs)
    except GitFailed as fault:
        if not (gone := bases & set(re.findall(r"couldn't find remote ref refs/heads/(\S+)", str(fault)))):
            raise
        return gone | fetch(folder, address, bases - gone)
    return set()


def default_branch(folder: Repository, address: ForgeAddress) -> str:
    heads = _online(folder, address, "ls-remote", "--symref", address.remote, "HEAD")
    if not (found := re.match(r"ref: refs/heads/(\S+)", heads)):
        raise Refused(f"{address.page} has no default branch. Push one.")
    return found[1]


def require_base(folder: Repository, address: ForgeAddress, base: str) -> None:
    """That git reaches the forge, and finds the branch. Nothing is written."""
    ref = f"refs/heads/{base or default_branch(folder, address)}"
    if base and not _online(folder, address, "ls-remote", address.remote, ref):
        raise _no_base(address, base)


def require_push(folder: Repository, address: ForgeAddress) -> None:
    """Refuse unless the forge lets git begin a push. The pattern matches no ref, so nothing is sent."""
    nothing = "refs/perpetuum-none/*:refs/perpetuum-none/*"
    _online(folder, address, "push", "--dry-run", address.remote, nothing)


def fetch_base(folder: Repository, address: ForgeAddress, named: str, others: set[str]) -> set[str]:
    """As `fetch`, with the branch that Stories start from. The default is asked for if the last is gone."""
    base = named or _known_base(folder) or _learn_base(folder, address)
    if base in (gone := fetch(folder, address, {base, *others})):
        if named:
            raise _no_base(address, base)
        fetch(folder, address, {_learn_base(folder, address)})
    return gone


def push(folder: Repository, address: ForgeAddress, commit: str, branch: str) -> None:
    if folder.query("grep", "-q", "filter=lfs", commit, "--", ":/*.gitattributes") is not None:
        _online(folder, address, "lfs", "push", address.remote, commit)  # Its hook is off, as all are.
    spec = f"{commit}:refs/heads/{branch}"
    _online(folder, address, "push", "--quiet", "--no-follow-tags", address.remote, spec)
    folder.git("update-ref", fetched_ref(branch), commit)


def refresh_base(project: Project) -> None:
    """Fetch before a Story is claimed, under no lock. Work goes on whatever fails, and a sync names that."""
    settings = project.team().forge or ForgeSettings()
    with suppress(PerpetuumError):
        folder, address = forge_repository(project), locate(project, settings)
        fetch(folder, address, {settings.base or _learn_base(folder, address)})


def forge_repository(project: Project) -> Repository:
    """Return the repository that has our copies of the forge's branches, and the user's remotes."""
    private = PrivateRepository.of(project)
    private.follow_user()
    return private.keeper


def fresh_target(private: PrivateRepository) -> str:
    """The local branch that a Story starts from. While the forge is down, that is as it was last fetched."""
    private.follow_user()
    project, folder = private.project, private.keeper
    base = base_name(project, folder)
    if not folder.tip(f"{MIRROR}{base}"):
        if not (known := folder.commit_of(f"refs/remotes/origin/{base}")):
            raise Refused(
                f"`workspace: pr` starts from the forge's {base}, which could not be fetched. "
                f"`perpetuum sync {project.id}` says why."
            )
        folder.git("update-ref", f"refs/heads/{MIRROR}{base}", known)
    return MIRROR + base


def base_name(project: Project, folder: Repository) -> str:
    """Return the forge's branch that Stories are meant for. One that was never fetched is guessed."""
    if base := (project.team().forge or ForgeSettings()).base or _known_base(folder):
        return base
    users = PrivateRepository.of(project).users
    default = users.query("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD") or ""
    return _known_base(users) or default.removeprefix("refs/remotes/origin/") or users.require_branch()


def take_in_pushed(project: Project, story: str, worktree: Worktree) -> None:
    """Bring in what others have pushed to the pull request. A conflict is left to the agents to meet."""
    entry = read_ledger(project).pulls.get(story)
    if not entry or entry.is_settled or worktree.repository.unfinished_operation():
        return
    if not (theirs := worktree.trusted.commit_of(fetched_ref(entry.branch))):
        return
    if worktree.tip == entry.published(read_record(project, story)):
        # The forge has had all of ours. If they rebased or amended it, a merge would bring the old back.
        worktree.repository.attempt("reset", "--quiet", "--keep", theirs)
    elif not worktree.checkout.is_ancestor(theirs, worktree.tip or theirs):
        words = ("--ff", "--no-gpg-sign", "-m", f"Bring in what was pushed to {entry.branch}", theirs)
        try:
            worktree.repository.git("merge", *words, variables=worktree.repository.identity())
        except GitFailed:
            worktree.repository.attempt("merge", "--abort")


def refuse_unpushed(worktree: Worktree, mark: str) -> None:
    """Agents merge `main` out of habit, and a pull request would publish what the user has only there."""
    checkout, ours = worktree.trusted, worktree.collect()
    local = worktree.target.removeprefix(MIRROR)
    if not (shared := checkout.merge_base(ours, f"refs/heads/{local}")):
        return
    published = ("--not", f"refs/heads/{worktree.target}", "--remotes", f"--glob={_FETCHED}*")
    agents = checkout.git("rev-list", "-F", f"--committer={mark}", shared, *published).split()
    if theirs := [c for c in checkout.git("rev-list", shared, *published).split() if c not in agents]:
        raise Refused(
            f"{worktree.branch} holds {checkout.describe_commits(theirs)} from the user's own {local}, "
            f"and they have not pushed that. The base is {worktree.target}. In {worktree.path}, reset to "
            f"where the branch was before it took in {local}, and cherry-pick your later commits."
        )


def conflicts(folder: Repository, base: str, head: str) -> str:
    """What git says of the conflicts of a merge. Empty if it is clean."""
    try:
        folder.git("merge-tree", "--write-tree", "--name-only", f"refs/heads/{MIRROR}{base}", head)
    except GitFailed as fault:
        lines = [line for line in fault.printed.splitlines() if line.startswith("CONFLICT")]
        if fault.status != 1 or not lines:
            raise
        return "\n".join(lines)
    return ""


def story_branches(project: Project) -> dict[str, tuple[str, str]]:
    """Return the local branches that are meant for pull requests, by name: each one's Story and base."""
    checkout = Repository.of(project)
    known = branches.story_branches(project, checkout) if checkout else {}
    return {
        name: (each.story, each.target.removeprefix(MIRROR))
        for name, each in known.items()
        if each.target.startswith(MIRROR)
    }


def drop_branches(project: Project, story: str, taken: str) -> None:
    """Forget a Story's branches. One is deleted only if `taken` holds it, and it is not checked out."""
    private = PrivateRepository.of(project)
    for name, (owner, _) in story_branches(project).items():
        if owner == story:
            with suppress(PerpetuumError):
                if tip := private.users.tip(name):
                    private.keeper.git("merge-base", "--is-ancestor", tip, taken)
                    private.users.git("branch", "--quiet", "-D", name)
                branches.forget_branch(project, private.users, name)


def _no_base(address: ForgeAddress, base: str) -> Refused:
    return Refused(f"{address.page} has no branch {base}. Correct `forge.base` in team.md.")


def _known_base(folder: Repository) -> str | None:
    return folder.query("config", "--local", "perpetuum.base")


def _learn_base(folder: Repository, address: ForgeAddress) -> str:
    base = default_branch(folder, address)
    folder.set_config("perpetuum.base", base)
    return base


def _online(folder: Repository, address: ForgeAddress, *words: str) -> str:
    """The token is in this one command's environment, and is sent to the forge's address alone."""
    settings = [("http.lowSpeedLimit", "1"), ("http.lowSpeedTime", "30")]
    if address.token:
        # Not as a header, which git-lfs would send beside the forge's own. The empty helper drops the user's.
        settings += [(f"credential.{address.url}.helper", each) for each in ("", _HELPER)]
    variables = {**address.routing, "GIT_CONFIG_COUNT": str(len(settings)), "GIT_ASKPASS": ""}
    variables["FORGE_TOKEN"] = address.token
    for number, (key, value) in enumerate(settings):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    try:
        return folder.git(*words, variables=variables)
    except GitFailed as fault:
        if re.search("could not read Username|Authentication failed|returned error: 403", str(fault)):
            raise GitFailed(f"{address.url} refuses the token {address.variable} for git.") from None
        raise
