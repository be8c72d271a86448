"""A Story's result, in its front matter and in words."""

from dataclasses import replace

from perpetuum.harness.stories.record import StoryRecord, StoryResult
from perpetuum.harness.stories.story import PLACE, Status, Story
from perpetuum.phrases import phrase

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
        return phrase(language, "results.uncommitted", files=_some(result.uncommitted))
    if result.changed_nothing:
        return phrase(language, "results.nothing")
    if not result.commit:
        return ""
    size = {"files": result.files, "insertions": result.insertions, "deletions": result.deletions}
    key = "results.change.one" if result.files == 1 else "results.change"
    return phrase(language, key, commit=result.commit[:10], branch=result.branch, **size)


def describe_attempts(record: StoryRecord, language: str) -> list[str]:
    """`describe_change` for a Story as a whole, which may have been reopened."""
    lines = [line for each in record.attempts if (line := describe_change(each, language))]
    if len(lines) > 1:
        keys = ["earlier"] * (len(lines) - 1) + ["latest"]
        lines = [
            phrase(language, f"results.{key}", change=line) for key, line in zip(keys, lines, strict=True)
        ]
    return lines


def review_cautions(record: StoryRecord, language: str) -> list[str]:
    """`describe_cautions` for a Story as a whole."""
    lines = describe_cautions(result, language) if (result := record.to_review) else []
    return [phrase(language, "results.unmoved"), *lines] if record.is_unmoved else lines


def describe_cautions(result: StoryResult, language: str) -> list[str]:
    """What a reviewer should know before trusting the verdict."""
    lines = [phrase(language, "results.flaky", command=check.command) for check in result.flaky]
    if result.touched:
        names = tuple(
            f"{file.name} ({phrase(language, f'results.{file.status}')})" for file in result.touched
        )
        lines.append(phrase(language, "results.touched", files=_some(names)))
    if result.behind:
        lines.append(phrase(language, "results.behind", names=_some(result.behind)))
    return lines


def describe_result(result: StoryResult, language: str, workspace: str) -> str:
    """For the Story's evidence and history.md."""
    passed = "; ".join(check.summary for check in result.checks)
    key = "unchecked" if not passed else "checked.place" if result.checked_in == PLACE else "checked"
    lines = [phrase(language, f"results.{key}", checks=passed), describe_change(result, language)]
    if result.files and workspace != "folder":
        lines.append(phrase(language, f"results.{workspace}", branch=result.branch))
    lines += describe_cautions(result, language)
    for first in result.flaky:
        second = next((check.output for check in result.checks if check.command == first.command), "")
        lines.append(
            phrase(language, "results.both", command=first.command, first=first.output, second=second)
        )
    return "\n".join(filter(None, lines))


def _some(names: tuple[str, ...]) -> str:
    return ", ".join(names[:_MOST_NAMES]) + (
        f", … (+{len(names) - _MOST_NAMES})" if names[_MOST_NAMES:] else ""
    )
