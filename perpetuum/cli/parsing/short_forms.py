"""What a person may leave out: the project, and the beginning of a Story's id."""

import os
from argparse import Action
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from perpetuum.errors import Refused, Unreadable
from perpetuum.files import same_file
from perpetuum.harness.home import Home, Project
from perpetuum.rights import agent_role

STORY_ARGUMENTS = ("story", "depends_on", "into")
_MOST_LISTED = 10


def implied_project(home: Home) -> str | None:
    """Return an agent's own project, or the only one, or the one in whose folder we are."""
    if own := own_project():
        return own
    projects = home.projects()
    if len(projects) == 1:
        return projects[0].id
    folders = [(project.id, folder) for project in projects for folder in _folders(project)]
    with suppress(FileNotFoundError):  # The working folder has been removed.
        for place in (Path.cwd(), *Path.cwd().parents):
            if found := {id for id, folder in folders if same_file(folder, place)}:
                return found.pop() if len(found) == 1 else None
    return None


def own_project() -> str | None:
    """Return the project of the agent that gives this command."""
    return os.environ.get("PERPETUUM_PROJECT") if agent_role() else None


def _folders(project: Project) -> list[Path]:
    ours = [project.folder, project.worktrees, project.taken_folder]
    with suppress(Unreadable):
        return [project.config().path, *ours]
    return ours


def missing_project(words: Sequence[str], declared: Sequence[Action], home: str | None) -> str | None:
    """Return the project to put before a command's words, or None if they stand as they are."""
    places = [action for action in declared if not action.option_strings]
    given, flags = _split(words, declared)
    is_open_ended = any(action.nargs in ("*", "+") for action in places)
    most = len(places) - ("--text-file" in flags)
    if flags.keys() & {"-h", "--help"} or (len(given) >= most and not is_open_ended):
        return None
    found = Home.current(flags.get("--home") or home)
    own, ids = own_project(), []
    with suppress(OSError):  # A confined agent cannot list them.
        ids = found.project_ids()
    if given:
        known = [*ids, *([own] if own else found.project_ids(removed=True))]
        if given[0].lower() in map(str.lower, known) or _is_mistyped_project(given[0], ids):
            return None
    implied, names = implied_project(found), ", ".join(ids)
    if not implied and ids:
        raise Refused(f"Name the project first, or work inside its folder. The projects are: {names}.")
    if not implied and not agent_role():
        raise Refused(
            "There is no project yet. Add one with `perpetuum setup PATH`, or with no conversation: "
            "`perpetuum project add PATH --goal TEXT --cron WHEN`."
        )
    return implied


def _is_mistyped_project(word: str, ids: Sequence[str]) -> bool:
    """A Story's id ends in a digit, and a text has spaces."""
    from difflib import get_close_matches

    if not word or word[-1].isdigit() or " " in word:
        return False
    return bool(get_close_matches(word.lower(), [id.lower() for id in ids], cutoff=0.75))


def _split(words: Sequence[str], declared: Sequence[Action]) -> tuple[list[str], dict[str, str]]:
    """Return the positional words, and the flags with their values, as argparse will tell them apart."""
    has_value = {name: action.nargs != 0 for action in declared for name in action.option_strings}
    given: list[str] = []
    flags, rest = {}, iter(words)
    for word in rest:
        name, equals, value = word.partition("=")
        if word == "--":
            given += rest
        elif name in has_value:
            flags[name] = next(rest, "") if has_value[name] and not equals else value
        elif not word.startswith("-") or " " in word or word == "-" or word[1:].isdigit():
            given.append(word)
    return given, flags


def whole_story_ids(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments that name Stories, with each ending of an id made whole."""

    def whole(name: str) -> str:
        owner, slash, ending = (part.strip() for part in name.rpartition("/"))
        project = owner or arguments.get("project") or own_project()
        if not ending or not project or ending[:2].upper() == "S-":
            return name
        with suppress(OSError):
            if project.lower() in map(str.lower, Home.current().project_ids()):
                return owner + slash + _story_ending_in(Home.current().project(project), ending)
        return name  # The command says what is wrong with it.

    named = {key: value for key in STORY_ARGUMENTS if (value := arguments.get(key))}
    return {key: whole(each) if isinstance(each, str) else [*map(whole, each)] for key, each in named.items()}


def ids_ending_in(ending: str, ids: Sequence[str]) -> list[str]:
    """Return the ids that end so. A whole last part comes first, so that 2 is 002 even beside 012."""
    ending = ending.lower()
    matches = [id for id in ids if id.lower().endswith(ending)]
    return [id for id in matches if id.lower().removesuffix(ending).rstrip("0").endswith("-")] or matches


def _story_ending_in(project: Project, ending: str) -> str:
    from perpetuum.formats.markdown import one_line, printable
    from perpetuum.harness.stories.file import STORY_ID, story_files
    from perpetuum.harness.stories.store import find_story

    ids = sorted(filter(STORY_ID.fullmatch, (name.removesuffix(".md") for name in story_files(project))))
    if len(matches := ids_ending_in(ending, ids)) < 2:
        return matches[0] if matches else ending
    lines = [f"{len(matches)} Stories of {project.id} end in {ending!r}. Give more of the id:"]
    lines += ["  …"] * (len(matches) > _MOST_LISTED)
    for id in matches[-_MOST_LISTED:]:
        story = find_story(project, id)
        lines.append(printable(f"  {id}  {story.status}  {one_line(story.title)}") if story else f"  {id}")
    raise Refused("\n".join(lines))
