"""`sync` and `story import`."""

from pathlib import Path

from perpetuum.cli.output import print_json, print_table, warn
from perpetuum.cli.parsing.options import arg, json_flag, project_arg
from perpetuum.cli.speech import named, say
from perpetuum.commands.importing.adding import import_backlog
from perpetuum.errors import Failed, Refused
from perpetuum.forge import may_have_forge
from perpetuum.formats.markdown import one_line
from perpetuum.harness.home import Home, Project
from perpetuum.harness.runtime import log
from perpetuum.run.alarms import notify_human


@arg("project", metavar="PROJECT", nargs="?", help="the project's id (default: all that have a forge)")
@json_flag
def sync(project: str | None, *, json: bool = False) -> None:
    """Take in labelled issues, open pull requests and follow them, as each tick does. No model is asked.

    Example:
      perpetuum sync shop
    """
    from perpetuum.forge.sync import sync_forge

    results = []
    for each in Home.current().projects(only=project):
        if may_have_forge(each) and each.team().forge:
            synced = sync_forge(each)
            results.append(synced)
            if not json:
                for line in synced.done:
                    log.say(each, line)
                if not synced.done and not synced.faults:
                    say(f"{each.id}: nothing new")
                notify_human(each)
    if not results:
        which = f"{project} has no" if project else "No project has a"
        raise Refused(f"{which} forge. Set `workspace: pr` or `forge` in team.md.")
    if json:
        print_json(results)
    if faults := [f"{synced.project}: {fault}" for synced in results for fault in synced.faults]:
        raise Failed("\n".join([*faults, "Nothing is lost, and the next sync tries again."]))


@project_arg
@arg(
    "files",
    metavar="FILE",
    nargs="+",
    help="a checklist, Backlog.md's tasks, or the JSON of gh, beads, Taskmaster or ralph",
)
@arg("--status", help="candidate or ready, for what is open (default: ready, and a draft is a candidate)")
@arg("--dry-run", help="show what would be added, and write nothing")
@json_flag
def import_stories(
    project: Project,
    files: list[str],
    *,
    status: str | None = None,
    dry_run: bool = False,
    json: bool = False,
) -> None:
    """Make Stories of a backlog that you already have. A second import adds only what is new.

    Example:
      gh issue list --limit 500 --json number,title,body,url,labels,state > issues.json
      perpetuum story import shop issues.json TODO.md backlog/tasks
    """
    report = import_backlog(project, list(map(Path, files)), status, dry_run=dry_run)
    if json:
        print_json(report)
    else:
        if report.added:
            rows = ((s.id, named(s.status), s.priority, one_line(s.title)) for s in report.added)
            print_table(("STORY", "STATUS", "PRIORITY", "TITLE"), rows)
        say(
            f"{'Would add' if dry_run else 'Added'} {len(report.added)}. "
            f"Already there: {report.known}. Finished, and so left out: {report.finished}."
        )
    warn(*report.warnings)
