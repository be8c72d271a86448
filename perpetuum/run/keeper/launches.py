"""What an agent is launched with: its start prompt, its folders and its variables."""

from collections.abc import Iterable
from pathlib import Path

from perpetuum.agents.clients.protocol import Launch
from perpetuum.agents.delegation import STATE_FOLDER
from perpetuum.agents.traces import scratch_folder
from perpetuum.formats.text import abridged, fenced, first_line
from perpetuum.git.authorship import marked_committer
from perpetuum.git.repository import exclude, git_folders
from perpetuum.harness.desk.actions import unabsorbed
from perpetuum.harness.desk.items import Item
from perpetuum.harness.home import Home
from perpetuum.harness.stories.store import load_story
from perpetuum.harness.stories.story import Section, section_text
from perpetuum.harness.team import Delegate, model_for
from perpetuum.harness.waiting import answers_for
from perpetuum.roles import CHILDREN, WORKERS, Role
from perpetuum.run.keeper.context import RunContext
from perpetuum.run.keeper.story_checks import change_so_far
from perpetuum.run.keeper.story_work import StoryWork
from perpetuum.run.rules.state import Agent
from perpetuum.run.unmerged import load_workable
from perpetuum.templates import SKILLS, render

_DELIVERY_ROLES = (Role.ORCHESTRATOR, *WORKERS)
_NOTHING = dict.fromkeys(
    (
        "story",
        "delivery",
        "assignment",
        "branch",
        "target",
        "change",
        "stranded",
        "unprepared",
        "saved",
        "checks",
        "answers",
        "resume",
        "inputs",
        "runnable",
    )
)


def prepare_launch(context: RunContext, agent: Agent, work: StoryWork | None) -> Launch:
    project, folder, values = context.project, context.config.path, dict[str, object](_NOTHING)
    if agent.parent is None:
        values |= _backlog_values(context)
    elif work and agent.role is Role.EXPLORER:
        values["story"] = work.story
    elif work and agent.role not in WORKERS:
        folder = work.folder
        values |= _story_values(context, work)
        values["change"] = change_so_far(work) if agent.role is Role.VALIDATOR else None
    if agent.role in _DELIVERY_ROLES:
        folder, delivery_values = _delivery_place(context, agent)
        values |= delivery_values
    variables = agent_variables(
        project.home,
        project.id,
        run_folder=context.folder,
        name=agent.name,
        role=agent.role,
        story=agent.story,
    )
    if work and work.site.in_git and agent.story and agent.role is not Role.EXPLORER:
        variables |= marked_committer(folder, work.site.mark, variables)
    if delegates := context.team.delegate is Delegate.CC_USE and agent.role in CHILDREN:
        # cc-use locks by session name, and every project has an executor-1.
        variables["CC_USE_LOCK_ROOT"] = str(context.folder / "cc-use-locks")
        if git_folders(folder):
            exclude(folder, STATE_FOLDER)
    skill = "arianna" if agent.role in _DELIVERY_ROLES else "perpetuum"
    values |= {
        "name": agent.name,
        "role": agent.role,
        "parent": agent.parent,
        "brief": agent.brief,
        "delegates": delegates,
        "project": project.id,
        "folder": folder,
        "harness": project.folder,
        "scratch": scratch_folder(context.folder, agent.name),
        "playbook": (SKILLS / skill / "playbooks" / f"{agent.role}.md").read_text(encoding="utf-8").strip(),
    }
    template = SKILLS / "perpetuum" / "prompts" / f"start.{context.team.language}.md.j2"
    return Launch(
        name=agent.name,
        client=context.client(agent.role),
        folder=folder,
        prompt=render(template, values, fenced=fenced),
        permissions=context.team.permissions,
        writable=(project.folder, *git_folders(folder)),
        variables=variables,
        model=model_for(agent.role, context.config, context.team),
    )


def agent_variables(
    home: Home, project_id: str, *, run_folder: Path, name: str, role: str, story: str | None = None
) -> dict[str, str]:
    return home.environment() | {
        "PERPETUUM_HOME": str(home.path),
        "PERPETUUM_PROJECT": project_id,
        "PERPETUUM_ROLE": str(role),
        "PERPETUUM_AGENT": name,
        "PERPETUUM_STORY": story or "",
        "PERPETUUM_RUN": str(run_folder),
    }


def describe_items(items: Iterable[Item]) -> str:
    """The human's words, each under its id and what it replies to."""
    return "\n\n".join(
        f"{item.id} ({', '.join([item.kind, *item.stories])})"
        + (
            f", in reply to: {abridged(asked, 600)}"
            if (asked := item.ask.decision if item.ask else item.prose)
            else ""
        )
        + f"\n{abridged(item.reply, 20_000)}"
        for item in items
    )


def _backlog_values(context: RunContext) -> dict[str, object]:
    runnable = load_workable(context.project).runnable[:8]
    return {
        "inputs": describe_items(unabsorbed(context.project)),
        "runnable": "\n".join(f"{s.id} {s.status} {s.priority} {first_line(s.title, 80)}" for s in runnable),
    }


def _story_values(context: RunContext, work: StoryWork) -> dict[str, object]:
    story = load_story(context.project, work.story.id)
    return {
        "story": story,
        "branch": work.site.worktree and work.site.worktree.branch,
        "target": work.site.place.target,
        "stranded": work.stranded,
        "unprepared": work.unprepared,
        "saved": work.users_files,
        "checks": "\n".join(work.checks),
        "answers": describe_items(answers_for(context.project, story)),
        "resume": section_text(story, Section.RESUME)[-3000:],
    }


def _delivery_place(context: RunContext, agent: Agent) -> tuple[Path, dict[str, object]]:
    from perpetuum.delivery.delivery import Delivery

    delivery = Delivery.at(context.config.path)
    folder, assignment = delivery.root, ""
    if agent.task and agent.role is Role.REVIEWER:
        assignment = delivery.review_brief(agent.task)
    elif agent.task:
        folder, assignment = delivery.worktree_of(agent.task), delivery.brief(agent.task)
    return folder, {"delivery": delivery.root / ".arianna", "assignment": assignment}
