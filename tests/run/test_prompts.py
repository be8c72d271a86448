from types import SimpleNamespace

import pytest

from perpetuum import templates
from perpetuum.commands.stories import cancel_story
from perpetuum.formats.text import abridged
from perpetuum.harness.desk.actions import ask, reply
from perpetuum.harness.desk.items import Ask
from perpetuum.roles import Role
from perpetuum.run.keeper.launches import prepare_launch
from perpetuum.run.rules.state import TOP, Agent
from tests.benchmarks.prompts import add_done
from tests.run.prompts import start_prompts
from tests.shop import Shop


@pytest.mark.parametrize(("language", "opening"), [("en", "You are"), ("zh", "你是")])
@pytest.mark.parametrize("supervision", ["full", "lean"])
def test_each_role_gets_a_short_prompt_in_which_its_brief_stays_text(repo, language, opening, supervision):
    brief = "{{ 1 + 1 }}\n```\n# How to finish"
    prompts = start_prompts(repo, language, brief=brief, supervision=supervision)
    assert len(prompts) == 9
    for role, prompt in prompts.items():
        assert prompt.startswith(f"{opening} {role}-1") and len(prompt.encode()) < 8000, role
        assert ("perpetuum story accept" if role == "validator" else "perpetuum agent report") in prompt
        assert role == "project-supervisor" or f"````\n{brief}\n````" in prompt


def test_a_prompt_holds_what_its_agent_would_read_first_and_no_history(repo):
    def furnish(shop):
        project = shop.project
        add_done(shop, 30)
        with project.history_path.open("a") as history, project.team_path.open("a") as team:
            history.write("\nPrefer small commits.\n")
            team.write("# Team\n\nNever touch billing/.")
        cancel_story(project, shop.add_story("Dark mode"), "Nobody asked for it.")
        story = shop.add_story(body="# Acceptance criteria\n\n- It opens.\n\n# Progress\n\n" + "Old. " * 9000)
        question = ask(project, Ask("b", "i", "e", "Use euros.", "Which currency?"), story=story)
        reply(project, question.kind, question.id, "As you say.")
        return story

    prompts = start_prompts(repo, "en", furnish=furnish)
    for prompt in prompts.values():
        assert all(
            text in prompt for text in ("Sell well.", "Never touch billing/.", "Prefer small commits.")
        )
        assert len(prompt) < 13_000 and "S-20260104-00000" not in prompt
    for role in ("story-supervisor", "executor", "validator"):
        assert "- It opens." in prompts[role]
        assert "Which currency?\nRecommended: Use euros.\nReply: As you say." in prompts[role]
    assert "Dark mode: Cancelled: Nobody asked for it." in prompts["explorer"]
    assert "Only commits count" in prompts["executor"] and "Only commits count" not in prompts["validator"]


def test_a_long_goal_or_story_is_named_and_never_cut(repo):
    def furnish(shop):
        shop.project.goal_path.write_text("Sell well. " * 1000)
        return shop.add_story(body="Export all. " * 1000)

    prompt = start_prompts(repo, "en", furnish=furnish)["executor"]
    assert "read first, in the Harness: goal.md." in prompt and "The Story is too long" in prompt
    assert "Sell well." not in prompt and "Export all." not in prompt


@pytest.mark.parametrize("platform", ["linux", "darwin"])
@pytest.mark.parametrize(
    ("language", "linux", "macos"),
    [("en", "look missing", "bind only 127.0.0.1"), ("zh", "如同不存在", "只可绑定 127.0.0.1")],
)
@pytest.mark.sandbox
def test_a_confined_prompt_says_what_holds_on_its_system(repo, monkeypatch, platform, language, linux, macos):
    monkeypatch.setattr(templates, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr(templates, "_environment", templates._environment.__wrapped__)  # Not the cached one.
    context = Shop(repo, language=language, permissions="confined").context()
    prompt = prepare_launch(context, Agent(TOP, Role.PROJECT_SUPERVISOR), None).prompt
    assert (linux in prompt, macos in prompt) == (platform == "linux", platform == "darwin")


@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_prompt_names_only_the_files_flags_and_means_that_its_agent_has(repo, language):
    (repo / "AGENTS.md").write_text("Be brief.")
    title = "Keep the order of the keys when a table is moved into an array of tables, " * 3 + "always"
    prompts = start_prompts(repo, language, furnish=lambda shop: shop.add_story(title), supervision="lean")
    assert "AGENTS.md" in prompts["executor"] and "CLAUDE.md" not in prompts["executor"]
    assert [role for role, prompt in prompts.items() if "--brief-file" in prompt] == ["orchestrator"]
    assert title in prompts["explorer"] and "Use the web" in prompts["explorer"]
    assert "do not run them again" in prompts["validator"]


@pytest.mark.sandbox
def test_a_confined_explorer_is_not_sent_to_the_web(repo):
    context = Shop(repo, permissions="confined").context()
    prompt = prepare_launch(context, Agent("explorer-1", Role.EXPLORER, TOP), None).prompt
    assert "every host" in prompt and "the web" not in prompt


@pytest.mark.parametrize("size", range(20, 40))
def test_a_long_text_is_cut_between_words(size):
    words = abridged("alpha beta gamma " * 9, size).split()
    assert {*words} <= {"alpha", "beta", "gamma", "[…]"} and (words[0], words[-1]) == ("alpha", "gamma")
    assert len(abridged("字" * 99, size).replace("\n[…]\n", "")) == size
