"""What an agent is launched with: its start prompt, its folders and its variables."""

from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from perpetuum.agents.clients.protocol import Launch, Origin
from perpetuum.agents.delegation import STATE_FOLDER
from perpetuum.agents.traces import scratch_folder
from perpetuum.errors import PerpetuumError
from perpetuum.forge import MIRROR
from perpetuum.formats.text import fenced
from perpetuum.git.authorship import marked_committer
from perpetuum.git.repository import Repository
from perpetuum.git.worktrees import FOLDER
from perpetuum.harness.logs.entries import LoggedAgent
from perpetuum.harness.logs.writing import LogWriter
from perpetuum.harness.stories.attachments import attachments_of
from perpetuum.harness.stories.criteria import lacks_given_criteria
from perpetuum.harness.stories.record import read_record
from perpetuum.harness.stories.store import load_story
from perpetuum.harness.team.settings import Delegate
from perpetuum.harness.waiting import answers_for
from perpetuum.roles import BUILDERS, CHILDREN, SUPERVISORS, WORKERS, Role
from perpetuum.run.keeper.context import RunContext
from perpetuum.run.keeper.prompts import briefing
from perpetuum.run.keeper.prompts.validator_brief import describe_work
from perpetuum.run.keeper.story_work import StoryWork
from perpetuum.run.nested_repositories import note_nested
from perpetuum.run.relay import identity_variables
from perpetuum.run.rules.state import Agent
from perpetuum.sandbox.building import policy_for_agent
from perpetuum.sandbox.dirs import project_dirs
from perpetuum.templates import SKILLS, render
from perpetuum.work.workspaces import kind_for

_DELIVERY_ROLES = (Role.ORCHESTRATOR, *WORKERS)
_NOTHING = dict.fromkeys(
    (
        *("story", "story_text", "progress", "resume", "answers", "comments", "closing"),
        *("branch", "target", "change", "stranded", "unprepared", "saved", "checks"),
        *("delivery", "assignment", "inputs", "runnable", "backlog", "noticed", "reverted"),
        *("jobs", "job_files", "open_jobs"),
        *("objections", "attachments", "upstream", "from_forge", "states_criteria"),
    )
)


def prepare_launch(context: RunContext, agent: Agent, work: StoryWork | None) -> Launch:
    project, kind, values = context.project, kind_for(context.team), dict[str, object](_NOTHING)
    if agent.role is Role.EXPLORER or not kind.trusted_folder(project).exists():
        with suppress(PerpetuumError):  # It is to see what has just landed. The next claim names any fault.
            kind.provide(project, context.team)
    folder = kind.shared_folder(project)
    values |= briefing.contract_values(project)
    if agent.role in SUPERVISORS or (context.lean and agent.role in BUILDERS):
        values["closing"] = briefing.closing_words(project, agent.story)
    if agent.parent is None:
        values |= briefing.supervisor_values(project, context.lead.inputs())
    elif agent.role is Role.EXPLORER:
        values |= briefing.explorer_values(project)
    elif work and agent.role not in WORKERS:
        folder = work.folder
        values |= _story_values(context, work)
        values["change"] = describe_work(work) if agent.role is Role.VALIDATOR else None
    if agent.role in _DELIVERY_ROLES:
        folder, delivery_values = _delivery_place(context, agent, work)
        values |= delivery_values
    if dirs := project_dirs(project, folder) if context.team.confined else None:
        # Only what exists can be opened, and the human may attach during the run.
        project.attachments_folder.mkdir(exist_ok=True)
        if not dirs.users:  # The folder is the user's own.
            note_nested(dirs)
    variables = agent_variables(context, agent, work)
    if work and work.workspace.record.base:  # Agents run the checks too.
        variables["PERPETUUM_BASE"] = work.workspace.record.base
    repository = Repository.find(folder, project)
    if delegates := context.team.delegate is Delegate.CC_USE and agent.role in CHILDREN:
        # cc-use locks by session name, and every project has an executor-1.
        variables["CC_USE_LOCK_ROOT"] = str(context.folder / "cc-use-locks")
        if repository:
            repository.exclude(STATE_FOLDER)
    values |= {
        "name": agent.name,
        "slot": context.slot,
        "role": agent.role,
        "parent": agent.parent,
        "brief": agent.brief,
        "delegates": delegates,
        "project": project.id,
        "folder": folder,
        "harness": project.folder,
        "scratch": scratch_folder(context.folder, agent.name),
        "rules_files": briefing.rules_files(folder),
        "in_git": repository is not None,
        "starts_agents": agent.role in CHILDREN and not (context.lean and agent.role in SUPERVISORS),
        "allow": context.team.allow if context.team.confined else None,
        "lean": context.lean and agent.role not in WORKERS,
        "builds": agent.role in BUILDERS,
        "metrics": list(context.team.metrics),
    }
    values["playbook"] = _playbook(context, agent.role, values)
    if work and agent.story and (context.team.metrics or work.story.improve):
        from perpetuum.run.keeper.prompts.metrics_brief import playbook_with_metrics

        values["playbook"] = playbook_with_metrics(work, agent.role, values)
    template = SKILLS / "perpetuum" / "prompts" / f"start.{context.team.language}.md.j2"
    choice, in_users_folder = context.lineup.choice_of(agent), folder.is_relative_to(context.config.path)
    return Launch(
        name=agent.name,
        client=choice.client,
        folder=folder,
        prompt=render(template, values, fenced=fenced),
        permissions=context.team.permissions,
        writable=(project.folder, *(repository.git_folders() if repository else ())),
        variables=variables,
        model=choice.model,
        make_policy=partial(policy_for_agent, dirs, context.team.allow, folder) if dirs else None,
        origin=None if in_users_folder else Origin(context.config.path, project.keeper_repository),
        log=_log_writer(context, agent, folder),
    )


