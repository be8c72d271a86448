"""A pull request's CI: what its Story must mend, and what only the human can."""

import re
from collections.abc import Sequence
from functools import cache

from perpetuum.forge import MIRROR
from perpetuum.forge.sending_back import tell_human
from perpetuum.forge.server import CiCheck
from perpetuum.forge.visit import Visit
from perpetuum.forge.web_api import ForgeDown, ForgeFault
from perpetuum.formats.markdown import one_line, printable
from perpetuum.formats.text import abridged, fenced
from perpetuum.harness.stories.record import read_record
from perpetuum.i18n import N_

_LOG_LINES, _LOG_SIZE = 60, 6000
# These judge a person or the pull request's form, and no further commit turns them green.
_NOT_OF_CODE = re.compile(
    r"(?i)(?<![a-z\d])(cla|claa?ssistant|easycla|dco|semantic[ _-](pr|pull[ _-]request)"
    r"|(pr|pull[ _-]request)[ _-](title|labels?|approvals?))(?![a-z\d])"
)
_NOT_STARTED = re.compile(
    r"(?i)authorization required|was not started because|lost communication with"
    r"|was not acquired by runner|runner has received a shutdown signal"
)
_CAUSES = {
    "stopped": N_("it gave no verdict"),
    "person": N_("no commit can mend it"),
    "jobless": N_("it could not start, and this change leaves the workflows alone"),
    "base": N_("it fails on the base too"),
    "theirs": N_("it fails on a commit that someone else pushed"),
    "unmended": N_("the team has been through it, and changed nothing"),
}


def passed_keys(commit: str, checks: Sequence[CiCheck]) -> set[str]:
    """Return the keys, as `ci_failures` has them, of the checks that are green."""
    green = {c.name for c in checks} - {c.name for c in checks if c.state != "green"}
    return {f"ci:{commit}:{name}" for name in green}


def ci_failures(visit: Visit, id: str, checks: Sequence[CiCheck]) -> dict[str, str]:
    """Return the new failures that the Story must mend, by key. The human is told of the others."""
    entry, record = visit.ledger.pulls[id], read_record(visit.project, id)
    states = {check.state for check in checks}
    entry.ci = next((state for state in ("red", "running", "stopped", "green") if state in states), "")
    if entry.results != len(record.results):
        return {}  # Newer work has yet to be pushed.

    @cache
    def checks_on(commit: str | None) -> list[CiCheck]:
        return visit.server.checks(commit) if commit else []

    def names_on(commit: str | None, state: str = "red") -> set[str]:
        return {_plain_name(check) for check in checks_on(commit) if check.state == state}

    def cause_of(check: CiCheck) -> str:
        if cause := evident_cause(check):
            return cause
        folder, base, ours = visit.folder, f"refs/heads/{MIRROR}{entry.base}", entry.published(record)
        fork = folder.merge_base(base, entry.head)
        if check.jobless and not folder.git("diff", "--name-only", fork or base, entry.head, "--", ".github"):
            return "jobless"
        if any(_plain_name(check) in names_on(commit) for commit in (fork, folder.commit_of(base))):
            return "base"
        if entry.head != ours and _plain_name(check) not in names_on(ours):
            return "theirs"
        return "undecided" if _plain_name(check) in names_on(fork, "running") else ""

    failures, excused, suspected = {}, {}, False
    not_ours: list[tuple[CiCheck, str]] = []
    for check in checks:
        key = f"ci:{entry.head}:{check.name}"
        if check.state not in ("red", "stopped"):
            continue
        if check.state == "red" and key in entry.seen:
            suspected = True
            if not record.comments:  # The round that it caused is over, and the commit is the same.
                not_ours.append((check, "unmended"))
            continue
        # A base that is mended later does not make this failure the Story's.
        cause = "base" if entry.excused.get(key) == "base" else cause_of(check)
        if cause == "undecided":  # The base may yet fail it too.
            suspected = True
        elif cause:
            excused[key] = cause
            not_ours.append((check, cause))
        else:
            parts = (check.name, check.url, abridged(check.text, 3000), _log(visit, check))
            lead = visit.gettext("A CI check failed on {commit}:", commit=entry.head[:10])
            failures[key] = "\n".join([lead, fenced(printable("\n".join(filter(None, parts))))])
    entry.excused = excused
    if failures or suspected:
        # One failed job of a matrix cancels the others, and the next push runs them all.
        not_ours = [(check, cause) for check, cause in not_ours if check.state != "stopped"]
    _tell(visit, id, not_ours, checks)
    return failures


def evident_cause(check: CiCheck) -> str:
    """Return why this failure is not for agents, if the check itself shows that."""
    if check.state == "stopped" or _NOT_STARTED.search(check.text[:300]):
        return "stopped"
    return "person" if _NOT_OF_CODE.search(check.name) else ""


def _plain_name(check: CiCheck) -> str:
    """Return its name without the event, which Gitea adds."""
    return re.sub(r" \((push|pull_request\w*)\)$", "", check.name)


def _tell(visit: Visit, id: str, not_ours: Sequence[tuple[CiCheck, str]], checks: Sequence[CiCheck]) -> None:
    """Escalate each check and cause once. A re-run or a later push that ends the same way is no news."""
    entry = visit.ledger.pulls[id]
    url, known = entry.url, entry.told.get("ci", "").splitlines()
    links = {
        one_line(f"{check.name}: {visit.gettext(_CAUSES[cause])}."): check.url for check, cause in not_ours
    }
    if links and all(any(line.startswith(words) for line in known) for words in links):
        return
    ended = tuple(one_line(f"{check.name}:") for check in checks if check.state != "running")
    under_way = not checks or len(ended) < len(checks)
    if not links and under_way and not all(line.startswith(ended) for line in known):
        return
    lines = [one_line(f"{words} {link}") for words, link in links.items()]
    problem = visit.gettext(
        "CI has not passed on {url}, and {story} will not go back for it.", url=url, story=id
    )
    fix = visit.gettext(
        "Mend or re-run the check. To hand it to the team, comment `/perpetuum` and what to do."
    )
    tell_human(visit, id, "ci", problem, "\n".join(sorted(lines)), fix)


def _log(visit: Visit, check: CiCheck) -> str:
    """Return its end. GitHub goes on with its own tidying after the last error, which is of no use."""
    try:
        lines = visit.server.log(check).splitlines()
    except (ForgeFault, ForgeDown):
        return visit.gettext("Its log could not be read.")
    end = max((number + 1 for number, line in enumerate(lines) if "##[error]" in line), default=None)
    return "\n".join(lines[:end][-_LOG_LINES:])[-_LOG_SIZE:]
