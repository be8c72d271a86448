"""The one question about a Story's lost tests and protected files, and the human's answer to it."""

import re
from dataclasses import replace

from perpetuum.formats.text import abridged
from perpetuum.formats.yes import is_yes_to_change
from perpetuum.harness.desk.actions import absorb, ask, open_items, withdraw
from perpetuum.harness.desk.items import Ask, Item, ItemState
from perpetuum.harness.desk.store import read_items
from perpetuum.harness.home import Project
from perpetuum.harness.stories.evidence import PROTECTED, HeldChange, Loss
from perpetuum.harness.stories.proved import describe_losses, headline
from perpetuum.harness.stories.record import change_record, read_record
from perpetuum.harness.stories.story import Story
from perpetuum.i18n import N_, translate


def is_approval(answer: str) -> bool:
    """Say whether an answer is a plain yes. Any other is for agents to read."""
    if re.match(r".* https?://.*\n\n>", answer):  # It came from the forge.
        answer = answer.partition("\n")[2]
    return is_yes_to_change(re.sub(r"(?i)\bq-\d{8}-\d+", "", answer))


def ask_approval(project: Project, story: Story, held: HeldChange, losses: tuple[Loss, ...]) -> Item:
    """Open the question. `held.question` stands if it is still open, and so asks about just these."""
    if item := next((item for item in open_items(project) if item.id == held.question), None):
        return item
    language = project.language()

    def words(message: str, **values: object) -> str:
        return translate(language, message, story=story.id, title=story.title, **values)

    decision = (
        N_("May {story} change these protected files?")
        if all(loss.how == PROTECTED for loss in losses)
        else N_("Was {story} meant to change what these old tests check?")
    )
    whole = words(N_("All that would land: `perpetuum story diff {id} {story}`"), id=project.id)
    asked = Ask(
        background=words(
            N_(
                "{story} “{title}” passes its checks and was accepted, but:\n{losses}\n"
                "The Executor says:\n{reason}"
            ),
            losses="\n".join(f"- {abridged(headline(loss, language), 200)}" for loss in losses[:10]),
            reason=abridged(held.account, 2000),
        ),
        impact=words(
            N_(
                "The Story waits. A plain yes lands it at the next run, with no agent. "
                "Other words go to its agents."
            )
        ),
        evidence=f"{describe_losses(losses, language, 30_000)}\n\n{whole}",
        recommendation=words(N_("Approve the change.")),
        decision=words(decision),
    )
    return ask(project, asked, story=story.id, options=[words(N_("No. Keep them as they were."))])


def withdraw_question(project: Project, held: HeldChange) -> None:
    if held.question:
        withdraw(project, held.question, translate(project.language(), "The work has changed since."))


def void_acceptance(project: Project, story: str) -> None:
    """Keep a yes from landing work that is no longer what the Validator accepted. What it allowed stands."""
    with project.changing():
        held, workplace = read_answer(project, story), read_record(project, story).workplace
        if held and workplace:
            withdraw_question(project, held)
            held = replace(held, question="", ready=False)
            change_record(project, story, workplace=replace(workplace, held=held))


def read_answer(project: Project, story: str) -> HeldChange | None:
    """Return a Story's losses, after acting on an answer that has come."""
    with project.changing():
        workplace = read_record(project, story).workplace
        if not workplace or not (held := workplace.held) or not held.question:
            return workplace.held if workplace else None
        items, unreadable = read_items(project)
        item = next((item for item in items if item.id == held.question), None)
        if item.state is ItemState.OPEN if item else unreadable:
            return held
        if item and is_approval(item.reply):
            keys = dict.fromkeys([*held.approved, *(loss.key for loss in held.losses)])
            held = replace(held, approved=tuple(keys), question="", ready=True)
            if item.state is ItemState.ANSWERED:
                note = N_("Approved. {story} lands once its gates pass.")
                absorb(project, item.id, translate(project.language(), note, story=story))
        else:  # If the losses stay, the Executor hears of them again before the human does.
            held = HeldChange(approved=held.approved)
        change_record(project, story, workplace=replace(workplace, held=held))
    return held
