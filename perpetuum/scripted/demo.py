"""A sample project's whole run: a real client, real tmux and real checks, against the scripted model."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from perpetuum.agents.clients.registry import CLIENTS
from perpetuum.errors import Failed, Refused
from perpetuum.harness.config import Config
from perpetuum.harness.draft import write_harness
from perpetuum.harness.home import Home, Project
from perpetuum.harness.schedule import edit_schedule
from perpetuum.harness.stories.store import add_story, load_story
from perpetuum.harness.stories.story import Status
from perpetuum.harness.team.settings import edited_team_text
from perpetuum.i18n import locale_language
from perpetuum.sandbox.programs import own_folder
from perpetuum.scripted import sample
from perpetuum.scripted.client_settings import SCRIPTED_MODELS, bundled_clients, prepare_clients
from perpetuum.scripted.model import ScriptedModel
from perpetuum.subprocesses import run_captured
from perpetuum.work.workspaces import kind_for

Narrator = Callable[[str], None]
_ASIDES = {
    "starting the Project Supervisor": "A timer would start this. The Project Supervisor picks one Story.",
    "starting story-supervisor": "A Story Supervisor sees it through. Waiting agents make no model request.",
    "starting executor": "The Executor does the work, in a terminal of its own.",
    "starting validator": "A separate Validator tries the result.",
    "rejected, round 1": "The Executor's own test passed, but the Validator found a fault. Back it goes.",
    ": checking": f"The Validator accepts. Now code decides: the keeper runs `{sample.CHECK}`.",
    "starting explorer": "An Explorer shapes what should come next.",
}


def run_demo(client: str | None, aside: Narrator, account: Narrator) -> Project:
    """The sample stays in a temporary folder, paused, for the board to show."""
    client, program = _find_client(client)
    if missing := [name for name in ("tmux", "git") if not shutil.which(name)]:
        raise Refused(
            f"The demo needs {' and '.join(missing)} on PATH. `packaging/quickstart` installs that."
        )
    aside(
        f"This is the real {CLIENTS[client].title}, in real tmux terminals, with real git and checks.\n"
        "Only the model is scripted, on this machine: no login is needed, and nothing is spent."
    )
    scratch = Path(tempfile.mkdtemp(prefix="perpetuum-demo-")).resolve()
    folder, programs, user = scratch / "shop", scratch / "bin", scratch / "user"
    programs.mkdir()
    # Codex makes no helpers in settings that lie under TMPDIR, and needs them with a bubblewrap before 0.9.
    temp = scratch / "tmp"
    temp.mkdir()
    (programs / client).symlink_to(program)
    sample.create_sample(folder, programs)
    home = Home(scratch / "home")
    home.create()
    config, zone = Config("shop", folder, client), home.settings().timezone.key
    settings: dict[str, Any] = {"timezone": zone, "language": locale_language(), "goal": sample.GOAL}
    path = f"{programs}{os.pathsep}{_with_sandbox_programs(os.environ.get('PATH', os.defpath))}"
    team = {"workspace": "merge", "target": "main", "permissions": "confined"}
    team |= {"model": SCRIPTED_MODELS[client]} if client in SCRIPTED_MODELS else {}
    project = write_harness(
        home, "shop", config, crons=["0 2 * * *"], checks=[sample.CHECK], team=team, **settings
    )
    story = add_story(project, title=sample.TITLE, summary=sample.SUMMARY, body=sample.BODY)
    trusted = kind_for(project.team()).trusted_folder(project)
    with ScriptedModel(sample.sample_script()) as model:
        home.extend_environment(prepare_clients(user, model.url, [trusted]))
        environment = {"HOME": str(user), "PATH": path, "TMPDIR": str(temp), "LANG": "C.UTF-8"}
        aside(_ready(project, environment))
        _narrate(project, environment, aside, account)
    edit_schedule(project, paused=True)
    if load_story(project, story.id).status is not Status.DONE:
        raise Failed(
            f"The demo's Story was not done. The agents' last screens are under {project.runtime}/runs."
        )
    return project


def _ready(project: Project, environment: dict[str, str]) -> str:
    """Keep the sandbox where it works, and return which it is. The scripted model does no harm without."""
    upgrade = _command(project, "project", "upgrade", project.id, "--json")
    said = run_captured(upgrade, env=environment, timeout=300)
    if not said.stdout:
        raise Failed(f"The demo's project could not be readied: {said.stderr.strip()}")
    [found] = json.loads(said.stdout)
    if found["runs"]:
        return "The agents are confined, and work in a copy of the repository, as yours will by default."
    text = edited_team_text(project.team_path, project.read(project.team_path), {"permissions": "guarded"})
    project.write(project.team_path, text)
    why = "{problem} {fix}".format_map(found["problems"][0])
    return f"The demo goes without the sandbox, which your projects have by default. {why}"


def _command(project: Project, *words: str) -> list[str]:
    return [sys.executable, "-P", "-m", "perpetuum", "--home", str(project.home.path), *words]


def _with_sandbox_programs(path: str) -> str:
    """Return a PATH that leads to those which lie in the user's home, since the demo has another."""
    ours = [own_folder() / "node" / "bin", own_folder() / "bin"]
    return os.pathsep.join([path, *(str(folder) for folder in ours if folder.is_dir())])


def _find_client(wanted: str | None) -> tuple[str, Path]:
    names = [wanted] if wanted else list(CLIENTS)
    found = [(name, CLIENTS[name].find()) for name in names] + [(n, bundled_clients().get(n)) for n in names]
    for name, program in found:
        if program:
            return name, program
    titles = " or ".join(CLIENTS[name].title for name in names)
    raise Refused(f"The demo needs {titles} on PATH. `packaging/quickstart` installs a client for the demo.")


def _narrate(project: Project, environment: dict[str, str], aside: Narrator, account: Narrator) -> None:
    command = _command(project, "project", "run", project.id, "--foreground")
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, encoding="utf-8") as keeper:
        try:
            for line in keeper.stdout or ():
                for words in (words for sign, words in _ASIDES.items() if sign in line):
                    aside(words)
                account(line.rstrip())
        finally:
            keeper.terminate()
            keeper.wait()
