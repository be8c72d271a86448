"""Every role's start prompt, as the keeper renders it."""

from perpetuum.roles import Role
from perpetuum.run.keeper.launches import prepare_launch
from perpetuum.run.keeper.story_work import StoryWork
from perpetuum.run.rules.state import TOP, Agent
from tests.delivery.driver import DeliveryDriver
from tests.shop import Shop

TASKS = {Role.IMPLEMENTER: "1", Role.FIXER: "1", Role.REVIEWER: "1"}


def start_prompts(repo, language, home=None, brief="Do what the Story asks.", furnish=None, **team):
    """`furnish` fills the shop's Harness, and may return the Story to claim."""
    shop = Shop(repo, home=home, id=language, language=language, checks=["pytest -q"], **team)
    context, driver = shop.context(), DeliveryDriver(repo).approved({"1": "None"})
    story = (furnish and furnish(shop)) or shop.add_story()
    prompts = {
        Role.PROJECT_SUPERVISOR: prepare_launch(context, Agent(TOP, Role.PROJECT_SUPERVISOR), None).prompt
    }
    work = StoryWork.claim(context, story)
    driver.built("1")
    for role in [role for role in Role if role not in (Role.PROJECT_SUPERVISOR, Role.REPORTER)]:
        if role is Role.REVIEWER:
            driver("merge", "1")
        agent = Agent(f"{role}-1", role, "parent-1", story, TASKS.get(role), brief)
        prompts[role] = prepare_launch(context, agent, work).prompt
    return prompts
