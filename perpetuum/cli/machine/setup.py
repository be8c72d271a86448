"""`setup` and `skill install`."""

from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.cli.machine.doctor import counted, show
from perpetuum.cli.machine.person import Caller, has_terminal
from perpetuum.cli.output import progress
from perpetuum.cli.parsing.options import arg, text
from perpetuum.cli.speech import say
from perpetuum.client_names import ClientName
from perpetuum.commands import skills
from perpetuum.commands.setup import conversation as flow
from perpetuum.commands.setup import draft as setup_draft
from perpetuum.commands.setup.draft import Draft
from perpetuum.commands.setup.person import Person
from perpetuum.commands.setup.preflight import offer_sandbox, preflight
from perpetuum.commands.setup.summary import facts
from perpetuum.errors import Failed, Refused
from perpetuum.harness.home import Home, Project
from perpetuum.health.doctor.diagnosis import examine
from perpetuum.health.status import project_status
from perpetuum.rights import require_right
from perpetuum.scripted.sandbox_trial import try_client


@arg("path", metavar="PATH", nargs="?", help="the folder that the agents will work in")
@arg("--agent", metavar="CLIENT", help=f"{' or '.join(ClientName)} (default: the first that is installed)")
@arg("--model", help="as the client names it; opencode needs one, as PROVIDER/MODEL")
@arg("--id", help="a short name for commands and units (default: from the folder's name)")
@arg("--prepare", help="open no client: make a draft for the agent that you are already talking to")
@arg("--draft", metavar="DIR", help="show such a draft's summary, and ask whether to create it")
@arg("--check", help="with --draft: only name its faults, or print its summary")
@text("--answer", required=False, help="with --draft: the user's reply to that summary, in their own words")
def setup(
    path: str | None,
    *,
    agent: str | None = None,
    model: str | None = None,
    id: str | None = None,
    prepare: bool = False,
    draft: str | None = None,
    check: bool = False,
    answer: str | None = None,
) -> None:
    """Set up a project in a conversation with your client. Nothing is created before you say yes.

    Example:
      perpetuum setup ~/shop
      perpetuum setup ~/shop --agent codex
    """
    if draft:
        if path or agent or model or id or prepare or (check and answer is not None):
            raise Refused("--draft goes alone, with --check, or with --answer. The draft holds the rest.")
        _settle(Draft.at(Path(draft)), check, answer)
        return
    if not path or check or answer is not None:
        raise Refused("Give the project's folder, as in `perpetuum setup .`, or a draft with --draft.")
    require_right("setting up")
    new_draft = partial(setup_draft.prepare, Home.current(), Path(path), id=id, client=agent, model=model)
    if prepare:
        print(facts(new_draft()))
        return
    person = _at_terminal()
    made = new_draft(ready=partial(offer_sandbox, person=person))
    try:
        project = flow.converse(made, person)
    except KeyboardInterrupt:
        say("\nNothing was created.")
        raise
    _finish(project, person)


@arg("--agent", choices=list(CLIENTS), help="only for this client")
@arg("--force", help="replace a skill of that name which is edited or not ours, and keep it aside")
def install_skills(*, agent: str | None = None, force: bool = False) -> None:
    """Install or update the perpetuum and arianna skills, for every client.

    Example:
      perpetuum skill install
    """
    kept = False
    for found in skills.install_skills([agent] if agent else CLIENTS, force=force):
        kept |= found.was_kept
        say(f"{found.path}: {found.result}" + (f"; yours is now {found.backup}" if found.backup else ""))
    if kept:
        raise Failed("What is yours was kept. `perpetuum skill install --force` sets it aside for ours.")


def _at_terminal() -> Person:
    if not has_terminal():
        raise Refused(
            "Set-up is a conversation, and needs a terminal. In a script, use `perpetuum project add`. "
            "As an agent, begin with `perpetuum setup PATH --prepare`."
        )
    return Caller(can_be_asked=True)


def _settle(draft: Draft, check: bool, answer: str | None) -> None:
    if check:
        print(flow.review(draft))
    elif answer is not None:
        _finish(flow.relay(draft, answer), Caller(can_be_asked=False))
    else:
        require_right("setting up")
        person = _at_terminal()
        _finish(flow.confirm(draft, person), person)


def _finish(project: Project | None, person: Person) -> None:
    if not project:
        say("Nothing was created.")
        return
    again = f"`perpetuum doctor {project.id} --checks`"
    say(f"Created {project.folder}")
    try:
        preflight(project, person)
        with progress("Running the checks as a timer would, and asking the clients"):
            diagnosis = examine(project.home, [project], checks=True, try_client=try_client)
    except KeyboardInterrupt:
        say(f"\n{project.id} exists, but may not be ready to run. {again} says what is left.")
        raise
    print()
    show(diagnosis)
    if diagnosis.problems:
        raise Failed(f"{project.id} is created, with {counted(diagnosis)} to mend. Then run {again}.")
    first = project_status(project, datetime.now(UTC)).next_run
    say(f"{project.id} is ready." + (f" Its first run is due {first:%a %d %b %H:%M %Z}." if first else ""))
    say(f"`perpetuum project run {project.id}` starts one now, and `perpetuum web` opens the board.")
    say("`perpetuum skill install` lets you steer it from any conversation.")
