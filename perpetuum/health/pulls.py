"""What waits for the human on the forge."""

from collections.abc import Iterator

from perpetuum.forge.ledger import read_ledger
from perpetuum.forge.pull_status import unsettled_pulls
from perpetuum.formats.markdown import one_line
from perpetuum.harness.home import Project
from perpetuum.i18n import N_, translate


def pull_needs(project: Project, language: str) -> Iterator[tuple[str, str, str]]:
    """The Story, a title and a fix for each pull request that the team is not at work on."""
    outage = read_ledger(project).outage
    cause = one_line(outage.cause) if outage else ""
    for pull in unsettled_pulls(project):
        if pull.state not in ("reworking", "refused"):  # A refusal has its escalation.
            title = translate(
                language,
                'The pull request of {story} "{title}": {state}.',
                story=pull.story,
                title=pull.title,
                state=pull.in_words(language),
            )
            if pull.state == "abandoned":
                fix = N_("Close or merge it at {url}")
            elif pull.state != "unsent":
                fix = N_("Review it at {url}")
            elif cause:
                fix = N_("The last sync failed: {cause} `perpetuum sync {project}` tries again.")
            else:
                fix = N_("`perpetuum sync {project}` tries now.")
            values = {"url": pull.url, "project": project.id, "cause": cause}
            yield pull.story, title, translate(language, fix, **values)


def issue_needs(project: Project, language: str) -> Iterator[tuple[str, str, str]]:
    for number, entry in read_ledger(project).issues.items():
        if entry.doubted:
            title = translate(
                language,
                "{url} was not taken up: its author, who is no writer, may have changed it after it was "
                "labelled.",
                url=entry.url,
            )
            yield (
                f"#{number}",
                title,
                translate(language, "Read it again, then remove the label and add it anew."),
            )
