"""`deliver diff`, `reopen`, `revert` and `abandon`."""

import sys
from pathlib import Path

from perpetuum.cli.deliver import live_delivery
from perpetuum.cli.output import print_json, progress
from perpetuum.cli.parsing.options import arg, json_flag, text
from perpetuum.cli.review.changes import print_change
from perpetuum.cli.speech import named, say, spoken
from perpetuum.commands import deliver
from perpetuum.errors import Refused
from perpetuum.formats.markdown import printable, quoted
from perpetuum.harness.home import Home
from perpetuum.secrecy.known import known_secrets

_TASK = "the task's id, such as 3, 1.2 or fix-1"


@arg("task", metavar="TASK", nargs="?", help=_TASK)
@arg("--milestone", metavar="N", help="all tasks of this milestone instead, or with `final` of the delivery")
@arg("--stat", help="only the files, and how much each changed")
@arg("--latest", help="only what changed since you last sent it back")
@json_flag
def diff(
    task: str | None,
    *,
    milestone: str | None = None,
    stat: bool = False,
    latest: bool = False,
    json: bool = False,
) -> None:
    """Show a task's own change, with what its worker reported.

    Example:
      perpetuum deliver diff 3 --stat
    """
    if bool(task) == bool(milestone):
        raise Refused("Name one task, or give --milestone N. `perpetuum deliver plan` lists them.")
    if latest and milestone:
        raise Refused("--latest is for one task. Name it in the place of --milestone.")
    home, delivery = Home.current(), live_delivery()
    secrets = known_secrets(deliver.project_of(home, delivery) or home)
    if not task:
        id, change = deliver.milestone_change(delivery, milestone or "")
        return print_change(change, secrets, f"Milestone {id}", {"milestone": id}, stat=stat, json=json)
    shown, change = deliver.task_change(delivery, task, latest=latest)
    said = [spoken(f"Task {shown.id} ({named(shown.state)}): {shown.note}")] * bool(shown.note)
    said += [spoken("Its worker reported:") + f"\n{quoted(report)}" for report in shown.reports]
    if said and not json:
        print(printable(secrets.mask("\n".join(said))), file=sys.stderr, flush=True)
    facts = {"task": shown.id, "state": shown.state, "note": shown.note, "reports": shown.reports}
    return print_change(change, secrets, f"Task {shown.id}", facts, stat=stat, json=json)


@arg("task", metavar="TASK", help=_TASK)
@text("--comment", help="what should be different; its next worker and reviewer get it word for word")
@json_flag
def reopen(task: str, *, comment: str = "", json: bool = False) -> None:
    """Send a merged or reverted task back: it is ready again, and is reviewed anew. Its work stays.

    Example:
      perpetuum deliver reopen 3 --comment 'Leap years are wrong.'
    """
    _print_sent_back(deliver.reopen_task(Home.current(), live_delivery(), task, comment), json=json)


def _print_sent_back(reply: deliver.TaskReply, *, json: bool) -> None:
    if json:
        return print_json(reply)
    say(f"Task {reply.task.id} is sent back.")
    if reply.story:
        return say(f"The next run of {reply.story} takes it up.")
    return say("Next: perpetuum deliver next  # or `perpetuum deliver run`, to have it built unattended")


@arg("task", metavar="TASK", help=_TASK)
@text("--reason", required=False, help="why; it goes into the commit and the summary")
@arg("--by-worker", help="have a worker take it out, as when it conflicts with later work")
@json_flag
def revert(task: str, *, reason: str | None = None, by_worker: bool = False, json: bool = False) -> None:
    """Take out all that a task landed, by a new commit on which the checks pass.

    Example:
      perpetuum deliver revert 3 --reason 'We do not want CSV.'
    """
    if by_worker:
        reply = deliver.revert_by_worker(Home.current(), live_delivery(), task, reason or "")
        return _print_sent_back(reply, json=json)
    with progress("Reverting and checking"):
        reply = deliver.revert_task(Home.current(), live_delivery(), task, reason or "")
    if json:
        return print_json(reply)
    if reply.commit:
        say(f"Task {reply.task.id} is reverted: commit {reply.commit[:10]} on {reply.target}, checked.")
    else:
        say(f"None of the work of task {reply.task.id} is on {reply.target}, so no commit was made.")
    if reply.dependents:
        say(f"These depend on it: task {', '.join(reply.dependents)}. If not merged yet, they wait.")
    return None


@json_flag
def abandon(*, json: bool = False) -> None:
    """Archive the delivery, cancel its Story, and name what it leaves. No work is deleted.

    Example:
      perpetuum deliver abandon
    """
    archive, left = deliver.abandon_delivery(Home.current(), Path.cwd())
    if json:
        return print_json({"archive": archive, "left": left})
    return say("\n".join([f"The delivery's files were moved into {archive}.", *left]))
