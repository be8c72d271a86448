"""Handing an approved plan to the timer."""

from dataclasses import dataclass

from perpetuum.delivery.delivery import Delivery, Session
from perpetuum.delivery.roles import require_role
from perpetuum.errors import Refused, Unreadable
from perpetuum.harness.home import Home
from perpetuum.harness.markdown import quoted
from perpetuum.harness.project import Project
from perpetuum.harness.schedule import read_schedule
from perpetuum.harness.stories import add_story, load_board
from perpetuum.harness.story import Kind, Section, Story
from perpetuum.harness.team import Permissions

# It passes only after the final review, and only if the delivery's own checks do.
_CHECK = "perpetuum deliver finish"


@dataclass(frozen=True)
class Handover:
    project: Project
    story: Story
    warnings: tuple[str, ...]


def hand_over(home: Home, delivery: Delivery, project_id: str | None = None) -> Handover:
    """Make the delivery Story, unless the project has an open one."""
    require_role("run")
    with delivery.changing() as session:
        session.require_open()
        project = _project(home, delivery, project_id)
        warnings = _obstacles(project, session)
        with project.changing():
            stories = load_board(project).stories
            story = next(
                (each for each in stories if each.kind == Kind.DELIVERY and each.status.is_open), None
            )
            return Handover(project, story or _add(project, session), warnings)


def _project(home: Home, delivery: Delivery, id: str | None) -> Project:
    candidates = [home.project(id)] if id else home.projects()
    projects = [project for project in candidates if _works_in(project, delivery)]
    if len(projects) > 1:
        ids = ", ".join(project.id for project in projects)
        raise Refused(f"Several projects work in {delivery.root}: {ids}. Name one with --project.")
    if not projects:
        raise Refused(
            f"{f'Project {id} does not work' if id else 'No project works'} in {delivery.root}, so no timer "
            f"would take the plan. Add one with `perpetuum setup {delivery.root}` or `perpetuum project add`."
        )
    return projects[0]


def _works_in(project: Project, delivery: Delivery) -> bool:
    try:
        return project.config().path.resolve() == delivery.root
    except Unreadable:
        return False


def _obstacles(project: Project, session: Session) -> tuple[str, ...]:
    schedule, team = read_schedule(project), project.team()
    client = team.agents.get("orchestrator") or team.agents.get("executor") or project.config().client
    offline = client == "codex" and team.permissions is Permissions.GUARDED
    obstacles = (
        (not project.goal(), f"It will not run until {project.goal_path} states a goal."),
        (schedule.paused, f"{project.id} is paused. Run `perpetuum project resume {project.id}`."),
        (not schedule.enabled, f"It will not run until {project.schedule_path} says `enabled: true`."),
        (
            offline and session.state.prepare,
            f"`{session.state.prepare}` will run in Codex's sandbox, with no network. If it needs one, set "
            f"`agents: {{orchestrator: claude}}` or `permissions: full` in {project.team_path}.",
        ),
    )
    return tuple(text for holds, text in obstacles if holds)


def _add(project: Project, session: Session) -> Story:
    plan, language = session.plan, project.team().language
    sections = {
        Section.BACKGROUND: f"The human approved spec.md and plan.md, in {session.delivery.folder}.",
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
        kind=Kind.DELIVERY.value,
        checks=(_CHECK,),
    )
