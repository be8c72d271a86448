"""The commands that agents give their keeper."""

import argparse
import os
import re
import sys

from perpetuum.cli.output import print_json
from perpetuum.cli.parsing.options import arg, json_flag, story_args, text
from perpetuum.cli.relay import relayed
from perpetuum.errors import Refused
from perpetuum.harness.home import Home
from perpetuum.i18n import typed
from perpetuum.run.relay import NOTICED
from perpetuum.run.requests import submit
from perpetuum.run.rules import commands
from perpetuum.sandbox import is_inside

_child_arg = arg("name", metavar="NAME", help="your child's name, or its role if you have only one such")
_noticed_flag = text(
    "--noticed", required=False, help="a fault outside your Story, for the Explorer and the human"
)


@arg(
    "role",
    metavar="ROLE",
    help="story-supervisor, executor, validator, explorer, implementer, fixer, reviewer",
)
@arg("--story", help="the Story that a Story Supervisor is to serve")
@arg("--task", help="in a delivery: the worker's task, or a reviewer's milestone or `final`")
@text("--brief", help="what the child is to do, and what it must know")
def start(role: str, *, story: str | None = None, task: str | None = None, brief: str) -> None:
    """Start a child agent, and print its name.

    Then end your turn: its report wakes you.

    Example:
      perpetuum agent start executor --brief "Add the CSV export. The Story lists the criteria."
    """
    print(submit(commands.Start(role, brief, story, task)))


@_child_arg
@text("text", help="the message")
def send(name: str, text: str) -> None:
    """Send your child a message, which arrives when its turn has ended.

    Example:
      perpetuum agent send executor "The header row is missing. Add it, with a test."
    """
    print(submit(commands.Send(name, text)))


@_child_arg
@json_flag
def screen(name: str, *, json: bool = False) -> None:
    """Show your child's terminal.

    Example:
      perpetuum agent screen executor
    """
    shown = submit(commands.Screen(name))
    if json:
        print_json({"screen": shown})
    else:
        print(shown)


@_child_arg
def stop(name: str) -> None:
    """End your child, and all agents below it.

    Example:
      perpetuum agent stop implementer-2
    """
    print(submit(commands.Stop(name)))


@text("text", help="your result")
@arg("--blocked", help="you cannot finish, and a supervisor must decide")
@_noticed_flag
def report(text: str, *, blocked: bool = False, noticed: str | None = None) -> None:
    """Give your parent your result. Under full supervision, the top agent's report ends the run.

    Example:
      perpetuum agent report "The export works; 14 tests pass; committed as 3f2a91c."
    """
    keep_noticed(noticed)
    print(submit(commands.Report(text, blocked or _says_blocked(text))))


@story_args
@text("--evidence", help="what you ran and saw, for each acceptance criterion")
@arg("--users-file", action="append", metavar="FILE", help="uncommitted, but the user's own work; repeats")
@_noticed_flag
def accept(
    project: str,
    story: str,
    *,
    evidence: str,
    users_file: list[str] | None = None,
    noticed: str | None = None,
) -> None:
    """For the Validator: accept the Story. It is done if the checks then pass.

    Example:
      perpetuum story accept shop S-20270104-002 --evidence "Exported 3 orders; the file opens; totals match."
    """
    keep_noticed(noticed)
    print(submit(commands.Accept(story, evidence, tuple(users_file or ())), project))


@story_args
@text("--reason", help="what is missing or wrong, and how to see it")
@_noticed_flag
def reject(project: str, story: str, *, reason: str, noticed: str | None = None) -> None:
    """For the Validator: send the Story back to its Executor.

    Example:
      perpetuum story reject shop S-20270104-002 --reason "A comma in a name splits the column."
    """
    keep_noticed(noticed)
    print(submit(commands.Reject(story, reason), project))


@story_args
@arg("--waiting-on", choices=["human", "control", "external"], help="a question, an escalation, or the world")
@text("--reason", help="why it cannot go on, and how far it has come")
@text("--resume", help="the first step for the agents that take it up")
@arg("--recheck", metavar="LENGTH", help="for external: when it turns ready again (default: 6h)")
def wait(
    project: str, story: str, *, waiting_on: str, reason: str, resume: str, recheck: str | None = None
) -> None:
    """For the Story Supervisor: make the Story wait, so that others can run meanwhile.

    `human` needs an open question and `control` an open escalation, each filed with --story.

    Example:
      perpetuum story wait shop S-20270104-002 --waiting-on human --reason "No currency" --resume "Set it"
    """
    print(submit(commands.Wait(story, waiting_on, reason, resume, recheck), project))


@arg("project", metavar="PROJECT", nargs="?", help="the project's id, which may be left out")
@arg("story", metavar="STORY", nargs="?", help="the Story's id, likewise")
@text("--idea", help="what the commit changes, in a line that a later Executor will recognise")
def try_idea(project: str | None, story: str | None, *, idea: str) -> None:
    """For an improving Story's Executor: have your commit measured, and kept or undone.

    A quick try prints its verdict. Otherwise end your turn: the verdict wakes you.

    Example:
      perpetuum story try --idea "Look orders up in a dictionary"
    """
    if story and story != (own := os.environ.get("PERPETUUM_STORY") or story):
        raise Refused(f"You serve {own}, not {story}. Name that one.")
    print(submit(commands.TryIdea(idea), project))


@arg("command_line", metavar="-- COMMAND", nargs=argparse.REMAINDER, help="the program and its arguments")
@arg("--name", help="a word or two for people")
@arg("--timeout", metavar="LENGTH", help="when it is ended as failed (default: team.md's, or 12h)")
@arg("--on", choices=["local", "slurm"], help="where it runs (default: team.md's, or local)")
def start_job(
    command_line: list[str], *, name: str | None = None, timeout: str | None = None, on: str | None = None
) -> None:
    """For an Executor or Validator: start a command that may outlive the run, and print its id.

    It starts in the Story's working folder. Then end your turn: the job's end wakes you or your successor.

    Example:
      perpetuum job start --name train --timeout 6h -- python train.py --epochs 40
    """
    words = command_line[1:] if command_line[:1] == ["--"] else command_line
    if words[1:] and words[0] == os.environ.get("PERPETUUM_PROJECT") and "--" in words:
        raise Refused("`job start` takes no project. Give its options, then `--` and the command.")
    print(submit(commands.StartJob(tuple(words), name or "", timeout or "", on or "")), flush=True)
    print(
        "The job has started. Note in the Story what to do with its result. Then end your turn, with no "
        "report: its end wakes you, or the agents after you.",
        file=sys.stderr,
    )


def _says_blocked(report: str) -> bool:
    """Agents forget the flag, and a Validator would then be paid to judge unfinished work."""
    words = f"blocked|blocker|{typed.BLOCKED}"
    return re.match(rf"\W*({words})([*_ ]*[:.—]|[^\x00-\x7f]| by | on )", report, re.IGNORECASE) is not None


def keep_noticed(noticed: str | None) -> None:
    """Before the command, which may start the Explorer. Outside a run, the command's refusal says why not."""
    if noticed and is_inside():
        relayed(NOTICED, {"text": noticed})
    elif noticed and (project := os.environ.get("PERPETUUM_PROJECT")):
        from perpetuum.harness.noticed import add_noticed

        add_noticed(Home.current().project(project), noticed, os.environ.get("PERPETUUM_STORY", ""))
