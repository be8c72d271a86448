"""The Story store: stories/<id>.md, read forgivingly and written under the project's lock."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from itertools import count, islice
from pathlib import Path
from typing import Any

from perpetuum.errors import Refused, Unreadable
from perpetuum.files import MIB, read_text
from perpetuum.harness import journal
from perpetuum.harness.copies import StrayCopy, original_of
from perpetuum.harness.home import Project
from perpetuum.harness.stories.backlog import Backlog, Elsewhere
from perpetuum.harness.stories.file import (
    STORY_ID,
    edited_story_text,
    new_story_text,
    parse_story,
    story_files,
    story_warnings,
    without_body,
)
from perpetuum.harness.stories.story import Section, Story, blank_body, noted

_BATCH = 50
_STATED_ID = re.compile(r"""^ *["']?id["']? *: *["']?([\w-]+)""", re.IGNORECASE | re.MULTILINE)


def each_story(
    project: Project, parse: Callable[[Path, str], Story] = parse_story, names: Sequence[str] | None = None
) -> Iterator[Story | Unreadable]:
    """Every file in turn, or those of these names, with only a few in memory."""
    folder, pending = project.stories_folder, journal.pending(project.folder)
    names = story_files(project) if names is None else names
    # Read some, then parse them: changing between the two for every file costs a fifth more time.
    for start in range(0, len(names), _BATCH):
        texts = []
        for name in names[start : start + _BATCH]:
            try:
                path = folder / name
                texts.append((path, _read(path, pending)))
            except Unreadable as error:
                yield error
        for path, text in texts:
            try:
                yield _unless_copy(path, text, parse)
            except Unreadable as error:
                yield error


def load_backlog(project: Project, *, bodies: bool = True, history: bool = True) -> Backlog:
    """Return the project's Stories. Without `bodies`, which saves memory, their revisions are not true.

    Without `history`, `stories` lacks the finished ones that nothing follows from. `get` still finds them.
    """
    read, elsewhere = partial(each_story, project, parse_story), stories_elsewhere(project)
    if history:
        stories = (s if bodies or isinstance(s, Unreadable) else without_body(s) for s in read())
        return Backlog.of(stories, elsewhere=elsewhere)
    from perpetuum.harness.stories.index import without_history  # It would slow `story list` by 8%.

    files, notes = without_history(project, read, bodies=bodies)
    return Backlog.of(files, elsewhere=elsewhere, notes=notes, read=read)


def load_outline(project: Project) -> Backlog:
    """Return the least that tells what is open and what can run: no bodies, and no history."""
    return load_backlog(project, bodies=False, history=False)


def backlog_problems(project: Project, board: Backlog) -> list[str]:
    """Files that could not be read, or that may not say what their author meant."""
    warnings = [warning for story in board.stories for warning in story_warnings(story, board.get)]
    return [*map(str, board.broken), *warnings, *journal.clashes(project.folder)]


def load_story(project: Project, id: str) -> Story:
    if (name := _file_name(project, id.strip())) is None:
        raise Refused(f"{project.id} has no Story {id!r}. See `perpetuum story list {project.id}`.")
    path = project.stories_folder / name
    return _unless_copy(path, _read(path, journal.pending(project.folder)), parse_story)


def _file_name(project: Project, id: str) -> str | None:
    """As the folder spells it. Only a disk that ignores case, or an id in another case, needs a listing."""
    wanted, folder = f"{id}.md", project.stories_folder
    if STORY_ID.fullmatch(id) and (folder / wanted).exists() and not (folder / wanted.swapcase()).exists():
        return wanted
    names = story_files(project)
    return wanted if wanted in names else next((n for n in names if n.lower() == wanted.lower()), None)


def find_story(project: Project, id: str) -> Story | None:
    try:
        return load_story(project, id)
    except Refused:
        return None


def stories_elsewhere(project: Project) -> Elsewhere:
    """Return what finds other projects' Stories for one backlog. It reads each once."""
    return cache(partial(_as_seen_from, project))


def locate_story(project: Project, name: str) -> tuple[Project, Story] | None:
    """Return the Story that this project means by `S-1` or `api/S-1`, and whose it is."""
    owner, _, id = name.rpartition("/")
    try:
        found = project.home.project(owner) if owner else project
    except Refused:
        return None
    return (found, story) if (story := find_story(found, id)) else None


def _as_seen_from(project: Project, name: str) -> Story | None:
    """Return that Story with its id and its dependencies spelled as this project would spell them."""
    if not (located := locate_story(project, name)):
        return None
    owner, story = located

    def respelled(id: str) -> str:
        whose, _, bare = id.rpartition("/")
        whose = whose or owner.id
        return bare if whose.lower() == project.id.lower() else f"{whose}/{bare}"

    return replace(story, id=respelled(story.id), depends_on=tuple(map(respelled, story.depends_on)))


