"""What a Story costs in model requests and in agents, with the real clients."""

from collections import Counter

from perpetuum.harness.stories.store import add_story
from perpetuum.harness.stories.story import has_criteria
from perpetuum.scripted.roles import AgentTurn, report
from tests.benchmarks.bench import scripted_shops
from tests.benchmarks.row import Row
from tests.support import new_repository

CRITERIA = "# Acceptance criteria\n\n- orders.csv has a header row."


def executor(agent):
    """One command does the work and reports it, so that each round costs the least that it can."""
    content = "1,2" if agent.opening else "id,total"
    return [
        f"echo {content} > orders.csv && git add orders.csv && git commit -qm Export && {report('Done.')}"
    ]


def measure():
    rows = []
    for supervision, client, bound in (
        ("lean", "claude", 7),
        ("lean", "codex", 7),
        ("full", "claude", None),
    ):
        with scripted_shops() as (scripted, folder):
            team = {"supervision": supervision, "checks": ["grep -q id orders.csv"]}
            shop = scripted.shop(new_repository(folder / "shop"), client, **team)
            story = shop.add_story(body=CRITERIA)
            scripted.script(executor=executor)
            shop.run(timeout=400)
            assert (shop.story(story).status, shop.story(story).rounds) == ("done", 2), shop.explain()
            roles = Counter(AgentTurn.of(turn).role for turn in scripted.model.turns)
            title = f"model requests for a Story with one red round, {supervision}, {client}"
            note = ", ".join(f"{role} {count}" for role, count in roles.items())
            rows.append(Row(title, roles.total(), "", bound, note))
    return [*rows, _title_alone()]


def _title_alone():
    with scripted_shops() as (scripted, folder):
        shop = scripted.shop(new_repository(folder / "shop"), supervision="lean", checks=["test -e done.txt"])
        story, *_ = (add_story(shop.project, title=t, summary="").id for t in ("Export", "Import", "Sum"))
        scripted.script()
        shop.run(timeout=400)
        assert shop.story(story).status == "done" and has_criteria(shop.story(story)), shop.explain()
        names = list(dict.fromkeys(AgentTurn.of(turn).name for turn in scripted.model.turns))
    title = "agents for a lean Story with a title alone, while others are ready"
    return Row(title, len(names), "", 2, ", ".join(names))
