"""What a person does with a delivery: handing it to the timer, and replying to its work."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.commands.review.change import StoryChange, describe_lost
from perpetuum.commands.review.replies import fitting, required_comment
from perpetuum.commands.stories import cancel_story
from perpetuum.delivery import replies
from perpetuum.delivery.archive import archive
from perpetuum.delivery.checking import prepare_commands
from perpetuum.delivery.delivery import Delivery, Session
from perpetuum.delivery.overview import TaskState, TaskView
from perpetuum.delivery.state import TAKE_OUT, Merge
from perpetuum.delivery.steps import is_template
from perpetuum.delivery.unattended import FINISH, Away
from perpetuum.errors import Refused
from perpetuum.forge.pull_status import pull_of
from perpetuum.formats.markdown import quoted
from perpetuum.git.changes import Span
from perpetuum.git.diffs import exists, joined
from perpetuum.git.program import locked_folder
from perpetuum.git.status import name_some, read_status
from perpetuum.harness.home import Home, Project
from perpetuum.harness.schedule import read_schedule
from perpetuum.harness.stories.lifecycle import send_back
from perpetuum.harness.stories.store import add_story, find_story, load_backlog
from perpetuum.harness.stories.story import Section, Status, Story, StoryKind
from perpetuum.harness.team.settings import Permissions, client_for
from perpetuum.i18n import translate
from perpetuum.rights import require_right
from perpetuum.roles import Role
from perpetuum.run.gate import lasting_holds
from perpetuum.run.liveness import live_run
from perpetuum.work.by_hand import revert_spans
from perpetuum.work.workspaces import kind_for
from perpetuum.work.workspaces.delivery import has_begun_in_folder


@dataclass(frozen=True)
class TaskReply:
    """What came of sending a task back, or of reverting it."""

    task: TaskView
    target: str
    commit: str | None = None  # of a revert; None if there was nothing to take out
    dependents: tuple[str, ...] = ()
    story: str | None = None  # the open one, whose next run takes it up


def schedule_delivery(home: Home, delivery: Delivery, named: str | None) -> tuple[str, Story, list[str]]:
    """Make the delivery Story, unless there is an open one. Return the project's id, it, and warnings."""
    require_right("deliver run")
    with delivery.changing() as session:
        session.require_open()
        project = _project(home, delivery, named)
        warnings = _obstacles(project, session)
    with project.changing():
        story = _open_story(project) or _add(project, session)
    with delivery.changing() as session:
        if session.state.story != story.id:
            session.save(replace(session.state, story=story.id, heard=0))
    return project.id, story, warnings


def task_change(
    delivery: Delivery, name: str, language: str = "en", *, latest: bool = False
) -> tuple[TaskView, StoryChange]:
    """Return a task with its own change: over all its attempts, or since it was last sent back."""
    session = Session(delivery, delivery.state(), language)
    session.require_plan()
    task = session.overview.task(name)
    sent = session.state.sent_back(task.id) if latest else ()
    seen = session.state.merges_of(task.id)[: sent[-1].merges] if sent else ()
    change = _change(session, [task], language, seen)
    if latest and not sent:
        gap = translate(language, "It was never sent back, so this is its whole change.")
        change = replace(change, gaps=(gap, *change.gaps))
    return task, change


def milestone_change(delivery: Delivery, name: str) -> tuple[str, StoryChange]:
    """Return a milestone's id with the change of its tasks. That of `final` is the whole delivery's."""
    session = Session(delivery, delivery.state())
    session.require_plan()
    scope = session.overview.scope(name)
    tasks = session.overview.tasks if scope is session.overview.final else scope.tasks
    kept = [task for task in tasks if task.state is not TaskState.REVERTED]
    change = _change(session, kept, "en")
    gaps = (f"Task {task.id} is reverted, and is left out." for task in tasks if task not in kept)
    return scope.id, replace(change, gaps=(*change.gaps, *gaps))


def _change(
    session: Session, tasks: Sequence[TaskView], language: str, seen: Sequence[Merge] = ()
) -> StoryChange:
    """Return their change but for the merges in `seen`. Reverted work shows only until there is new work."""
    checkout, ids, gaps = session.delivery.checkout, {task.id for task in tasks}, []
    merges = [
        each for each in session.state.merges if each.task in ids and each.delivers and each not in seen
    ]
    reverted = bool(merges) and all(each.commit in session.gone for each in merges)
    if reverted:
        merges = merges[-1:]
        gaps.append(translate(language, "This change has been reverted."))
    else:
        merges = [each for each in merges if each.commit not in session.gone]
    if lost := [each.commit for each in merges if not exists(checkout, each.commit)]:
        gaps.append(describe_lost(lost, language))
    spans = [(each.base, each.commit) for each in merges if each.commit not in lost]
    commits = [commit for each in merges for commit in each.commits]
    for task in (task for task in tasks if task.state is TaskState.STARTED and session.tip):
        worktree = session.worktree(task.id)
        if (tip := worktree.tip) and (fork := checkout.merge_base(session.tip or "", tip)) and fork != tip:
            spans.append((fork, tip))
            commits += checkout.commits([tip, f"^{fork}"], "--reverse", "--no-merges")
            gaps.append(translate(language, "Task {id} is not merged yet.", id=task.id))
        if worktree.exists and (names := read_status(worktree.repository).uncommitted):
            gaps.append(translate(language, "Not committed, and not shown: {files}", files=name_some(names)))
    if not spans and not gaps and seen:
        gaps.append(translate(language, "Nothing has changed since you sent it back."))
    elif not spans and not gaps:
        gaps.append(translate(language, "It has changed nothing in the repository."))
    return StoryChange(checkout, tuple(commits), joined(checkout, spans), tuple(gaps), reverted)


