"""What the tests proved, and what was lost, in words."""

from collections.abc import Sequence

from perpetuum.formats.text import abridged, first_few
from perpetuum.harness.stories import evidence as ev
from perpetuum.harness.stories.evidence import Loss, TestEvidence
from perpetuum.i18n import N_, translate

_MOST_NAMES = 5
_HOW = {
    ev.FAILED: N_("passed on the base, and fails on this change"),
    ev.SKIPPED: N_("is now skipped, or expected to fail"),
    ev.GONE: N_("no longer runs"),
    ev.EMPTIED: N_("was changed only to check less"),
    ev.CANNOT_LOAD: N_("its old tests no longer compile or load"),
    ev.UNTRIED: N_("was changed, and could not be run as it was"),
    ev.PROTECTED: N_("is protected, and was changed"),
}
# Without names, for one, and for several.
_NEW = {
    ev.FAIL_ON_BASE: (
        N_("The new tests fail without this change"),
        N_("1 new test fails without this change"),
        N_("{count} new tests fail without this change"),
    ),
    ev.PASS_ON_BASE: (
        N_("The new tests pass without this change too"),
        N_("1 new test passes without this change too"),
        N_("{count} new tests pass without this change too"),
    ),
    ev.CANNOT_LOAD: (
        N_("The new tests cannot load without this change"),
        N_("1 new test cannot load without this change"),
        N_("{count} new tests cannot load without this change"),
    ),
}
_OLD = {
    ev.PASSED: (N_("the old checks pass"), N_("the 1 old one passes"), N_("all {count} old ones pass")),
    ev.FAILED: (
        N_("the old ones no longer hold"),
        N_("1 old one no longer holds"),
        N_("{count} old ones no longer hold"),
    ),
}


def proof_line(tests: TestEvidence | None, language: str) -> str:
    """Return what was proved, in a line. It is empty if there were no tests."""
    if not tests or tests.old == tests.new == ev.NONE:
        return ""

    def counted(forms: Sequence[str], count: int) -> str:
        return translate(language, forms[min(count, 2) if tests.by_name else 0], count=count)

    if tests.timed_out:
        new = translate(language, "The new tests run out of time without this change")
    elif tests.new == ev.NONE:
        new = translate(language, "No new tests")
    else:
        new = counted(_NEW[tests.new], tests.new_count)
    lost = [loss for loss in tests.losses if loss.how != ev.PROTECTED and tests.old == ev.FAILED]
    if tests.old == ev.NONE:
        old = translate(language, "there were no old ones that passed")
    elif any(loss.how == ev.CANNOT_LOAD for loss in lost):
        old = counted(_OLD[tests.old], 0)
    else:
        old = counted(_OLD[tests.old], sum(loss.count for loss in lost) or tests.old_count)
    line = N_("{new}; {old}.") if tests.by_name else N_("{new}; {old} (by exit codes, with no test names).")
    return translate(language, line, new=new, old=old)


def doubts(tests: TestEvidence | None, language: str) -> list[str]:
    """Return what a reviewer should hear first: the losses that were let through, and what is unproved."""
    if not tests:
        return []
    decided = (
        N_("The Validator, and no human, allowed the loss of these old tests: {names}")
        if tests.allowed_by == ev.VALIDATOR
        else N_("You approved the loss of these old tests: {names}")
    )
    lists = {
        decided: [loss.name for loss in tests.losses if loss.how != ev.PROTECTED],
        N_("You approved the change of these protected files: {names}"): [
            loss.name for loss in tests.losses if loss.how == ev.PROTECTED
        ],
        N_("These failed before, and as they were written they still do: {names}"): tests.still_failing,
        N_("No run shows whether the checks prove less after the change of: {names}"): tests.unsure,
    }
    return [
        translate(language, message, names=first_few(names, _MOST_NAMES))
        for message, names in lists.items()
        if names
    ]


def headline(loss: Loss, language: str) -> str:
    name = loss.name + f" (×{loss.count})" * (loss.count > 1)
    return f"{name}: {translate(language, _HOW[loss.how])}"


def loss_parts(loss: Loss, language: str) -> list[tuple[str, str]]:
    """Return the texts that show a loss, each after its label."""
    after = loss.after or translate(language, "(removed)")
    parts = [
        (translate(language, "Before, in {file}:", file=loss.file), loss.before),
        (translate(language, "After:"), after if loss.before and loss.before != loss.after else ""),
        (translate(language, "What changed:"), loss.diff),
        (translate(language, "Output:"), loss.output),
    ]
    return [(label, text) for label, text in parts if text]


def describe_losses(losses: Sequence[Loss], language: str, size: int = 12_000) -> str:
    """Return each loss with its test before and after. Beyond `size`, the rest are only named."""
    blocks, seen = list[str](), set[str]()
    for loss in losses:
        parts = [(label, text) for label, text in loss_parts(loss, language) if text not in seen]
        seen.add(loss.diff)
        indented = (f"{label}\n\n    " + text.replace("\n", "\n    ") for label, text in parts)
        details = "\n\n".join(indented) if sum(map(len, blocks)) < size else ""
        blocks.append(f"{abridged(headline(loss, language), 400)}\n\n{details}".rstrip())
    return "\n\n".join(blocks)
