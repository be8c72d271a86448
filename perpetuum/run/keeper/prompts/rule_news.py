"""Telling an agent of lasting rules that have changed since its start prompt."""

from contextlib import suppress

from perpetuum.errors import Unreadable
from perpetuum.formats.text import fenced
from perpetuum.harness.desk.rules import MOST_CHARACTERS, note_rules, rules_for_agents
from perpetuum.harness.home import Project


class RuleNews:
    """The rules that each agent was last given. A Validator must not judge by one that its Executor lacks."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._given: dict[str, str] = {}

    def launched(self, name: str) -> None:
        note_rules(self._project)
        self._given[name] = rules_for_agents(self._project)

    def news(self, name: str) -> str:
        """What to add to the agent's next message."""
        with suppress(Unreadable):  # It keeps those that it has, and the next launch names the fault.
            if (rules := rules_for_agents(self._project)) != self._given.get(name, rules):
                self._given[name] = rules
                now = f"They are now:\n{fenced(rules)}" if rules else "There are none now."
                if len(rules) > MOST_CHARACTERS:
                    now = "They are too long to show here. Read rules.md in the Harness first, and whole."
                return f"\n\nThe human has changed the lasting rules. {now}"
        return ""
