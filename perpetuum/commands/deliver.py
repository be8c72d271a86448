"""Handing an approved plan to the timer."""

from dataclasses import dataclass
from datetime import UTC, datetime

from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.delivery.checking import prepare_commands
from perpetuum.delivery.delivery import Delivery, Session
from perpetuum.delivery.steps import is_template
from perpetuum.delivery.unattended import FINISH, Away
from perpetuum.errors import Refused
from perpetuum.formats.markdown import quoted
from perpetuum.harness.home import Home, Project
from perpetuum.harness.schedule import read_schedule
from perpetuum.harness.stories.store import add_story, load_backlog
from perpetuum.harness.stories.story import Section, Story, StoryKind
from perpetuum.harness.team import Permissions, client_for
from perpetuum.rights import require_right
from perpetuum.roles import Role
from perpetuum.run.gate import lasting_holds
from perpetuum.work.workspaces.delivery import has_begun_in_folder


@dataclass(frozen=True)
class ScheduledDelivery:
    project: Project
    story: Story
    warnings: tuple[str, ...]


def schedule_delivery(home: Home, delivery: Delivery, project_id: str | None = None) -> ScheduledDelivery:
    """Make the delivery Story, unless the project has an open one."""
    require_right("deliver run")
    with delivery.changing() as session:
        session.require_open()
        project = _project(home, delivery, project_id)
        warnings = _obstacles(project, session)
        with project.changing():
            stories = load_backlog(project).stories
            story = next(
                (each for each in stories if each.kind == StoryKind.DELIVERY and each.status.is_open), None
            )
            return ScheduledDelivery(project, story or _add(project, session), warnings)


def _project(home: Home, delivery: Delivery, id: str | None) -> Project:
    candidates = [home.project(id)] if id else home.projects()
    projects = [project for project in candidates if _has(project, delivery)]
    if len(projects) > 1:
        ids = ", ".join(project.id for project in projects)
        raise Refused(f"Several projects work in {delivery.root}: {ids}. Name one with --project.")
    if not projects:
        raise Refused(
            f"{f'Project {id} does not work' if id else 'No project works'} in {delivery.root}, so no timer "
            f"would take the plan. Add one with `perpetuum setup {delivery.root}` or `perpetuum project add`."
        )
    return projects[0]


def _has(project: Project, delivery: Delivery) -> bool:
    away = Away.of(project)
    return project.works_in(delivery.root) or bool(away and away.handover.top(project) == delivery.root)


def _obstacles(project: Project, session: Session) -> tuple[str, ...]:
    team, now = project.team(), datetime.now(UTC)
    holds = lasting_holds(project, read_schedule(project), now)
    obstacles = [f"It will not run yet: {hold.reason}." for hold in holds]
    if is_template(session.delivery.folder / "standards.md"):
        obstacles.append(
            "standards.md is still the template, and every worker reads it. Write it before the run."
        )
    if team.has_private_repository and not Away.of(project):
        if has_begun_in_folder(project):
            obstacles.append("Tasks have been started in your own repository, so agents will go on there.")
        elif team.target and team.target != session.state.target and not session.state.work:
            obstacles.append(
                f"It will start from the project's target, {team.target}, not from {session.state.target}."
            )
    client = CLIENTS[client_for(Role.ORCHESTRATOR, project.config(), team)]
    prepare = "; ".join(prepare_commands(session.state, team))
    if prepare and client.offline_when_guarded and team.permissions is Permissions.GUARDED:
        other = next(name for name, each in CLIENTS.items() if not each.offline_when_guarded)
        obstacles.append(
            f"`{prepare}` will run in {client.title}'s sandbox, with no network. If it needs "
            f"one, set `agents: {{orchestrator: {other}}}` or `permissions: full` in {project.team_path}."
        )
    return tuple(obstacles)


def _add(project: Project, session: Session) -> Story:
    plan, language = session.plan, project.team().language
    sections = {
        Section.BACKGROUND: "The human approved spec.md and plan.md, in .arianna/ of the working folder.",
        Section.OUTCOME: quoted("\n".join(f"{each.id}. {each.title}" for each in plan.milestones)),
        Section.ACCEPTANCE: (
            "- The Success Criteria of spec.md hold, tried as a user would.\n"
            "- Every task is merged, every review is closed, and `perpetuum deliver finish` passes.\n"
            "- Findings that a review deferred are listed in progress.md, and are no reason to reject."
        ),
        Section.RESUME: "`perpetuum deliver next` shows where it stands, and what to do.",
    }
    return add_story(
        project,
        title=f"Deliver the plan for {session.delivery.root.name}",
        summary=f"Build the {len(plan.tasks)} tasks of .arianna/plan.md, reviewed at every milestone.",
        body="\n\n".join(f"# {section.heading(language)}\n\n{text}" for section, text in sections.items()),
        kind=StoryKind.DELIVERY.value,
        checks=(FINISH,),
    )
