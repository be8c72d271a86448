"""The demo."""

import shlex

from rich.console import Console
from rich.prompt import Confirm

from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.cli.machine.person import has_terminal
from perpetuum.cli.parsing.options import arg
from perpetuum.cli.speech import spoken
from perpetuum.commands.review.queue import to_review
from perpetuum.harness.history import read_history
from perpetuum.scripted.demo import run_demo


@arg("--agent", choices=list(CLIENTS), help="the client to use (default: the first that is installed)")
def demo(*, agent: str | None = None) -> None:
    """Watch a whole run, with a real client and a scripted model. It needs no login and spends nothing.

    It also checks the wiring after you upgrade a client.

    Example:
      perpetuum demo --agent codex
    """
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)

    def aside(words: str) -> None:
        console.print(f"\n{spoken(words)}", style="bold")

    project = run_demo(agent, aside, lambda line: console.print(f"  {spoken(line)}"))
    aside("The Story is done, and no process is left. history.md has gained:")
    for line in read_history(project).splitlines()[2:]:
        console.print(f"  {line}")
    aside("Next:")
    home, story = shlex.quote(str(project.home.path)), next(to_review([project])).story.id
    for line in (
        "  Set up your own project:  perpetuum setup PATH",
        f"  Read what it changed:     perpetuum --home {home} story diff {project.id} {story}",
        f"  See the sample's board:   perpetuum --home {home} web --foreground --port 0",
        f"  Remove the sample:        rm -rf {shlex.quote(str(project.home.path.parent))}\n",
    ):
        console.print(spoken(line))
    if has_terminal() and Confirm.ask(spoken("Review the change on the board now?"), default=True):
        from perpetuum.web.opening import has_screen, serve_foreground

        serve_foreground(project.home, 0, browse=has_screen(), page=f"/projects/{project.id}/stories/{story}")
