"""Model requests for a clear Story with one red round, under each supervision, with the real clients."""

from collections import Counter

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
        ("lean", "claude", 10),
        ("lean", "codex", 10),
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
    return rows
