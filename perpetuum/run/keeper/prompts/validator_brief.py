"""What the keeper tells a Validator of the work: its commits, and in a lean run the checks and the diff."""

from collections.abc import Sequence
from itertools import islice

from perpetuum.formats.markdown import printable
from perpetuum.git.changes import Span
from perpetuum.git.diffs import diff_files, joined, patches
from perpetuum.git.repository import Repository
from perpetuum.git.status import name_some
from perpetuum.harness.stories.results import describe_metrics
from perpetuum.run.keeper.losses import Losses
from perpetuum.run.keeper.story_work import StoryWork
from perpetuum.secrecy.known import mask_secrets
from perpetuum.work.judging import Judgement, touched_files
from perpetuum.work.workspaces.base import OwnWork

_MOST_FILES = 40
_MOST_DIFF = 16_000  # characters
_MOST_LINES = 400  # of one file's diff


def describe_work(work: StoryWork, seen: Sequence[Span] = ()) -> str:
    """Return the work as it stands. `seen` is the change as this Validator was last shown it."""
    workspace, own = work.workspace, work.workspace.own_work()
    result = work.judgement.result
    # Only then have the gates bounded its size. A supervisor may also write to the Validator at any time.
    is_checked = work.context.lean and result and result.spans == own.spans
    parts = [_results(work.judgement)] if is_checked else []
    parts += filter(None, [Losses(work).for_validator(is_checked=bool(is_checked))])
    if workspace.in_git:
        parts.append(_commits(work, own))
    if is_checked and own.commits:
        parts.append(_diff(workspace.records, own.spans, seen))
    return printable(mask_secrets(workspace.project, "\n\n".join(parts)))


def _results(judgement: Judgement) -> str:
    proof = judgement.proof
    lines = ["The keeper has run the checks on this work:" if proof.checks else "The Story has no checks."]
    for check in proof.checks:
        lines += [check.summary, *(f"    {line}" for line in check.tail(3).splitlines() if len(line) <= 200)]
    lines += [f"At its first try, {check.summary}." for check in proof.flaky]
    if result := judgement.result:
        lines += [f"Measured: {line}" for line in describe_metrics(result, "en")]
        lines += [each.caution for each in result.metrics if each.caution]
    if judgement.loose:
        lines.append(
            "The Executor was asked to commit or remove these, and has left them. Reject, unless each is the "
            f"user's own work: {name_some(judgement.loose, _MOST_FILES)}"
        )
    return "\n".join(lines)


def _commits(work: StoryWork, own: OwnWork) -> str:
    """Return the commits to read, and the files that could make the checks prove less."""
    workspace = work.workspace
    if not own.commits:
        return "This attempt at the Story has no commits so far. See `git status`."
    lines = [
        "The Story's own commits:",
        *(f"git diff {old[:12]}..{new[:12]}" for old, new in own.spans[-10:]),
    ]
    if swept := workspace.swept_in(own):
        lines.append(
            f"They take in the user's uncommitted work. Reject unless it belongs: {name_some(swept)}"
        )
    touched = touched_files(workspace, own, work.checks)
    lines.append("Tests and the checks' own files that they change or delete:" + ("" if touched else " none"))
    lines += [f"{file.status}: {file.name}" for file in touched[:_MOST_FILES]]
    return "\n".join(lines + [f"and {len(touched) - _MOST_FILES} more"] * (len(touched) > _MOST_FILES))


def _diff(repository: Repository, spans: Sequence[Span], seen: Sequence[Span]) -> str:
    spans = joined(repository, spans)
    if seen and len(spans) == 1:
        # What was seen is put on today's base, so that what others have landed meanwhile is no news.
        [(base, end)] = spans
        if len(before := joined(repository, [(base, base), *seen])) == 1:
            news = _patch(repository, [(before[0][1], end)])
            return f"Changed since you last saw it:\n{news}" if news else "No file has changed since then."
    return f"Their diff:\n{_patch(repository, spans) or 'empty'}"


def _patch(repository: Repository, spans: Sequence[Span]) -> str:
    """Return each file's diff whole. One that does not fit is named, since half a diff misleads."""
    shown, left_out, room = [], [], _MOST_DIFF
    for span in spans:
        for file, lines in zip(diff_files(repository, span), patches(repository, span), strict=False):
            status = f"renamed from {file.old_name}" if file.old_name else file.status
            remarks = [
                status,
                *["binary"] * file.binary,
                *(["mode " + " to ".join(file.modes)] if file.modes else []),
            ]
            body = [line.sign.strip("@") + line.text for line in islice(lines, _MOST_LINES + 1)]
            text = "\n".join([f"=== {file.name} ({', '.join(remarks)})", *body])
            if len(body) > _MOST_LINES or len(text) > room:
                left_out.append(f"{file.name} (+{file.insertions} -{file.deletions})")
            else:
                shown.append(text)
                room -= len(text)
    if left_out:
        shown.append(f"Too long to show, so read with `git diff`: {name_some(left_out, _MOST_FILES)}")
    return "\n".join(shown)