def _log_writer(context: RunContext, agent: Agent, folder: Path) -> LogWriter | None:
    client, now = context.lineup.choice_of(agent).client, datetime.now(UTC)
    logged = LoggedAgent(agent.name, agent.role, client, context.id, now, agent.task)
    # An agent without a Story has a log only for a stand-in to read.
    subject = agent.story or (context.lineup.has_stand_ins(agent.role) and context.id)
    return LogWriter(context.project, subject, logged, folder) if subject else None


def agent_variables(context: RunContext, agent: Agent, work: StoryWork | None) -> dict[str, str]:
    """Return those that an agent and its jobs have in common."""
    own = identity_variables(context.project, context.folder, agent.name, agent.role, agent.story)
    variables = context.project.home.environment() | own
    if work and work.workspace.in_git and agent.story and agent.role is not Role.EXPLORER:
        variables |= marked_committer(work.workspace.checkout, work.workspace.mark, variables)
    return variables


def _playbook(context: RunContext, role: Role, values: dict[str, object]) -> str:
    if role in _DELIVERY_ROLES:  # Agents of a delivery by hand read these files too, so they are plain text.
        return (SKILLS / "arianna" / "playbooks" / f"{role}.md").read_text(encoding="utf-8").strip()
    folder = SKILLS / "perpetuum" / "playbooks"
    folder = folder / "lean" if context.lean and role in SUPERVISORS else folder
    return render(folder / f"{role}.md", values).strip()


def _story_values(context: RunContext, work: StoryWork) -> dict[str, object]:
    project, workspace = context.project, work.workspace
    story, record = load_story(project, work.story.id), read_record(project, work.story.id)
    return briefing.story_values(story) | {
        "story": story,
        "attachments": "\n".join(f"{each.path} ({each.by})" for each in attachments_of(project, story)),
        "states_criteria": context.lean and lacks_given_criteria(project, story),
        "comments": "\n\n".join(record.comments),
        "from_forge": bool(record.sent_back) and record.sent_back[-1].by_forge,
        "branch": workspace.has_worktree and workspace.branch,
        "target": workspace.record.target,
        "upstream": workspace.record.target.startswith(MIRROR) and workspace.record.target,
        "stranded": workspace.stranded,
        "unprepared": work.unprepared,
        "saved": work.users_files,
        "checks": "\n".join(work.checks),
        "jobs": briefing.job_news(project, story, context.team.language),
        "job_files": work.job_files,
        "answers": briefing.describe_items(answers_for(project, story)),
    }


def _delivery_place(
    context: RunContext, agent: Agent, work: StoryWork | None
) -> tuple[Path, dict[str, object]]:
    from perpetuum.delivery.delivery import Delivery
    from perpetuum.delivery.replies import hear
    from perpetuum.delivery.unattended import Away

    if work and work.workspace.has_worktree:
        delivery = Away.with_story(context.project, work.story.id).delivery
    else:
        delivery = Delivery.at(context.config.path)
        if context.team.confined:
            delivery.checkout.exclude(FOLDER)  # Inside the sandbox, git's list of exclusions is frozen.
    if work and agent.role is Role.ORCHESTRATOR:
        hear(delivery, work.story.id, read_record(context.project, work.story.id))
    folder, assignment = delivery.root, ""
    if agent.task and agent.role is Role.REVIEWER:
        assignment = delivery.review_brief(agent.task)
    elif agent.task:
        folder, assignment = delivery.assignment(agent.task)
    return folder, {"delivery": delivery.folder, "assignment": assignment}
