"""What waits for the human on the forge."""

from collections.abc import Iterator
from functools import partial

from perpetuum.forge.ledger import read_ledger
from perpetuum.forge.pull_status import unsettled_pulls
from perpetuum.formats.markdown import one_line
from perpetuum.harness.home import Project
from perpetuum.i18n import N_, translate


def pull_needs(project: Project, language: str) -> Iterator[tuple[str, str, str]]:
    """The Story, a title and a fix for each pull request that the team is not at work on."""
    outage = read_ledger(project).outage
    cause, say = one_line(outage.cause) if outage else "", partial(translate, language)
    for pull in unsettled_pulls(project):
        if pull.state in ("reworking", "refused"):  # A refusal has its escalation.
            continue
        if pull.state == "abandoned":
            fix = N_("Close or merge it at {url}")
        elif pull.state != "unsent":
            fix = N_("Review it at {url}")
        elif cause:
            fix = N_("The last sync failed: {cause} `perpetuum sync {project}` tries again.")
        else:
            fix = N_("`perpetuum sync {project}` tries now.")
        message = N_('The pull request of {story} "{title}": {state}.')
        title = say(message, story=pull.story, title=pull.title, state=pull.in_words(language))
        yield pull.story, title, say(fix, url=pull.url, project=project.id, cause=cause)


def issue_needs(project: Project, language: str) -> Iterator[tuple[str, str, str]]:
    title = N_(
        "{url} was not taken up: its author, who is no writer, may have changed it after it was labelled."
    )
    fix = N_("Read it again, then remove the label and add it anew.")
    for number, entry in read_ledger(project).issues.items():
        if entry.doubted:
            yield f"#{number}", translate(language, title, url=entry.url), translate(language, fix)
