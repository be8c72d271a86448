"""What follows from a Story's lost tests and protected files: the Executor hears, then somebody decides."""

from collections.abc import Iterable
from dataclasses import replace

from perpetuum.harness.desk.approval import ask_approval, read_answer, withdraw_question
from perpetuum.harness.home import Project
from perpetuum.harness.stories.evidence import HUMAN, PROTECTED, VALIDATOR, HeldChange, Loss
from perpetuum.harness.stories.proved import describe_losses, doubts, proof_line
from perpetuum.harness.stories.record import read_record
from perpetuum.harness.stories.story import Story, StoryKind, WaitingOn
from perpetuum.harness.team.settings import TestChanges
from perpetuum.i18n import translate
from perpetuum.run.keeper.story_work import StoryWork
from perpetuum.run.rules.commands import Wait
from perpetuum.run.rules.events import Approved
from perpetuum.work.checks.checker import Checker

_ADVICE = (
    "If that is a slip, put the tests and files back as they were, and mend the code. Only if the Story "
    "means to change this, leave it, and give your whole report again, with the reason for each: then "
    "{judge} decides."
)


def approved_story(project: Project, stories: Iterable[Story]) -> Approved | None:
    """Return the first of them that only waits to be landed."""
    for story in stories:
        if story.question_ids and (held := read_answer(project, story.id)) and held.ready:
            return Approved(story.id, held)
    return None


class Losses:
    """The losses of the claimed Story."""

    def __init__(self, work: StoryWork) -> None:
        self._work, self._is_delivery = work, work.story.kind == StoryKind.DELIVERY

    def instruct(self, checker: Checker, *, lands: bool) -> None:
        """Tell the Checker which losses hold the work up. Before the verdict, only those that are news."""
        work = self._work
        if self._held.question and (answered := read_answer(work.project, work.story.id)):
            work.workspace.change(held=replace(answered, ready=False))  # It came while agents worked.
        held, approved = self._held, self._approved()

        def holds(loss: Loss) -> bool:
            if self._is_delivery and loss.how != PROTECTED:  # Each task's went to its milestone's reviewer.
                return False
            reasons = (self._is_told(loss, held), self._validator_decides(loss))
            return loss.key not in approved and not (all(reasons) if lands else any(reasons))

        checker.protect, checker.holds = self._work.context.team.protect, holds
        if held.ready and held.tests:
            checker.approved, checker.evidence[held.key] = held.key, held.tests

    def note(self, *, lands: bool) -> str:
        """Record what the latest checks have found, and return what the agents have yet to hear of it."""
        work, before = self._work, self._held
        proof = work.judgement.proof
        news = not all(self._is_told(loss, before) for loss in proof.held)
        held = before
        if proof.tests and {loss.key for loss in proof.tests.losses} != {loss.key for loss in before.losses}:
            withdraw_question(work.project, before)
            held = replace(held, losses=proof.tests.losses, question="")
        if not work.judgement.needs_human and not work.judgement.result:
            held = replace(held, ready=False)
        if held != before:
            work.workspace.change(held=held)
        if not news:
            return ""
        names = ", ".join(loss.name for loss in proof.held[:5])
        is_validators = lands and all(map(self._validator_decides, proof.held))
        return (
            f"The checks pass, but the work loses old tests or changes protected files: {names}\n"
            f"{_ADVICE.format(judge='the Validator' if is_validators else 'the human')}\n\n"
            f"{describe_losses(proof.held, 'en', 6000)}"
        )

    def for_validator(self, *, is_checked: bool) -> str:
        """Return what the tests have shown. Unless the work `is_checked` as it stands, that may be old."""
        tests = self._work.judgement.proof.tests if is_checked else None
        lines = [proof_line(tests, "en"), *doubts(tests and replace(tests, losses=()), "en")]
        approved = self._approved()
        if losses := [loss for loss in self._held.losses if loss.key not in approved]:
            then = (
                "You decide, and no human will be asked."
                if all(map(self._validator_decides, losses))
                else "If you accept, the human is asked."
            )
            lead = (
                "The work loses these. Reject, unless the Story asks for that change."
                if is_checked
                else "When it was last checked, the work lost these. Reject, unless the Story asks for that "
                "change or the work has been mended since."
            )
            lines += [f"{lead} {then}", describe_losses(losses, "en", 6000)]
        return "\n".join(filter(None, lines))

    def credit(self, account: str) -> None:
        """Put into the result who has allowed its losses, and for what reason."""
        work, result = self._work, self._work.judgement.result
        if result and result.tests and (losses := result.tests.losses):
            by = HUMAN if self._approved().issuperset(loss.key for loss in losses) else VALIDATOR
            tests = replace(result.tests, allowed_by=by, reason=account[:2000])
            work.judgement = replace(work.judgement, result=replace(result, tests=tests))

    def ask(self, round: int, evidence: str, account: str) -> str:
        """Make the Story wait for the human's yes, and return the question's id."""
        work, proof = self._work, self._work.judgement.proof
        project, language = work.project, work.context.team.language
        held = replace(self._held, round=round, evidence=evidence[:20_000], account=account[:20_000])
        # A yes is given to all the losses, so it is also asked about those that the Validator could allow.
        approved = self._approved()
        losses = tuple(loss for loss in held.losses if loss.key not in approved)
        with project.changing():
            item = ask_approval(project, work.story, held, losses)
            work.workspace.change(held=replace(held, question=item.id, key=proof.key, tests=proof.tests))
            resume = translate(language, "Read the human's answer, and change the work as it says.")
            work.park(Wait(work.story.id, WaitingOn.HUMAN, item.title, resume))
        return item.id

    @property
    def are_known(self) -> bool:
        return bool(self._held.losses)

    def _is_told(self, loss: Loss, held: HeldChange) -> bool:
        """A Validator allows only the very text that it saw. The Executor hears of each test once."""
        if self._validator_decides(loss):
            return any(loss.key == told.key for told in held.losses)
        return any((loss.name, loss.how) == (told.name, told.how) for told in held.losses)

    @property
    def _held(self) -> HeldChange:
        return self._work.workspace.record.held or HeldChange()

    def _approved(self) -> set[str]:
        """Return the keys with the human's yes. A reopened Story's branch still has its earlier losses."""
        results = read_record(self._work.project, self._work.story.id).attempts
        earlier = [each.tests for each in results if each.tests and each.tests.allowed_by == HUMAN]
        return {*self._held.approved, *(loss.key for tests in earlier for loss in tests.losses)}

    def _validator_decides(self, loss: Loss) -> bool:
        is_trusted = self._is_delivery or self._work.context.team.test_changes is TestChanges.VALIDATOR
        return is_trusted and loss.how != PROTECTED
