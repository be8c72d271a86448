"""What waits for the human on the forge."""

from collections.abc import Iterator

from perpetuum.forge.ledger import read_ledger
from perpetuum.forge.pull_status import unsettled_pulls
from perpetuum.formats.markdown import one_line
from perpetuum.harness.home import Project
from perpetuum.phrases import phrase


def pull_needs(project: Project, language: str) -> Iterator[tuple[str, str, str]]:
    """The Story, a title and a fix for each pull request that the team is not at work on."""
    cause = one_line(outage.cause) if (outage := read_ledger(project).outage) else ""
    for pull in unsettled_pulls(project):
        if pull.state != "reworking":
            title = phrase(
                language, "forge.need", story=pull.story, title=pull.title, state=pull.in_words(language)
            )
            fix = "need.abandoned" if pull.state == "abandoned" else "need"
            fix = fix if pull.state != "unsent" else "need.failed" if cause else "need.unsent"
            values = {"url": pull.url, "project": project.id, "cause": cause}
            yield pull.story, title, phrase(language, f"forge.{fix}_fix", **values)


def issue_needs(project: Project, language: str) -> Iterator[tuple[str, str, str]]:
    for number, entry in read_ledger(project).issues.items():
        if entry.doubted:
            title = phrase(language, "forge.doubted", url=entry.url)
            yield f"#{number}", title, phrase(language, "forge.doubted_fix")
