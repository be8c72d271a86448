"""All of a project's Stories at one moment, and what follows from their dependencies."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from perpetuum.errors import Unreadable
from perpetuum.harness.stories.file import is_full
from perpetuum.harness.stories.story import Status, Story, StoryKind

if TYPE_CHECKING:
    from perpetuum.harness.stories.index import Finished

_RANK = {status: rank for rank, status in enumerate(Status)}
Elsewhere = Callable[[str], Story | None]


@dataclass(frozen=True)
class Backlog:
    stories: tuple[Story, ...]
    broken: tuple[Unreadable, ...] = ()
    _: KW_ONLY
    # Done Stories whose branch the human has yet to merge.
    unmerged: frozenset[str] = frozenset()
    # Ready Stories that `max_open_prs` holds back.
    held: frozenset[str] = frozenset()
    # Delivery Stories whose spec has changed since its approval.
    unapproved: frozenset[str] = frozenset()
    # Stories that would change a folder in which jobs work, each with those jobs' ids.
    behind_jobs: Mapping[str, str] = field(default_factory=dict, hash=False)
    # Stories that runs have in hand, under `parallel`.
    in_hand: frozenset[str] = frozenset()
    # Finds another project's Story, by a name such as api/S-1.
    elsewhere: Elsewhere = field(default=lambda _: None, compare=False)
    # By file name, the finished Stories that `stories` leaves out, and what reads such files.
    notes: Mapping[str, "Finished"] = field(default_factory=dict, hash=False)
    read: Callable[[list[str]], Iterable[Story | Unreadable]] = field(default=lambda _: (), compare=False)

    @classmethod
    def of(cls, files: Iterable[Story | Unreadable], **more: Any) -> "Backlog":
        found = list(files)
        stories = [story for story in found if isinstance(story, Story)]
        stories.sort(key=lambda story: (_RANK[story.status], story.priority, story.id))
        broken = sorted((each for each in found if isinstance(each, Unreadable)), key=str)
        return cls(tuple(stories), tuple(broken), **more)

    @cached_property
    def _by_id(self) -> dict[str, Story]:
        in_any_case = {story.id.lower(): story for story in self.stories}
        return in_any_case | {story.id: story for story in self.stories}

    @cached_property
    def _left_out(self) -> dict[str, str]:
        return {name.lower(): name for name in self.notes}

    def get(self, id: str) -> Story | None:
        if "/" in id:
            return self.elsewhere(id)
        if (name := f"{id}.md") not in self.notes:
            if story := self._by_id.get(id) or self._by_id.get(id.lower()):
                return story
            name = self._left_out.get(name.lower(), "")
        return next((each for each in self.read([name]) if isinstance(each, Story)), None) if name else None

    def having(self, statuses: Collection[Status]) -> list[Story]:
        """In the order of the whole backlog. Only their files are read."""
        names = [name for name, note in self.notes.items() if note.status in statuses]
        return [story for story in self._with(names) if story.status in statuses]

    def newest(self, status: Status, most: int) -> list[Story]:
        """The last that were finished in that way, newest first."""
        noted = sorted((note.closed, name) for name, note in self.notes.items() if note.status is status)
        names = [name for _, name in noted[-most:]]
        stories = [story for story in self._with(names) if story.status is status]
        return sorted(stories, key=lambda s: (s.finished_at, s.id), reverse=True)[:most]

    def done_since(self, moment: datetime) -> list[tuple[datetime, str]]:
        """When each was done, and its id. No file is read."""
        since = moment.timestamp()
        noted = [
            (datetime.fromtimestamp(note.closed, UTC), name[:-3])
            for name, note in self.notes.items()
            if note.closed >= since and note.status is Status.DONE
        ]
        read = [(s.finished_at, s.id) for s in self.stories if s.status is Status.DONE]
        return [each for each in (*noted, *read) if each[0] >= moment]

    def revisions(self) -> list[str]:
        """Of every Story, in the order of the whole backlog."""
        rows = [(_RANK[s.status], str(s.priority), s.id, s.revision) for s in self.stories]
        rows += [(_RANK[n.status], n.priority, name[:-3], n.revision) for name, n in self.notes.items()]
        return [row[-1] for row in sorted(rows)]

    def _with(self, names: list[str]) -> tuple[Story, ...]:
        return Backlog.of([*self.stories, *self.read(names)]).stories

    @cached_property
    def in_progress(self) -> Story | None:
        """The Story that has begun and waits for a run. It goes before all others."""
        begun = (story for story in self.stories if story.status is Status.IN_PROGRESS)
        return next((story for story in begun if story.id not in self.in_hand), None)

    @property
    def open(self) -> list[Story]:
        return [story for story in self.stories if story.status.is_open]

    @property
    def has_done(self) -> bool:
        return Status.DONE in {*(s.status for s in self.stories), *(n.status for n in self.notes.values())}

    @property
    def runnable(self) -> list[Story]:
        """The Stories that a run may claim now, in the order in which to take them."""
        return [story for story in self.stories if not self.obstacle(story)]

    @property
    def up_next(self) -> list[Story]:
        """The ready Stories that wait for nothing but their turn."""
        return [s for s in self.stories if s.status is Status.READY and not self._own_obstacle(s)]

    def obstacle(self, story: Story) -> str:
        """Why no run may claim the Story now, or empty. The gate, the rules and the claim all go by this."""
        # One that an edit has filled would stay ahead of all others for ever.
        if self.in_progress and story.status is not Status.IN_PROGRESS and not is_full(self.in_progress):
            return f"{self.in_progress.id} is already in progress, and goes first."
        return self._own_obstacle(story)

    def _own_obstacle(self, story: Story) -> str:
        if story.id in self.in_hand:
            return f"Another run has {story.id}."
        if story.taken_to:
            return f"The human has taken {story.id}, and has yet to give it back."
        if story.status not in (Status.READY, Status.IN_PROGRESS):
            return f"{story.id} is {story.status}, not ready."
        if jobs := self.behind_jobs.get(story.id):
            return f"{story.id} would change a folder in which jobs work: {jobs}. It waits until they end."
        if story.id in self.unapproved:
            return f"{story.id} waits until the human approves its changed spec."
        if is_full(story):
            return f"{story.id} has no room left for a run's notes."
        if story.kind == StoryKind.DELIVERY:
            for other in filter(None, map(self.get, self.in_hand)):
                if other.kind == StoryKind.DELIVERY:
                    return f"{story.id} waits for {other.id}, since one delivery runs at a time."
        if story.status is Status.IN_PROGRESS:
            return ""
        if story.id in self.held:
            return f"{story.id} waits until fewer pull requests are open than `max_open_prs`."
        unmet = self.unmet_dependencies(story)
        return f"{story.id} waits for {', '.join(unmet)}." if unmet else ""

    @property
    def named_elsewhere(self) -> list[str]:
        """What open Stories depend on in other projects."""
        names = (id for story in self.open for id in story.depends_on)
        return sorted({id for id in names if "/" in id})

    def unmet_dependencies(self, story: Story) -> list[str]:
        return [
            id
            for id in story.depends_on
            if not (other := self.get(id)) or other.status is not Status.DONE or other.id in self.unmerged
        ]

    def dependency_problems(self) -> list[tuple[str, str]]:
        """Open Stories that can never start, each with the reason."""
        unreadable = {Path(error.path).stem for error in self.broken}
        problems = []
        for story in self.open:
            for id in story.depends_on:
                if (other := self.get(id)) is None:
                    cause = "cannot be read" if id in unreadable else "does not exist"
                    cause += ", or cannot be read" * ("/" in id)
                    problems.append((story.id, f"depends on {id}, which {cause}"))
                elif other.status is Status.CANCELLED:
                    problems.append((story.id, f"depends on {id}, which is cancelled"))
        cycles = self._cycles()
        # That search has followed no other project's dependencies.
        for story in self.open:
            crosses = any("/" in id for id in story.depends_on)
            if crosses and not any(story.id in cycle for cycle in cycles):
                cycles += filter(None, [self.cycle_through(story)])
        return problems + [(cycle[0], f"depends on itself: {' -> '.join(cycle)}") for cycle in cycles]

    def cycle_through(self, story: Story) -> list[str] | None:
        """The shortest way from these dependencies back to the Story, which need not be saved yet."""
        came_from: dict[str, str] = {}
        queue = [story]
        for current in queue:
            for other in self._open_dependencies(current, story):
                if other.id == story.id:
                    way = [current.id]
                    while way[-1] != story.id:
                        way.append(came_from[way[-1]])
                    return [*reversed(way), story.id]
                if other.id not in came_from:
                    came_from[other.id] = current.id
                    queue.append(other)
        return None

    def _open_dependencies(self, story: Story, unsaved: Story) -> list[Story]:
        others = (unsaved if id.lower() == unsaved.id.lower() else self.get(id) for id in story.depends_on)
        return [other for other in others if other and other.status.is_open]

    def _cycles(self) -> list[list[str]]:
        from graphlib import CycleError, TopologicalSorter

        graph = {
            story.id: [other.id for other in self._open_dependencies(story, story)]
            for story in self.open
            if story.depends_on
        }
        cycles: list[list[str]] = []
        while True:
            try:
                TopologicalSorter(graph).prepare()
                return cycles
            except CycleError as error:
                cycle = error.args[1][::-1]
                cycles.append(cycle)
                graph = {id: others for id, others in graph.items() if id not in cycle}
