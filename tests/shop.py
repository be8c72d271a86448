"""A project whose agents are real clients on the scripted model. Import the fixtures into a conftest.py."""

import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import psutil
import pytest

from perpetuum.commands.runs import stop_run
from perpetuum.formats.yaml_edit import dump_yaml
from perpetuum.harness.config import Config
from perpetuum.harness.desk.actions import open_items
from perpetuum.harness.draft import write_harness
from perpetuum.harness.home import Home
from perpetuum.harness.runtime.records import read_runs
from perpetuum.harness.runtime.state import update_state
from perpetuum.harness.schedule import edit_schedule
from perpetuum.harness.stories.store import add_story, load_story
from perpetuum.harness.stories.story import Priority
from perpetuum.run.keeper.context import RunContext
from perpetuum.run.liveness import live_run
from perpetuum.scripted.client_settings import prepare_clients
from perpetuum.scripted.model import ScriptedModel
from perpetuum.scripted.roles import AgentTurn, RoleScript
from tests.support import IN_FOLDER, wait_for


class Shop:
    def __init__(self, folder, client="claude", *, home=None, id="shop", cron="* * * * *", **team):
        self.folder, self.home = folder, home or Home.current()
        self.home.create()
        config = Config(id, folder, client)
        self.project = write_harness(
            self.home, id, config, crons=[cron], timezone="UTC", language="en", goal="Sell well.", checks=[]
        )
        self.set_team(**team)

    def set_team(self, **team):
        """Replace team.md. It names `folder` and `guarded` unless told otherwise; None leaves a key out."""
        settings = {"language": "en", "checks": []} | IN_FOLDER | team
        named = {key: value for key, value in settings.items() if value is not None}
        self.project.team_path.write_text(f"---\n{dump_yaml(named)}---\n")

    @property
    def folders_to_trust(self):
        """Those of every kind of workspace, since a test may change team.md later."""
        return [self.folder, self.project.private_folder]

    def add_story(self, title="Export orders", **fields):
        return add_story(self.project, title=title, summary="As the title says.", **fields).id

    def spare_the_explorer(self):
        """Add a Story that comes last. While one is ready, a lean run ends with no Explorer to start."""
        self.add_story("Some day", priority=Priority.P3)

    def story(self, id):
        return load_story(self.project, id)

    def context(self):
        project = self.project
        return RunContext(
            project, project.config(), project.team(), ZoneInfo("UTC"), datetime.now(UTC), "tick"
        )

    def make_tick_due(self, **schedule):
        """As if a tick had just fallen."""
        edit_schedule(self.project, **schedule)
        update_state(self.project, handled_until=datetime.now(UTC) - timedelta(minutes=1))

    def tick(self, status=0):
        self.make_tick_due()
        return self.finish(self.spawn("activate", self.project.id), status)

    def spawn(self, *words, output=subprocess.PIPE, **options):
        """A keeper in the background: `project run --foreground`, unless other words are given."""
        words = words or ("project", "run", self.project.id, "--foreground")
        command = [sys.executable, "-m", "perpetuum", "--home", self.home.path, *words]
        return subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT, text=True, **options)

    def finish(self, keeper, status=0, timeout=400):
        """Wait for the keeper, see that it left no process, and return what it printed."""
        try:
            output = keeper.communicate(timeout=timeout)[0]
        except subprocess.TimeoutExpired:
            stop_run(self.project)
            pytest.fail(f"the run did not end\n{self.explain()}")
        assert keeper.returncode == status and "Traceback" not in output, f"{output}\n{self.explain()}"
        assert not self.processes()
        return output

    def run(self, status=0, timeout=400):
        return self.finish(self.spawn(), status, timeout)

    def wait_for(self, condition, timeout=240):
        return wait_for(condition, timeout, self.explain)

    def agent(self, name):
        """The record of an agent of the live run, once it has a process."""

        def found():
            run = live_run(self.project)
            return run and next((agent for agent in run.agents if agent.name == name and agent.process), None)

        return self.wait_for(found)

    @property
    def runs(self):
        return read_runs(self.project)

    @property
    def open_items(self):
        return open_items(self.project)

    def processes(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("PERPETUUM_RUN", "").startswith(f"{self.project.folder}/"):
                    found.append(process)
        return found

    def explain(self):
        runtime = self.project.runtime
        files = [*runtime.glob("run.log"), *sorted(runtime.glob("runs/*/agents/*/screen.txt"))[-6:]]
        return "\n".join(f"--- {path.relative_to(runtime)}\n{path.read_text()}" for path in files)


class ScriptedShops:
    """The scripted model, and the shops that run against it."""

    def __init__(self, model, folder):
        self.model, self.folder, self.shops = model, folder, []

    def shop(self, folder, client="claude", *, trusted=True, subscription=False, **options):
        self.shops.append(shop := Shop(folder, client, **options))
        folders = [folder for each in self.shops for folder in each.folders_to_trust] if trusted else []
        variables = prepare_clients(self.folder, self.model.url, folders, subscription=subscription)
        shop.home.extend_environment(variables)
        return shop

    def script(self, **parts):
        self.model.script = RoleScript(**parts)

    def turns(self, name):
        """The model requests of the agents of that name or role."""
        return [
            agent.turn for agent in map(AgentTurn.of, self.model.turns) if name in (agent.name, agent.role)
        ]

    def prompts(self, name):
        """What they were told, start prompts included."""
        return [turn.prompt for turn in self.turns(name) if not turn.results]


@pytest.fixture
def scripted(clients, tmp_path):
    with ScriptedModel(RoleScript()) as model:
        yield (scripted := ScriptedShops(model, tmp_path / "client-settings"))
        for shop in scripted.shops:
            stop_run(shop.project)
