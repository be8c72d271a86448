"""`metrics` in team.md, a Story's `improve` and `target`, and what belongs to a yardstick."""

from pathlib import Path

import pytest

from perpetuum.commands.stories import create_story, update_story
from perpetuum.errors import Refused, Unreadable
from perpetuum.git.repository import Repository
from perpetuum.harness.team.jobs import JobPlace
from perpetuum.harness.team.metrics import Better, Margin, Metric
from perpetuum.harness.team.settings import read_team
from perpetuum.work.metrics.yardstick import yardstick_at, yardstick_of
from tests.shop import Shop
from tests.support import git

METRICS = {"p95": {"command": "cat cost", "better": "lower"}}


def team_with(metrics):
    return read_team(Path("team.md"), f"---\nmetrics: {metrics}\n---\n")


def test_a_metric_is_read_with_all_its_keys_and_a_typo_is_named():
    team = team_with(
        "{p95: {command: ./b, better: higher, guard: true, tolerance: 5%, files: bench/, min_gain: 0.5%},"
        " loss: {command: t, better: lower, job: true, editable: [train.py], gaurd: true}}"
    )
    assert team.metrics == {
        "p95": Metric("./b", Better.HIGHER, "", True, Margin(0.05, True), ("bench",), min_gain=0.005),
        "loss": Metric("t", job=JobPlace.LOCAL, editable=("train.py",)),
    }
    assert "`metrics.loss.gaurd` is not a setting" in team.warnings[0]


@pytest.mark.parametrize(
    ("metrics", "said"),
    [
        ("python bench.py", "it takes lines such as"),
        ("{p95: python bench.py}", "`metrics.p95.better`: it is missing"),
        ("{p95: {better: lower}}", "`metrics.p95.command`: it is missing"),
        ("{p 95: {command: b, better: lower}}", "one word"),
        ("{p95: {command: b, better: less}}", "not one of lower, higher"),
        ("{p95: {command: b, better: lower, min_gain: 2}}", "as in 2%"),
        ("{p95: {command: b, better: lower, tolerance: -1}}", "negative"),
        ("{p95: {command: b, better: lower, tolerance: nan}}", "not a number"),
        ("{p95: {command: b, better: lower, max_pairs: 1}}", "at least 3"),
        ("{p95: {command: b, better: lower, files: [../b]}}", "not inside"),
        ("{p95: {command: b, better: lower, guard: true, job: slurm}}", "cannot be a `job`"),
    ],
)
def test_a_bad_metric_is_named(metrics, said):
    with pytest.raises(Unreadable, match=said):
        team_with(metrics)


FILES = ["bench/latency.py", "bench/data/a b.csv", "src/app.py", "train.py", "Makefile", "web/package.json"]


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        (Metric("PYTHONPATH=src python ./bench/latency.py ."), FILES[:2]),
        (Metric("python -m bench.latency --in 'bench/data/a b.csv'"), FILES[:2]),
        (Metric("cd bench && python latency.py"), FILES[:2]),
        (Metric("python -m bench"), FILES[:2]),
        (Metric("pytest bench/ src", editable=("bench/data",)), FILES[:1]),
        (Metric('python "$PWD/train.py"'), ["train.py"]),
        (Metric("cat src/*.py; echo $((2 * 3))"), ["src/app.py"]),
        (Metric("make bench"), [*FILES[:2], "Makefile"]),
        (Metric("npm --prefix web run size"), ["web/package.json"]),
        (Metric("python train.py", files=("bench",), editable=("train.py",)), FILES[:2]),
        (Metric("true", files=("**/*.csv", "src/*.py")), FILES[1:3]),
        (Metric("true", files=("*.py",), editable=("app.py", "train.py")), [FILES[0], FILES[2]]),
    ],
)
def test_the_yardstick_is_what_the_command_and_files_name(metric, expected):
    assert yardstick_of(metric, FILES, Path()) == expected
    inside = [f"app/{name}" for name in FILES]
    assert yardstick_of(metric, [*FILES, *inside], Path("app")) == [f"app/{name}" for name in expected]


def test_the_yardstick_has_the_programs_that_a_recipe_runs_and_not_what_it_builds(repo):
    scripts = '{"size": "esbuild app.js && npm run size:sum", "size:sum": "node --jitless sum.js"}'
    files = dict.fromkeys(
        ["web/app.js", "web/sum.js", "src/b.c", "main.c", "tools/t.py", "tools/go", "x.sh"], ""
    )
    files["web/package.json"] = f'{{"scripts": {scripts}}}'
    files["Makefile"] = (
        "speed: app\n\t$(CC) -O2 main.c \\\n\tsrc/b.c\n\n"
        "\t@$(PYTHON) -m tools.t\n\t./tools/go\nother:\n\tsh x.sh\n"
    )
    for name, text in files.items():
        (repo / name).parent.mkdir(exist_ok=True)
        (repo / name).write_text(text)
    git(repo, "add", ".")
    git(repo, "commit", "-m", "Add recipes")
    for command, expected in {
        "make speed": ["Makefile", "tools/go", "tools/t.py"],
        "cd web && npm run size": ["web/package.json", "web/sum.js"],
    }.items():
        assert yardstick_at(Metric(command), Repository(repo), "HEAD", Path()) == expected


def test_a_story_names_a_known_metric_and_only_the_human_changes_that(repo, monkeypatch):
    shop = Shop(repo, metrics=METRICS, workspace="merge")
    project = shop.project
    for fields, said in [
        ({"improve": "p59"}, "It has: p95"),
        ({"target": "3"}, "--improve"),
        ({"improve": "p95", "target": "30ms"}, "no unit"),
        ({"improve": "p95", "kind": "delivery"}, "delivery"),
    ]:
        with pytest.raises(Refused, match=said):
            create_story(project, title="Faster", **fields)
    assert not list(project.stories_folder.glob("*.md"))
    id = create_story(project, title="Faster", improve="p95", target="0").id
    assert shop.story(id).metadata()["target"] == 0
    for target in (1e-07, -0.123456, 0, 30):
        update_story(project, id, target=str(target))
        assert shop.story(id).target == target
    with monkeypatch.context() as agent:
        agent.setenv("PERPETUUM_ROLE", "executor")
        with pytest.raises(Refused, match="Only the human"):
            update_story(project, id, target="99")
    assert not {"improve", "target"} & {*update_story(project, id, improve="").metadata()}
    shop.set_team(metrics=METRICS)
    with pytest.raises(Refused, match="workspace: merge"):
        update_story(project, id, improve="p95")


def test_without_improve_a_target_stays_the_users_own_key(repo):
    shop = Shop(repo)
    (shop.project.stories_folder / "S-1.md").write_text(
        "---\ntitle: Ship\ntarget: next spring\nimprove: true\n---\n"
    )
    story = update_story(shop.project, "S-1", priority="P0")
    assert (story.improve, story.unknown) == (None, {"target": "next spring", "improve": True})
