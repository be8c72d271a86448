"""Instructions, questions and escalations, and the list of all that waits for the human."""

from textwrap import indent
from typing import Any

from perpetuum.cli.output import print_json, warn
from perpetuum.cli.parsing.options import arg, json_flag, project_arg, switch, text, together
from perpetuum.cli.speech import LANGUAGE, named, say, spoken
from perpetuum.commands import desk
from perpetuum.formats.markdown import one_line
from perpetuum.harness.desk.items import Ask, ItemKind
from perpetuum.harness.home import Home, Project
from perpetuum.health.pending import Pending
from perpetuum.health.survey import pending as find_pending

_PARTS = {
    "background": "what led here",
    "impact": "what it holds up, or puts at risk",
    "evidence": "what you saw, and what you tried",
    "recommendation": "what you would do, and why",
    "decision": "the smallest decision or action that is needed",
}
_SHOWN_LINES = 4
_ask_arguments = together(
    project_arg,
    arg(
        "--story",
        metavar="STORY",
        action="append",
        help="a Story that it holds up; repeat for several (default for an agent: its own)",
    ),
    *(text(f"--{part}", help=about) for part, about in _PARTS.items()),
)


@project_arg
@text("text", help="the instruction")
@arg("--always", help="keep it as a lasting rule too, which every later agent gets word for word")
def tell(project: Project, text: str, *, always: bool = False) -> None:
    """Give the team an instruction. A live run hears it at once, and otherwise the next one does.

    Example:
      perpetuum tell shop "Do the CSV export first"
      perpetuum tell shop --always "Never touch migrations/"
    """
    item = desk.tell(project, text, always=always)
    say(f"Added to the inbox of {project.id} as {item.id}{', and to its rules' * always}.")


@project_arg
@arg("question", metavar="QUESTION", help="its id, as `perpetuum pending` shows it")
@text("text", help="your answer")
def answer(project: Project, question: str, text: str) -> None:
    """Answer a question. A Story that waited only for this becomes ready.

    Example:
      perpetuum answer shop Q-20270104-01 "Euros only"
    """
    _print_closed("Answered", desk.answer(project, question, text))


@project_arg
@arg("escalation", metavar="ESCALATION", help="its id, as `perpetuum pending` shows it")
@text("text", help="what you did about it", required=False)
def resolve(project: Project, escalation: str, text: str | None = None) -> None:
    """Say that a fault is fixed. It also ends any back-off after failed runs.

    Example:
      perpetuum resolve shop E-20270104-01 "Signed in again"
    """
    _print_closed("Resolved", desk.resolve(project, escalation, text or ""))


@_ask_arguments
@arg(
    "--option",
    metavar="TEXT",
    action="append",
    help="a whole answer other than the recommendation, to choose with one tap; at most two",
)
@switch("--several", help="the answer may choose more than one")
def ask(project: Project, **flags: Any) -> None:
    """For agents: put a choice that only the human may make to them, and print its id.

    Example:
      perpetuum ask shop --background "Prices have no currency" --impact "The export waits" \\
        --evidence "See orders.py" --recommendation "Euros" --option "Dollars" --decision "Which currency?"
    """
    _raise(project, ItemKind.QUESTION, flags)


@_ask_arguments
def escalate(project: Project, **flags: Any) -> None:
    """For agents: report a fault of the machine, such as a login or a full disk, and print its id.

    Example:
      perpetuum escalate shop --background "The test database is down" --impact "No check can pass" \\
        --evidence "Connection refused" --recommendation "Start it" --decision "Start PostgreSQL"
    """
    _raise(project, ItemKind.ESCALATION, flags)


@project_arg
@arg("item", metavar="ID", help="the id of an instruction, an answered question or a resolved escalation")
@text("text", help="what you did about it")
@text("--remember", required=False, help="a standing preference, for history.md and every later agent")
def absorb(project: Project, item: str, text: str, *, remember: str | None = None) -> None:
    """For the Project Supervisor: note under the human's words what was done about them.

    Example:
      perpetuum absorb shop I-20270104-01 "Raised S-20270104-002 to P0"
    """
    absorbed = desk.absorb(project, item, text, remember or "")
    # The human may have added to them since the agent was shown them.
    words = f" The human's words were:\n{indent(absorbed.reply, '  ')}" if absorbed.reply else ""
    say(f"Absorbed {absorbed.id}.{words}")


@arg("project", metavar="PROJECT", nargs="?", help="only this project (default: all)")
@json_flag
def pending(project: str | None = None, *, json: bool = False) -> None:
    """List all that waits for you: questions, escalations, broken files, stuck Stories.

    Example:
      perpetuum pending
    """
    home = Home.current()
    found = find_pending(home, home.project(project) if project else None)
    if json:
        print_json(found)
    else:
        print("\n\n".join(map(_describe, found)) or spoken("Nothing waits for you."))


def _raise(project: Project, kind: ItemKind, flags: dict[str, Any]) -> None:
    ask = Ask(**{part: flags[part] for part in _PARTS})
    options, several = flags.get("option") or (), bool(flags.get("several"))
    item, warnings = desk.raise_item(project, kind, ask, flags["story"], options, several=several)
    warn(*warnings)
    print(item.id)


def _print_closed(verb: str, closed: desk.Closed) -> None:
    ready = [f"{story} is ready again." for story in closed.ready]
    waiting = [f"{story} still waits for another item." for story in closed.waiting]
    say(f"{spoken(verb)} {closed.item.id}.", *ready, *waiting)
    if closed.rule is not None:
        own = "No rule was added. To add one in your own words, use `perpetuum tell PROJECT --always TEXT`."
        say(f"It is a rule now: {one_line(closed.rule)}" if closed.rule else own)


def _describe(need: Pending) -> str:
    item = need.item and need.item.shown_in(LANGUAGE.get())
    head = [need.project or spoken("(all projects)"), named(need.kind), need.id]
    texts = {"": spoken(need.title)}
    if item:
        head += [
            spoken(f"about {', '.join(item.stories)}") * bool(item.stories),
            spoken(f"seen {item.count} times") * (item.count > 1),
        ]
        texts = {"": item.prose}
    if item and item.ask:
        texts = {
            "": item.ask.decision,
            "Why: ": item.ask.background,
            "Recommended: ": item.ask.recommendation,
            **{f"Alternative {n}: ": option for n, option in enumerate(item.options, 1)},
            **({"Choose as many as apply.": ""} if item.several else {}),
        }
        if item.ask.background in item.ask.decision:
            del texts["Why: "]
    lines = [line for label, words in texts.items() for line in _first_lines(spoken(label) + words)]
    fix = [spoken(need.fix)] if need.fix else []
    return "\n  ".join(["  ".join(filter(None, head)), *lines, *fix])


def _first_lines(words: str) -> list[str]:
    lines = [line for line in map(one_line, words.splitlines()) if line]
    shown = lines[:_SHOWN_LINES] + ["…"] * (len(lines) > _SHOWN_LINES)
    return [*shown[:1], *(f"  {line}" for line in shown[1:])]
