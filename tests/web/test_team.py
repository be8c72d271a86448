"""Saving the team: only the edited value changes, and what cannot work is named at once."""

import pytest

from perpetuum.commands.configure import save_team, team_fields
from perpetuum.commands.edits import Edit
from perpetuum.health.doctor.lacks import programs_of
from tests.web import sample
from tests.web.rig import words

TEAM = """\
---
workspace: folder
checks:
    # the quick one
    - 'true'  # first
    - |
      cd web
      sh test.sh
    - echo lint  # last
agents:
    # who builds
    Executor: {model: opus}  # dear
    validator:
        client: codex  # a second opinion
allow: {hosts: example.org}
---

Be brief.
"""


def test_an_edit_changes_only_its_value(shop):
    shop.team_path.write_text(TEAM)
    checks = (*team_fields(shop)["checks"][:2], "echo lint all")
    save_team(shop, Edit({"checks": checks, "agents.executor.model": "sonnet", "allow.ports": ("5432",)}))
    expected = TEAM.replace("lint", "lint all").replace("opus", "sonnet")
    assert shop.team_path.read_text() == expected.replace("example.org", "example.org, ports: [5432]")


def test_what_cannot_work_is_named_on_saving_and_stays_on_the_page(board, home, repo):
    sample.new_project(home, repo)
    sent = {"workspace": "pr", "checks": ["true && pytset -q", "./lint.sh"], "copy": [".env"]}
    said = board.request("/projects/shop/team", sent).json["message"]
    for cause in ("`pytset` is not on the PATH", "no `./lint.sh`", "No `origin` remote", "names .env"):
        assert cause in said
    assert "pytset is not on the PATH" in words(board, "/projects/shop/team")
    board.request("/projects/shop/team", {"workspace": "merge", "checks": ["git status"], "copy": []})
    page = words(board, "/projects/shop/team")
    assert "pytset" not in page and "No origin remote" not in page


@pytest.mark.parametrize(
    ("script", "programs"),
    [
        ("CI=1 npm test 2>&1 | tee log && ./lint.sh", ["npm", "tee", "./lint.sh"]),
        ("cd web && ./test.sh\nmake \\\n all", ["make"]),
        ("make; . .venv/bin/activate; pytest", ["make"]),
        ("python - <<END\nimport shop\nEND", ["python"]),
        ("eslint . || true", []),
        ("$RUNNER 'a; b'; [ -f x ]", []),
    ],
)
def test_only_programs_that_are_sure_to_be_needed_are_looked_for(script, programs):
    assert list(programs_of(script)) == programs
