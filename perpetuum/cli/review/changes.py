"""Printing the change of a Story, a task or a milestone."""

import signal
import sys
from collections.abc import Mapping

import msgspec

from perpetuum.cli.output import print_json
from perpetuum.cli.speech import spoken
from perpetuum.commands.review.change import StoryChange
from perpetuum.errors import Failed
from perpetuum.formats.markdown import printable
from perpetuum.git.diffs import commit_lines, diff_files, page_diff, patch_text
from perpetuum.secrecy.masking import Secrets


def print_change(
    change: StoryChange, secrets: Secrets, name: str, facts: Mapping[str, object], *, stat: bool, json: bool
) -> None:
    """`facts` say in JSON whose change it is, as `name` does in words."""
    checkout = change.checkout
    if json:
        files = [file for span in change.spans for file in diff_files(checkout, span)]
        shown = {
            **facts,
            "commits": commit_lines(checkout, change.commits),
            "files": files,
            "insertions": sum(file.insertions for file in files),
            "deletions": sum(file.deletions for file in files),
            "notes": change.gaps,
        }
        patch = {} if stat else {"patch": patch_text(checkout, change.spans)}
        print_json(secrets.mask_all(msgspec.to_builtins(shown | patch)))
        return
    aside = sys.stderr if change.spans else sys.stdout  # So that what is printed is a patch.
    for gap in change.gaps:
        print(printable(f"{spoken(name)}: {spoken(gap)}"), file=aside, flush=True)
    left_early = (-signal.SIGPIPE, 128 + signal.SIGPIPE)
    plain = patch_text(checkout, change.spans) if secrets and not stat else ""
    if (masked := secrets.mask(plain)) != plain:  # git's own pager would show them.
        print(printable(masked), end="")
    elif change.spans and page_diff(checkout, change.spans, stat=stat) not in (0, *left_early):
        raise Failed(f"git could not show the change of {name}.")
