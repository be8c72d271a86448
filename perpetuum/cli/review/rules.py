"""`rule list` and `rule propose`."""

from perpetuum.cli.output import print_json
from perpetuum.cli.parsing.options import json_flag, project_arg, text
from perpetuum.cli.speech import say
from perpetuum.commands.review.proposing import propose_rule
from perpetuum.formats.markdown import printable
from perpetuum.harness.desk.rules import MOST_CHARACTERS, read_rules, rules_for_agents, rules_path
from perpetuum.harness.home import Project


@project_arg
@json_flag
def list_rules(project: Project, *, json: bool = False) -> None:
    """Show your lasting rules, each with where it came from. To change one, edit the file that this names.

    Example:
      perpetuum rule list shop
    """
    stated, path = rules_for_agents(project), rules_path(project)
    if json:
        size = {"characters": len(stated), "max_characters": MOST_CHARACTERS}
        print_json({"path": path, "rules": read_rules(project)} | size)
    elif stated:
        say(printable(f"{stated}\n\n{len(stated):,} of {MOST_CHARACTERS:,} characters, in {path}"))
    else:
        say(f"{project.id} has no rules. Add one with `perpetuum tell {project.id} --always TEXT`.")


@project_arg
@text("text", help="the rule, in one sentence")
@text("--evidence", help="the human's objections that it sums up, with their Stories")
def propose(project: Project, text: str, *, evidence: str) -> None:
    """For the Explorer: ask the human to make a rule of an objection that came twice, and print the id.

    Example:
      perpetuum rule propose shop "Never touch migrations/" --evidence "Said of S-1, and again of S-4"
    """
    print(propose_rule(project, text, evidence).id)
