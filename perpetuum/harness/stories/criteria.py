"""Whose a Story's acceptance criteria are. In a lean run, the Executor states those that nobody has given."""

from perpetuum.harness.home import Project
from perpetuum.harness.stories.record import read_record
from perpetuum.harness.stories.story import Section, Story, has_criteria, section_text


def lacks_given_criteria(project: Project, story: Story) -> bool:
    """Say whether it has none, or only the Executor's. Once another has edited those, they count as given."""
    stated = read_record(project, story.id).stated_criteria
    return not has_criteria(story) or (bool(stated) and stated == section_text(story, Section.ACCEPTANCE))
