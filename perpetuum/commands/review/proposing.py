"""An Explorer's proposal of a lasting rule."""

from perpetuum.commands.desk import only_in_own_project
from perpetuum.errors import Refused
from perpetuum.formats.markdown import one_line
from perpetuum.harness.desk.actions import ask
from perpetuum.harness.desk.items import Ask, Item
from perpetuum.harness.desk.proposals import note_proposal, read_proposals
from perpetuum.harness.desk.rules import read_rules, require_room, same_rule
from perpetuum.harness.home import Project
from perpetuum.i18n import translate
from perpetuum.rights import require_right

LONGEST_PROPOSAL = 300  # characters; it must be read whole, also on a phone's button


def propose_rule(project: Project, text: str, evidence: str) -> Item:
    """Open the question. It names no Story, so it holds up none and outlives all."""
    require_right("rule propose")
    only_in_own_project(project)
    rule, language = one_line(text), project.language()
    if len(rule) > LONGEST_PROPOSAL:
        raise Refused(f"A proposed rule has at most {LONGEST_PROPOSAL} characters. Say one thing.")
    with project.changing():
        if any(same_rule(known.text, rule) for known in read_rules(project)):
            raise Refused("That is a rule already.")
        for question, proposed in read_proposals(project).items():
            if same_rule(proposed, rule):
                raise Refused(f"{question} has proposed that already. Leave it to the human.")
        require_room(project, rule, "Q-00000000-00")
        parts = Ask(
            background=translate(
                language,
                "You have made the same objection more than once. Answer `yes` to add this rule, or "
                "`Always:` and your own words. Any other answer adds none.",
            ),
            impact=translate(language, "Every later agent gets the rule, and Validators hold work to it."),
            evidence=evidence,
            recommendation=translate(language, "Always: {rule}", rule=rule),
            decision=translate(language, "Make this a lasting rule? {rule}", rule=rule),
        )
        item = ask(project, parts, options=[translate(language, "No rule.")])
        note_proposal(project, item.id, rule)
    return item
