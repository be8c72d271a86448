"""`story take` and `story give`."""

import sys
from dataclasses import asdict

from perpetuum.cli.output import print_json, progress, warn
from perpetuum.cli.parsing.options import arg, json_flag, story_args, text
from perpetuum.cli.speech import say
from perpetuum.commands.stepping_in import give_story, take_story
from perpetuum.formats.markdown import printable
from perpetuum.git.repository import Repository
from perpetuum.git.status import name_some
from perpetuum.harness.home import Project
from perpetuum.harness.stories.store import load_story
from perpetuum.work.taking import LEFT_BRANCH, clone_of


@story_args
@json_flag
def take(project: Project, story: str, *, json: bool = False) -> None:
    """Work on a Story yourself: end its agents, keep runs off it, and print a folder with its work.

    Example:
      cd "$(perpetuum story take shop S-20270104-002)"
    """
    with progress("Ending its agents and copying its work"):
        folder = take_story(project, story)
    taken = load_story(project, story)
    if json:
        return print_json({"project": project.id, "story": taken.id, "folder": folder})
    notes = [f"{taken.id} is yours until you run `perpetuum story give {project.id} {taken.id}`."]
    if clone_of(project, taken):
        notes.append("Nobody has reviewed its code, and what you run there is not confined. Hooks are off.")
        if Repository(folder).tip(LEFT_BRANCH):
            notes.append(f"The agents had left the Story's branch. What they had there is on {LEFT_BRANCH}.")
    say(*notes, sep="\n", file=sys.stderr, flush=True)  # So that the output is just the folder.
    return print(folder)


@story_args
@text("--comment", required=False, help="what is left to do; the Executor and Validator get it word for word")
@arg("--discard", help="bring none of your changes")
@json_flag
def give(
    project: Project, story: str, *, comment: str | None = None, discard: bool = False, json: bool = False
) -> None:
    """Hand a taken Story back with all that you did. It is done once a Validator and the checks agree.

    Example:
      perpetuum story give shop S-20270104-002 --comment 'The query is right now. Add its tests.'
    """
    taken = load_story(project, story)
    clone, work = clone_of(project, taken), give_story(project, story, comment or "", discard=discard)
    if json:
        return print_json({"project": project.id, "story": taken.id, **asdict(work)})
    if work.committed:
        say(printable(f"Committed for you: {name_some(work.committed)}"))
    say(f"{taken.id} is ready again." + (f" Commits of yours: {len(work.commits)}." if clone else ""))
    if work.left_behind:
        branches = name_some(work.left_behind)
        warn(printable(f"these branches were not given, and only {clone} has them: {branches}"))
    elif clone and clone.exists():
        say(f"Later changes in {clone} reach nobody. Delete it when you like.")
    if work.uncommitted:
        warn(printable(f"only commits count, and these are uncommitted: {name_some(work.uncommitted)}"))
    return None
