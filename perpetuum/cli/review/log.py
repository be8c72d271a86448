"""`story log`."""

from collections.abc import Iterable

import msgspec

from perpetuum.cli.output import print_json
from perpetuum.cli.parsing.options import arg, json_flag, story_args
from perpetuum.cli.speech import LANGUAGE, spoken
from perpetuum.commands.review.log import follow_story_log, story_log
from perpetuum.formats.markdown import printable
from perpetuum.harness.home import Project
from perpetuum.harness.logs.entries import LogEntry, LoggedAgent
from perpetuum.harness.logs.wording import describe_agent, describe_entry, describe_turn, folded_prompt
from perpetuum.harness.logs.writing import KEPT_DAYS
from perpetuum.harness.stories.store import load_story
from perpetuum.i18n import N_


@story_args
@arg("--agent", metavar="AGENT", help="only this agent, by its name or its role")
@arg("--task", metavar="TASK", help="only the agents of this task of a delivery")
@arg("--prompts", help="print each agent's start prompt whole")
@arg("-f", "--follow", help="go on printing what they do, until Ctrl-C; with --json, one entry to a line")
@json_flag
def log(
    project: Project,
    story: str,
    *,
    agent: str | None = None,
    task: str | None = None,
    prompts: bool = False,
    follow: bool = False,
    json: bool = False,
) -> None:
    """Show what a Story's agents were told, said, ran and edited, turn by turn, with time and tokens.

    Example:
      perpetuum story log shop S-20270104-002 --agent executor
    """
    id = load_story(project, story).id
    agent, task = agent or "", task or ""
    if follow:
        return _follow(follow_story_log(project, id, agent=agent, task=task), prompts=prompts, json=json)
    turns = story_log(project, id, agent=agent, task=task)
    if json:
        return print_json(turns)
    language, texts = LANGUAGE.get(), []
    for turn in turns:
        entries = list(turn.entries)
        if turn.number == 1 and entries and not prompts:
            entries[0] = folded_prompt(entries[0], language)
        lines = (describe_entry(entry, language) for entry in entries)
        texts.append("\n".join([describe_turn(turn, language), *lines]))
    none = f"{id} has no log. One is written while agents work on it, and kept for {KEPT_DAYS} days at most."
    return print(printable("\n\n".join(texts)) or spoken(none))


def _follow(entries: Iterable[tuple[LoggedAgent, LogEntry]], *, prompts: bool, json: bool) -> None:
    language, last, begun = LANGUAGE.get(), None, set()
    for agent, entry in entries:
        if json:
            print(msgspec.json.encode({"agent": agent, **vars(entry)}).decode(), flush=True)
            continue
        heading = f"== {describe_agent(agent, language)}\n" if agent != last else ""
        shown = entry if prompts or agent in begun else folded_prompt(entry, language)
        print(printable(heading + describe_entry(shown, language, unfinished=N_("started"))), flush=True)
        begun.add(agent)
        last = agent
