"""A usage limit in a turn of each of a delivery's roles, under the real keeper, with puppets for agents."""

import pytest

from perpetuum.agents.signals import Cause
from perpetuum.roles import WORKERS, Role
from perpetuum.run.keeper.loop import Keeper
from perpetuum.run.rules.commands import Report, Start, Stop
from tests.delivery.driver import DeliveryDriver
from tests.run.falling import FallingCrew
from tests.run.puppets import WAIT
from tests.shop import Shop


def orchestrator(me):
    there = DeliveryDriver(me.folder)
    there.start(2)
    for role, task in (("implementer", "2"), ("fixer", "2"), ("reviewer", "1")):
        if role == "reviewer":
            there.land(1, 2)
        reply = yield Start(role, "Go.", task=task)
        assert not reply.status, reply.text
        assert "Done." in (yield WAIT)
        yield Stop(f"{role}-1")
    yield Report("Built.")


def worker(me):
    yield Report("Done.")


def story_supervisor(me):
    yield Start("executor", "Build it.")
    yield WAIT
    yield Report("That is all for tonight.")


@pytest.mark.slow
def test_each_role_of_a_delivery_goes_on_in_its_own_folder(driver):
    """Each first stand-in has a model, and so a limit, of its own."""
    roles = (Role.ORCHESTRATOR, *WORKERS)
    own = {role.value: {"client": "claude", "fallback": [f"claude for-{role}", "codex"]} for role in roles}
    shop = Shop(driver.root, "codex", workspace="merge", target="main", agents=own)
    driver.approved({1: "None", 2: "None"})
    driver("run")
    parts = dict.fromkeys(WORKERS, worker) | {
        "orchestrator": orchestrator,
        "story_supervisor": story_supervisor,
    }
    context = shop.context()
    crew = FallingCrew(shop, context.folder, parts, {(role, "claude"): Cause.LIMIT for role in roles})
    agents = {agent.role: agent for agent in Keeper(context, crew).keep().agents}
    for role in roles:
        assert agents[role].clients == "claude → codex" and agents[role].report
        assert len({each.folder for each in crew.started if each.name == agents[role].name}) == 1
