"""What a project's folder is known to have been, so that an empty one or a stranger's is not taken for it."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from perpetuum.errors import Failed
from perpetuum.git.repository import Repository
from perpetuum.harness.home import Project
from perpetuum.harness.stories.record import read_record
from perpetuum.i18n import N_, translate
from perpetuum.problem import Problem

_LITTER = {".DS_Store", "lost+found"}  # An empty mount point may hold these.


@dataclass(frozen=True)
class _Known:
    """runtime/repository.json."""

    git: bool
    files: bool
    commits: tuple[str, ...]  # its first and its latest. Either one shows that a repository is the same.


def repository_problem(project: Project, language: str = "en") -> Problem | None:
    """Return how the folder differs from the project's. One that is not there at all is named elsewhere."""
    folder = project.config().path
    if not folder.is_dir() or not (known := _read(project) or _from_earlier_work(project)):
        return None
    if known.git and not _is_same(project, known):
        problem = N_("The repository is gone: {folder} no longer holds it, so no run starts.")
    elif known.files and not _has_files(folder):
        problem = N_("The project's files are gone: {folder} is empty, so no run starts.")
    else:
        return None
    fix = translate(
        language,
        "Mount or restore it, or correct `path` in {file}. If you replaced it on purpose, run `perpetuum "
        "project accept {project}`.",
        file=project.config_path,
        project=project.id,
    )
    return Problem(translate(language, problem, folder=folder), fix, project.id, key="folder")


def note_repository(project: Project) -> None:
    """Remember the folder as it is, unless it is not the one that we knew."""
    with suppress(Failed):  # Where git cannot answer, what we knew stays.
        if project.config().path.is_dir() and not repository_problem(project):
            _write(project, _read(project))


def accept_repository(project: Project) -> None:
    """Remember the folder as it is, in place of all that we knew."""
    _write(project, None)


def _write(project: Project, before: _Known | None) -> None:
    checkout, commits = Repository.of(project), before.commits if before else ()
    if checkout and (head := checkout.head()):
        first = commits[:1] or checkout.commits([head], "--first-parent", "--max-parents=0")
        commits = (*first, head)
    if (known := _Known(bool(checkout), _has_files(project.config().path), commits)) != before:
        project.store(_path(project), known)


def _is_same(project: Project, known: _Known) -> bool:
    try:
        if not (checkout := Repository.of(project)) or not known.commits:
            return bool(checkout)
        return bool(checkout.commits(known.commits, "--no-walk"))
    except Failed:
        return True  # It is there, and whatever works in it fails with git's own words.


def _from_earlier_work(project: Project) -> _Known | None:
    """Formats 1 and 2 kept no such file, but their oldest and newest Stories name commits."""
    ids = sorted(path.stem for path in (project.runtime / "stories").glob("S-*.json"))
    records = [read_record(project, id) for id in dict.fromkeys([*ids[:2], *ids[-2:]])]
    results = (result for record in records for result in record.results)
    commits = [each for result in results for each in (result.base, result.commit)]
    commits += [record.workplace.base for record in records if record.workplace]
    if any(commits) or project.keeper_repository.exists():
        return _Known(git=True, files=False, commits=tuple(filter(None, commits)))
    return None


def _has_files(folder: Path) -> bool:
    return any(path.name not in _LITTER for path in folder.iterdir())


def _read(project: Project) -> _Known | None:
    return project.load(_path(project), _Known, None, advice="Delete it, and the next run writes it anew.")


def _path(project: Project) -> Path:
    return project.runtime / "repository.json"
