"""What a start prompt holds of the project's metrics. It is loaded only where a Story meets one."""

from collections.abc import Mapping

from perpetuum.formats.text import fenced
from perpetuum.roles import BUILDERS, Role
from perpetuum.run.keeper.story_work import StoryWork
from perpetuum.templates import SKILLS, render
from perpetuum.work.checks.proving import NeedsHuman
from perpetuum.work.checks.runner import CheckRunner
from perpetuum.work.metrics.search import Searcher
from perpetuum.work.metrics.wording import describe_guards, describe_next, digest


def playbook_with_metrics(work: StoryWork, role: Role, values: Mapping[str, object]) -> str:
    """Return the role's playbook. An improving Story's Executor has one of its own."""
    story, team = work.story, work.context.team
    guards = describe_guards({name: each for name, each in team.metrics.items() if name != story.improve})
    playbook = str(values["playbook"])
    if story.improve and role in (Role.EXECUTOR, Role.VALIDATOR, Role.STORY_SUPERVISOR):
        try:
            searcher = Searcher.of(work.workspace, team, story, CheckRunner({}))
            search = searcher.read()
            tries, advice = digest(searcher, search), describe_next(searcher, search)
            advice = "" if searcher.is_sent_back(search) else advice
        except NeedsHuman as error:
            tries, advice = str(error), "Run `perpetuum story try --idea none`, which asks the human."
        values = {**values, "tries": tries, "advice": advice}
        playbook = render(SKILLS / "perpetuum/playbooks/improving.md", values, fenced=fenced).strip()
    if guards and role in BUILDERS:
        playbook += f"\n\nThe keeper rejects work that makes one of these numbers worse:\n{fenced(guards)}"
    return playbook
