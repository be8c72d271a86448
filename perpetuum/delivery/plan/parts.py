"""A plan and its parts, apart from the reader, which a command with a cached reading need not load."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Task:
    id: str
    title: str
    size: str | None
    depends_on: tuple[str, ...]
    text: str = ""  # all that the plan says of it

    def as_json(self) -> dict[str, object]:
        return {"id": self.id, "title": self.title, "size": self.size, "depends_on": self.depends_on}


@dataclass(frozen=True)
class Milestone:
    id: str
    title: str
    tasks: tuple[Task, ...]


@dataclass(frozen=True)
class PlanCheckpoint:
    """Something to try by hand, once these tasks are merged."""

    line: int
    tasks: tuple[str, ...]
    text: str

    @property
    def key(self) -> str:
        return f"{self.tasks[-1]}: {self.text.splitlines()[0]}"


@dataclass(frozen=True)
class Plan:
    milestones: tuple[Milestone, ...] = ()
    warnings: tuple[str, ...] = ()
    checkpoints: tuple[PlanCheckpoint, ...] = ()

    @property
    def tasks(self) -> list[Task]:
        return [task for milestone in self.milestones for task in milestone.tasks]

    def as_json(self) -> dict[str, object]:
        milestones = [
            {"id": each.id, "title": each.title, "tasks": [task.as_json() for task in each.tasks]}
            for each in self.milestones
        ]
        checkpoints = [{"after": each.tasks, "text": each.text} for each in self.checkpoints]
        return {"milestones": milestones, "checkpoints": checkpoints}
