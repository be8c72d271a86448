"""A Story's result, in its front matter and in words."""

from dataclasses import replace

from perpetuum.formats.text import first_few
from perpetuum.harness.stories.credits import describe_credits
from perpetuum.harness.stories.measurements import describe_measurement
from perpetuum.harness.stories.proved import doubts, proof_line
from perpetuum.harness.stories.record import StoryRecord, StoryResult
from perpetuum.harness.stories.story import PLACE, Status, Story
from perpetuum.i18n import N_, translate

_MOST_NAMES = 12


def with_result(story: Story, result: StoryResult) -> Story:
    done = replace(
        story, status=Status.DONE, done_at=result.time, verdict=result.verdict, rounds=result.rounds
    )
    done = replace(done, checked_in=result.checked_in)
    return (
        replace(done, base=result.base, commit=result.commit, branch=result.branch) if result.branch else done
    )


def describe_change(result: StoryResult, language: str) -> str:
    """The commit and the size of the change. Empty outside git."""
    if result.uncommitted:
        return translate(
            language,
            "It committed nothing, and left these uncommitted: {files}",
            files=first_few(result.uncommitted, _MOST_NAMES),
        )
    if result.changed_nothing:
        return translate(language, "It changed nothing in the repository.")
    if not result.commit:
        return ""
    size = {"files": result.files, "insertions": result.insertions, "deletions": result.deletions}
    message = (
        N_("Commit {commit} on {branch}: {files} file, +{insertions} -{deletions}.")
        if result.files == 1
        else N_("Commit {commit} on {branch}: {files} files, +{insertions} -{deletions}.")
    )
    return translate(language, message, commit=result.commit[:10], branch=result.branch, **size)


def describe_attempts(record: StoryRecord, language: str) -> list[str]:
    """`describe_change` for a Story as a whole, which may have been reopened."""
    lines = [line for each in record.attempts if (line := describe_change(each, language))]
    if len(lines) > 1:
        earlier = [translate(language, "Earlier attempt: {change}", change=line) for line in lines[:-1]]
        lines = [*earlier, translate(language, "Latest attempt: {change}", change=lines[-1])]
    return lines + (describe_metrics(record.result, language) if record.result else [])


def describe_metrics(result: StoryResult, language: str) -> list[str]:
    return [describe_measurement(each, language) for each in result.metrics if each.after is not None]


def describe_proof(record: StoryRecord, language: str) -> list[str]:
    """Return the line that says what the tests proved, if there is one."""
    return [line] if record.result and (line := proof_line(record.result.tests, language)) else []


def describe_agents(record: StoryRecord, language: str) -> list[str]:
    """Return the line that says who did what, if more than one client or model did."""
    return [line] if record.result and (line := describe_credits(record.result.agents, language)) else []


def review_cautions(record: StoryRecord, language: str) -> list[str]:
    """`describe_cautions` for a Story as a whole."""
    lines = describe_cautions(result, language) if (result := record.to_review) else []
    if record.is_unmoved:
        lines.insert(0, translate(language, "Nothing has changed since you sent it back."))
    return lines


def describe_cautions(result: StoryResult, language: str) -> list[str]:
    """What a reviewer should know before trusting the verdict."""
    lines = doubts(result.tests, language) + [
        translate(
            language, "Flaky: `{command}` failed, then passed on the same commit.", command=check.command
        )
        for check in result.flaky
    ]
    lines += [each.caution for each in result.metrics if each.caution]
    if result.own_judge:
        message = N_(
            "After a fallback, {client} both built and judged it, though team.md asks for two clients."
        )
        lines.append(translate(language, message, client=result.own_judge))
    if result.behind:
        lines.append(
            translate(
                language,
                "It moved submodules that could not be updated in your checkout: {names}. Run `git submodule "
                "update`.",
                names=first_few(result.behind, _MOST_NAMES),
            )
        )
    return lines


def describe_checks(result: StoryResult, language: str) -> list[str]:
    """Return how each check ended. A record's own summary is in English."""
    return [
        translate(language, "`{command}` passed", command=check.command)
        if check.passed and language != "en"
        else check.summary
        for check in result.checks
    ]


def describe_result(result: StoryResult, language: str, whereabouts: str) -> str:
    """For the Story's evidence and history.md. `whereabouts` is its Workspace's message."""
    passed = "; ".join(describe_checks(result, language))
    if not passed:
        checked = N_("Judged, no checks.")
    elif result.checked_in == PLACE:
        checked = N_("Checked in place, not in a fresh checkout: {checks}")
    else:
        checked = N_("Checks: {checks}")
    lines = [
        translate(language, checked, checks=passed),
        proof_line(result.tests, language),
        describe_change(result, language),
        describe_credits(result.agents, language),
    ]
    if result.files and whereabouts:
        lines.append(translate(language, whereabouts, branch=result.branch))
    lines += describe_metrics(result, language)
    lines += describe_cautions(result, language)
    for first in result.flaky:
        second = next((check.output for check in result.checks if check.command == first.command), "")
        lines.append(
            translate(
                language,
                "$ {command} (first run)\n{first}\n$ {command} (rerun)\n{second}",
                command=first.command,
                first=first.output,
                second=second,
            )
        )
    return "\n".join(filter(None, lines))
