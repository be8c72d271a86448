"""All that waits for the human, whether or not anyone has asked them. Never raises for a broken file."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path

from perpetuum.errors import PerpetuumError, Unreadable
from perpetuum.forge import may_have_forge
from perpetuum.git.status import name_some
from perpetuum.harness import journal
from perpetuum.harness.copies import StrayCopy, copied_harness, copies_in
from perpetuum.harness.desk.actions import reply_command
from perpetuum.harness.desk.items import Item, ItemState
from perpetuum.harness.desk.rules import MOST_CHARACTERS, rules_length, rules_path
from perpetuum.harness.desk.store import concerns, read_items
from perpetuum.harness.home import Home, Project
from perpetuum.harness.runtime.jobs import read_jobs
from perpetuum.harness.schedule import read_schedule
from perpetuum.harness.stories.backlog import Backlog
from perpetuum.harness.stories.file import STORY_ID, story_warnings
from perpetuum.harness.stories.store import load_outline
from perpetuum.harness.stories.story import Status, Story, WaitingOn
from perpetuum.health.pulls import issue_needs, pull_needs
from perpetuum.health.replies import untaken_replies
from perpetuum.i18n import N_, passed_on, translate
from perpetuum.run.announce.channels import lost_notify
from perpetuum.run.announce.heartbeat import last_beat
from perpetuum.run.in_place import in_place_note
from perpetuum.run.inputs import unreadable_inputs
from perpetuum.timers.installation import crontab_installation
from perpetuum.work.handover import unapproved_stories
from perpetuum.work.known_repository import repository_problem
from perpetuum.work.lost import lost_work

LoadBacklog = Callable[[Project], Backlog]
# Why a Story was checked in place, and what to do about it.
_IN_PLACE = {
    "no_prepare": (
        N_(
            "{story} was checked in place: the checks do not pass in a fresh checkout, so what git lacks may "
            "have helped."
        ),
        N_(
            "In {file}, add `prepare` with the commands that install what they need, and `copy` for files "
            "such as .env. Try it with `perpetuum doctor {project} --checks`."
        ),
    ),
    "no_commit": (
        N_("{story} was checked in place, since it committed nothing."),
        N_("Set `workspace: merge` in {file}, and every Story is checked in a fresh checkout."),
    ),
    "no_git": (
        N_("{story} was checked in place, since the project is in no git repository."),
        N_("Run `git init` there and commit, then set `workspace: merge` in {file}."),
    ),
    "borrowed": (
        N_("{story} was checked in place. {borrowed}."),
        N_(
            "In {file}, name the checks' files and programs by relative paths, and install them with "
            "`prepare`."
        ),
    ),
}


class Need(StrEnum):
    """In the order in which they are listed."""

    ESCALATION = "escalation"
    QUESTION = "question"
    UNREADABLE = "unreadable"
    CLASH = "clash"  # between an edit by hand and a change of ours that a crash left unfinished
    COPY = "copy"  # left by a sync tool or an editor, and never used
    PROJECT = "project"  # no run can start
    TIMER = "timer"
    NOTIFICATION = "notification"
    REPLY = "reply"  # typed by hand, and not taken as an answer
    DEPENDENCY = "dependency"
    STORY = "story"  # it waits, and nothing will wake it
    TAKEN = "taken"  # the human works on it, and has yet to give it back
    LOST = "lost_work"  # a done Story whose work its target no longer has
    BRANCH = "branch"
    PULL_REQUEST = "pull_request"
    ISSUE = "issue"  # labelled, but not taken up
    SETTING = "setting"
    IN_PLACE = "in_place"  # the last Story was not checked in a fresh checkout


class Timers(StrEnum):
    HEALTHY = "healthy"
    FAULTY = "faulty"  # Each fault is then a need of its own.
    ABSENT = "absent"
    STOPPED = "stopped"


@dataclass(frozen=True)
class Pending:
    project: str | None  # None: it concerns the whole home
    kind: Need
    id: str  # of an item or a Story, or the name of a file or a branch
    title: str
    item: Item | None = None
    fix: str = ""


def home_pending(home: Home) -> list[Pending]:
    harnesses = map(copied_harness, sorted(home.projects_folder.glob("[!.]*/")))
    found = [_copy(None, copy, "en") for copy in (*copies_in(home.path), *harnesses) if copy]
    if warning := last_beat(home).warning:
        fix = "The report's timer tries again. `perpetuum doctor --notify` calls it now."
        found.append(Pending(None, Need.NOTIFICATION, "heartbeat", warning, fix=fix))
    if (crontab := crontab_installation(home)) and (fault := crontab.python_fault()):
        title = f"{fault.capitalize().format(python=crontab.python)}."
        found.append(Pending(None, Need.TIMER, "crontab", title, fix="Run `perpetuum install-units`."))
    try:
        found += _settings(None, home.settings_path, home.settings().warnings)
        if lost_notify(home):
            path = home.settings_path
            title = f"{path} has lost its `notify`, so the last URLs are used."
            fix = "Put it back, or write `notify: []` to stop notifications."
            found.append(Pending(None, Need.SETTING, path.name, title, fix=fix))
    except (PerpetuumError, OSError) as error:
        found.append(_unreadable(None, error))
    try:
        home.environment()
    except (PerpetuumError, OSError) as error:
        found.append(_unreadable(None, error))
    return found


def project_pending(
    project: Project, language: str = "en", load: LoadBacklog = load_outline
) -> list[Pending]:
    survey = _Survey(project, language, load)
    settings = (survey.folder, survey.goal, survey.team, survey.rules, survey.schedule)
    work = (survey.stories, survey.forge, survey.clashes, survey.copies, survey.in_place)
    found: list[Pending] = []
    for step in (survey.desk, *settings, *work):
        try:
            found += step()
        except (PerpetuumError, OSError) as error:
            found.append(_unreadable(project.id, error))
    # A file that has stopped a run is named by its escalation.
    escalated = {each.item.ask.background for each in found if each.item and each.item.ask}
    return in_order([each for each in dict.fromkeys(found) if each.item or each.title not in escalated])


def in_order(found: list[Pending]) -> list[Pending]:
    return sorted(found, key=lambda pending: list(Need).index(pending.kind))


@dataclass
class _Survey:
    project: Project
    language: str
    load: LoadBacklog
    items: tuple[Item, ...] = ()
    gone: bool = False  # the project's repository

    def desk(self) -> Iterator[Pending]:
        items, broken = read_items(self.project)
        self.items = tuple(items)
        yield from (_unreadable(self.project.id, error) for error in broken)
        waiting = [item for item in items if item.state is ItemState.OPEN]
        for item in waiting:
            command = reply_command(self.project, item)
            yield Pending(self.project.id, Need(item.kind), item.id, item.title, item, command)
        for id, title, fix in untaken_replies(self.project, items, self.language):
            yield Pending(self.project.id, Need.REPLY, id, title, fix=fix)

    def folder(self) -> Iterator[Pending]:
        config, path = self.project.config(), self.project.config_path
        yield from _settings(self.project.id, path, config.warnings)
        if not config.path.is_dir():
            title = N_("The folder {folder} is gone, so no run starts.")
            fix = N_("Restore it, or correct `path` in {file}.")
            yield self._found(Need.PROJECT, path.name, title, fix, folder=config.path, file=path)
        elif gone := repository_problem(self.project, self.language):
            self.gone = True
            yield Pending(self.project.id, Need.PROJECT, path.name, gone.problem, fix=gone.fix)

    def goal(self) -> Iterator[Pending]:
        if not self.project.goal():
            title, fix = N_("The project has no goal, so no run starts."), N_("Write one in {file}.")
            yield self._found(Need.PROJECT, "goal.md", title, fix, file=self.project.goal_path)

    def team(self) -> Iterator[Pending]:
        yield from _settings(self.project.id, self.project.team_path, self.project.team().warnings)

    def rules(self) -> Iterator[Pending]:
        if (length := rules_length(self.project)) > MOST_CHARACTERS:
            title = N_("The rules have {length} characters, and a start prompt holds {most}.")
            fix = N_("Shorten {file}. Until then, agents are only told to read it.")
            values = {"length": length, "most": MOST_CHARACTERS, "file": rules_path(self.project)}
            yield self._found(Need.SETTING, "rules.md", title, fix, **values)

    def schedule(self) -> Iterator[Pending]:
        try:
            warnings = read_schedule(self.project).warnings
        except Unreadable as error:
            if error.path == self.project.home.settings_path:
                return  # It is named once, for the whole home.
            raise
        yield from _settings(self.project.id, self.project.schedule_path, warnings)

    def stories(self) -> Iterator[Pending]:
        backlog = self.load(self.project)
        yield from (_unreadable(self.project.id, error) for error in unreadable_inputs(self.project, backlog))
        for error in backlog.broken:
            if isinstance(error, StrayCopy):
                yield _copy(self.project.id, error, self.language)
            else:
                yield _unreadable(self.project.id, error)
        for id, problem in backlog.dependency_problems():
            title = N_("{story} {problem}.")
            fix = N_("Correct its `depends_on`, or run `perpetuum story cancel {project} {story}`.")
            yield self._found(Need.DEPENDENCY, id, title, fix, problem=passed_on(self.language, problem))
        for story in backlog.stories:
            yield from _settings(self.project.id, story.path, story_warnings(story, backlog.get))
            if story.taken_to and story.status.is_open:
                title = N_('You have taken {story} "{title}", in {folder}, so no run works on it.')
                fix = N_("When you have done your part, run `perpetuum story give {project} {story}`.")
                yield self._found(Need.TAKEN, story.id, title, fix, title=story.title, folder=story.taken_to)
            elif self._is_stranded(story):
                title = N_(
                    '{story} "{title}" waits, but with no open question, escalation or recheck that '
                    "would wake it."
                )
                fix = N_("When it can go on, run `perpetuum story update {project} {story} --status ready`.")
                yield self._found(Need.STORY, story.id, title, fix, title=story.title)
        if self.gone:
            return
        for id in sorted(unapproved_stories(self.project, backlog.stories)):
            title = N_("spec.md has changed since you approved it, so no agent starts on {story}.")
            fix = N_("Undo the edit, or run `perpetuum deliver next` in {folder} and approve what it names.")
            yield self._found(Need.PROJECT, id, title, fix, folder=self.project.config().path)
        if backlog.has_done:
            yield from self._lost()
            yield from self._branches(backlog)

    def forge(self) -> Iterator[Pending]:
        if not may_have_forge(self.project):
            return
        for kind, needs in ((Need.PULL_REQUEST, pull_needs), (Need.ISSUE, issue_needs)):
            for id, title, fix in needs(self.project, self.language):
                yield Pending(self.project.id, kind, id, title, fix=fix)

    def clashes(self) -> Iterator[Pending]:
        for warning in journal.clashes(self.project.folder):
            yield Pending(self.project.id, Need.CLASH, "unapplied", warning)

    def copies(self) -> Iterator[Pending]:
        project = self.project
        folders = (project.folder, project.stories_folder, project.reports_folder, project.runtime)
        for copy in (copy for folder in folders for copy in copies_in(folder)):
            path = Path(copy.path)
            if not (path.suffix == ".md" and path.parent == self.project.stories_folder):  # as `stories` has
                yield _copy(self.project.id, copy, self.language)

    def _is_stranded(self, story: Story) -> bool:
        if story.status is not Status.WAITING:
            return False
        if story.waiting_on is WaitingOn.EXTERNAL and (story.recheck_at or self._has_jobs(story)):
            return False
        # A reply that was typed by hand has no time of closing until the next activation acts on it.
        unsettled = (item for item in self.items if item.closed_at is None)
        return not any(concerns(item, story) for item in unsettled)

    def _has_jobs(self, story: Story) -> bool:
        return any(job.story == story.id and not job.heard for job in read_jobs(self.project))

    def _lost(self) -> Iterator[Pending]:
        if lost := lost_work(self.project):
            title = N_("{target} no longer has the work of what is done: {stories}.")
            fix = N_(
                "Bring back the commits that `perpetuum story show {project} {story}` names, or have the "
                "work done again with `story reopen`. To do without it, run `perpetuum project accept "
                "{project}`."
            )
            stories = name_some(lost.stories)
            yield self._found(Need.LOST, lost.stories[-1], title, fix, target=lost.target, stories=stories)

    def _branches(self, backlog: Backlog) -> Iterator[Pending]:
        from perpetuum.work import unmerged  # A project with nothing done needs none of it.

        found = partial(self._found, Need.BRANCH, folder=self.project.config().path)
        missing = unmerged.missing_dependencies(self.project, backlog)
        for id, (branch, target) in missing.items():
            waiting = (each for each in backlog.stories if each.status.is_open)
            held = ", ".join(each.id for each in waiting if id.lower() in map(str.lower, each.depends_on))
            title = N_(
                "{story} is done on the branch {branch}. {held} waits until you merge that into {target}."
            )
            fix = N_("Run `git merge {branch}` on {target} in {folder}, or take {story} out of `depends_on`.")
            if branch.startswith("perpetuum/"):
                fix = N_(
                    "Run `perpetuum story merge {project} {story}`, or take {story} out of `depends_on`."
                )
            yield found(id, title, fix, branch=branch, target=target, held=held)
        for branch, story in unmerged.awaiting_merge(self.project).items():
            if story.id not in missing:
                title = N_('{story} "{title}" is done on the branch {branch}, which is yours to merge.')
                fix = N_(
                    "Run `perpetuum story merge {project} {story}`, or `git merge {branch}` in {folder}, or "
                    "else delete that branch."
                )
                if unmerged.unpublished_tip(self.project, story, branch):
                    fix = N_("Run `perpetuum story merge {project} {story}`, or else delete {worktree}.")
                worktree = self.project.worktrees / branch.removeprefix("perpetuum/")
                yield found(story.id, title, fix, title=story.title, branch=branch, worktree=worktree)

    def in_place(self) -> Iterator[Pending]:
        if not self.gone and (note := in_place_note(self.project)):
            values = {"file": self.project.team_path, "borrowed": passed_on(self.language, note.borrowed)}
            yield self._found(Need.IN_PLACE, "team.md", *_IN_PLACE[note.why], story=note.story, **values)

    def _found(self, kind: Need, id: str, title: str, fix: str, /, **values: object) -> Pending:
        """`{story}` is the id, unless the values name another."""
        values = {"project": self.project.id, "story": id} | values
        title, fix = (translate(self.language, each, **values) for each in (title, fix))
        return Pending(self.project.id, kind, id, title, fix=fix)


def _settings(project: str | None, path: Path, warnings: tuple[str, ...]) -> list[Pending]:
    return [Pending(project, Need.SETTING, path.name, warning) for warning in warnings]


def _copy(project: str | None, copy: StrayCopy, language: str) -> Pending:
    path = Path(copy.path)
    title = N_("{file} looks like a copy of {original}. Nothing in it is run, or taken as an answer.")
    fixes = [N_("Move what you need into {original}, then delete the copy.")]
    if STORY_ID.fullmatch(path.stem):
        fixes.append(N_("If it is a Story of its own, put `id: {id}` in its front matter."))
    elif (path / "project.yaml").exists():
        fixes.append(N_("If it is a project of its own, give its folder a name of only a-z, 0-9 and `-`."))
    title, *fixes = (
        translate(language, each, file=path, original=copy.original, id=path.stem) for each in (title, *fixes)
    )
    return Pending(project, Need.COPY, path.name, title, fix=" ".join(fixes))


def _unreadable(project: str | None, error: Exception) -> Pending:
    path = error.path if isinstance(error, Unreadable) else getattr(error, "filename", None)
    return Pending(project, Need.UNREADABLE, Path(path).name if path else "", str(error))