def change_story(project: Project, id: str, edit: Callable[[Story], Story]) -> Story:
    """Read, edit and write under the lock. An edit that changes nothing writes nothing."""
    with project.changing():
        before = load_story(project, id)
        if (after := edit(before)) == before:
            return before
        if before.id not in recorded_ids(project):
            _record_ids(project, _taken_ids(project))
        return _save(project, before.path, edited_story_text(before, replace(after, updated_at=_now())))


def note_story(project: Project, id: str, section: Section, text: str, *, whole: bool = False) -> Story:
    """Add a dated note to that section of a Story's file, as `noted` does."""
    language = project.language()
    return change_story(
        project, id, lambda story: noted(story, section, text, language=language, whole=whole)
    )


def add_story(project: Project, *, title: str, summary: str, id: str | None = None, **fields: Any) -> Story:
    """Write a new Story with these fields. Without a `body`, it gets the empty sections."""
    with project.changing():
        taken = _taken_ids(project)
        id = next(_free_ids(taken)) if id is None else _checked_id(project, id, taken)
        _record_ids(project, taken | {id})
        return _add(project, id, title=title, summary=summary, **fields)


def add_stories(project: Project, each_fields: Sequence[Mapping[str, Any]]) -> list[Story]:
    """As `add_story`, but the ids are read and recorded once for all."""
    with project.changing():
        taken = _taken_ids(project)
        ids = list(islice(_free_ids(taken), len(each_fields)))
        if ids:
            _record_ids(project, taken | {*ids})
        return [_add(project, id, **fields) for id, fields in zip(ids, each_fields, strict=True)]


def _add(project: Project, id: str, *, body: str | None = None, **fields: Any) -> Story:
    path, now = project.stories_folder / f"{id}.md", _now()
    values: dict[str, Any] = {"created_at": now, "updated_at": now} | fields
    body = blank_body(project.language()) if body is None else body
    return _save(project, path, new_story_text(Story(id=id, path=path, body=body, **values)))


def _read(path: Path, pending: Mapping[Path, str | None]) -> str:
    try:
        return (pending.get(path) if pending else None) or read_text(path)
    except OSError as error:
        raise Unreadable(path, f"{error.strerror}.") from None


def _unless_copy(path: Path, text: str, parse: Callable[[Path, str], Story]) -> Story:
    """A file that states its own id is a Story. Any other may be a copy, by its name or by its title."""
    stem = path.name[:-3]
    if text.startswith(f"---\nid: {stem}\n"):  # As we write it. A board has thousands, so spare the search.
        return parse(path, text)
    found = _STATED_ID.search(text.lstrip().partition("\n---")[0])
    stated = found[1].lower() if found else None
    if stated == stem.lower():
        return parse(path, text)
    if original := original_of(path):
        raise StrayCopy(path, original)
    shorter = [path.with_name(f"{stem[: cut.start()]}.md") for cut in re.finditer(r"(?<=...)[-_]", stem)]
    for other in shorter:
        if other.stem.lower() == stated and other.exists():
            raise StrayCopy(path, other.name)
    story = parse(path, text)
    for other in shorter:
        title = None
        with suppress(Unreadable, OSError):
            title = parse_story(other, read_text(other)).title
        if title == story.title:
            raise StrayCopy(path, other.name)
    return story


def _save(project: Project, path: Path, text: str) -> Story:
    """Write only what reads back."""
    try:
        story = parse_story(path, text)
    except Unreadable as error:
        raise Refused(f"{path.stem} was not saved: {error.cause}") from None
    project.write(path, text)
    return story


def ids_path(project: Project) -> Path:
    """Every id that was ever seen, so that deleting a file frees none."""
    return project.runtime / "story-ids"


def recorded_ids(project: Project) -> set[str]:
    return set(project.read(ids_path(project), missing="", limit=64 * MIB).split())


def _record_ids(project: Project, ids: set[str]) -> None:
    project.write(ids_path(project), "".join(f"{id}\n" for id in sorted(ids)))


def _taken_ids(project: Project) -> set[str]:
    """An unreadable file holds its id too."""
    stems = (name[:-3] for name in story_files(project))
    return recorded_ids(project) | {stem for stem in stems if STORY_ID.fullmatch(stem.upper())}


def _free_ids(taken: set[str]) -> Iterator[str]:
    prefix = f"S-{datetime.now().astimezone():%Y%m%d}-"
    numbered = re.compile(rf"{prefix}(\d+)", re.IGNORECASE).fullmatch
    last = max((int(match[1]) for id in taken if (match := numbered(id))), default=0)
    return (f"{prefix}{number:03}" for number in count(last + 1))


def _checked_id(project: Project, id: str, taken: set[str]) -> str:
    if not STORY_ID.fullmatch(id):
        raise Refused(f"{id!r} cannot be a Story id. Write S-, then up to 100 letters, digits, _ or -.")
    # Ignoring case, as the file system of a Mac does.
    if id.lower() in {used.lower() for used in taken}:
        raise Refused(
            f"{id} is taken in {project.id}, and ids are never reused. Choose another, or give none."
        )
    return id


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)
