"""What the commands say to do next, and what the end tells of the way there."""

import re
from pathlib import Path

import pytest

from perpetuum.delivery.architecture import debt
from perpetuum.delivery.delivery import Delivery
from perpetuum.delivery.progress import headline, known_limits
from tests.delivery.site import DECISION, SPEC, Site, commit, plan_text

pytestmark = pytest.mark.slow

YES = ("--answer", "yes")


def step(output):
    """The first `Next:` line, and the name of the page that the output says to read."""
    guide = Path(re.search(r"(?:# read|Read:) (.*)", output)[1])
    assert guide.is_file()
    return re.search(r"Next: (.*?)  #", output)[1], guide.stem


def test_from_an_empty_folder_each_command_names_the_true_next_step(tmp_path):
    (site := Site(tmp_path / "new")).root.mkdir()
    assert step(site("next")) == ("begin the interview", "interview") and not any(site.root.iterdir())
    said = site("init", "--check", "sh test.sh", "--prepare", "cat test.sh")
    assert "six lines" in step(said)[0] and "known issue" not in (site.stderr + site.progress).lower()
    site.file("spec.md").write_text(SPEC.partition("## Tech")[0])
    assert step(site("approve", "intent", *YES)) == (f"write the rest of {site.file('spec.md')}", "spec")
    site.file("spec.md").write_text(SPEC)
    assert step(site("approve", "spec", *YES)) == (f"write {site.file('plan.md')}", "plan")
    checkpoint = "### Checkpoint: after Task 1\n- It greets.\n\n### Task 2"
    site.file("plan.md").write_text(plan_text({1: "None", 2: 1}).replace("### Task 2", checkpoint))
    assert "here or unattended" in site("plan")
    said = site("approve", "plan", *YES)
    assert step(said)[1] == step(site("next"))[1] == "context" and "start 1" not in said
    site.file("standards.md").write_text("Be brief.")
    assert "rules file, and implement.md in" in site("next")
    site.file("implement.md").write_text("Run make.")
    assert "deliver start 1" in site("next") and "orchestrator.md" in site("next")

    (site.start(1) / "test.sh").write_text("true\n")
    said = site("verify", 1) + site.stderr
    assert "test.sh" in said and "Next: commit" in said and "try again" not in said
    commit(site.start(1), {"test.sh": "true\n"})
    assert "Next: perpetuum deliver merge 1" in site("verify", 1)
    said = site("merge", 1)
    assert "It greets" in step(said)[0] and "Then: perpetuum deliver start 2" in said
    site.built(2)
    assert step(site("merge", 2))[0].startswith("perpetuum deliver review 1")


def test_an_architecture_summary_stands_and_its_debt_reaches_the_end(site):
    site.approved({1: "None"}).land(1)
    assert "no architecture summary yet" in Delivery.at(site.root).review_brief("1")
    summary = "Components: cart. Debt: prices are floats. Patterns: none."
    site("review", 1, "--verdict", "request-changes", "--findings", "Wrong", "--architecture", summary)
    site.land("fix-1")
    assert f"only to correct it:\n> {summary}" in Delivery.at(site.root).review_brief("1")
    site("review", 1, "--verdict", "approve", "--architecture", "Components: cart and tax.")
    site.accept("final")
    assert "Debt in milestone 1: prices are floats.\n" in site("finish")


@pytest.mark.parametrize(
    ("summary", "expected"),
    [
        ("**Debt:** no index\n**Patterns:** one file each", "no index"),
        ("## Debt\n- no index\n", "- no index"),
        ("Components: a. Debt: none.", ""),
        ("One module, whose debt is the cache.", "One module, whose debt is the cache."),
        ("技术债：没有索引", "没有索引"),
    ],
)
def test_debt(summary, expected):
    assert debt(summary) == expected


def test_dropped_tasks_changed_checks_and_red_tasks_are_data(site):
    site.approved({1: "None", 2: "None"}).built(1, {"broken": ""})
    site("merge", 1, status=1)
    assert [task["red"] for task in site.overview["milestones"][0]["tasks"]] == [True, False]
    site("decide", *DECISION, "--check", "true")
    site.file("plan.md").write_text(plan_text({1: "None"}))
    site("merge", 1)
    site.accept(1, "final")
    assert "1 of 1 tasks merged into main, 1 taken out of the plan, with changed checks." in site("finish")
    overview = Delivery.at(site.root).overview()
    assert (overview.dropped_titles, overview.approved_checks) == ({"2": "Job 2"}, ("test ! -e broken",))
    assert not overview.tasks[0].red and "检查已被修改" in headline(overview, "zh")
    assert "已移出计划且未合并：任务 2 (Job 2)。" in known_limits(overview, "zh")