def reopen_task(home: Home, delivery: Delivery, name: str, comment: str) -> TaskReply:
    """Send a task back. If the delivery's Story is done, that is ready again too."""
    comment = required_comment(comment)
    task, overview = replies.reopen(delivery, name, comment)
    reply = TaskReply(task, overview.target)
    if not (project := project_of(home, delivery)):
        return reply
    with project.changing():
        story = _open_story(project)
        if not story and (own := _own_story(project, delivery)) and own.status is Status.DONE:
            note = translate(
                project.language(), "The human sent back task {id}:\n\n{text}", id=task.id, text=comment
            )
            story = send_back(project, own.id, f"{replies.SENT_BACK}{task.id}:\n\n{comment}", note)
    return replace(reply, story=story.id if story else None)


def revert_by_worker(home: Home, delivery: Delivery, name: str, reason: str) -> TaskReply:
    """Send a task back to be taken out. Once that is merged, it is reverted."""
    task, comment = delivery.overview().task(name), f"{TAKE_OUT}\n\n{reason}".strip()
    is_repeated = not task.state.settled and comment in task.comments[-1:]
    if task.state is not TaskState.MERGED and not is_repeated:
        raise Refused(f"Task {task.id} is {task.state}, and only a merged one can be taken out.")
    return reopen_task(home, delivery, name, comment)


def revert_task(home: Home, delivery: Delivery, name: str, reason: str) -> TaskReply:
    """What a Story has landed is taken out as a Story is, so that no check runs in the user's repository."""
    project, state, take_out = project_of(home, delivery), delivery.state(), None
    private = project and project.works_in(delivery.root) and kind_for(project.team()).has_worktree
    if project and private and (state.is_over or state.resting) and (story := _own_story(project, delivery)):
        overview = delivery.overview()
        if pull_of(project, story):  # A commit made here would never reach the forge.
            raise Refused(
                f"The work of {story.id} goes through a pull request, and so must its revert. To have a "
                f"worker take it out: `perpetuum deliver revert {overview.task(name).id} --by-worker`"
            )
        target = overview.target

        def as_a_story(spans: Sequence[Span], message: str) -> str | None:
            checks, prepare = state.checks, state.prepare
            return revert_spans(project, story, target, spans, message, checks=checks, prepare=prepare).commit

        take_out = as_a_story
    task, overview, commit = replies.revert(delivery, name, fitting(reason, "reason"), take_out)
    dependents = (
        each.id for each in overview.tasks if task.id in each.held_by and each.state is not TaskState.REVERTED
    )
    return TaskReply(task, overview.target, commit, tuple(dependents))


def abandon_delivery(home: Home, folder: Path) -> tuple[Path, list[str]]:
    """Cancel its Story and archive its files. Return where, and a sentence for each thing that stays."""
    require_right("deliver abandon")
    away, left = Away.settled(folder), []
    delivery = away.delivery if away else Delivery.at(folder)
    if (project := project_of(home, delivery)) and (story := _open_story(project)):
        if live_run(project, story.id):
            raise Refused(
                f"A run is at work on {story.id}. Stop it first: `perpetuum project stop {project.id}`."
            )
        left = _unmerged(Session(delivery, delivery.state())) if away else []
        cancel_story(project, story.id, "The delivery was abandoned.")
        left.append(f"The Story {story.id} is cancelled.")
    folder = project.config().path if project else folder
    if away := Away.settled(folder):
        raise Refused(f"{away.note} Its files come back when the run has ended. Try again then.")
    delivery = Delivery.at(folder)
    with delivery.checkout.merge_lock(), locked_folder(delivery.folder):
        session = Session(delivery, delivery.state())
        return archive(delivery), [*_merged(session), *_unmerged(session), *left]


def _merged(session: Session) -> list[str]:
    ids = dict.fromkeys(
        each.task for each in session.state.merges if each.delivers and each.commit not in session.gone
    )
    return [f"The work of task {', '.join(ids)} stays on {session.state.target}."] if ids else []


def _unmerged(session: Session) -> list[str]:
    worktrees = {task: session.worktree(task) for task in session.state.work}
    return [
        f"Task {task} leaves {f'{each.path} and ' * each.path.exists()}the branch {each.branch}."
        for task, each in worktrees.items()
        if each.path.exists() or (not session.state.work[task].merged and each.tip)
    ]


def _open_story(project: Project) -> Story | None:
    stories = load_backlog(project, bodies=False).open
    return next((each for each in stories if each.kind == StoryKind.DELIVERY), None)


def _own_story(project: Project, delivery: Delivery) -> Story | None:
    id = delivery.state().story
    return find_story(project, id) if id else None


def project_of(home: Home, delivery: Delivery) -> Project | None:
    """Return the project in whose folder a delivery is. Of several, it is the one that has its Story."""
    projects = [project for project in home.projects() if _has(project, delivery)]
    for project in projects:
        if (story := _own_story(project, delivery)) and story.kind == StoryKind.DELIVERY:
            return project
    return projects[0] if projects else None


def _project(home: Home, delivery: Delivery, id: str | None) -> Project:
    projects = [project for project in home.projects(only=id) if _has(project, delivery)]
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


def _obstacles(project: Project, session: Session) -> list[str]:
    team, now = project.team(), datetime.now(UTC)
    holds = lasting_holds(project, read_schedule(project), now)
    obstacles = [f"It will not run yet: {hold.reason}." for hold in holds]
    if is_template(session.delivery.folder / "standards.md"):
        obstacles.append(
            "standards.md is still the template, and every worker reads it. Write it before the run."
        )
    if kind_for(team).has_worktree and not Away.of(project):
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
    return obstacles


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
