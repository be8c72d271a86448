"""`target` in team.md: the one branch that a project's Stories start from and land on."""

from perpetuum.errors import Refused
from perpetuum.git.branches import PREFIX
from perpetuum.git.repository import Repository
from perpetuum.harness.home import Project
from perpetuum.harness.runtime.log import say
from perpetuum.harness.runtime.state import log_event
from perpetuum.harness.team.settings import edited_team_text
from perpetuum.i18n import N_, translate

_RECORDED = N_(
    "Stories start from {target} and land there, whatever you check out later. That is now `target` in "
    "team.md."
)


def present_name(checkout: Repository, branch: str) -> str | None:
    """Return a branch's name after any rename, or None if it was deleted."""
    is_there = checkout.tip(branch) or checkout.current_branch() == branch
    return branch if is_there else checkout.renamed_to(branch)


def find_target(project: Project, checkout: Repository) -> str:
    """Return the branch that the next Story would land on, and record nothing."""
    named = project.team().target
    target = present_name(checkout, named) if named else checkout.require_at_rest()
    if not target:
        raise Refused(
            f"{checkout} has no branch {named}, which is this project's target. Bring it back, or correct "
            f"`target` in {project.team_path}."
        )
    if f"{target}/".startswith(PREFIX):
        raise Refused(
            f"{target} cannot be the target, since the Stories' own branches are named {PREFIX}STORY. "
            f"Name another branch as `target` in {project.team_path}."
        )
    return target


def require_target(project: Project, checkout: Repository) -> str:
    """Return it. The current branch is recorded if there is none yet, and so is a renamed one's new name."""
    target = find_target(project, checkout)
    if target == project.team().target:
        return target
    with project.changing():
        text = project.read(project.team_path)
        project.write(project.team_path, edited_team_text(project.team_path, text, {"target": target}))
    say(project, translate("en", _RECORDED, target=target))
    note = translate(project.language(), _RECORDED, target=target)
    log_event(project, "repository_note", story="", text=note)
    return target
