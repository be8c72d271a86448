"""runtime/branches.json: the Story that each of a project's branches belongs to, and its target."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

from perpetuum.errors import Unreadable
from perpetuum.git.repository import Repository, ref_name
from perpetuum.harness.home import Project
from perpetuum.sandbox.checkouts import repository_of

PREFIX = "perpetuum/"


@dataclass(frozen=True)
class StoryBranch:
    story: str
    target: str


def story_branches(project: Project, checkout: Repository) -> dict[str, StoryBranch]:
    """Return them by name. Formats 1 and 2 noted theirs in git's settings, and the first named no project."""
    earlier = {
        PREFIX + name: StoryBranch(keys.get("story", name), keys["target"])
        for name, keys in _in_settings(checkout).items()
        if "target" in keys and keys.get("project", project.id) == project.id
    }
    return earlier | recorded_branches(project)


def has_named_owner(project: Project, checkout: Repository, branch: str) -> bool:
    return branch in recorded_branches(project) or "project" in _in_settings(checkout).get(
        branch.removeprefix(PREFIX), {}
    )


def reserve_branch(project: Project, checkout: Repository, story: str, target: str) -> str:
    """Return a name that is nobody's yet. Two projects may share a repository and a Story's id."""
    taken = {PREFIX + name for name in _in_settings(checkout)}
    for other in project.home.projects():
        with suppress(Unreadable):
            if (
                _path(other).exists()
                and repository_of(other.config().path)[1][:1] == checkout.git_folders()[:1]
            ):
                taken.update(recorded_branches(other))
    plain, full = PREFIX + ref_name(story), PREFIX + ref_name(f"{project.id}-{story}")
    names = chain([plain, full], (f"{full}-{number}" for number in count(2)))
    branch = next(name for name in names if name not in taken and not checkout.tip(name))
    record_branch(project, branch, StoryBranch(story, target))
    return branch


def record_branch(project: Project, branch: str, entry: StoryBranch) -> None:
    with project.changing():
        project.store(_path(project), recorded_branches(project) | {branch: entry})


def forget_branch(project: Project, checkout: Repository, branch: str) -> None:
    name = branch.removeprefix(PREFIX)
    with project.changing():
        project.store(
            _path(project), {key: each for key, each in recorded_branches(project).items() if key != branch}
        )
    if name in _in_settings(checkout):
        checkout.set_config("--remove-section", f"perpetuum.{name}")


def _in_settings(checkout: Repository) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for line in (checkout.query("config", "--local", "--get-regexp", r"^perpetuum\..+\.") or "").splitlines():
        key, _, value = line.partition(" ")
        name, _, field = key.removeprefix("perpetuum.").rpartition(".")
        found[name][field] = value
    return found


def recorded_branches(project: Project) -> dict[str, StoryBranch]:
    return project.load(_path(project), dict[str, StoryBranch], dict[str, StoryBranch]())


def _path(project: Project) -> Path:
    return project.runtime / "branches.json"
